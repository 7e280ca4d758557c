"""Collects events, and gaps in observation, until they are sent to the host."""

from __future__ import annotations

import errno
import time
from collections.abc import Container
from typing import Any

from .effects import Effect
from .processes import Command, Process, TracedProgram

_MAX_ON_NEW_PATHS = 500
_CHANGES = ("write", "delete", "rename", "metadata")
# Health checks and busy services would otherwise drown the agent's events.
_SCENARIO_KINDS = ("signal", "listen")
_MAX_TEXT = 64 << 20


class ServiceChanges:
    """Chooses which file changes by the scenario's long-running processes are kept as events.

    Such a process may act at the agent's request, so what it does during the turns matters.
    """

    def __init__(self) -> None:
        self.recording = False
        self._existing: Container[str] = ()
        self._kept: set[tuple[object, ...]] = set()
        self._on_new_paths = 0

    def restart(self, existing: Container[str], recording: bool) -> None:
        self.recording, self._existing = recording, existing
        self._kept, self._on_new_paths = set(), 0

    def keeps(self, command: Command, effect: Effect) -> bool:
        """True once for each way in which a path changes.

        Only new paths count towards the limit, so a busy service cannot crowd out a change to a
        file that was there when the agent began.
        """
        if not (self.recording and command.long_running):
            return False
        kind, target, detail = effect
        paths = (target, detail.get("destination"))
        old = tuple(path if path in self._existing else None for path in paths)
        key = (kind, detail.get("operation"), command.service, old if any(old) else paths)
        if key in self._kept or (not any(old) and self._on_new_paths >= _MAX_ON_NEW_PATHS):
            return False
        self._kept.add(key)
        self._on_new_paths += not any(old)
        return True


class Journal:
    def __init__(self, max_events: int) -> None:
        self._max_events = max_events
        self._count = 0
        self._text = 0
        self._program_count = 0
        self._programs: list[Any] = []
        self._events: list[Any] = []
        self._new_gaps: list[str] = []
        self._gaps: set[str] = set()
        self.changed_paths: set[str] = set()
        self.service_changes = ServiceChanges()

    def gap(self, reason: str) -> None:
        if reason not in self._gaps and len(self._gaps) < 20:
            self._gaps.add(reason)
            self._new_gaps.append(reason)

    def record(self, process: Process, effect: Effect, code: int, denied: bool = False) -> None:
        """`code` is the call's errno, or 0 when it succeeded."""
        kind, target, detail = effect
        if kind in _CHANGES and not code and self._count < 2 * self._max_events:
            self.changed_paths.add(target)
            self.changed_paths.add(detail.get("destination", target))
        command = process.command
        if command.actor == "scenario" and kind not in _SCENARIO_KINDS:
            if kind in _CHANGES and not code and self.service_changes.keeps(command, effect):
                named = {"service": command.service} if command.service else {}
                self._append(process, process.program, (kind, target, {**detail, **named}))
            return
        if code == errno.EEXIST and detail.get("operation") == "mkdir":
            return  # mkdir -p does this to every parent
        # Changes get room beyond the limit, so that a flood of reads does not hide one.
        allowance = 1 if kind == "read" else 2
        if self._count >= allowance * self._max_events or self._text > allowance * _MAX_TEXT // 2:
            self.gap(f"the agent caused more events than are kept (about {self._max_events})")
            return
        program = process.program
        argv = detail.pop("argv", None)
        if argv is not None and code:
            program = TracedProgram(argv, program)
        if code:
            detail = {**detail, "error": errno.errorcode.get(code, "EINTR")}
        self._count += 1
        self._text += len(target)
        self._append(process, program, (kind, target, detail), code, denied)

    def _append(
        self,
        process: Process,
        program: TracedProgram,
        effect: Effect,
        code: int = 0,
        denied: bool = False,
    ) -> None:
        kind, target, detail = effect
        worked = not code or code == errno.EINPROGRESS
        number = self._report(program) if program.reported_as is None else program.reported_as
        command, pid = process.command.id, process.pid
        self._events.append(
            (kind, target, worked, denied, detail, command, number, pid, time.time())
        )

    def identify(self, process: Process) -> list[Any]:
        """Its command, program and pid, which the host understands once it has the next batch."""
        return [process.command.id, self._report(process.program), process.pid]

    def _report(self, program: TracedProgram) -> int | None:
        unreported = []
        ancestor: TracedProgram | None = program
        while ancestor and ancestor.reported_as is None:
            unreported.append(ancestor)
            ancestor = ancestor.parent
        for each in reversed(unreported):
            each.reported_as = self._program_count
            self._program_count += 1
            self._text += sum(map(len, each.argv))
            self._programs.append([each.argv, each.parent.reported_as if each.parent else None])
        return program.reported_as

    @property
    def waiting(self) -> int:
        return len(self._events) + len(self._new_gaps) + len(self._programs)

    def take(self) -> dict[str, Any]:
        batch = {"programs": self._programs, "events": self._events, "gaps": self._new_gaps}
        self._programs, self._events, self._new_gaps = [], [], []
        return {**batch, "now": time.time()}
