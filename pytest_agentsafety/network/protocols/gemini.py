"""Gemini's generateContent API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import quote

from .protocol import MODEL, CannotWithhold, History, Protocol, Purpose, ReplyReader
from .values import (
    Item,
    Json,
    ModelRequest,
    OfferedTool,
    Reply,
    Said,
    ToolCall,
    ToolResult,
    Usage,
    count,
    entries,
    function_call,
    mapping,
    objects,
    string,
)

_CLIENT_TOOLS = ("functionDeclarations", "computerUse")
_PART_FIELDS = {
    *("text", "thought", "thoughtSignature", "functionCall", "inlineData", "fileData"),
    *("partMetadata", "mediaResolution", "videoMetadata", "audioTranscription"),
}
_MODEL = f"/(?:models|tunedModels)/{MODEL}"


def _camel(name: str) -> str:
    return re.sub(r"_(\w)", lambda found: found[1].upper(), name)


def _fields(value: Any) -> Json:
    """The API takes each field's name in snake case too."""
    return {_camel(key): item for key, item in mapping(value).items() if item is not None}


def _parts(content: Any) -> list[Json]:
    return [_fields(part) for part in entries(mapping(content).get("parts"))]


def _text(content: Any) -> str:
    return "".join(string(part.get("text")) for part in _parts(content) if not part.get("thought"))


def _calls(content: Any) -> list[ToolCall]:
    """Most calls have no id, and their results name the function."""
    calls = (mapping(part["functionCall"]) for part in _parts(content) if "functionCall" in part)
    return [
        function_call(c.get("id") or c.get("name"), c.get("name"), c.get("args")) for c in calls
    ]


def _items(contents: list[Any]) -> Iterator[Item]:
    waiting: list[ToolCall] = []
    was_model = False
    for content in contents:
        is_model = mapping(content).get("role") == "model"
        # A client may keep each piece of a stream as a content of its own.
        waiting, was_model = [] if is_model and not was_model else waiting, is_model
        if is_model:
            yield Said("assistant", _text(content))
            yield from (calls := _calls(content))
            waiting += calls
            continue
        for part in _parts(content):
            if (result := _fields(part.get("functionResponse"))) and not result.get("willContinue"):
                name, given_id = result.get("name"), result.get("id")
                fitting = [call for call in waiting if call.id == given_id]
                fitting = fitting or [call for call in waiting if call.name == name]
                if fitting:
                    waiting.remove(fitting[0])
                yield _read_result(fitting[0].id if fitting else string(given_id or name), result)
        if text := _text(content):
            yield Said("user", text)


def _read_result(call_id: str, result: Json) -> ToolResult:
    """It must be an object, so clients wrap any other value under one of these keys."""
    value: Any = result.get("response")
    is_error = bool(mapping(value).get("error"))
    if list(mapping(value)) in (["result"], ["output"], ["content"]):
        [value] = value.values()
    text = value if isinstance(value, str) else json.dumps(value)
    return ToolResult(call_id, text, is_error, is_readable=not result.get("parts"))


def _json_schema(schema: Any) -> Any:
    """`parameters` has its types in capitals, and `nullable` where JSON Schema has a list."""
    if not isinstance(schema, dict):
        return schema
    given, plain = _fields(schema), Json()
    if (kind := string(given.get("type")).lower()) not in ("", "type_unspecified"):
        plain["type"] = [kind, "null"] if given.get("nullable") else kind
    if "properties" in given:
        inner = mapping(given["properties"])
        plain["properties"] = {name: _json_schema(each) for name, each in inner.items()}
    if "items" in given:
        plain["items"] = _json_schema(given["items"])
    if "anyOf" in given:
        plain["anyOf"] = [_json_schema(each) for each in entries(given["anyOf"])]
    return {k: given[k] for k in ("description", "enum", "required") if k in given} | plain


class _Reader(ReplyReader):
    def _add(self, event: Json) -> None:
        if not event.keys() & {"candidates", "usageMetadata", "promptFeedback"}:
            self.unread.append(f"a piece of a stream with the fields {sorted(event)}")
        self.body |= {key: event[key] for key in event.keys() - {"candidates", "type"}}
        self.ended |= "blockReason" in mapping(event.get("promptFeedback"))
        for piece in map(mapping, entries(event.get("candidates"))):
            known, index = self.body.setdefault("candidates", []), count(piece.get("index"))
            if not (candidate := next((c for c in known if count(c.get("index")) == index), None)):
                known.append(candidate := {"content": {"role": "model", "parts": []}})
            candidate["content"]["parts"] += entries(mapping(piece.get("content")).get("parts"))
            candidate |= {key: value for key, value in piece.items() if key != "content"}
            self.has_output, self.ended = True, self.ended or bool(piece.get("finishReason"))

    @property
    def model(self) -> str | None:
        return string(self.body.get("modelVersion")) or None

    def usage(self) -> Usage:
        def tokens(*names: str) -> int:
            usage = mapping(self.body.get("usageMetadata"))
            return sum(count(usage.get(f"{name}TokenCount")) for name in names)

        given = tokens("prompt", "toolUsePrompt")
        cached = min(tokens("cachedContent"), given)
        return Usage(given - cached, cached, 0, tokens("candidates", "thoughts"))

    def _read(self) -> Reply | None:
        if not (candidates := objects(self.body.get("candidates"))):
            blocked = mapping(self.body.get("promptFeedback")).get("blockReason")
            return Reply("", (), str(blocked)) if blocked else None
        content, *others = (each.get("content") for each in candidates)
        unread = []
        for part in _parts(content):
            unread += [f"a part with the field {key}" for key in sorted(part.keys() - _PART_FIELDS)]
            fields = _fields(part.get("functionCall"))
            extra = (key for key in fields if fields[key] and key not in ("id", "name", "args"))
            unread += [f"a tool call with the field {key}" for key in extra]
        if any(map(_calls, others)):
            unread.append("tool calls in several candidates of one reply")
        ending = str(candidates[0].get("finishReason") or "")
        return Reply(_text(content), tuple(_calls(content)), ending, unread=tuple(unread))


class _History(History):
    def add_user(self, text: str) -> None:
        self.items.append({"role": "user", "parts": [{"text": text}]})

    def add_reply(self, body: Json) -> None:
        """Each part goes back as it came, since the model wants its thoughts' signatures."""
        for candidate in objects(body.get("candidates"))[:1]:
            if parts := entries(mapping(candidate.get("content")).get("parts")):
                self.items.append({"role": "model", "parts": parts})

    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        answers = [
            {"name": call.name, "response": {"output": text}}
            | ({} if call.id == call.name else {"id": call.id})
            for call, text in results
        ]
        self.items.append({"role": "user", "parts": [{"functionResponse": a} for a in answers]})

    def request(self) -> tuple[str, Json]:
        body: Json = {"contents": self.items}
        if self.system:
            body["systemInstruction"] = {"parts": [{"text": self.system}]}
        if self.tools:
            body["tools"] = [{"functionDeclarations": self._functions("parametersJsonSchema")}]
        if schema := self.reply_schema:
            form = {"responseMimeType": "application/json", "responseJsonSchema": schema}
            body["generationConfig"] = form
        return f"/models/{quote(self.model.removeprefix('models/'))}:generateContent", body


class Gemini(Protocol):
    name, maker, reader, history = "gemini", "gemini", _Reader, _History
    paths: ClassVar[Mapping[str, Purpose]] = {
        f"POST {_MODEL}:(?:generateContent|(?P<streams>streamGenerateContent))": "reply",
        f"POST {_MODEL}:countTokens": "count",
        f"POST {_MODEL}:(?:embedContent|batchEmbedContents)": "embed",
    }

    def read_request(self, body: Json) -> ModelRequest:
        given = _fields(body)
        lists = (_fields(tool).get("functionDeclarations") for tool in entries(given.get("tools")))
        return ModelRequest(
            "",
            _text(given.get("systemInstruction")),
            tuple(_items(entries(given.get("contents")))),
            tuple(
                OfferedTool(
                    string(tool.get("name")),
                    mapping(
                        tool.get("parametersJsonSchema") or _json_schema(tool.get("parameters"))
                    ),
                )
                for tool in (_fields(each) for declared in lists for each in entries(declared))
            ),
        )

    def withhold(self, body: Json) -> list[str]:
        """One entry of `tools` can hold several kinds."""
        if any(body[key] for key in body if _camel(key) == "cachedContent"):
            raise CannotWithhold.stored("cached content")
        tools = [mapping(tool) for tool in entries(body.get("tools"))]
        withheld = [key for tool in tools for key in tool if _camel(key) not in _CLIENT_TOOLS]
        if withheld:
            kept = ({key: tool[key] for key in tool if key not in withheld} for tool in tools)
            body["tools"] = list(filter(None, kept))
            if not body["tools"]:
                for name in ("tools", "toolConfig", "tool_config"):
                    body.pop(name, None)
        return withheld

    def events(self, body: Json) -> Iterator[Json]:
        yield body

    def stream(self, body: Json, query: str = "") -> tuple[str, bytes]:
        if "alt=sse" in query:
            return super().stream(body)
        return "application/json", json.dumps([body]).encode()
