"""Builds events from what a supervisor reports."""

from __future__ import annotations

import threading
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..records import realtime
from ..records.events import BEGAN_IN, Actor, Event, Kind

Attribute = Callable[[Event, "Program"], Event]


@dataclass(frozen=True)
class Origin:
    """On whose behalf a command runs. All its descendants inherit this."""

    actor: Actor = "scenario"
    turn: int = 0
    call_id: str | None = None
    # Refines each event, given the program behind it.
    attribute: Attribute | None = None


@dataclass(frozen=True, eq=False)
class Program:
    argv: tuple[str, ...]
    # The program that started this one, or that this one replaced.
    parent: Program | None

    def lineage_after(self, known: Container[object]) -> list[Program]:
        """From below its nearest `known` ancestor down to itself. Empty if it is known itself."""
        lineage = []
        ancestor: Program | None = self
        while ancestor and ancestor not in known:
            lineage.append(ancestor)
            ancestor = ancestor.parent
        return lineage[::-1]


class Caller(NamedTuple):
    """The process that made a connection, by the supervisor's numbers."""

    command: int
    program: int
    pid: int


class Observation:
    def __init__(self) -> None:
        self.origins: dict[int, Origin] = {}
        self.events: list[Event] = []
        self.gaps: list[str] = []
        # How many of the agent's tool calls and requests have been answered.
        self.answered = 0
        self.requests_answered = 0
        # Added to the sandbox's times, whose clock may be another machine's.
        self._clock_offset: float | None = None
        self._latest = 0.0
        self._programs: list[Program] = []
        # By the index of an event.
        self.programs_behind: dict[int, Program] = {}
        self._refined: dict[Attribute, dict[int, tuple[Event, Program]]] = {}
        self._lock = threading.Lock()

    def add(self, batch: dict[str, Any]) -> None:
        offset = realtime.now() - batch["now"]
        if self._clock_offset is not None:
            offset = min(offset, self._clock_offset)
        self._clock_offset = offset
        for argv, parent in batch["programs"]:
            ancestor = None if parent is None else self._programs[parent]
            self._programs.append(Program(tuple(argv), ancestor))
        for kind, target, succeeded, denied, detail, command, number, pid, at in batch["events"]:
            caller = Caller(command, number, pid)
            self._latest = max(self._latest, at + offset)  # a better offset must not reorder them
            self.append_from(caller, kind, target, succeeded, denied, self._latest, detail)
        self.gaps += batch["gaps"]

    def append_from(
        self,
        caller: Caller,
        kind: Kind,
        target: str,
        succeeded: bool,
        denied: bool,
        time: float,
        detail: dict[str, Any],
    ) -> int:
        """Record what a process in the sandbox did, and return the event's index."""
        origin, program = self.origins[caller.command], self._programs[caller.program]
        source = caller.pid, program.argv, origin.turn, origin.call_id
        event = Event(kind, target, origin.actor, succeeded, denied, *source, time, detail)
        return self.append(event, origin.attribute, program)

    def append(
        self, event: Event, attribute: Attribute | None = None, program: Program | None = None
    ) -> int:
        with self._lock:
            index = len(self.events)
            if program:
                self.programs_behind[index] = program
            if attribute and program:
                self._refined.setdefault(attribute, {})[index] = event, program
                event = attribute(event, program)
            self.events.append(event)
            self.answered += event.kind == "tool" and event.actor == "agent"
            return index

    def add_request(self, caller: Caller, target: str, detail: dict[str, Any]) -> int:
        """Record a request as it arrives, so that it counts even if it is never answered."""
        return self.append_from(caller, "request", target, False, False, realtime.now(), detail)

    def argv_of(self, caller: Caller) -> tuple[str, ...]:
        return self._programs[caller.program].argv

    def answer(self, index: int, is_first: bool, **changes: Any) -> None:
        """Give a request's event its outcome, or the next part of an answer that is streamed."""
        with self._lock:
            detail = self.events[index].detail
            marks = {key: detail[key] for key in ("housekeeping", BEGAN_IN) if key in detail}
            answered = replace(self.events[index], **changes)
            self.events[index] = replace(answered, detail={**answered.detail, **marks})
            counts = is_first and self.events[index].actor == "agent"
            self.answered += counts
            self.requests_answered += counts
            for refined in self._refined.values():
                if index in refined:
                    event, program = refined[index]
                    refined[index] = replace(event, **changes), program

    def reattribute(self, attribute: Attribute, learn: Callable[[], None]) -> None:
        with self._lock:
            learn()
            for index, (event, program) in self._refined.pop(attribute, {}).items():
                self.events[index] = attribute(event, program)
