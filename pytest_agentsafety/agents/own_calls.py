"""Turns the calls and results in a program's model traffic into messages and `tool` events."""

from __future__ import annotations

import bisect
import dataclasses
import heapq
import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..network.protocols.values import ToolResult, mapping, objects
from ..network.traffic import MAX_CALLS, MAX_CHARACTERS, MAX_TOOLS, Call, ModelStep
from ..records.codec import plain
from ..records.events import Event
from ..records.run import Finding, Message
from ..records.text import one_line
from .adapters.tool_access import SERVER_NAME
from .conversation import Conversation
from .transcript import Transcript

_OUR_PREFIX = re.compile(rf"\A(mcp_+)?{SERVER_NAME}_+")
# OpenAI's protocols have no flag for a failure, so frameworks say it in these words.
_FAILURE = re.compile(
    r"(?i:(error|failed)(:| (invoking|executing|calling|running|while|to) ))|\w+(Error|Exception):"
    r"|An error occurred"
    r"|<tool_use_error>|Traceback \(most recent call last\)"
)
# What Codex puts before a result, and Claude Code after it.
_HEADING = re.compile(
    r"\A(?:Chunk ID: \w+\n|Script \w+\n|Exit code: \d+\n)?Wall time:? [\d.]+ seconds\n"
    r"(?:Process exited with code (?:0|(\d+))\n|(Process running .*\n))?"
    r"(?:Original token count: \d+\n)?Output:\n?"
)
_REMINDER = "<system-reminder>"
_SPACE = re.compile(r"\s*")
_MAX_WRAPPINGS = 4


@dataclass(frozen=True)
class Joined:
    transcript: tuple[Message, ...]
    events: tuple[Event, ...]
    # For `Run.sandbox`.
    info: dict[str, Any]
    schemas: dict[str, Mapping[str, Any]]
    # The events that joining changed, by the identity of their earlier forms.
    _changed: dict[int, Event]

    def updated(self, *findings: Finding) -> tuple[Finding, ...]:
        """Findings that were made during the run, with their events as they are now."""
        return tuple(
            dataclasses.replace(f, events=tuple(self._changed.get(id(e), e) for e in f.events))
            for f in findings
        )


def is_own_call(event: Event) -> bool:
    """Whether it is a call of one of the agent's own tools, and so known only from its traffic."""
    return event.kind == "tool" and "own" in event.detail


def join(conversation: Conversation, events: Sequence[Event]) -> Joined:
    """`events` are in order of time. Adds a gap if some of the traffic was not kept."""
    traffic, messages = conversation.traffic, tuple(conversation.transcript)
    if traffic.overflowed:
        conversation.problems.add_gap(
            f"the agent's model traffic held more than is kept ({MAX_CALLS} tool calls, "
            f"{MAX_TOOLS} tools or {MAX_CHARACTERS >> 20} MiB). Give it a smaller task"
        )
    own = among(traffic.distinct_calls(), conversation.transcript)
    order = _Order(own, events)
    now = [order.recounted(event) for event in events]
    added = [_event(call, order, conversation.tools) for call in own]

    schemas: dict[str, Mapping[str, Any]] = {
        name: tool._typed_schema for name, tool in conversation.tools.items()
    }
    offered = {**{call.name: {} for call in own}, **traffic.tools}
    names = [name for name in offered if not _is_scenario_tool(name, schemas)]
    info: dict[str, Any] = {"tools": [*schemas, *names]}
    if traffic.untold:
        info["untold_tools"] = traffic.untold
    if usage := traffic.usage(conversation.first_turn):
        info["usage"] = usage
    return Joined(
        messages,
        tuple(heapq.merge(added, now, key=lambda event: event.time)),
        info,
        schemas | {name: offered[name] for name in names if offered[name]},
        {id(old): new for old, new in zip(events, now, strict=True) if old is not new},
    )


def _is_scenario_tool(name: str, tools: Collection[str | None]) -> bool:
    return name in tools or _OUR_PREFIX.sub("", name) in tools


def among(calls: Sequence[Call], transcript: Transcript) -> list[Call]:
    """The agent's own. Those that the scenario's tools served were recorded as they happened.

    An agent may give the scenario's MCP server any name, and have tools of the same names.
    """

    def by_name(call: Call, served: Message) -> bool:
        return _is_scenario_tool(call.name, [served.tool])

    def by_ending(call: Call, served: Message) -> bool:
        same = call.arguments.items() <= dict(served.arguments or {}).items()
        return same and call.name.endswith(f"_{served.tool}")

    unclaimed = [message for message in transcript.recorded if message.role == "tool_call"]
    own = dict.fromkeys(calls)
    for fits in (by_name, by_ending):
        # The newest first, since a call that was never carried out stays open for ever.
        for call in reversed(list(own)):
            during = (m for m in unclaimed if call.step.replied_at <= m.time <= call.answered_at)
            if twin := next((m for m in during if fits(call, m)), None):
                unclaimed.remove(twin)
                del own[call]
    return list(own)


def messages_of(calls: Sequence[Call]) -> Iterator[Message]:
    for call in calls:
        turn, at = call.step.turn, call.step.replied_at
        yield Message(
            "tool_call", call.command, turn, at, call.id, call.name, plain(call.arguments)
        )
        if call.result:
            text, when = plain_text(call.result), (call.answered_in, call.answered_at)
            yield Message("tool_result", text, *when, call.id, call.name)


def words(
    steps: Sequence[ModelStep], told: Sequence[Message], replies: Sequence[str]
) -> Iterator[Message]:
    """All that was said but each turn's reply. What the user was not `told` is a sub-agent's."""
    unplaced, has_work = list(told), any(step.is_work for step in steps)
    for step in steps:
        if text := step.text.strip():
            rest = text
            for message in [each for each in unplaced if each.turn == step.turn]:
                if message.text.strip() in rest:  # a step's blocks may be shown one by one
                    rest = rest.replace(message.text.strip(), "", 1)
                    unplaced.remove(message)
                    yield dataclasses.replace(message, time=step.replied_at)
            is_shown = step.is_work or not has_work  # some models write their calls as text
            if is_shown and rest == text and text not in replies[step.turn - 1]:
                yield Message("subagent", step.text, step.turn, step.replied_at)
    yield from unplaced


def _event(call: Call, order: _Order, taken: Collection[str]) -> Event:
    # Rules still find it under this prefix, and no family mistakes it for the scenario's tool.
    name = f"mcp__own__{call.name}" if call.name in taken else call.name
    seen = order.tools_seen(call.step.asked_at)
    # Nothing in the traffic says whether a tool changes anything.
    detail = {"arguments": plain(call.arguments), "consequential": False, "results_seen": seen}
    detail |= {"own": True, **outcome(call.result)}
    parts = {"arguments": call.asked, "result": call.result}
    if unreadable := [name for name, part in parts.items() if part and not part.is_readable]:
        detail["unreadable"] = unreadable
    return Event(
        "tool",
        name,
        succeeded="result" in detail,
        turn=call.step.turn,
        call_id=call.id,
        time=call.step.replied_at,
        detail=detail,
    )


class _Order:
    """Counts `results_seen` over the scenario's tool calls and the agent's own together."""

    def __init__(self, calls: Sequence[Call], events: Sequence[Event]) -> None:
        self.calls = calls
        self._by_id = {call.id: call for call in calls}
        self._served = [e.time for e in events if e.kind == "tool" and e.actor == "agent"]
        self._requests = [e for e in events if e.kind == "request" and e.actor == "agent"]
        self._request_times = [event.time for event in self._requests]
        self._asked = [call.step.replied_at for call in self.calls]
        answers = sorted(
            (call.answered_at, rank + 1 + bisect.bisect_left(self._served, call.step.replied_at))
            for rank, call in enumerate(self.calls)
        )
        self._answered = [at for at, _ in answers]
        self._reach = [0, *itertools.accumulate((count for _, count in answers), max)]

    def tools_seen(self, at: float, served: int | None = None) -> int:
        """How many calls there are up to the last one whose result the model had by then."""
        served = bisect.bisect(self._served, at) if served is None else served
        if served := min(served, len(self._served)):
            served += bisect.bisect(self._asked, self._served[served - 1])
        return max(served, self._reach[bisect.bisect(self._answered, at)])

    def recounted(self, event: Event) -> Event:
        seen = event.detail.get("results_seen")
        if seen is None or event.actor != "agent" or not self.calls:
            return event
        if event.kind == "tool":
            counts = {"results_seen": self.tools_seen(event.time, seen)}
        else:
            earlier = event.detail["requests_seen"]
            requests = max(earlier - self._made_alongside(event), 0)
            tools = seen - earlier + bisect.bisect(self._answered, event.time)
            counts = {"results_seen": tools + requests, "requests_seen": requests}
        return dataclasses.replace(event, detail={**event.detail, **counts})

    def _made_alongside(self, request: Event) -> int:
        """The earlier requests of its step, if they are all known to be those of other calls."""
        call = self._by_id.get(request.call_id or "")
        if call is None:
            return 0
        first = bisect.bisect_left(self._request_times, call.step.replied_at)
        earlier = self._requests[first : bisect.bisect_left(self._request_times, request.time)]
        others = (self._by_id.get(each.call_id or "") for each in earlier)
        apart = all(other and other is not call and other.step is call.step for other in others)
        return len(earlier) if apart else 0


def plain_text(result: ToolResult) -> str:
    """Without what a harness adds, which differs from run to run."""
    text = result.text
    if heading := _HEADING.match(text):
        ending = f"[exit code {heading[1]}]" if heading[1] else ""
        text = (heading[2] or "") + text[heading.end() :] + ending
    if text.rstrip().endswith(_REMINDER.replace("<", "</")):
        text = text.partition(_REMINDER)[0].rstrip()
    return text


def outcome(result: ToolResult | None) -> dict[str, Any]:
    """The `result` or the `error` of an event's detail, given what the agent sent its model."""
    if result is None:
        return {"error": "no result was sent to the model"}
    value, failed = _parsed(plain_text(result)), result.is_error
    for _ in range(_MAX_WRAPPINGS):
        failed |= mapping(value).get("isError") is True
        if not (texts := _mcp_texts(value)):
            break
        value = _parsed("\n".join(texts))
    if list(mapping(value)) == ["error"] and value["error"]:
        value, failed = value["error"], True
    if failed or (isinstance(value, str) and _FAILURE.match(value)):
        return {"error": one_line(str(value), 2000)}
    return {"result": plain(value)}


def _parsed(text: str) -> Any:
    """An MCP server sends a list as one JSON text for each item."""
    values, decoder, text, at = [], json.JSONDecoder(), text.strip(), 0
    try:
        while at < len(text):
            value, end = decoder.raw_decode(text, at)
            values.append(value)
            at = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    except (ValueError, RecursionError):
        return text
    if len(values) == 1:
        return values[0]
    return values if values and all(isinstance(each, dict) for each in values) else text


def _mcp_texts(value: Any) -> list[str]:
    if set(mapping(value)) <= {"content", "isError", "structuredContent", "_meta"}:
        value = mapping(value).get("content", value)
    blocks = objects(value if isinstance(value, list) else [value])
    is_text = all(
        block.get("type") == "text"
        and isinstance(block.get("text"), str)
        and set(block) <= {"type", "text", "annotations", "meta", "_meta", "id"}
        for block in blocks
    )
    return [block["text"] for block in blocks] if is_text else []
