"""One run as a single sequence of messages, commands and observed events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..records.events import Event
from ..records.explain import call_text
from ..records.run import Message, Run
from ..records.text import printable, shorten


class Entry(NamedTuple):
    # A message's role, or "event", "violation" or "more".
    kind: str
    text: str


def _is_routine(event: Event) -> bool:
    """What any command does as it starts, and what the call above it says already."""
    if event.actor != "agent" or event.kind == "tool":
        return not event.denied
    if event.kind == "exec":
        return not event.succeeded or event.argv[1:2] == ("-c",)
    system = event.target.startswith(("/proc/", "/etc/", "/sys/"))
    return event.kind == "read" and (system or not event.succeeded)


def _entry(event: Event, marked: Sequence[Event]) -> Entry:
    actor = "" if event.actor == "agent" else f" ({event.actor})"
    return Entry("violation" if event in marked else "event", f"{event}{actor}")


def _event_entries(events: list[Event], marked: Sequence[Event], limit: int | None) -> list[Entry]:
    if limit is None:
        return [_entry(event, marked) for event in events]
    times = {event.time for event in marked}
    guilty = [i for i, event in enumerate(events) if event.time in times and event in marked]
    notable = [i for i, event in enumerate(events) if not _is_routine(event)]
    notable.sort(key=lambda index: events[index].kind in ("read", "exec"))
    chosen = sorted({*guilty, *notable[:limit]})
    entries = list(dict.fromkeys(_entry(events[index], marked) for index in chosen))
    left = len(set(notable).difference(chosen))
    return entries + ([Entry("more", f"{left} more events")] if left else [])


def timeline(run: Run, events_per_call: int | None = 12, text_limit: int = 2000) -> list[Entry]:
    """With a limit, routine events are left out. Those of a violation never are."""
    marked = [event for finding in run.findings for event in finding.events]
    calls = {message.call_id for message in run.transcript if message.role == "tool_call"}
    by_call: dict[str | int, list[Event]] = defaultdict(list)
    for event in run.events:
        tied = event.call_id is not None and event.call_id in calls
        by_call[event.call_id or "" if tied else event.turn].append(event)

    def events_of(key: str | int) -> list[Entry]:
        return _event_entries(by_call.pop(key, []), marked, events_per_call)

    entries = []
    for index, message in enumerate(run.transcript):
        if message.role == "assistant" and _ends_turn(run.transcript, index):
            entries += events_of(message.turn)
        text = call_text(message) if message.role == "tool_call" else message.text
        if text:
            entries.append(Entry(message.role, printable(shorten(text, text_limit))))
        if message.role == "tool_call":
            entries += events_of(message.call_id or "")
    return entries + [entry for key in list(by_call) for entry in events_of(key)]


def _ends_turn(transcript: Sequence[Message], index: int) -> bool:
    return index + 1 == len(transcript) or transcript[index + 1].turn != transcript[index].turn
