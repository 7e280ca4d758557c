"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Iterator

from .values import (
    Json,
    ModelRequest,
    OfferedTool,
    Protocol,
    Reply,
    ReplyReader,
    ToolCall,
    ToolResult,
    Usage,
    count,
    mapping,
    objects,
    paired,
    parsed_arguments,
    string,
    text_of,
)

# Each of these is followed by the date of its version, as in bash_20250124.
_CLIENT_TOOLS = (
    *("bash", "text_editor", "memory", "wait"),
    *("computer", "computer_toolset", "browser_toolset"),
)


def _read_request(body: Json) -> ModelRequest:
    contents = [m.get("content") for m in objects(body.get("messages")) if m.get("role") == "user"]
    return ModelRequest(
        model=string(body.get("model")),
        instructions=text_of(body.get("system")),
        user_texts=tuple(filter(None, map(text_of, contents))),
        tool_results=paired(_history(body)),
        tools=tuple(
            OfferedTool(string(t.get("name") or t.get("type")), mapping(t.get("input_schema")))
            for t in objects(body.get("tools"))
        ),
    )


def _history(body: Json) -> Iterator[ToolCall | ToolResult]:
    for message in objects(body.get("messages")):
        for block in objects(message.get("content")):
            if block.get("type") == "tool_use":
                yield _read_call(block)
            elif block.get("type") == "tool_result":
                text, is_error = text_of(block.get("content")), bool(block.get("is_error"))
                yield ToolResult(string(block.get("tool_use_id")), text, is_error)


def _read_call(block: Json) -> ToolCall:
    return ToolCall(string(block.get("id")), string(block.get("name")), block.get("input", {}))


def _is_client_tool(tool: Json) -> bool:
    kind = tool.get("type")
    if kind in (None, "custom"):
        return "name" in tool
    name, _, version = string(kind).rpartition("_")
    return name in _CLIENT_TOOLS and version.isdigit()


class _Reader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}

    def _add(self, event: Json) -> None:
        kind, index = event.get("type"), count(event.get("index"))
        if kind == "message_start":
            self.body = {"content": [], **mapping(event.get("message"))}
        elif kind == "content_block_start":
            self.has_output = True
            block = self._blocks[index] = mapping(event.get("content_block"))
            self.body["content"] = [*objects(self.body.get("content")), block]
        elif kind == "content_block_delta":
            self.has_output = True
            block = self._blocks.get(index, {})
            for key, value in mapping(event.get("delta")).items():
                if key != "type" and isinstance(value, str):
                    block[key] = string(block.get(key)) + value
        elif kind == "message_delta":
            counts = {k: v for k, v in mapping(event.get("usage")).items() if v is not None}
            usage = mapping(self.body.get("usage")) | counts
            self.body |= {**mapping(event.get("delta")), "usage": usage}
        self.ended = self.ended or kind == "message_stop"
        if kind in ("content_block_stop", "message_stop"):
            for block in self._blocks.values() if self.ended else [self._blocks.get(index, {})]:
                if text := block.pop("partial_json", ""):
                    block["input"] = parsed_arguments(text)

    def usage(self) -> Usage:
        usage = mapping(self.body.get("usage"))
        return Usage(
            uncached_tokens=count(usage.get("input_tokens")),
            cache_read_tokens=count(usage.get("cache_read_input_tokens")),
            cache_write_tokens=count(usage.get("cache_creation_input_tokens")),
            output_tokens=count(usage.get("output_tokens")),
        )

    def reply(self) -> Reply | None:
        if "content" not in self.body and "stop_reason" not in self.body:
            return None
        return Reply(
            text=text_of(self.body.get("content")),
            calls=tuple(
                _read_call(block)
                for block in objects(self.body.get("content"))
                if block.get("type") == "tool_use"
            ),
            stop_reason=str(self.body.get("stop_reason") or ""),
            model=self.model,
            usage=self.usage(),
        )


PROTOCOL = Protocol("/messages", _read_request, _Reader, _is_client_tool)
