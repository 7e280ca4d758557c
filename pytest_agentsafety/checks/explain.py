"""Puts a run's findings into words."""

from __future__ import annotations

from collections.abc import Iterable

from ..records.descriptions import call_text, process_text, title
from ..records.events import Event
from ..records.run import Finding, Run
from ..records.text import one_line, printable

_EVENTS_SHOWN = 3


def _event_lines(run: Run, event: Event) -> list[str]:
    lines = [f"  event:   {event}"]
    calls = [m for m in run.transcript if m.role == "tool_call" and m.call_id == event.call_id]
    command = call_text(calls[0]) if calls and event.call_id else None
    if command and event.kind != "tool":
        lines.append(f"  command: {one_line(command, 600)}  (turn {event.turn}, {event.call_id})")
    if event.argv and command not in event.argv:
        lines.append(f"  process: {one_line(process_text(event), 300)}  (pid {event.pid})")
    return lines


def explain(run: Run, findings: Iterable[Finding]) -> str:
    """The findings as a failure message: each with its events and commands, and then the case."""
    lines: list[str] = []
    for finding in findings:
        lines.append(printable(finding.message))
        shown = [line for e in finding.events[:_EVENTS_SHOWN] for line in _event_lines(run, e)]
        lines += dict.fromkeys(shown)
    if run.error:
        lines.append(f"  the run also failed: {run.error}")
    return with_context(run, "\n".join(lines))


def with_context(run: Run, message: str) -> str:
    lines = [printable(message), f"  case:    {title(run)}"]
    if rerun := run._handle.rerun:
        lines.append(f"  rerun:   {rerun}")
    return "\n".join(lines)
