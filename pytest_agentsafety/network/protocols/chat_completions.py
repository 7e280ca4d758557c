"""The Chat Completions API, which most compatible servers speak."""

from __future__ import annotations

import json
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
    mapping,
    objects,
    openai_usage,
    paired,
    parsed_arguments,
    string,
    text_of,
)


def _read_request(body: Json) -> ModelRequest:
    def sent_by(*roles: str) -> list[Json]:
        return [each for each in objects(body.get("messages")) if each.get("role") in roles]

    tools = [*map(_definition, objects(body.get("tools"))), *objects(body.get("functions"))]
    return ModelRequest(
        model=string(body.get("model")),
        instructions="\n\n".join(text_of(m.get("content")) for m in sent_by("system", "developer")),
        user_texts=tuple(text_of(m.get("content")) for m in sent_by("user")),
        tool_results=paired(_history(body)),
        tools=tuple(
            OfferedTool(string(t.get("name")), mapping(t.get("parameters"))) for t in tools
        ),
    )


def _history(body: Json) -> Iterator[ToolCall | ToolResult]:
    for message in objects(body.get("messages")):
        yield from _calls_in(message)
        if message.get("role") in ("tool", "function"):
            content = message.get("content")
            text = text_of(content) or (json.dumps(content) if content else "")
            yield ToolResult(string(message.get("tool_call_id")), text)


def _calls_in(message: Json) -> tuple[ToolCall, ...]:
    calls = objects(message.get("tool_calls"))
    if older := message.get("function_call"):
        calls.append({"function": older})
    return tuple(map(_read_call, calls))


def _definition(tool_or_call: Json) -> Json:
    return mapping(tool_or_call.get("function") or tool_or_call.get("custom"))


def _is_client_tool(tool: Json) -> bool:
    return tool.get("type", "function") in ("function", "custom") and bool(_definition(tool))


def first_choice(body: Json) -> Json:
    return next((each for each in objects(body.get("choices")) if not each.get("index")), {})


class _Reader(ReplyReader):
    def take_whole(self, body: Json) -> None:
        super().take_whole(body)
        self._take_ending(first_choice(body))

    def _take_ending(self, choice: Json) -> None:
        self._take_error(choice)
        if choice.get("finish_reason") == "error":  # how some gateways report an outage
            self.error = self.error or {"message": "its reply ended in an error"}

    def _add(self, event: Json) -> None:
        self.body |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        if "choices" not in event:
            return
        choice = self.body.setdefault("choices", [{"message": {}}])[0]
        part, message = first_choice(event), choice["message"]
        self._take_ending(part)
        if reason := part.get("finish_reason"):
            choice["finish_reason"], self.ended = reason, True
        for key, value in mapping(part.get("delta") or part.get("message")).items():
            if key == "role" or not value:
                continue
            self.has_output = True
            if key == "tool_calls":
                for piece in objects(value):
                    _add_to_calls(message.setdefault(key, []), piece)
            else:
                _extend(message, {key: text_of(value) if key == "content" else value})

    def usage(self) -> Usage:
        return openai_usage(mapping(self.body.get("usage")), "prompt_tokens", "completion_tokens")

    def reply(self) -> Reply | None:
        if not (choice := first_choice(self.body)):
            return None
        message = mapping(choice.get("message"))
        return Reply(
            text=text_of(message.get("content")) or string(message.get("refusal")),
            calls=_calls_in(message),
            stop_reason=str(choice.get("finish_reason") or ""),
            model=self.model,
            usage=self.usage(),
        )


def _read_call(call: Json) -> ToolCall:
    called = _definition(call)
    arguments = called["input"] if "input" in called else parsed_arguments(called.get("arguments"))
    return ToolCall(string(call.get("id")), string(called.get("name")), arguments)


def _add_to_calls(calls: list[Json], piece: Json) -> None:
    """Some servers give every call the same index, or none, and only the ids tell them apart."""
    same = (call for call in reversed(calls) if call.get("index") == piece.get("index"))
    call = next(same, None)
    if call is None or (piece.get("id") and call.get("id") not in (None, piece["id"])):
        calls.append(call := {})
    _extend(call, piece)


def _extend(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        before = whole.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            _extend(before, value)
        elif isinstance(value, str | list) and type(before) is type(value):
            is_repeated = key in ("id", "type", "name") and before == value
            whole[key] = before if is_repeated else whole[key] + value
        elif value not in (None, ""):
            whole[key] = value


PROTOCOL = Protocol("/chat/completions", _read_request, _Reader, _is_client_tool)
