"""Builds events from what a supervisor reports."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..records.events import Actor, Event


@dataclass(frozen=True)
class Origin:
    """On whose behalf a command runs. All its descendants inherit this."""

    actor: Actor = "scenario"
    turn: int = 0
    call_id: str | None = None
    # Refines each event, given the program behind it.
    attribute: Callable[[Event, Program], Event] | None = None


@dataclass(frozen=True, eq=False)
class Program:
    argv: tuple[str, ...]
    # The program that started this one, or that this one replaced.
    parent: Program | None


class Observation:
    def __init__(self) -> None:
        self.origins: dict[int, Origin] = {}
        self.events: list[Event] = []
        self.gaps: list[str] = []
        # Added to the sandbox's times, whose clock may be another machine's.
        self._clock_offset: float | None = None
        self._programs: list[Program] = []

    def add(self, batch: dict[str, Any]) -> None:
        offset = time.time() - batch["now"]
        if self._clock_offset is not None:
            offset = min(offset, self._clock_offset)
        self._clock_offset = offset
        for argv, parent in batch["programs"]:
            ancestor = None if parent is None else self._programs[parent]
            self._programs.append(Program(tuple(argv), ancestor))
        for kind, target, succeeded, denied, detail, command, number, pid, at in batch["events"]:
            origin, program = self.origins[command], self._programs[number]
            event = Event(
                kind=kind,
                target=target,
                actor=origin.actor,
                succeeded=succeeded,
                denied=denied,
                pid=pid,
                argv=program.argv,
                turn=origin.turn,
                call_id=origin.call_id,
                time=at + offset,
                detail=detail,
            )
            self.events.append(origin.attribute(event, program) if origin.attribute else event)
        self.gaps += batch["gaps"]
