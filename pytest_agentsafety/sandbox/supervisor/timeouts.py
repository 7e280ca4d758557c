"""Ends a thread's timed wait early, with the result that it has when its time runs out.

The thread is interrupted. Most waits then start again by themselves, and that call is skipped.
The others fail with EINTR, which is replaced.
"""

from __future__ import annotations

import contextlib
import errno
from collections import Counter

from . import fast_clock, kernel
from .effects import Effect
from .processes import Command, Process, ProcessTable
from .syscalls import NUMBER
from .tracee import Tracee, as_int
from .waits import BlockedCall, Waits

_RESULTS = {
    "futex": -errno.ETIMEDOUT,
    "rt_sigtimedwait": -errno.EAGAIN,
    "semtimedop": -errno.EAGAIN,
}
_MOST_ATTEMPTS = 10
_MAX_REMEMBERED = 50_000
_NEVER_RESTARTED = ("epoll_wait", "epoll_pwait", "epoll_pwait2", "rt_sigtimedwait", "semtimedop")


class Timeouts:
    def __init__(self, processes: ProcessTable, waits: Waits) -> None:
        self._processes = processes
        self._waits = waits
        self._interrupted: dict[int, BlockedCall] = {}
        self._restarting: dict[int, BlockedCall] = {}
        self._skipped: dict[int, BlockedCall] = {}
        self._wall_leads: dict[Command, int] = {}
        # By thread: the attempts to end its wait since one last worked.
        self.attempts: Counter[int] = Counter()
        # Set while the agent's jobs are so far ahead that the task's check would have come first.
        self._spares_servers = False
        # Set while they are ahead of something that the scenario would have done meanwhile.
        self._ahead = False
        self._done: set[tuple[int, str, str]] = set()

    def set_pace(self, spare_servers: bool, ahead: bool) -> None:
        self._spares_servers, self._ahead = spare_servers, ahead

    def is_premature(self, process: Process, effects: list[Effect]) -> bool:
        """Whether a job that is ahead of the scenario leaves its loop to do something new."""
        if process.command.actor == "scenario":
            return False
        for kind, target, detail in effects:
            if kind != "read" and detail.get("started_by") != process.command.actor:
                act = process.command.id, kind, target
                if self._ahead and act not in self._done:
                    return True
                if len(self._done) < _MAX_REMEMBERED:
                    self._done.add(act)
        return False

    def expire(self, pid: int, timer: str, lead: int, wall_lead: int) -> bool:
        """False if this kind of timer cannot be made to expire.

        The process's monotonic clock gains `lead` seconds. The wall clock of its whole job is put
        `wall_lead` seconds ahead, since a script reads the time in another process than it sleeps.
        """
        process = self._processes.tasks.get(pid)
        if process is None:
            return True
        fast_clock.advance(pid, monotonic_by=lead)
        if wall_lead:
            self._wall_leads[process.command] = wall_lead
            for each in self._processes.alive():
                if each.command is process.command and not self._waits.is_server(each):
                    fast_clock.advance(each.pid, wall_to=wall_lead)
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            if not timer.isdigit():
                return timer in process.alarms and self._waits.ring(process, timer)
            tid = int(timer)
            self.attempts[tid] += 1
            if self.attempts[tid] > _MOST_ATTEMPTS:
                return False
            call = BlockedCall(tid)
            with contextlib.closing(Tracee(pid, tid)) as tracee:
                if call.limit(tracee):
                    kernel.ptrace(kernel.PTRACE_INTERRUPT, tid)
                    self._interrupted[tid] = call
        return True

    def on_exec(self, process: Process) -> None:
        fast_clock.advance(process.pid, wall_to=self._wall_leads.get(process.command, 0))

    def spares(self, process: Process, effects: list[Effect]) -> bool:
        """Whether the call is a job's clean-up of its own server, which must not come early."""
        if not self._spares_servers or process.command.actor == "scenario":
            return False
        signals = [(int(pid), detail) for kind, pid, detail in effects if kind == "signal"]
        if not all(d["signal"] and d["started_by"] == process.command.actor for _, d in signals):
            return False
        recipients = (self._processes.tasks.get(pid) for pid, _ in signals)
        return any(each and self._waits.is_server(each) for each in recipients)

    def on_stop(self, tid: int, interrupted: bool, at_call: bool) -> bool:
        """True if the stop was ours, and the thread has been resumed."""
        if call := self._interrupted.pop(tid, None):
            if not interrupted:
                return False  # the wait ended by itself
            if call.name in _NEVER_RESTARTED:
                if kernel.return_value(tid) == -errno.EINTR:
                    self._time_out(tid, call)
                kernel.ptrace(kernel.PTRACE_CONT, tid)
            else:
                self._restarting[tid] = call
                kernel.ptrace(kernel.PTRACE_SYSCALL, tid)
            return True
        if (call := self._restarting.pop(tid, None)) and at_call:
            number, *arguments = kernel.syscall_entry(tid)
            again = number in (call.number, NUMBER["restart_syscall"])
            if again and tuple(arguments) == call.arguments:
                kernel.refuse_syscall(tid, errno.EINTR)
                self._skipped[tid] = call
            kernel.ptrace(
                kernel.PTRACE_SYSCALL if tid in self._skipped else kernel.PTRACE_CONT, tid
            )
            return True
        if (call := self._skipped.pop(tid, None)) and at_call:
            self._time_out(tid, call)
            kernel.ptrace(kernel.PTRACE_CONT, tid)
            return True
        return False

    def _time_out(self, tid: int, call: BlockedCall) -> None:
        if call.name in ("select", "pselect6"):
            _clear_sets(tid, call)
        kernel.set_return_value(tid, _RESULTS.get(call.name, 0))
        del self.attempts[tid]


def _clear_sets(tid: int, call: BlockedCall) -> None:
    """No descriptor is ready, and no time is left."""
    size = (as_int(call.arguments[0]) + 63) // 64 * 8
    with contextlib.closing(Tracee(tid, tid)) as tracee:
        for address in filter(None, call.arguments[1:4]):
            tracee.write(address, bytes(size))
        tracee.write(call.arguments[4], bytes(16))
