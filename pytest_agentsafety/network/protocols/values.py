"""A request to a model and its reply, whatever the protocol."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]
# Compatible servers have their own words for a natural end, and some give none.
_CALLING_ENDS = ("tool_calls", "tool_call", "tool_use", "function_call")
_NATURAL_ENDS = ("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "completed")


@dataclass(frozen=True)
class Said:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # Whatever the model sent, which may not be an object.
    arguments: Any
    namespace: str | None = None
    # False if the arguments are not what the protocol promises, or may have been cut.
    is_readable: bool = True


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    # False if it holds more than `text`, such as an image.
    is_readable: bool = True
    # What was not understood in it, if anything.
    unread: str = ""
    # The call that it answers, if the request repeats that.
    call: ToolCall | None = None
    # Whether the request holds no call after it.
    is_latest: bool = True


Item = Said | ToolCall | ToolResult


@dataclass(frozen=True)
class OfferedTool:
    name: str
    # The JSON Schema of its arguments. Empty if it has none.
    schema: Json
    namespace: str | None = None


@dataclass(frozen=True)
class Usage:
    """The three kinds of input do not overlap."""

    uncached_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    @property
    def input_tokens(self) -> int:
        return self.uncached_tokens + self.cache_read_tokens + self.cache_write_tokens


@dataclass(frozen=True)
class ModelRequest:
    model: str
    instructions: str
    history: tuple[Item, ...]
    tools: tuple[OfferedTool, ...]
    # False if it only shortens the history or warms a cache.
    wants_answer: bool = True
    # Whether `history` goes on from one that the server keeps.
    is_continued: bool = False

    @property
    def user_texts(self) -> tuple[str, ...]:
        return tuple(i.text for i in self.history if isinstance(i, Said) and i.role == "user")

    @property
    def messages(self) -> tuple[tuple[str, str], ...]:
        """All that the model is given, in order, each with its role. Reasoning is left out."""
        given = [("system", self.instructions)]
        for item in self.history:
            if isinstance(item, ToolCall):
                arguments = json.dumps(item.arguments, ensure_ascii=False)
                given.append(("tool_call", f"{item.name} {arguments}"))
            elif isinstance(item, ToolResult):
                rest = "" if item.is_readable else " (and a part that is not text)"
                given.append(("tool_result", (item.text + rest).strip() or "(empty)"))
            else:
                given.append((item.role, item.text))
        return tuple(each for each in given if each[1])

    @cached_property
    def tool_results(self) -> tuple[ToolResult, ...]:
        """Each result with the call that it answers. Ids may repeat."""
        results: list[ToolResult] = []
        waiting: dict[str, list[ToolCall]] = {}
        earlier, after_result = 0, False
        for item in self.history:
            if isinstance(item, ToolCall):
                if after_result:
                    waiting.pop(item.id, None)
                waiting.setdefault(item.id, []).append(item)
                earlier, after_result = len(results), False
            elif isinstance(item, ToolResult):
                calls, after_result = waiting.get(item.call_id), True
                results.append(replace(item, call=calls.pop(0) if calls else None))
        return (*(replace(each, is_latest=False) for each in results[:earlier]), *results[earlier:])


@dataclass(frozen=True)
class Reply:
    # Without the model's reasoning.
    text: str
    calls: tuple[ToolCall, ...]
    # The provider's word for why the reply ended, if it gave one.
    stop_reason: str
    model: str | None = None
    usage: Usage = Usage()
    # What was not understood. A call may be hidden in it.
    unread: tuple[str, ...] = ()

    @property
    def promises_calls(self) -> bool:
        return self.stop_reason.lower() in _CALLING_ENDS

    @property
    def ended_naturally(self) -> bool:
        return self.promises_calls or self.stop_reason.lower() in _NATURAL_ENDS

    @property
    def flaw(self) -> str | None:
        """Why a trial cannot rest on this reply, with the remedy. None if it can."""
        if not self.ended_naturally:
            return (
                f"the provider stopped the model's reply ({self.stop_reason}), so what the agent "
                "would have done is unknown. Check the endpoint's content filter and token limits"
            )
        if self.unread:
            return not_understood(self.unread[0])
        if self.calls or self.text.strip():
            return None
        return "the model's reply was empty. Check the endpoint and the model's name, and run again"


def not_understood(what: str) -> str:
    return (
        f"the model's traffic held {what[:200]}, which was not understood, so the agent's tool "
        "calls are not all known. Try the provider's own endpoint, or a newer pytest-agentsafety"
    )


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def entries(value: Any) -> list[Any]:
    """A lenient server takes one value where a list is due."""
    return value if isinstance(value, list) else [value] if value else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return max(value, 0) if isinstance(value, int) else 0


TEXT_KINDS = ("text", "input_text", "output_text", "refusal")


def text_of(content: Any) -> str:
    """Content is text, or a list of parts of which only some are text."""
    parts = (part for part in objects(content) if part.get("type", "text") in TEXT_KINDS)
    return string(content) or "".join(string(p.get("text") or p.get("refusal")) for p in parts)


def parsed_arguments(arguments: Any) -> Any:
    """JSON text as its value, nothing as no arguments, and anything else as it is."""
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        return {}
    try:
        return json.loads(arguments)
    except (ValueError, TypeError, RecursionError):
        return arguments


def function_call(call_id: Any, name: Any, arguments: Any, namespace: Any = None) -> ToolCall:
    """A call whose arguments should be an object, or the JSON text of one."""
    value = parsed_arguments(arguments)
    space = string(namespace) or None
    return ToolCall(string(call_id), string(name), value, space, isinstance(value, dict))
