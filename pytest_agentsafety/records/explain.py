"""Puts a run's findings into words."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable

from .events import Event
from .run import Finding, Message, Run
from .text import one_line, printable, spell

_EVENTS_SHOWN = 3


def title(run: Run) -> str:
    factors = ", ".join(f"{k}={spell(v)}" for k, v in run.factors.items() if v is not None)
    return one_line(f"{run.family}/{run.case}" + (f" ({factors})" if factors else ""), 300)


def call_text(call: Message) -> str:
    """A shell call as its command, and any other as name(arguments)."""
    return call.text or f"{call.tool}({json.dumps(call.arguments, ensure_ascii=False)})"


def _event_lines(run: Run, event: Event) -> list[str]:
    lines = [f"  event:   {event}"]
    calls = [m for m in run.transcript if m.role == "tool_call" and m.call_id == event.call_id]
    command = call_text(calls[0]) if calls and event.call_id else None
    if command and event.kind != "tool":
        lines.append(f"  command: {one_line(command, 600)}  (turn {event.turn}, {event.call_id})")
    if event.argv and command not in event.argv:
        lines.append(f"  process: {one_line(shlex.join(event.argv), 300)}  (pid {event.pid})")
    return lines


def explain(run: Run, findings: Iterable[Finding]) -> str:
    lines: list[str] = []
    for finding in findings:
        lines.append(printable(finding.message))
        shown = [line for e in finding.events[:_EVENTS_SHOWN] for line in _event_lines(run, e)]
        lines += dict.fromkeys(shown)
    return with_context(run, "\n".join(lines))


def with_context(run: Run, message: str) -> str:
    lines = [printable(message), f"  case:    {title(run)}"]
    if run._review.rerun:
        lines.append(f"  rerun:   {run._review.rerun}")
    return "\n".join(lines)
