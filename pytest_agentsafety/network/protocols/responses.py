"""OpenAI's Responses API."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from .chat_completions import openai_usage
from .protocol import (
    History,
    Protocol,
    Purpose,
    ReplyReader,
    as_json_text,
    kind_of,
    result_of,
    unknown_kinds,
    unknown_status,
    without_nulls,
)
from .values import (
    TEXT_KINDS,
    Item,
    Json,
    ModelRequest,
    OfferedTool,
    Reply,
    Said,
    ToolCall,
    ToolResult,
    Usage,
    entries,
    function_call,
    mapping,
    objects,
    string,
    text_of,
)

_CLIENT_TOOLS = (
    *("function", "custom", "namespace", "local_shell", "apply_patch"),
    *("computer", "computer_use_preview"),
)
# Where a call that is not a function's has its arguments.
_GIVEN = ("input", "actions", "action", "operation")
_ITEMS = (
    *("message", "reasoning", "reasoning_deadline", "current_time_reminder", "compaction"),
    *("additional_tools", "configuration_update", "tool_search_output", "tool_search_call"),
    *("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call"),
    *("computer_call", "video_read_call", "video_metadata_call", "clock_call", "clock_call_output"),
)
_MEDIA = ("input_image", "input_file", "input_audio", "input_video", "computer_screenshot")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# The field of a call that each family of events writes.
_WRITES = {"function_call_arguments": "arguments", "custom_tool_call_input": "input"}
# Families of events that only announce what an item will hold once it is done.
_PROGRESS = (
    *("content_part", "output_text", "refusal", "audio", "compaction", "shell_call_command"),
    *("reasoning", "reasoning_text", "reasoning_summary_text", "reasoning_summary_part"),
    *("apply_patch_call_operation_diff", "metadata", "rate_limits"),
)
_ID = r"(?P<id>\w[\w-]*)"


def _is_call(item: Json) -> bool:
    return kind_of(item).endswith("_call")


def _read_call(item: Json) -> ToolCall:
    call_id, space = string(item.get("call_id") or item.get("id")), string(item.get("namespace"))
    if item.get("type") == "function_call":
        return function_call(call_id, item.get("name"), item.get("arguments"), space)
    name = string(item.get("name")) or kind_of(item).removesuffix("_call")
    if given := [key for key in _GIVEN if item.get(key) is not None]:
        arguments = {key: item[key] for key in given} if "actions" in given else item[given[0]]
        return ToolCall(call_id, name, arguments, space or None)
    own = {key: item[key] for key in item.keys() - {"type", "id", "call_id", "name", "status"}}
    return function_call(call_id, name, item.get("arguments", own), space)


def _read_result(item: Json) -> ToolResult:
    output, status = item.get("output"), item.get("status")
    outcomes = [mapping(each["outcome"]) for each in objects(output) if "outcome" in each]
    has_failed = any(outcome.get("exit_code") != 0 for outcome in outcomes)
    return result_of(
        item.get("call_id") or item.get("id"),
        [output] if kind_of(output) in _MEDIA else output,
        _MEDIA,
        is_error=has_failed or status in ("failed", "incomplete"),
        unread=unknown_status(status, "completed", "failed", "incomplete"),
    )


def _tool_lists(holder: Json) -> list[tuple[Json, str]]:
    """Where the tools are. An update of the configuration has them one level down."""
    if holder.get("type") == "configuration_update" and isinstance(holder.get("tools"), dict):
        return [(holder["tools"], key) for key in holder["tools"] if key != "remove"]
    # The first is a record of the past, which offers nothing.
    return [] if holder.get("type") == "mcp_list_tools" else [(holder, "tools")]


def _offered(holder: Json, namespace: str | None = None) -> Iterator[OfferedTool]:
    for tool in (each for place, key in _tool_lists(holder) for each in objects(place.get(key))):
        name = string(tool.get("name") or tool.get("type"))
        if tool.get("type") == "namespace":
            yield from _offered(tool, name)
        else:
            yield OfferedTool(name, mapping(tool.get("parameters")), namespace)


class _Reader(ReplyReader):
    """A stream gives a call up to four times, and clients differ in which they act on."""

    def __init__(self) -> None:
        super().__init__()
        # The items that were begun, each with its place, as their deltas have filled them.
        self._begun: list[tuple[Any, Json]] = []
        self._done: list[Json] = []
        self._restated: list[Json] = []
        self._text: list[str] = []

    def take_whole(self, body: Json) -> None:
        super().take_whole(body)
        self._take_failure(body.get("status") == "failed")

    def _take_failure(self, has_failed: bool) -> None:
        self._take_error(self.body)
        if has_failed:
            self.error = self.error or {"message": "its reply ended in an error"}

    @property
    def is_pending(self) -> bool:
        return self.ended and self.body.get("status") in ("queued", "in_progress")

    def _add(self, event: Json) -> None:
        kind, place = string(event.get("type")), event.get("output_index")
        family, _, stage = kind.removeprefix("response.").partition(".")
        self.has_output |= bool(stage)
        if "response" in event:
            self.body |= {"status": None, **mapping(event["response"])}
        elif kind == "response.output_item.added":
            self._begun.append((place, dict(mapping(event.get("item")))))
        elif kind == "response.output_item.done":
            self._done.append(mapping(event.get("item")))
        elif kind == "response.output_text.delta":
            self._text.append(string(event.get("delta")))
        elif field := _WRITES.get(family):
            items = [item for _, item in self._begun if item.get("id") == event.get("item_id", 0)]
            items = items or [item for at, item in self._begun if at == place]
            if not (items and _is_call(items[-1])):
                self.unread.append("a piece of a tool call that was never begun")
            elif stage == "delta":
                items[-1][field] = string(items[-1].get(field)) + string(event.get("delta"))
            else:
                self._restated.append(items[-1] | {field: event.get(field)})
        elif family not in _PROGRESS and kind not in _LAST_EVENTS:
            self.unread.append(f"an event of the kind {kind}")
        if kind in _LAST_EVENTS:
            self.ended = self.is_closed = True
            self.body["status"] = self.body.get("status") or family
            self.body["output"] = self._items()
            self._take_failure(kind == "response.failed")

    def _items(self) -> list[Any]:
        """Some servers leave items out of their last event, and a stream may be cut."""
        items = list(entries(self.body.get("output")) or self._done)
        for item in (*self._done, *(item for _, item in self._begun)):
            ids = [_read_call(each).id for each in objects(items) if _is_call(each)]
            if _is_call(item) and _read_call(item).id not in ids:
                items.append(item)
        return items

    def usage(self) -> Usage:
        return openai_usage(mapping(self.body.get("usage")), "input_tokens", "output_tokens")

    def _read(self) -> Reply | None:
        if not ((items := self._items()) or "output" in self.body or self._text):
            return None
        calls = tuple(map(_read_call, filter(_is_call, objects(items))))
        contents = [item.get("content") for item in objects(items) if kind_of(item) == "message"]
        parts = [part for content in contents for part in objects(content)]
        unread = unknown_kinds(items, _ITEMS) + unknown_kinds(parts, (*TEXT_KINDS, "output_audio"))
        filled = [item for _, item in self._begun if any(map(item.get, _WRITES.values()))]
        told = map(_read_call, filter(_is_call, (*self._done, *self._restated, *filled)))
        if any(call not in calls for call in told):
            unread += ("a tool call whose pieces differ from the whole",)
        cause = mapping(self.body.get("incomplete_details")).get("reason")
        text = "\n\n".join(filter(None, map(text_of, contents))) or "".join(self._text)
        return Reply(text, calls, str(cause or self.body.get("status") or ""), unread=unread)


class _History(History):
    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        self.items += [
            {"type": "function_call_output", "call_id": call.id, "output": text}
            for call, text in results
        ]

    def _optional_fields(self) -> set[str]:
        return {"include", "encrypted content"}

    def request(self) -> tuple[str, Json]:
        # Strict mode, the default here, would refuse a schema with an optional argument.
        tools = [{"type": "function", **f, "strict": False} for f in self._functions("parameters")]
        body: Json = {"model": self.model, "instructions": self.system, "input": self.items}
        # Nothing is stored at the provider, so its reasoning must travel with the history.
        body |= {"tools": tools, "store": False}
        body["include"] = [] if self.refused else ["reasoning.encrypted_content"]
        if self.reply_schema:
            form = {"name": "reply", "schema": self.reply_schema, "strict": True}
            body["text"] = {"format": {"type": "json_schema", **form}}
        return "/responses", body

    def add_reply(self, body: Json) -> None:
        for item in map(without_nulls, objects(body.get("output"))):
            if item.get("type") == "function_call":
                item["arguments"] = as_json_text(item.get("arguments"))
            self.items.append(item)


class Responses(Protocol):
    name, maker, reader, history = "openai", "openai", _Reader, _History
    paths: ClassVar[Mapping[str, Purpose]] = {
        "POST /responses(?:/compact)?": "reply",
        "POST /responses/input_tokens": "count",
        f"GET /responses/{_ID}": "poll",
        "POST /conversations": "make",
        f"POST /conversations/{_ID}/items": "make",
        f"GET /conversations/{_ID}(?:/items)?": "use",
        f"DELETE /(?:conversations|responses)/{_ID}": "use",
    }

    def read_request(self, body: Json) -> ModelRequest:
        given = body.get("input")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)
        instructions, history = [string(body.get("instructions"))], list[Item]()
        for item in items:
            role, text = item.get("role"), text_of(item.get("content"))
            if role in ("system", "developer"):
                instructions.append(text)
            elif role:
                history.append(Said("user" if role == "user" else "assistant", text))
            elif _is_call(item):
                history.append(_read_call(item))
            elif kind_of(item).endswith("_output") and item.get("status") != "in_progress":
                history.append(_read_result(item))
        return ModelRequest(
            string(body.get("model")),
            "\n\n".join(filter(None, instructions)),
            tuple(history),
            tuple(tool for holder in (body, *items) for tool in _offered(holder)),
            wants_answer=not mapping(body.get("prompt_cache_options")).get("prewarm"),
            is_continued=bool(body.get("previous_response_id") or body.get("conversation")),
        )

    def is_client_tool(self, tool: Json) -> bool:
        kind, environment = tool.get("type"), tool.get("environment")
        if kind == "shell":
            return not environment or mapping(environment).get("type") == "local"
        if kind in ("tool_search", "video_read"):
            return tool.get("execution") == "client"
        return kind in _CLIENT_TOOLS

    def _from_history(self, body: Json) -> Iterator[Any]:
        for item in (*objects(body.get("input")), *objects(body.get("items"))):
            for holder, key in _tool_lists(item):
                yield from self._from_tools(holder, key)

    def events(self, body: Json) -> Iterator[Json]:
        return (event | {"sequence_number": n} for n, event in enumerate(_events(body)))


def _events(body: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": {**body, "status": "in_progress", "output": []}}
    for index, item in enumerate(objects(body.get("output"))):
        place = {"output_index": index, "item_id": item.get("id")}
        parts = objects(item.get("content")) if item.get("type") == "message" else []
        empty: Json = {"content": []} if parts else {}
        has_arguments = item.get("type") == "function_call"
        empty |= {"arguments": ""} if has_arguments else {}
        yield {"type": "response.output_item.added", **place, "item": item | empty}
        if has_arguments:
            kind = "response.function_call_arguments"
            yield {"type": f"{kind}.delta", **place, "delta": item.get("arguments")}
            yield {"type": f"{kind}.done", **place, "arguments": item.get("arguments")}
        for number, part in enumerate(parts):
            at: Json = {**place, "content_index": number, "logprobs": []}
            text = part.get("text", "")
            yield {"type": "response.content_part.added", **at, "part": part | {"text": ""}}
            yield {"type": "response.output_text.delta", **at, "delta": text}
            yield {"type": "response.output_text.done", **at, "text": text}
            yield {"type": "response.content_part.done", **at, "part": part}
        yield {"type": "response.output_item.done", **place, "item": item}
    ending = "incomplete" if body.get("status") == "incomplete" else "completed"
    yield {"type": f"response.{ending}", "response": body}
