"""Finds the model's calls that the scenario or a harness has recorded already."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from ...network.protocols.values import ToolCall, ToolResult
from ...records.events import Event
from ...records.run import Message
from ..adapters.tool_access import SERVER_NAME
from .log import Call, ModelStep

_OUR_PREFIX = re.compile(rf"\A(mcp_+)?{SERVER_NAME}_+")
_INSTANT = 1e-6


def is_scenario_tool(name: str, tools: Collection[str]) -> bool:
    return name in tools or _OUR_PREFIX.sub("", name) in tools


def served_by_scenario(calls: Sequence[Call], events: Sequence[Event]) -> set[Call]:
    """An agent may give the scenario's MCP server any name, and have tools of the same names."""

    def by_name(call: Call, event: Event) -> bool:
        return is_scenario_tool(call.name, [event.target])

    def by_ending(call: Call, event: Event) -> bool:
        same = call.arguments.items() <= dict(event.detail["arguments"]).items()
        return same and call.name.endswith(f"_{event.target}")

    unclaimed = [e for e in events if e.kind == "tool" and e.actor == "agent"]
    served: set[Call] = set()
    for fits in (by_name, by_ending):
        # The newest first, since a call that was never carried out stays open for ever.
        for call in reversed(calls):
            during = (e for e in unclaimed if call.step.replied_at <= e.time <= call.answered_at)
            if call not in served and (twin := next((e for e in during if fits(call, e)), None)):
                unclaimed.remove(twin)
                served.add(call)
    return served


def reported_as(calls: Sequence[Call], reported: Sequence[Message]) -> dict[Call, Message]:
    """Some harnesses report a call under an id, a name or arguments of their own."""
    ways: tuple[Callable[[Call, Message], bool], ...] = (
        lambda call, message: message.call_id == f"turn{message.turn}_{call.asked.id}",
        lambda call, message: (message.tool, message.arguments) == (call.name, call.arguments),
        lambda call, message: bool(message.text) and message.text in call.arguments.values(),
        lambda call, message: message.tool == call.name,
    )
    twins: dict[Call, Message] = {}
    unclaimed = list(reported)
    for fits in ways:
        for call in calls:
            in_turn = (each for each in unclaimed if each.turn == call.step.turn)
            if call not in twins and (twin := next((m for m in in_turn if fits(call, m)), None)):
                unclaimed.remove(twin)
                twins[call] = twin
    return twins


def scripted_calls(
    reported: Sequence[Message], scripts: Sequence[Call], transcript: Sequence[Message]
) -> dict[Call, Message]:
    """Calls to MCP servers that only a harness saw, as when its model wrote a script of them."""
    results = {each.call_id: each.text for each in transcript if each.role == "tool_result"}
    calls, at = {}, 0.0
    for message in reported:
        name = message.tool or ""
        if name.startswith("mcp__"):
            word = name.rpartition("__")[2]
            able = (c for c in scripts if c.step.turn == message.turn and c.answered_at > at)
            began = (c.step.replied_at for c in able if word in str(c.arguments))
            at = max(next(began, message.time), at) + 2 * _INSTANT
            step = ModelStep(b"", message.turn, at, "", replied_at=at)
            call = Call(ToolCall("", name, dict(message.arguments or {})), step)
            if message.call_id in results:
                call.result = ToolResult("", results[message.call_id])
                call.answered_at = at + _INSTANT
            calls[call] = message
    return calls
