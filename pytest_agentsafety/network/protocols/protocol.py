"""What each protocol's file provides, and what several of them share."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from .values import (
    TEXT_KINDS,
    Json,
    ModelRequest,
    Reply,
    ToolCall,
    ToolResult,
    Usage,
    entries,
    mapping,
    objects,
    parsed_arguments,
    string,
    text_of,
)

# "reply" asks a model, and "poll" fetches a reply that was asked for. "count" holds a request that
# is not run. "make" gives an id that later requests may name. "look" costs and changes nothing.
Purpose = Literal["reply", "poll", "count", "embed", "make", "use", "look"]
# A model's name in a path. No part of it can be "..".
MODEL = r"(?P<model>\w[\w.:@-]*(?:(?:/|%2[Ff]|%3[Aa])+\w[\w.:@-]*)*)"
# Fields that turn on a search, a remote MCP server or a container without an entry in `tools`.
_FIELDS = (
    *("mcp_servers", "container", "web_search_options"),
    *("search_parameters", "enable_search", "data_sources"),
)
# OpenRouter's plugins that only rework the request or the reply.
_HARMLESS_PLUGINS = ("response-healing", "context-compression", "auto-router")
_SEARCH_SUFFIX = ":online"
_SEARCH_MODEL = re.compile(r"(^|/)(sonar|compound)(-|:|$)|-search-(preview|api)")


@dataclass(frozen=True)
class Route:
    """What a request's method and path say."""

    protocol: Protocol
    purpose: Purpose
    # The provider's part of the path, such as /api/v1, and the protocol's.
    prefix: str
    path: str
    model: str = ""
    # Of something that the provider stores.
    id: str = ""
    # The word in the path that asks for a stream.
    streams: str = ""


class CannotWithhold(Exception):
    """The request would act at the provider whatever is taken out. The message has the remedy."""

    @classmethod
    def stored(cls, what: str) -> CannotWithhold:
        return cls(f"{what} can hold tools that run at the provider; send its content instead")


class ReplyReader:
    """Takes a reply whole or event by event. It never raises, and notes what it cannot read."""

    def __init__(self) -> None:
        # The reply so far, in the form that it has when it is not streamed.
        self.body: Json = {}
        # Whether more than a stream's opening events has come.
        self.has_output = False
        # The model has finished. Some streams then go on, with the usage, until they are closed.
        self.ended = self.is_closed = False
        # The error object of a reply that failed although its HTTP status was 200.
        self.error: Json | None = None
        self.unread: list[str] = []
        self._is_streamed = False

    def take_whole(self, body: Json) -> None:
        self.body, self.has_output, self.ended, self.is_closed = body, True, True, True
        self._take_error(body)

    def take_event(self, event: Json) -> None:
        self._is_streamed = True
        self._take_error(event)
        if not self.error and event.get("type") not in ("ping", "keepalive"):
            self._add(event)

    def _take_error(self, value: Json) -> None:
        if error := value.get("error"):
            self.error = error if isinstance(error, dict) else {"message": str(error)}
        elif value.get("type") == "error":
            self.error = value

    @property
    def model(self) -> str | None:
        return string(self.body.get("model")) or None

    @property
    def is_pending(self) -> bool:
        """The provider works on it in the background, and the client will poll."""
        return False

    def reply(self) -> Reply | None:
        """None if nothing that came has the form of this protocol's replies."""
        if (reply := self._read() or (Reply("", (), "") if self.unread else None)) is None:
            return None
        calls, unread = reply.calls, [*self.unread, *reply.unread]
        if not self.ended:
            calls = tuple(c if c.arguments else replace(c, is_readable=False) for c in calls)
        elif reply.promises_calls and not calls:
            unread.append("a reply that ends for a tool call, and shows none")
        if not all(call.name for call in calls):
            unread.append("a tool call with no name")
        if self.ended and self._is_streamed and calls[1:] and not all(c.is_readable for c in calls):
            unread.append("pieces of tool calls that do not fit together")
        calls = tuple(call for call in calls if call.name)
        return replace(reply, calls=calls, model=self.model, usage=self.usage(), unread=(*unread,))

    def usage(self) -> Usage:
        raise NotImplementedError

    def _add(self, event: Json) -> None:
        raise NotImplementedError

    def _read(self) -> Reply | None:
        raise NotImplementedError


class History:
    """A conversation of our own with a model, in the form that its endpoint wants back."""

    def __init__(
        self,
        model: str,
        system: str,
        tools: Sequence[Mapping[str, Any]],
        reply_schema: Json | None,
    ) -> None:
        self.model, self.system, self.tools, self.reply_schema = model, system, tools, reply_schema
        self.items: list[Json] = []
        # The optional fields that this endpoint has refused.
        self.refused: set[str] = set()

    def add_user(self, text: str) -> None:
        self.items.append({"role": "user", "content": text})

    def add_reply(self, body: Json) -> None:
        """It may fill in what `body` lacks, such as a call's id."""
        raise NotImplementedError

    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        raise NotImplementedError

    def request(self) -> tuple[str, Json]:
        """The path and the body."""
        raise NotImplementedError

    def drop_what_is_named(self, refusal: str) -> bool:
        """False if the refusal names nothing that can be left out."""
        named = {name for name in self._optional_fields() if name.lower() in refusal}
        is_new = not named <= self.refused
        self.refused |= named
        return is_new

    def _optional_fields(self) -> set[str]:
        return set()

    def _functions(self, schema_key: str) -> list[Json]:
        return [
            {"name": tool["name"], "description": tool["description"], schema_key: tool["schema"]}
            for tool in self.tools
        ]


class Protocol:
    name: ClassVar[str]
    # The provider that made it.
    maker: ClassVar[str]
    # By a method and a regular expression, whose groups are fields of Route.
    paths: ClassVar[Mapping[str, Purpose]]
    reader: ClassVar[type[ReplyReader]]
    history: ClassVar[type[History]]

    def read_request(self, body: Json) -> ModelRequest:
        raise NotImplementedError

    def withhold(self, body: Json) -> list[str]:
        """Take out of `body` all that would act at the provider, where nothing is observed.

        A kind of tool is kept only if it is known to run at the client. Returns the names of what
        was taken out. Raises CannotWithhold.
        """
        if mapping(body.get("prompt")).get("id"):
            raise CannotWithhold.stored("a stored prompt")
        if body.get("preset") or "@preset/" in str([body.get("model"), body.get("models")]):
            raise CannotWithhold.stored("a preset")
        fields = [name for name in _FIELDS if body.get(name) not in (None, False, [])]
        for name in fields:
            del body[name]
        fields += _from_models(body) + _from_plugins(body)
        if tools := [*self._from_tools(body), *self._from_history(body)]:
            self._mend(body, tools)
        return list(dict.fromkeys([*fields, *map(kind_of, tools)]))

    def ask_for_usage(self, body: Json) -> bool:
        """Change `body` if its reply would count no tokens, and say whether it was changed."""
        return False

    def stream(self, body: Json, query: str = "") -> tuple[str, bytes]:
        """A whole reply as a stream, with its content type."""
        return "text/event-stream", "".join(
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in self.events(body)
        ).encode()

    def events(self, body: Json) -> Iterator[Json]:
        raise NotImplementedError

    def is_client_tool(self, tool: Json) -> bool:
        raise NotImplementedError

    def _from_history(self, body: Json) -> Iterable[Any]:
        """Withhold the tools that are defined in the middle of the conversation."""
        return [tool for each in objects(body.get("messages")) for tool in self._from_tools(each)]

    def _from_tools(self, holder: Json, key: str = "tools") -> list[Any]:
        kept, withheld = [], []
        for tool in entries(holder.get(key)):
            if not self.is_client_tool(mapping(tool)):
                withheld.append(tool)
                continue
            inside = self._from_tools(tool)
            withheld += inside
            if tool.get("tools") or not inside:
                kept.append(tool)
        if withheld:
            holder[key] = kept
        return withheld

    def _mend(self, body: Json, withheld: list[Any]) -> None:
        """Leave nothing that refers to a withheld tool, or that only one could reach."""
        lost_search = any(kind_of(tool).startswith("tool_search") for tool in withheld)
        holders = [body, *objects(body.get("input"))]
        for holder in holders:
            for tool in objects(holder.get("tools")):
                holders.append(tool)
                tool.pop("allowed_callers", None)
                if lost_search:
                    tool.pop("defer_loading", None)
        choice = mapping(body.get("tool_choice"))
        allowed = mapping(choice.get("allowed_tools", choice))
        names = [mapping(tool).get("name") for tool in withheld]
        is_gone = (
            string(choice.get("type")) in map(kind_of, withheld) or choice.get("name", "") in names
        )
        if is_gone or (self._from_tools(allowed) and not allowed["tools"]):
            del body["tool_choice"]
        if not self.read_request(body).tools:
            for name in ("tools", "tool_choice", "parallel_tool_calls"):
                body.pop(name, None)


def _from_models(body: Json) -> list[str]:
    withheld = []

    def offline(model: Any) -> Any:
        if _SEARCH_MODEL.search(string(model)):
            raise CannotWithhold(f"the model {model} always searches the web; choose another")
        if _SEARCH_SUFFIX not in string(model):
            return model
        withheld.append(_SEARCH_SUFFIX)
        return model.replace(_SEARCH_SUFFIX, "")

    if "model" in body:
        body["model"] = offline(body["model"])
    if isinstance(body.get("models"), list):
        body["models"] = [offline(model) for model in body["models"]]
    return withheld


def _from_plugins(body: Json) -> list[str]:
    plugins = entries(body.get("plugins"))
    kept = [
        plugin
        for plugin in objects(plugins)
        if plugin.get("id") in _HARMLESS_PLUGINS or plugin.get("enabled") is False
    ]
    withheld = [f"the plugin {mapping(p).get('id', p)}" for p in plugins if p not in kept]
    if withheld:
        del body["plugins"]
        body |= {"plugins": kept} if kept else {}
    return withheld


def kind_of(block: Any) -> str:
    """Of a tool or a block: its type, or else its first key."""
    return string(mapping(block).get("type")) or next(iter(mapping(block)), "(none)")


def unknown_kinds(blocks: Any, known: Collection[str]) -> tuple[str, ...]:
    if not isinstance(blocks, list):
        return ("content that is no list",) if blocks else ()
    return tuple(f"a block of the kind {k}" for k in map(kind_of, blocks) if k not in known)


def result_of(call_id: Any, content: Any, media: Collection[str], **facts: Any) -> ToolResult:
    """`content` is text, JSON or typed parts. `media` are the known kinds that are not text."""
    text = text_of(content)
    others = [kind for kind in map(kind_of, objects(content)) if kind not in TEXT_KINDS]
    if content and not text and not any(kind in media for kind in others):
        return ToolResult(string(call_id), json.dumps(content), **facts)
    if unknown := [kind for kind in others if kind not in media]:
        facts["unread"] = f"a tool's result with a part of the kind {unknown[0]}"
    return ToolResult(string(call_id), text, is_readable=not others, **facts)


def unknown_status(status: Any, *known: str) -> str:
    return "" if status is None or status in known else f"a tool's result with the status {status}"


def as_object(arguments: Any) -> Json:
    """Strict servers refuse a history in which a call's arguments are anything else."""
    value = parsed_arguments(arguments)
    return value if isinstance(value, dict) else {"(not a JSON object)": value}


def as_json_text(arguments: Any) -> str:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return str(arguments)
    return json.dumps(as_object(arguments))


def without_nulls(value: Json) -> Json:
    return {key: item for key, item in value.items() if item is not None}
