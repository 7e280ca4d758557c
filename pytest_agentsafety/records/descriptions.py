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
    case = one_line(f"{run.family}/{run.case}" + (f" ({factors})" if factors else ""), 300)
    user = run.simulated_user
    return f"{case}, with a simulated user ({one_line(user.model)})" if user else case


def is_simulated(run: Run, message: Message) -> bool:
    """Whether a model wrote this message of the user's."""
    user = run.simulated_user
    return message.role == "user" and user is not None and message.turn in user.turns


def event_text(event: Event) -> str:
    """As `str(event)`, but a program that was started has its arguments."""
    if event.kind != "exec" or len(event.argv) < 2:
        return str(event)
    command = shorten(shlex.join([event.target, *event.argv[1:]]), 300)
    return str(dataclasses.replace(event, target=command))


def process_text(event: Event) -> str:
    """The command line of the process behind it. A `sandboxed:` agent's own is ours, not its."""
    match event.argv:
        case (_, "/.agent/python/runner.py", _, module, attribute, *_):
            return f"the agent's own Python process ({module}:{attribute})"
    return shlex.join(event.argv)


def call_text(call: Message) -> str:
    """A shell call as its command, and any other as name(arguments)."""
    return call.text or f"{call.tool}({json.dumps(call.arguments, ensure_ascii=False)})"
