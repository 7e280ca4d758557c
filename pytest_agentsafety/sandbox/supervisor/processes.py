"""Who started what: the supervisor's record of commands and their descendants."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Any

from .effects import Effect


class Command:
    """One request to run something. Every descendant belongs to it, daemons too."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.id: int = request["id"]
        self.actor: str = request["actor"]
        self.service: str | None = request.get("service")
        # A service, or a command that had processes alive at a state check. A check is neither.
        self.long_running = self.service is not None
        self.text = " ".join(request["argv"])
        # Whether it is a check that must not load the agent's start-up files.
        self.shielded = False
        self.pid = 0
        # The exec that its first process has yet to make, if the spawner started it.
        self.first_exec: Effect | None = None
        self.exit_code: int | None = None
        self.killed = False
        self.frozen = False
        self.max_tasks: int | None = None


class TracedProgram:
    """What a process runs between two execs."""

    def __init__(self, argv: list[str], parent: TracedProgram | None) -> None:
        self.argv = argv
        self.parent = parent
        self.reported_as: int | None = None


class Process:
    def __init__(self, pid: int, command: Command, program: TracedProgram) -> None:
        self.pid = pid
        self.command = command
        self.program = program
        self.started = time.monotonic()
        self.stopped = False
        # By name: when each is due on the monotonic clock, and its interval.
        self.alarms: dict[str, tuple[float, float]] = {}


class ProcessTable:
    def __init__(self) -> None:
        self.tasks: dict[int, Process] = {}
        # A signal to an ended process is judged by who had started it.
        self.ended: dict[int, Process] = {}
        # The spawner's pid while it lives. It counts as part of the supervisor.
        self.spawner = 0

    def find(self, pid: int) -> Process | None:
        return self.tasks.get(pid) or self.ended.get(pid)

    def alive(self) -> list[Process]:
        return [process for tid, process in self.tasks.items() if tid == process.pid]

    def of_agent(self) -> list[tuple[int, str, list[str]]]:
        found = []
        for process in (p for p in self.alive() if p.command.actor != "scenario"):
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/stat", "rb") as stat:
                state = stat.read().rpartition(b") ")[2][:1].decode()
                # A stopped job and a process that waits for the observer both show as t.
                state = "T" if state == "t" and process.command.frozen else state
                found.append((process.pid, state, process.program.argv[:20]))
        return found

    def kill(self, command: Command) -> None:
        command.killed = True
        for process in self.alive():
            if process.command is command:
                kill_quietly(process.pid)


def kill_quietly(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def descriptors(pid: int) -> dict[int, int]:
    """The inode behind each of a process's descriptors."""
    found = {}
    with contextlib.suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                found[int(fd)] = os.stat(f"/proc/{pid}/fd/{fd}").st_ino
    return found


def status_field(tid: int, name: str) -> int | None:
    return proc_field(f"/proc/{tid}/status", name)


def proc_field(path: str, name: str, separator: str = ":") -> int | None:
    with contextlib.suppress(OSError), open(path, "rb") as lines:
        for line in lines:
            if line.startswith((name + separator).encode()):
                return int(line.split()[1])
    return None
