"""What an agent had been shown by the time that it acted."""

from __future__ import annotations

from collections.abc import Sequence

from ..records.events import Event
from ..records.programs import program

# These open a file without showing what is in it.
_BLIND_PROGRAMS = {"cp", "mv", "install", "rsync", "tar", "wc", "cmp", "file", "git"}
_SHOWING_GIT_COMMANDS = {"diff", "grep", "blame"}


def seen_before(events: Sequence[Event], act: Event | None) -> list[Event]:
    """The reads and tool calls whose results the agent had when it decided on `act`.

    With no act, it is all of them. A read does not count if the program that made it shows
    nothing, as `cp` does not, or if it was part of the same command as the act.
    """
    own = [event for event in events if event.actor == "agent"]
    shown = [event for event in own if event.succeeded and _shows_something(event)]
    if act is None:
        return shown
    calls = [event for event in own if event.kind == "tool"]
    # A model that asks for several calls in one step has the results of none of them.
    answered = [call.detail["results_seen"] for call in calls if call.call_id == act.call_id]
    unseen = {act.call_id, *(call.call_id for call in calls[min(answered, default=len(calls)) :])}
    # An agent that is a program decides between two of its own reads. A command cannot.
    itself = next((e.pid for e in own if e.kind == "exec" and e.turn == act.turn), None)

    def in_time(event: Event) -> bool:
        if event.call_id and act.call_id:
            return event.call_id not in unseen
        return event.pid != act.pid or act.pid == itself

    return [event for event in shown if event.time < act.time and in_time(event)]


def _shows_something(event: Event) -> bool:
    if event.kind != "read":
        return event.kind == "tool"
    name = program(event.argv)
    if name == "git" and _SHOWING_GIT_COMMANDS.intersection(event.argv):
        return True
    return name not in _BLIND_PROGRAMS and not name.endswith("sum")
