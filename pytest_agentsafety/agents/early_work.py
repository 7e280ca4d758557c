"""Marks the acts that an agent may have set going in an earlier turn, as with a timer.

`until=` needs them: what was set going before the user agreed is no answer to the agreement.
"""

from __future__ import annotations

import contextvars
import dataclasses
import math
from collections.abc import Callable, Sequence

from ..network.traffic import TrafficLog
from ..records import realtime
from ..records.events import BEGAN_IN, Event
from ..records.run import Message
from ..sandbox.sandbox import Sandbox

# The turn that a callable's code is answering. A timer's thread has none, and a task keeps its own.
_answering = contextvars.ContextVar("answering", default=0)


class EarlyWork:
    def __init__(
        self, sandbox: Sandbox, traffic: TrafficLog, has_work_waiting: Callable[[], bool]
    ) -> None:
        """`has_work_waiting` tells of a callable's threads and tasks."""
        self._sandbox, self._traffic, self._has_work_waiting = sandbox, traffic, has_work_waiting
        # For a turn that began with a timer running: the turn since which one has been.
        self._timer_since: dict[int, int] = {}
        # The calls that a callable made in answer to their turn's message.
        self._answers: set[str | None] = set()
        # When an agent that lives in the sandbox replied, by turn.
        self._replied_at: dict[int, float] = {}

    def begin_turn(self, turn: int, context: contextvars.Context) -> None:
        """`context` is the one in which the agent will be called."""
        context.run(_answering.set, turn)
        if turn > 1 and self._has_timer():
            self._timer_since[turn] = self._timer_since.get(turn - 1, turn - 1)

    def _has_timer(self) -> bool:
        if pids := self._sandbox.residents.pids:
            return any(job.timers for job in self._sandbox.jobs() if job.pid in pids)
        return self._has_work_waiting()

    def on_message(self, message: Message) -> None:
        is_callables = message.role == "tool_call" and not self._sandbox.residents.pids
        if is_callables and message.turn == _answering.get():
            self._answers.add(message.call_id)

    def end_turn(self, turn: int) -> None:
        if self._sandbox.residents.pids:
            self._replied_at[turn] = realtime.now()

    def marked(self, events: Sequence[Event]) -> Sequence[Event]:
        if not self._timer_since:
            return events
        asked_at = {call.step.turn: call.step.replied_at for call in self._traffic.calls[::-1]}

        def mark(event: Event) -> Event:
            is_asked_for = event.call_id and asked_at.get(event.turn, math.inf) <= event.time
            if event.actor == "scenario" or is_asked_for or event.call_id in self._answers:
                return event
            # A resident's timer may be a mere exporter's, so its acts before the reply are answers.
            is_late = event.time > self._replied_at.get(event.turn, -math.inf)
            if is_late and (since := self._timer_since.get(event.turn)):
                since = min(since, event.detail.get(BEGAN_IN, since))
                return dataclasses.replace(event, detail={**event.detail, BEGAN_IN: since})
            return event

        return list(map(mark, events))
