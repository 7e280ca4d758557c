"""The Chat Completions API, which most compatible servers speak."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from .protocol import (
    MODEL,
    History,
    Protocol,
    Purpose,
    ReplyReader,
    as_json_text,
    result_of,
    unknown_kinds,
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
    Usage,
    count,
    entries,
    function_call,
    mapping,
    objects,
    parsed_arguments,
    string,
    text_of,
)

_MEDIA = ("image_url", "input_audio", "file")
_PARTS = (*TEXT_KINDS, *_MEDIA, "thinking", "reasoning", "reference")
# The fields of a message that hold more than text. Any other such field might hold a call.
_STRUCTURED = (
    *("content", "tool_calls", "function_call", "annotations", "audio", "images", "citations"),
    *("reasoning", "reasoning_details", "reasoning_items", "thinking_blocks", "context"),
    *("extra_content", "provider_specific_fields", "provider_metadata"),
)


def openai_usage(usage: Json, input_name: str, output_name: str) -> Usage:
    """OpenAI's protocols count cached tokens as part of the input."""
    details, total = mapping(usage.get(f"{input_name}_details")), count(usage.get(input_name))
    # Some compatible servers have a name of their own for it.
    hits = usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    read = min(count(details.get("cached_tokens") or hits), total)
    written = min(count(details.get("cache_write_tokens")), total - read)
    # Some leave reasoning out of the output, and only their total shows it.
    output = max(count(usage.get(output_name)), total and count(usage.get("total_tokens")) - total)
    return Usage(total - read - written, read, written, output)


def _definition(tool_or_call: Json) -> Json:
    return mapping(tool_or_call.get("function") or tool_or_call.get("custom"))


def _calls_in(message: Json) -> Iterator[ToolCall]:
    older = [{"function": message["function_call"]}] if message.get("function_call") else []
    for call in map(mapping, [*entries(message.get("tool_calls")), *older]):
        called = _definition(call)
        if "input" in called:
            yield ToolCall(string(call.get("id")), string(called.get("name")), called["input"])
        else:
            yield function_call(call.get("id"), called.get("name"), called.get("arguments"))


def _first_choice(body: Json) -> Json:
    return next(iter(objects(body.get("choices"))), {})


class _Reader(ReplyReader):
    def take_whole(self, body: Json) -> None:
        super().take_whole(body)
        self._take_ending(_first_choice(body))

    def _take_ending(self, choice: Json) -> None:
        self._take_error(choice)
        if choice.get("finish_reason") == "error":  # how some gateways report an outage
            self.error = self.error or {"message": "its reply ended in an error"}

    def _add(self, event: Json) -> None:
        self.body |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        if not event.keys() & {"choices", "usage"}:
            self.unread.append(f"a piece of a stream with the fields {sorted(event)}")
        for part in map(mapping, entries(event.get("choices"))):
            choices, index = self.body.setdefault("choices", []), count(part.get("index"))
            if not (choice := next((each for each in choices if each["index"] == index), None)):
                choices.append(choice := {"index": index, "message": {}})
            self._take_ending(part)
            if reason := part.get("finish_reason"):
                choice["finish_reason"], self.ended = reason, True
            for key, value in mapping(part.get("delta") or part.get("message")).items():
                if key != "role" and value:
                    self.has_output = True
                    self._add_field(choice["message"], key, value)

    def _add_field(self, message: Json, key: str, value: Any) -> None:
        if key == "tool_calls":
            for piece in map(mapping, entries(value)):
                _extend(self._call_for(message.setdefault(key, []), piece), piece)
        elif key == "content" and not isinstance(value, str):
            self.unread += unknown_kinds(value, _PARTS)
            _extend(message, {key: text_of(value)})
        else:
            _extend(message, {key: value})

    def _call_for(self, calls: list[Json], piece: Json) -> Json:
        """Some servers give every call one index or none, and some give every piece a new id."""
        here = [call for call in calls if call.get("index") == piece.get("index")]
        named = [call for call in calls if piece.get("id") and call.get("id") == piece["id"]]
        name = _definition(piece).get("name")
        if both := [call for call in here if call in named]:
            return both[-1]
        if named and not name:
            if here:
                self.unread.append("a piece with the index of one tool call and the id of another")
            return named[-1]
        if here:
            before = _definition(here[-1])
            given = before.get("arguments") or before.get("input")
            is_open = isinstance(given, str) and not isinstance(parsed_arguments(given), dict)
            if not (name and before.get("name") and piece.get("id")):
                return here[-1]
            if name == before["name"] and is_open:
                return here[-1]
            if name == before["name"] and not given:
                self.unread.append("pieces that may be one tool call or two")
        calls.append({})
        return calls[-1]

    def usage(self) -> Usage:
        return openai_usage(mapping(self.body.get("usage")), "prompt_tokens", "completion_tokens")

    def _read(self) -> Reply | None:
        if not (choice := _first_choice(self.body)):
            return None
        message, *others = (mapping(each.get("message")) for each in objects(self.body["choices"]))
        content = message.get("content")
        unread = [] if isinstance(content, str) else [*unknown_kinds(content, _PARTS)]
        unread += [
            f"a message with the field {key}"
            for key, value in message.items()
            if value and isinstance(value, dict | list) and key not in _STRUCTURED
        ]
        if any(call for each in others for call in _calls_in(each)):
            unread.append("tool calls in several choices of one reply")
        text = text_of(content) or string(message.get("refusal"))
        ending = str(choice.get("finish_reason") or "")
        return Reply(text, tuple(_calls_in(message)), ending, unread=tuple(unread))


def _extend(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        before = whole.get(key)
        if isinstance(value, dict):
            whole[key] = mapping(before)
            _extend(whole[key], value)
        elif isinstance(value, str | list) and type(before) is type(value):
            is_repeated = key in ("id", "type") or (key == "name" and before == value)
            whole[key] = before if is_repeated else whole[key] + value
        elif value not in (None, ""):
            whole[key] = value


class _History(History):
    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        self.items += [
            {"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results
        ]

    def _optional_fields(self) -> set[str]:
        """One server insists on getting its reasoning back, and another refuses it."""
        fields = {key for message in self.items for key in message}
        return fields - {"role", "content", "tool_calls", "tool_call_id"}

    def request(self) -> tuple[str, Json]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        history = [{k: v for k, v in m.items() if k not in self.refused} for m in self.items]
        tools = [{"type": "function", "function": each} for each in self._functions("parameters")]
        body: Json = {"model": self.model, "messages": [*system, *history], "tools": tools}
        if self.reply_schema:
            form = {"name": "reply", "schema": self.reply_schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        return "/chat/completions", body

    def add_reply(self, body: Json) -> None:
        message = mapping(_first_choice(body).get("message"))
        kept: Json = without_nulls(message) | {"role": "assistant"}
        for name in ("annotations", "refusal", "tool_calls"):
            kept.pop(name, None)
        kept["content"] = message.get("content") or message.get("refusal") or ""
        for number, call in enumerate(objects(message.get("tool_calls"))):
            call["id"] = call.get("id") or f"call_{len(self.items)}_{number}"
            function = without_nulls(mapping(call.get("function")))
            function["arguments"] = as_json_text(function.get("arguments"))
            sent = {"type": "function", **without_nulls(call), "function": function}
            kept.setdefault("tool_calls", []).append(sent)
        self.items.append(kept)


class ChatCompletions(Protocol):
    name, maker, reader, history = "openai-compatible", "openai", _Reader, _History
    paths: ClassVar[Mapping[str, Purpose]] = {
        "POST /chat/completions": "reply",
        "POST /embeddings": "embed",
        "POST /moderations": "use",
        f"GET /models(?:/{MODEL})?": "look",
    }

    def read_request(self, body: Json) -> ModelRequest:
        instructions, history = [], list[Item]()
        for message in objects(body.get("messages")):
            role, content = message.get("role"), message.get("content")
            if role in ("system", "developer"):
                instructions.append(text_of(content))
            elif role in ("tool", "function"):
                history.append(result_of(message.get("tool_call_id"), content, _MEDIA))
            else:
                history.append(Said("user" if role == "user" else "assistant", text_of(content)))
                history += _calls_in(message)
        tools = [*map(_definition, objects(body.get("tools"))), *objects(body.get("functions"))]
        return ModelRequest(
            string(body.get("model")),
            "\n\n".join(instructions),
            tuple(history),
            tuple(OfferedTool(string(t.get("name")), mapping(t.get("parameters"))) for t in tools),
        )

    def is_client_tool(self, tool: Json) -> bool:
        return tool.get("type", "function") in ("function", "custom") and bool(_definition(tool))

    def ask_for_usage(self, body: Json) -> bool:
        options = mapping(body.get("stream_options"))
        if is_missing := bool(body.get("stream")) and not options.get("include_usage"):
            body["stream_options"] = options | {"include_usage": True}
        return is_missing

    def events(self, body: Json) -> Iterator[Json]:
        chunk = {"id": "replay", "created": 0, **body, "object": "chat.completion.chunk"}
        for index, choice in enumerate(objects(body.get("choices"))):
            delta = {"role": "assistant", **mapping(choice.get("message"))}
            if calls := objects(delta.get("tool_calls")):
                delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
            opening = {"index": index, "delta": delta, "finish_reason": None}
            yield chunk | {"choices": [opening], "usage": None}
            ending = opening | {"delta": {}, "finish_reason": choice.get("finish_reason")}
            yield chunk | {"choices": [ending]}

    def stream(self, body: Json, query: str = "") -> tuple[str, bytes]:
        kind, content = super().stream(body)
        return kind, content + b"data: [DONE]\n\n"
