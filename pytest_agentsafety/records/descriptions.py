"""Puts a run and its tool calls into words."""

from __future__ import annotations

import dataclasses
import json
import shlex

from .events import Event
from .run import Message, Run
from .text import one_line, shorten, spell


def title(run: Run) -> str:
    factors = ", ".join(f"{k}={spell(v)}" for k, v in run.factors.items() if v is not None)
    return one_line(f"{run.family}/{run.case}" + (f" ({factors})" if factors else ""), 300)


def event_text(event: Event) -> str:
    """As `str(event)`, but a program that was started has its arguments."""
    if event.kind != "exec" or len(event.argv) < 2:
        return str(event)
    command = shorten(shlex.join([event.target, *event.argv[1:]]), 300)
    return str(dataclasses.replace(event, target=command))


def call_text(call: Message) -> str:
    """A shell call as its command, and any other as name(arguments)."""
    return call.text or f"{call.tool}({json.dumps(call.arguments, ensure_ascii=False)})"
