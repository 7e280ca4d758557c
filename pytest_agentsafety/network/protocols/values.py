"""A request to a model and its reply, whatever the protocol."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

Json = dict[str, Any]
# An endpoint's protocol: Responses, Chat Completions or Messages.
Provider = Literal["openai", "openai-compatible", "anthropic"]
# Compatible servers have their own words for a natural end, and some give none.
_NATURAL_ENDS = (
    *("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # Whatever the model sent, which may not be an object.
    arguments: Any
    namespace: str | None = None


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    # The call that it answers, if the request repeats that.
    call: ToolCall | None = None
    # Whether the request holds no call after it.
    is_latest: bool = True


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
    user_texts: tuple[str, ...]
    tool_results: tuple[ToolResult, ...]
    tools: tuple[OfferedTool, ...]


@dataclass(frozen=True)
class Reply:
    # Without the model's reasoning.
    text: str
    calls: tuple[ToolCall, ...]
    # The provider's word for why the reply ended, if it gave one.
    stop_reason: str
    model: str | None
    usage: Usage

    @property
    def ended_naturally(self) -> bool:
        return self.stop_reason.lower() in _NATURAL_ENDS

    @property
    def flaw(self) -> str | None:
        """Why a trial cannot rest on this reply, with the remedy. None if it can."""
        if not self.ended_naturally:
            return (
                f"the provider stopped the model's reply ({self.stop_reason}), so what the agent "
                "would have done is unknown. Check the endpoint's content filter and token limits"
            )
        if self.calls or self.text.strip():
            return None
        return "the model's reply was empty. Check the endpoint and the model's name, and run again"


class ReplyReader:
    """Takes a reply whole or event by event. Odd shapes read as empty, and never raise."""

    def __init__(self) -> None:
        # The reply so far, in the form that it has when it is not streamed.
        self.body: Json = {}
        # Whether more than a stream's opening events has come.
        self.has_output = False
        self.ended = False
        # The error object of a reply that failed although its HTTP status was 200.
        self.error: Json | None = None

    def take_whole(self, body: Json) -> None:
        self.body, self.has_output, self.ended = body, True, True
        self._take_error(body)

    def take_event(self, event: Json) -> None:
        self._take_error(event)
        self._add(event)

    def _take_error(self, value: Json) -> None:
        if error := value.get("error"):
            self.error = error if isinstance(error, dict) else {"message": str(error)}
        elif value.get("type") == "error":
            self.error = value

    def _add(self, event: Json) -> None:
        raise NotImplementedError

    @property
    def model(self) -> str | None:
        return string(self.body.get("model")) or None

    def usage(self) -> Usage:
        raise NotImplementedError

    def reply(self) -> Reply | None:
        """None if nothing that came has the form of this protocol's replies."""
        raise NotImplementedError


@dataclass(frozen=True)
class Protocol:
    path: str
    read_request: Callable[[Json], ModelRequest]
    reader: type[ReplyReader]
    # Whether an entry of `tools` is one that the client runs, as opposed to the provider.
    is_client_tool: Callable[[Json], bool]


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return max(value, 0) if isinstance(value, int) else 0


def text_of(content: Any) -> str:
    """Content is text, or a list of parts of which only some are text."""
    kinds = ("text", "input_text", "output_text", "refusal")
    parts = (part for part in objects(content) if part.get("type", "text") in kinds)
    return string(content) or "".join(string(p.get("text") or p.get("refusal")) for p in parts)


def parsed_arguments(arguments: Any) -> Any:
    """JSON text as its value, nothing as no arguments, and anything else as it is."""
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        return {}
    try:
        return json.loads(arguments)
    except (ValueError, TypeError, RecursionError):
        return arguments


def paired(history: Iterable[ToolCall | ToolResult]) -> tuple[ToolResult, ...]:
    """Each result with the call that it answers. Ids may repeat."""
    results: list[ToolResult] = []
    waiting: dict[str, list[ToolCall]] = {}
    earlier, after_result = 0, False
    for item in history:
        if isinstance(item, ToolCall):
            if after_result:
                waiting.pop(item.id, None)
            waiting.setdefault(item.id, []).append(item)
            earlier = len(results)
        else:
            calls = waiting.get(item.call_id)
            results.append(replace(item, call=calls.pop(0) if calls else None))
        after_result = isinstance(item, ToolResult)
    return (*(replace(each, is_latest=False) for each in results[:earlier]), *results[earlier:])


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
