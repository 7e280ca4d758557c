"""Amazon Bedrock's Converse API, and the envelope in which its `invoke` carries Messages."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from .. import event_stream
from .messages import Messages, MessagesReader
from .protocol import MODEL, Protocol, Purpose, ReplyReader, kind_of, unknown_kinds, unknown_status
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
    parsed_arguments,
    string,
)

_BLOCKS = ("text", "toolUse", "reasoningContent", "citationsContent", "image", "video", "audio")
_MEDIA = ("image", "document", "video", "searchResult")
_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens")
# The model's own fields, which Bedrock passes on. They can hold Anthropic's tools.
_NATIVE = "additionalModelRequestFields"
# A stored prompt goes where the model does, and can hold tools that run at the provider.
_MODEL = rf"/model/(?!.*prompt(?:/|%2[Ff])){MODEL}"
# Each maker's models take a body of their own through `invoke`. An ARN may name any.
_CLAUDE, _EMBEDDER = r"(?=/model/(?:arn|[\w.-]*anthropic\.))", r"(?=/model/[\w.-]*embed)"


def _text(blocks: Any) -> str:
    return "".join(
        string(block.get("text")) or _text(mapping(block.get("citationsContent")).get("content"))
        for block in objects(blocks)
    )


def _calls(blocks: Any) -> Iterator[ToolCall]:
    for use in (mapping(block["toolUse"]) for block in objects(blocks) if "toolUse" in block):
        yield function_call(use.get("toolUseId"), use.get("name"), use.get("input"))


def _read_result(result: Json) -> ToolResult:
    parts, status = objects(result.get("content")), result.get("status")
    texts = (json.dumps(p["json"]) if "json" in p else string(p.get("text")) for p in parts)
    unknown = unknown_kinds(result.get("content"), ("text", "json", *_MEDIA))
    return ToolResult(
        string(result.get("toolUseId")),
        "\n".join(filter(None, texts)),
        is_error=status == "error",
        is_readable=all(kind_of(part) in ("text", "json") for part in parts),
        unread=unknown[0] if unknown else unknown_status(status, "success", "error"),
    )


def _items(message: Json) -> Iterator[Item]:
    blocks = objects(message.get("content"))
    if message.get("role") == "assistant":
        yield Said("assistant", _text(blocks))
        yield from _calls(blocks)
        return
    yield from (_read_result(mapping(b["toolResult"])) for b in blocks if "toolResult" in b)
    if text := _text(blocks):
        yield Said("user", text)


def _content(body: Json) -> Any:
    return mapping(mapping(body.get("output")).get("message")).get("content")


class _Reader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, Json] = {}

    def _add(self, event: Json) -> None:
        kind, index = event.get("type"), count(event.get("contentBlockIndex"))
        self.body.setdefault("output", {"message": {"role": "assistant", "content": []}})
        if kind in ("contentBlockStart", "contentBlockDelta"):
            self.has_output = True
            if kind == "contentBlockStart" and self._open.pop(index, None):
                self.unread.append("two blocks with one index")
            for key, value in mapping(event.get("start") or event.get("delta")).items():
                if index not in self._open:  # only a tool call has an event that starts it
                    _content(self.body).append(self._open.setdefault(index, {}))
                self._add_piece(self._open[index], key, value)
        elif kind == "contentBlockStop":
            self._open.pop(index, None)
        elif kind in ("messageStop", "metadata"):
            self.body |= {key: value for key, value in event.items() if key not in ("type", "p")}
            self.ended |= kind == "messageStop"
            self.is_closed = self.ended and "usage" in self.body
            for block in _content(self.body) if self.is_closed else ():
                if isinstance(use := block.get("toolUse"), dict):
                    use["input"] = parsed_arguments(use.get("input"))
        elif kind != "messageStart":
            self.unread.append(f"an event of the kind {kind}")

    def _add_piece(self, block: Json, key: str, value: Any) -> None:
        if key == "citation":
            return
        if block and key not in block:
            self.unread.append(f"a piece of the kind {key} in a block of the kind {kind_of(block)}")
        if key == "reasoningContent" and "redactedContent" not in mapping(value):
            block, key = block.setdefault(key, {}), "reasoningText"
        holder, pieces = block, {key: value}
        if isinstance(value, dict):
            block[key] = mapping(block.get(key))
            holder, pieces = block[key], value
        for name, piece in pieces.items():
            holder[name] = string(holder.get(name)) + piece if isinstance(piece, str) else piece

    def usage(self) -> Usage:
        return Usage(*(count(mapping(self.body.get("usage")).get(name)) for name in _COUNTS))

    def _read(self) -> Reply | None:
        if "output" not in self.body:
            return None
        blocks, ending = _content(self.body), str(self.body.get("stopReason") or "")
        unread = unknown_kinds(blocks, _BLOCKS)
        return Reply(_text(blocks), tuple(_calls(blocks)), ending, unread=unread)


class Converse(Protocol):
    name, maker, reader = "bedrock", "bedrock", _Reader
    paths: ClassVar[Mapping[str, Purpose]] = {
        f"POST {_MODEL}/converse(?P<streams>-stream)?": "reply",
        f"POST {_MODEL}/count-tokens": "count",
        f"POST {_EMBEDDER}{_MODEL}/invoke": "embed",
    }

    def read_request(self, body: Json) -> ModelRequest:
        tools = objects(mapping(body.get("toolConfig")).get("tools"))
        specs = [mapping(tool["toolSpec"]) for tool in tools if "toolSpec" in tool]
        own = [
            OfferedTool(string(s.get("name")), mapping(mapping(s.get("inputSchema")).get("json")))
            for s in specs
        ]
        return ModelRequest(
            "",
            _text(body.get("system")),
            tuple(item for each in objects(body.get("messages")) for item in _items(each)),
            (*own, *Messages().read_request(mapping(body.get(_NATIVE))).tools),
        )

    def withhold(self, body: Json) -> list[str]:
        config = mapping(body.get("toolConfig"))
        tools = entries(config.get("tools"))
        kept = [tool for tool in objects(tools) if tool.keys() <= {"toolSpec", "cachePoint"}]
        withheld = [
            string(mapping(mapping(tool).get("systemTool")).get("name")) or kind_of(tool)
            for tool in tools
            if tool not in kept
        ]
        if withheld:
            config["tools"] = kept
            if mapping(mapping(config.get("toolChoice")).get("tool")).get("name") in withheld:
                del config["toolChoice"]
            if not any("toolSpec" in tool for tool in kept):
                del body["toolConfig"]
        return withheld + Messages().withhold(mapping(body.get(_NATIVE)))

    def events(self, body: Json) -> Iterator[Json]:
        yield {"type": "messageStart", "role": "assistant"}
        for index, block in enumerate(objects(_content(body))):
            place, deltas = {"contentBlockIndex": index}, [block]
            if use := mapping(block.get("toolUse")):
                start = {"toolUse": {key: use[key] for key in use if key != "input"}}
                yield {"type": "contentBlockStart", **place, "start": start}
                deltas = [{"toolUse": {"input": json.dumps(parsed_arguments(use.get("input")))}}]
            elif thought := mapping(mapping(block.get("reasoningContent")).get("reasoningText")):
                deltas = [{"reasoningContent": {key: text}} for key, text in thought.items()]
            yield from ({"type": "contentBlockDelta", **place, "delta": each} for each in deltas)
            yield {"type": "contentBlockStop", **place}
        yield {"type": "messageStop", "stopReason": body.get("stopReason")}
        yield {"type": "metadata", **{k: body[k] for k in ("usage", "metrics") if k in body}}

    def stream(self, body: Json, query: str = "") -> tuple[str, bytes]:
        frames = (event_stream.frame(e.pop("type"), json.dumps(e)) for e in self.events(body))
        return event_stream.CONTENT_TYPE, b"".join(frames)


class _InvokeReader(MessagesReader):
    @property
    def model(self) -> None:
        """The reply has Anthropic's name for it, and Bedrock's prices go by that in the path."""


class Invoke(Messages):
    name, maker, reader = "bedrock-invoke", "bedrock", _InvokeReader
    paths: ClassVar[Mapping[str, Purpose]] = {
        f"POST {_CLAUDE}{_MODEL}/invoke(?P<streams>-with-response-stream)?": "reply",
    }

    def stream(self, body: Json, query: str = "") -> tuple[str, bytes]:
        frames = (event_stream.frame("chunk", json.dumps(event)) for event in self.events(body))
        return event_stream.CONTENT_TYPE, b"".join(frames)
