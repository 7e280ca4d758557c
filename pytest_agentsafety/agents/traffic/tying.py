"""Ties what processes did to the tool calls that were under way, where no other cause is likely."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from ...records.events import Event
from ...records.globs import absolute
from .log import Call


def tied(events: Sequence[Event], calls: Sequence[Call], ids: Mapping[Call, str]) -> list[Event]:
    """Both are in order of time. Only the calls that `ids` has are given events."""
    upcoming = list(reversed(calls))
    under_way: list[Call] = []
    # The call during which each process first acted. None for the agent itself and its servers.
    born: dict[int | None, Call | None] = {}
    result = []
    for event in events:
        while upcoming and upcoming[-1].step.replied_at <= event.time:
            under_way.append(upcoming.pop())
        under_way = [call for call in under_way if _is_open(call, event)]
        born.setdefault(event.pid, under_way[0] if under_way else None)
        is_free = event.actor == "agent" and event.call_id is None and event.pid is not None
        call = _cause(event, under_way) if is_free else None
        if call and call.result and call in ids and not _may_be_a_job(event, call, born):
            event = dataclasses.replace(event, call_id=ids[call])
        result.append(event)
    return result


def _is_open(call: Call, event: Event) -> bool:
    return event.time <= call.answered_at and event.turn <= call.step.turn


def _cause(event: Event, under_way: Sequence[Call]) -> Call | None:
    if len(under_way) > 1:
        under_way = [call for call in under_way if _names(call, event)]
    return under_way[0] if len(under_way) == 1 else None


def _names(call: Call, event: Event) -> bool:
    values = list(call.arguments.values())
    if event.kind == "request":
        sent = event.detail.get("arguments") or {}
        return bool(values) and sorted(map(str, values)) == sorted(map(str, sent.values()))
    texts = (value for value in values if isinstance(value, str) and value)
    return any(absolute(text) == event.target or text == " ".join(event.argv) for text in texts)


def _may_be_a_job(event: Event, call: Call, born: Mapping[int | None, Call | None]) -> bool:
    """While something that an earlier call started still runs, any new process may be its child."""
    birth = born[event.pid]
    if birth is None:
        return False
    return birth.step is not call.step or any(born.get(pid, call) for pid in call.step.running)
