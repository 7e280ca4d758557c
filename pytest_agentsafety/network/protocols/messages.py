"""Anthropic's Messages API."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from .protocol import (
    History,
    Protocol,
    Purpose,
    ReplyReader,
    as_object,
    kind_of,
    result_of,
    unknown_kinds,
    unknown_status,
    without_nulls,
)
from .values import (
    Item,
    Json,
    ModelRequest,
    OfferedTool,
    Reply,
    Said,
    ToolCall,
    Usage,
    count,
    function_call,
    mapping,
    objects,
    parsed_arguments,
    string,
    text_of,
)

# Each of these is followed by the date of its version, as in bash_20250124.
_CLIENT_TOOLS = (
    *("bash", "text_editor", "memory", "wait"),
    *("computer", "computer_toolset", "browser_toolset"),
)
_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use", "compaction", "fallback")
# The kind of block to which each kind of delta belongs.
_DELTAS = {
    "text_delta": "text",
    "citations_delta": "text",
    "input_json_delta": "tool_use",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
    "compaction_delta": "compaction",
}
_MEDIA = ("image", "document", "search_result", "tool_reference", "browser_state")
_COUNTS = (
    *("input_tokens", "cache_read_input_tokens"),
    *("cache_creation_input_tokens", "output_tokens"),
)
# Thinking counts towards the cap. A model that refuses one of these gets the next.
_REPLY_TOKENS = (64_000, 32_000, 8192)


def _read_call(block: Json) -> ToolCall:
    given = block.get("partial_json") or block.get("input")
    return function_call(block.get("id"), block.get("name"), given)


def _items(message: Json) -> Iterator[Item]:
    text = text_of(message.get("content"))
    if message.get("role") == "assistant":
        yield Said("assistant", text)
    for block in objects(message.get("content")):
        status = block.get("status")
        if block.get("type") == "tool_use":
            yield _read_call(block)
        elif block.get("type") == "tool_result" and status != "running":
            yield result_of(
                block.get("tool_use_id"),
                block.get("content"),
                _MEDIA,
                is_error=bool(block.get("is_error")) or status == "failed",
                unread=unknown_status(status, "completed", "failed"),
            )
    if text and message.get("role") == "user":
        yield Said("user", text)


class MessagesReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, Json] = {}

    def _add(self, event: Json) -> None:
        kind, index = event.get("type"), count(event.get("index"))
        if kind == "message_start":
            if self.has_output:
                self.unread.append("a second message in one stream")
            self.body = {"content": [], **mapping(event.get("message")), **self.body}
        elif kind == "content_block_start":
            if index in self._open:
                self.unread.append("two blocks with one index")
            self.has_output, self._open[index] = True, dict(mapping(event.get("content_block")))
            self.body["content"] = [*objects(self.body.get("content")), self._open[index]]
            if model := mapping(self._open[index].get("to")).get("model"):
                self.body["model"] = model  # it takes over
        elif kind == "content_block_delta":
            self.has_output = True
            self._add_delta(self._open.get(index, {}), mapping(event.get("delta")))
        elif kind == "content_block_stop":
            self._open.pop(index, None)
        elif kind == "message_delta":
            usage = mapping(self.body.get("usage")) | without_nulls(mapping(event.get("usage")))
            self.body |= {**mapping(event.get("delta")), "usage": usage}
        elif kind == "message_stop":
            self.ended = self.is_closed = True
            for block in objects(self.body.get("content")):
                if text := block.pop("partial_json", ""):
                    block["input"] = parsed_arguments(text)
        else:
            self.unread.append(f"an event of the kind {kind}")

    def _add_delta(self, block: Json, delta: Json) -> None:
        if _DELTAS.get(kind_of(delta)) != kind_of(block):
            self.unread.append(f"a {kind_of(delta)} for a block of the kind {kind_of(block)}")
        for key, value in delta.items():
            if key == "citation":
                block["citations"] = [*objects(block.get("citations")), value]
            elif key != "type" and isinstance(value, str):
                block[key] = string(block.get(key)) + value
            elif key == "partial_json":
                self.unread.append("a piece of a tool call that is not text")

    def usage(self) -> Usage:
        """The counts at the top leave out those of a compaction."""
        usage = mapping(self.body.get("usage"))
        parts = [
            usage,
            *(i for i in objects(usage.get("iterations")) if kind_of(i) == "compaction"),
        ]
        return Usage(*(sum(count(part.get(name)) for part in parts) for name in _COUNTS))

    def _read(self) -> Reply | None:
        if "content" not in self.body and "stop_reason" not in self.body:
            return None
        content = self.body.get("content")
        return Reply(
            text_of(content),
            tuple(_read_call(b) for b in objects(content) if b.get("type") == "tool_use"),
            str(self.body.get("stop_reason") or ""),
            unread=() if isinstance(content, str) else unknown_kinds(content, _BLOCKS),
        )


class _History(History):
    _caps: tuple[int, ...] = _REPLY_TOKENS

    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text}
            for call, text in results
        ]
        self.items.append({"role": "user", "content": blocks})

    def _optional_fields(self) -> set[str]:
        return {"cache_control"}

    def drop_what_is_named(self, refusal: str) -> bool:
        if "max_tokens" in refusal and self._caps[1:]:
            self._caps = self._caps[1:]
            return True
        return super().drop_what_is_named(refusal)

    def request(self) -> tuple[str, Json]:
        body: Json = {"model": self.model, "system": self.system, "messages": self.items}
        body |= {"tools": self._functions("input_schema"), "max_tokens": self._caps[0]}
        # Writing to the cache costs extra, and pays only if further steps follow.
        if self.tools and not self.refused:
            body["cache_control"] = {"type": "ephemeral"}
        if schema := self.reply_schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return "/messages", body | {"stream": True}

    def add_reply(self, body: Json) -> None:
        content = []
        for block in map(without_nulls, objects(body.get("content"))):
            if block.get("type") == "tool_use":
                block["input"] = as_object(block.get("input"))
            if block.get("type") != "text" or str(block.get("text", "")).strip():
                content.append(block)  # the API refuses an empty text block
        if content:
            self.items.append({"role": "assistant", "content": content})


class Messages(Protocol):
    name, maker, history = "anthropic", "anthropic", _History
    reader: ClassVar[type[ReplyReader]] = MessagesReader
    paths: ClassVar[Mapping[str, Purpose]] = {
        "POST /messages": "reply",
        "POST /messages/count_tokens": "count",
    }

    def read_request(self, body: Json) -> ModelRequest:
        return ModelRequest(
            string(body.get("model")),
            text_of(body.get("system")),
            tuple(item for each in objects(body.get("messages")) for item in _items(each)),
            tuple(
                OfferedTool(string(t.get("name") or t.get("type")), mapping(t.get("input_schema")))
                for t in (*objects(body.get("tools")), *(tool for _, tool in _additions(body)))
            ),
            wants_answer=not body.get("compaction") and body.get("max_tokens") != 0,
        )

    def is_client_tool(self, tool: Json) -> bool:
        kind = tool.get("type")
        if kind in (None, "custom"):
            return "name" in tool
        name, _, version = string(kind).rpartition("_")
        return name in _CLIENT_TOOLS and version.isdigit()

    def _from_history(self, body: Json) -> Iterator[Any]:
        yield from super()._from_history(body)
        for block, tool in _additions(body):
            if not self.is_client_tool(tool):
                block.clear()
                block |= {"type": "text", "text": f"({kind_of(tool)} is not available)"}
                yield tool

    def events(self, body: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": {**body, "content": [], "stop_reason": None}}
        for index, block in enumerate(objects(body.get("content"))):
            texts = [key for key in ("text", "thinking", "signature") if key in block]
            opening = block | dict.fromkeys(texts, "")
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
            if "input" in block:
                opening["input"], text = {}, json.dumps(block["input"])
                deltas.append({"type": "input_json_delta", "partial_json": text})
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}
        yield {"type": "message_delta", "delta": ending, "usage": mapping(body.get("usage"))}
        yield {"type": "message_stop"}


def _additions(body: Json) -> Iterator[tuple[Json, Json]]:
    """Each block that defines a tool in the middle of a conversation, with that tool."""
    for message in objects(body.get("messages")):
        for block in objects(message.get("content")):
            added = mapping(block.get("tool")) if block.get("type") == "tool_addition" else {}
            tool = mapping(added.get("definition", added))
            if added and tool.get("type") != "tool_reference":
                yield block, tool
