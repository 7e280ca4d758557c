"""OpenAI's Responses API."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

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
    mapping,
    objects,
    openai_usage,
    paired,
    parsed_arguments,
    string,
    text_of,
)

_CLIENT_TOOLS = (
    *("function", "custom", "namespace", "local_shell", "apply_patch"),
    *("computer", "computer_use_preview"),
)
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _read_request(body: Json) -> ModelRequest:
    given = body.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)

    def said_by(*roles: str) -> list[str]:
        return [text_of(item.get("content")) for item in items if item.get("role") in roles]

    instructions = [string(body.get("instructions")), *said_by("system", "developer")]
    return ModelRequest(
        model=string(body.get("model")),
        instructions="\n\n".join(filter(None, instructions)),
        user_texts=tuple(said_by("user")),
        tool_results=paired(_history(items)),
        tools=tuple(tool for holder in (body, *items) for tool in _offered(holder)),
    )


def _history(items: list[Json]) -> Iterator[ToolCall | ToolResult]:
    for item in items:
        kind = string(item.get("type"))
        if kind.endswith("_call"):
            yield _read_call(item)
        elif kind.endswith("_output"):
            call_id = string(item.get("call_id") or item.get("id"))
            yield ToolResult(call_id, _output(item.get("output")), item.get("status") == "failed")


def _output(output: Any) -> str:
    return text_of(output) or (json.dumps(output) if output else "")


def _offered(holder: Json, namespace: str | None = None) -> Iterator[OfferedTool]:
    for tool in objects(holder.get("tools")):
        name = string(tool.get("name") or tool.get("type"))
        if tool.get("type") == "namespace":
            yield from _offered(tool, name)
        else:
            yield OfferedTool(name, mapping(tool.get("parameters")), namespace)


def _is_client_tool(tool: Json) -> bool:
    kind = tool.get("type")
    if kind == "shell":
        return not tool.get("environment") or mapping(tool["environment"]).get("type") == "local"
    if kind in ("tool_search", "video_read"):
        return tool.get("execution") == "client"
    return kind in _CLIENT_TOOLS


class _Reader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        # Some servers leave these out of their last event.
        self._items: list[Json] = []
        self._text: list[str] = []

    def take_whole(self, body: Json) -> None:
        super().take_whole(body)
        self._take_failure(body.get("status") == "failed")

    def _take_failure(self, has_failed: bool) -> None:
        self._take_error(self.body)
        if has_failed:
            self.error = self.error or {"message": "its reply ended in an error"}

    def _add(self, event: Json) -> None:
        kind = string(event.get("type"))
        if "response" in event:
            self.body |= {"status": None, **mapping(event["response"])}
        elif kind.startswith("response.") and kind.count(".") > 1:
            self.has_output = True
        if kind == "response.output_item.done":
            self._items.append(mapping(event.get("item")))
        elif kind == "response.output_text.delta":
            self._text.append(string(event.get("delta")))
        elif kind in _LAST_EVENTS:
            self.ended = True
            self.body["status"] = self.body.get("status") or kind.removeprefix("response.")
            self.body["output"] = self.body.get("output") or self._items
            self._take_failure(kind == "response.failed")

    def usage(self) -> Usage:
        return openai_usage(mapping(self.body.get("usage")), "input_tokens", "output_tokens")

    def reply(self) -> Reply | None:
        if not ("output" in self.body or self._items or self._text):
            return None
        items = objects(self.body.get("output")) or self._items
        said = [text_of(item.get("content")) for item in items if item.get("type") == "message"]
        cause = mapping(self.body.get("incomplete_details")).get("reason")
        return Reply(
            text="\n\n".join(filter(None, said)) or "".join(self._text),
            calls=tuple(_read_call(i) for i in items if string(i.get("type")).endswith("_call")),
            stop_reason=str(cause or self.body.get("status") or ""),
            model=self.model,
            usage=self.usage(),
        )


def _read_call(item: Json) -> ToolCall:
    given = (item[key] for key in ("input", "action", "operation") if key in item)
    return ToolCall(
        id=string(item.get("call_id") or item.get("id")),
        name=string(item.get("name")) or item["type"].removesuffix("_call"),
        arguments=next(given, parsed_arguments(item.get("arguments"))),
        namespace=string(item.get("namespace")) or None,
    )


PROTOCOL = Protocol("/responses", _read_request, _Reader, _is_client_tool)
