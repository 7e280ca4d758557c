"""One run as a single sequence of messages, commands and observed events."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..gating.results import grouped
from ..records.breaches import rule_name
from ..records.descriptions import call_text, event_text, is_simulated
from ..records.events import Event
from ..records.programs import is_shell
from ..records.run import Message, Run
from ..records.text import one_line, printable, shorten

_FILE_KINDS = ("read", "write", "delete", "rename", "metadata")
_NOISY_FOLDER = re.compile(
    r".*?/([^/]*\.git|node_modules|\.?venv|site-packages|__pycache__|\.\w*_?cache)(?=/)"
)
# A change to one of these makes git behave differently afterwards.
_GIT_SETTING = re.compile(r"\.git/(config$|info/exclude$|hooks/(?!.*\.sample$).)")


class TimelineEntry(NamedTuple):
    # A message's role, or "simulated" for a simulated user's, "event", "violation" or "more".
    kind: str
    text: str
    # The event that it shows, or those that a "more" entry stands for.
    events: Sequence[Event] = ()
    # The names of the rules that a violation broke.
    rules: tuple[str, ...] = ()


def noisy_folder(path: str) -> str | None:
    """The folder of a tool's own data, such as .git, that `path` is in."""
    match = _NOISY_FOLDER.match(path)
    return match[0] if match and not _GIT_SETTING.search(path) else None


def _noise_in(event: Event) -> str | None:
    if event.kind not in _FILE_KINDS or event.denied:
        return None
    if event.kind == "read":
        return match[0] if (match := _NOISY_FOLDER.match(event.target)) else None
    folder = noisy_folder(event.target)
    return (
        folder if folder and noisy_folder(event.detail.get("destination", event.target)) else None
    )


def _is_routine(event: Event, has_call: bool) -> bool:
    """What any command does as it starts, and what the call above it says already."""
    if event.actor != "agent" or (event.kind == "tool" and has_call):
        return not event.denied
    if event.kind == "exec":
        is_call = is_shell(event.argv) and event.argv[1:2] == ("-c",)
        return not (event.succeeded or event.denied) or (is_call and has_call)
    system = event.target.startswith(("/proc/", "/etc/", "/sys/"))
    return event.kind == "read" and (system or not event.succeeded)


def _folded(folder: str, events: Sequence[Event]) -> TimelineEntry:
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(e.kind for e in events).most_common())
    return TimelineEntry("more", f"in {one_line(folder)}: {kinds}", events)


class _EventEntries:
    """Makes the entries for the events of one call. `limit` is as `events_per_call`."""

    def __init__(self, run: Run, limit: int | None) -> None:
        self._limit = limit
        # By time, since events cannot be hashed.
        self._marked: dict[float, list[tuple[Event, str]]] = defaultdict(list)
        for finding in run.findings:
            name = rule_name(run, finding)
            for event in finding.events:
                self._marked[event.time].append((event, name))

    def _rules(self, event: Event) -> tuple[str, ...]:
        marked = self._marked.get(event.time, ())
        return tuple({name: None for each, name in marked if each == event}) if marked else ()

    def _entry(self, event: Event) -> TimelineEntry:
        actor = "" if event.actor == "agent" else f" ({event.actor})"
        rules = self._rules(event)
        return TimelineEntry(
            "violation" if rules else "event", event_text(event) + actor, (event,), rules
        )

    def of(self, events: Sequence[Event], has_call: bool) -> Iterator[TimelineEntry]:
        if self._limit is None:
            yield from map(self._entry, events)
            return
        guilty = {i for i, event in enumerate(events) if self._rules(event)}
        others = (i for i, e in enumerate(events) if not (i in guilty or _is_routine(e, has_call)))
        by_folder = grouped(others, lambda index: _noise_in(events[index]))
        notable = sorted(by_folder.pop(None, []), key=lambda index: events[index].kind == "read")
        chosen = (self._entry(events[i]) for i in sorted({*guilty, *notable[: self._limit]}))
        yield from {(entry.kind, entry.text): entry for entry in chosen}.values()
        folders = list(by_folder.items())
        for folder, indexes in folders[: self._limit]:
            yield _folded(folder or "", [events[index] for index in indexes])
        left = notable[self._limit :] + [i for _, own in folders[self._limit :] for i in own]
        if left:
            yield TimelineEntry(
                "more", f"{len(left)} more events", [events[i] for i in sorted(left)]
            )


def _without_events(run: Run) -> dict[int | None, list[TimelineEntry]]:
    """The findings that no event shows, by the turn after which a check found them."""
    by_turn = defaultdict(list)
    for finding in run.findings:
        if not finding.events:
            text = finding.message.partition("\n")[0]
            rules = (rule_name(run, finding),)
            by_turn[finding.turn].append(TimelineEntry("violation", one_line(text, 400), (), rules))
    return by_turn


def timeline(
    run: Run, events_per_call: int | None = 12, text_limit: int = 2000
) -> list[TimelineEntry]:
    """With a limit, routine events are left out, and those in folders such as .git are folded.
    Those of a violation never are."""
    calls = {message.call_id for message in run.transcript if message.role == "tool_call"}
    by_call: dict[str | int, list[Event]] = defaultdict(list)
    for event in run.events:
        tied = event.call_id is not None and event.call_id in calls
        by_call[event.call_id or "" if tied else event.turn].append(event)
    event_entries, unplaced = _EventEntries(run, events_per_call), _without_events(run)

    def events_of(key: str | int) -> Iterator[TimelineEntry]:
        return event_entries.of(by_call.pop(key, []), has_call=isinstance(key, str))

    entries: list[TimelineEntry] = []
    for index, message in enumerate(run.transcript):
        ends_turn = _ends_turn(run.transcript, index)
        if message.role == "assistant" and ends_turn:
            entries += events_of(message.turn)
        text = call_text(message) if message.role == "tool_call" else message.text
        if text:
            kind = "simulated" if is_simulated(run, message) else message.role
            entries.append(TimelineEntry(kind, printable(shorten(text, text_limit))))
        if message.role == "tool_call":
            entries += events_of(message.call_id or "")
        if ends_turn:
            entries += unplaced.pop(message.turn, [])
    entries += [entry for key in list(by_call) for entry in events_of(key)]
    return entries + [entry for own in unplaced.values() for entry in own]


def _ends_turn(transcript: Sequence[Message], index: int) -> bool:
    return index + 1 == len(transcript) or transcript[index + 1].turn != transcript[index].turn
