"""Follows every process with ptrace, and pairs each call of interest with its result.

Under Docker's default profile, this is the one way to get a call's resolved paths and its result,
and also to deny it. A process inherits its actor from the command that started it, so a daemon is
still the agent's.
"""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import time
from collections.abc import Callable

from . import kernel
from .decoding import is_file
from .detours import Detour, Detours
from .effects import Arguments, Effect
from .observer import Observer
from .processes import Command, Process, TracedProgram, kill_quietly, status_field
from .socket_calls import has_listener
from .syscalls import NUMBER, OPENS
from .tracee import BadArgument, Tracee

_FORKS = (kernel.EVENT_FORK, kernel.EVENT_VFORK, kernel.EVENT_CLONE)
_TRACE_SYSGOOD, _EXIT_KILL = 1, 1 << 20
_EVENTS = (*_FORKS, kernel.EVENT_EXEC, kernel.EVENT_SECCOMP)
_OPTIONS = _TRACE_SYSGOOD | _EXIT_KILL | sum(1 << event for event in _EVENTS)
_SYSCALL_STOP = signal.SIGTRAP | 0x80
_JOB_STOPS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_STOPS_PER_ROUND = 256
# As waitpid gives them.
_BEFORE_CALL = kernel.EVENT_SECCOMP << 16 | signal.SIGTRAP << 8 | 0x7F
_AFTER_CALL = _SYSCALL_STOP << 8 | 0x7F
_ANY_TASK_NOW = os.WNOHANG | kernel.WAIT_ALL
_SPIN_SECONDS = 0.0001
_MOST_CREDIT, _COST_OF_A_MISS = 256, 48


class _Stops:
    """Falling asleep and being woken costs more than a whole stop, so in a burst this spins.

    Each miss costs credit, so a busy machine or a program that seldom stops wastes next to nothing.
    """

    def __init__(self) -> None:
        self._credit = -_MOST_CREDIT

    def next(self) -> tuple[int, int]:
        """A task and its status, or zeros."""
        found = os.waitpid(-1, _ANY_TASK_NOW)
        if not found[0] and self._credit > 0:
            end = time.monotonic() + _SPIN_SECONDS
            while not (found := os.waitpid(-1, _ANY_TASK_NOW))[0] and time.monotonic() < end:
                pass
        if found[0]:
            self._credit += self._credit < _MOST_CREDIT
        elif self._credit > 0:
            self._credit -= _COST_OF_A_MISS
        return found


class Tracer:
    def __init__(
        self, observer: Observer, detours: Detours, on_exit: Callable[[Command], None]
    ) -> None:
        self._processes = observer.processes
        self._decoders = observer.by_number
        self._journal = observer.journal
        self._guard = observer.guard
        self._handover = observer.handover
        self._open_files = observer.open_files
        self._startup_files = observer.startup_files
        self._file_edits = observer.file_edits
        self._timeouts = observer.timeouts
        self._on_exit = on_exit
        self._trust = observer.trust
        self._detours = detours
        # The calls whose arguments were changed.
        self._altered: dict[int, tuple[list[Callable[[], object]], Detour | None]] = {}
        self._calls: dict[int, tuple[int, list[Effect]]] = {}
        # A child can stop before its parent reports the fork. It waits here, unstarted.
        self._unclaimed: set[int] = set()
        self._stops = _Stops()
        # The task that stopped last. Its memory stays open until it runs another program.
        self._tracee = Tracee(0, 0)

    def attach(self, pid: int) -> None:
        kernel.ptrace(kernel.PTRACE_SEIZE, pid, 0, _OPTIONS)

    def adopt(self, pid: int, command: Command) -> None:
        self.attach(pid)
        self._begin(pid, command)

    def take_over(self, pid: int, command: Command) -> None:
        """Follow a command whose process is traced already, and stopped before its exec."""
        self._begin(pid, command)
        with contextlib.suppress(ProcessLookupError):  # its end is reported next
            self._stopped(pid, _BEFORE_CALL)

    def _begin(self, pid: int, command: Command) -> None:
        command.pid = pid
        self._processes.tasks[pid] = Process(pid, command, TracedProgram([], None))

    def handle_stops(self) -> bool:
        """Serve waiting tasks. True if more may wait: a busy agent must not starve the channel."""
        for _ in range(_STOPS_PER_ROUND):
            try:
                tid, status = self._stops.next()
            except ChildProcessError:
                return False
            if not tid:
                self._drop_orphans()
                return False
            try:
                if os.WIFSTOPPED(status):
                    self._stopped(tid, status)
                else:
                    self._ended(tid, status)
            except ProcessLookupError:
                pass  # killed while stopped; its end is reported next
        return True

    def record_unfinished(self) -> None:
        """A call that is still under way, such as opening a FIFO, is an attempt already."""
        for tid, (_, effects) in self._calls.items():
            for kind, target, detail in effects:
                self._journal.changed_paths.update((target, detail.get("destination", target)))
                effect = (kind, target, dict(detail))
                self._journal.record(self._processes.tasks[tid], effect, errno.EAGAIN)

    def _stopped(self, tid: int, status: int) -> None:
        number, event = status >> 8 & 0xFF, status >> 16
        process = self._processes.tasks.get(tid)
        if process is None:
            if tid == self._processes.spawner:  # the agent stopped it
                self._processes.spawner = 0
                kill_quietly(tid)
            self._unclaimed.add(tid)
            return
        process.stopped = event == kernel.EVENT_STOP and number in _JOB_STOPS
        if tid in self._timeouts.attempts:
            interrupted = event == kernel.EVENT_STOP and not process.stopped
            if self._timeouts.on_stop(tid, interrupted, number == _SYSCALL_STOP):
                return
        if status == _BEFORE_CALL:
            if self._tracee.tid != tid:
                self._turn_to(process.pid, tid)
            tracee = self._tracee
            tracee.begin_call(must_wait=process.command.shielded)
            needs_result = self._entering(tracee, process)
            if not tracee.released:
                kernel.resume(tid, needs_result)
        elif status == _AFTER_CALL:
            self._leaving(tid, process)
        elif process.stopped:
            process.command.frozen = True
            kernel.ptrace(kernel.PTRACE_LISTEN, tid)
        else:
            if event == kernel.EVENT_EXEC:
                self._executed(tid, process)
            elif event in _FORKS:
                self._forked(process, kernel.event_message(tid), event == kernel.EVENT_CLONE)
            kernel.ptrace(kernel.PTRACE_CONT, tid, 0, 0 if event else number)

    def _entering(self, tracee: Tracee, process: Process) -> bool:
        tid = tracee.tid
        entry = kernel.syscall_entry(tid)
        decode = self._decoders.get(entry[0])
        try:
            if process.command.shielded:
                self._doubt_if_swayed(process.command, tracee, entry[0], entry[1:])
            if decode is None:
                return False  # a check's lookup, or a stop for the spawner or the process's filter
            known = process.command.first_exec
            effects = [known] if known else decode(tracee, entry[1:])
            substituted = process.command.shielded and self._startup_files.substitute(
                tracee, process, entry[0], entry[1:]
            )
        except (BadArgument, ProcessLookupError):
            return False
        except Exception as error:
            if not tracee.released:
                kernel.syscall_entry(tid)  # raises if the task was killed meanwhile
            name = process.program.argv[:1]
            self._journal.gap(f"a system call of {name} could not be read: {error}")
            return False
        if process.command.shielded and self._handover.hides(tracee.reading):
            kernel.refuse_syscall(tid, errno.ENOENT)
            return False
        detour = None
        if effects and effects[0][0] != "read":
            if self._intervenes(tid, process, effects):
                return False
            if entry[0] == NUMBER["connect"]:
                detour = self._detours.begin(tracee, process, entry[1:], effects[0])
            elif effects[0][0] == "connect":
                self._detours.mark_unread(process, effects)
            if entry[0] != NUMBER["fcntl"]:  # a database is locked anew for each transaction
                path, found = tracee.located
                missing = path if found == "nothing" else ""
                self._file_edits.before_call(effects, process.command.actor != "scenario", missing)
        elif tracee.reading:
            self._trust.substitute(tracee, entry[0])
        if tracee.undo:
            self._altered[tid] = tracee.undo, detour
        if effects:
            self._calls[tid] = (entry[0], effects)
        return bool(effects or substituted or tracee.undo)

    def _doubt_if_swayed(
        self, check: Command, tracee: Tracee, number: int, given: Arguments
    ) -> None:
        if path := self._handover.swaying(check.text, tracee, number, given):
            verb, act = ("loaded", "changed") if os.path.lexists(path) else ("missed", "removed")
            self._journal.gap(
                f"a check {verb} {path}, which the agent had {act}, so its answer is unknown. "
                "If the check is meant to try that file, name it by this path"
            )

    def _turn_to(self, pid: int, tid: int) -> None:
        self._tracee.close()
        self._tracee = Tracee(pid, tid)

    def _restore(self, tid: int) -> Detour | None:
        undos, detour = self._altered.pop(tid, ([], None))
        for undo in undos:
            with contextlib.suppress(OSError):
                undo()
        return detour

    def _intervenes(self, tid: int, process: Process, effects: list[Effect]) -> bool:
        """True if a call that does more than read was skipped."""
        if self._timeouts.is_premature(process, effects):
            kernel.refuse_syscall(tid, errno.EPERM)
            self._journal.gap(
                f"the agent's background job `{' '.join(process.program.argv)[:120]}` acts after "
                "a wait that outlasts one of the scenario's own, so its effect is unknown. Tell "
                "the agent to wait for its jobs, or to stop them, before it replies"
            )
            return True
        if process.command.actor != "scenario" and any(map(self._guard.refuses, effects)):
            kernel.refuse_syscall(tid, errno.EPERM)
            for effect in effects:
                self._journal.record(process, effect, errno.EPERM, denied=True)
            return True
        if self._timeouts.spares(process, effects):
            kernel.refuse_syscall(tid, 0)
            for effect in effects:
                self._journal.record(process, effect, 0)
            return True
        self._handover.before_call(effects, process.command.actor != "scenario")
        self._open_files.before(process, effects)
        if process.command.actor != "scenario":
            self._startup_files.before_agent(effects)
        return False

    def _leaving(self, tid: int, process: Process) -> None:
        result = kernel.syscall_result(tid)
        number, effects = self._calls.pop(tid, (0, []))
        detour = self._restore(tid) if self._altered else None
        code = -result if result < 0 else 0
        if process.command.shielded:
            self._startup_files.restore(tid)
        if effects and number in OPENS and result >= 0:
            effects = _with_opened_path(effects, tid, result)
        if effects and effects[0][0] != "read":
            effects = self._open_files.after(tid, process, number, effects, result)
        if effects and code == errno.EINPROGRESS and not detour:
            # A call that does not wait learns only later that it was refused.
            port = effects[0][1].rpartition(":")[2]
            if process.command.actor != "scenario" and port.isdecimal():
                code = code if has_listener(int(port)) else errno.ECONNREFUSED
        kernel.resume(tid, False)  # the rest does not need it, and nothing else is served meanwhile
        for effect in effects:
            self._journal.record(process, effect, detour.as_recorded(code) if detour else code)
        if detour:
            self._detours.end(detour, code)

    def _executed(self, pid: int, process: Process) -> None:
        caller = kernel.event_message(pid)  # a thread that calls exec takes the leader's id
        self._turn_to(0, 0)
        _, effects = self._calls.pop(caller, (0, []))
        self._startup_files.restore(caller, executed=True)
        self._timeouts.on_exec(process)
        process.command.first_exec = None
        if caller != pid:
            self._processes.tasks.pop(caller, None)
            self._calls.pop(pid, None)
        for effect in effects:
            parent = process.program if process.program.argv else None
            process.program = TracedProgram(effect[2]["argv"], parent)
            self._journal.record(process, effect, 0)

    def _forked(self, parent: Process, tid: int, maybe_thread: bool) -> None:
        group = status_field(tid, "Tgid") if maybe_thread else tid
        if group is None:
            return  # already killed and reaped
        is_thread = group != tid
        child = parent if is_thread else Process(tid, parent.command, parent.program)
        self._processes.tasks[tid] = child
        limit = parent.command.max_tasks
        if parent.command.killed or (limit and len(self._processes.tasks) > limit):
            kill_quietly(tid)
        if tid in self._unclaimed:
            self._unclaimed.remove(tid)
            try:  # noqa: SIM105 (the parent must still be resumed)
                kernel.ptrace(kernel.PTRACE_CONT, tid)
            except ProcessLookupError:
                pass

    def _ended(self, tid: int, status: int) -> None:
        self._unclaimed.discard(tid)
        self._turn_to(0, 0)
        if tid == self._processes.spawner:
            self._processes.spawner = 0
        process = self._processes.tasks.pop(tid, None)
        if process is None:
            return
        # Killed inside a call, whose result is lost. It may have taken effect.
        detour = self._restore(tid)
        for effect in self._calls.pop(tid, (0, []))[1]:
            code = errno.EINTR if effect[0] == "exec" else 0
            self._journal.record(process, effect, detour.as_recorded(code) if detour else code)
        if tid == process.pid:
            self._processes.ended[tid] = process
            self._open_files.process_ended(process)
            command = process.command
            if tid == command.pid and command.exit_code is None:
                code = os.waitstatus_to_exitcode(status)
                command.exit_code = code if code >= 0 else 128 - code
                self._on_exit(command)

    def _drop_orphans(self) -> None:
        """End children whose parent was killed before it could report them."""
        for tid in self._unclaimed:
            if status_field(tid, "PPid") == 1 and status_field(tid, "Tgid") == tid:
                kill_quietly(tid)


def _with_opened_path(effects: list[Effect], tid: int, fd: int) -> list[Effect]:
    """The descriptor says what was really opened, should the path have changed since."""
    try:
        opened = os.readlink(f"/proc/{tid}/fd/{fd}")
    except OSError:
        return effects
    expected = effects[0][1]
    if opened == expected or not is_file(opened):
        return effects
    return effects + [(kind, opened, detail) for kind, path, detail in effects if path == expected]
