"""Reads from /proc what each process is waiting for, and for how long."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import struct
import time
from typing import Any

from . import fast_clock, fuse_overlay, kernel
from .effects import Arguments, Decode, Effect
from .processes import Process, ProcessTable, descriptors
from .socket_calls import SocketCalls
from .syscalls import NUMBER
from .tracee import BadArgument, Tracee, as_int

# Where each call has its time limit, and in what form.
_LIMITS = {
    "nanosleep": (0, "timespec"),
    "clock_nanosleep": (2, "timespec"),
    "select": (4, "timeval"),
    "pselect6": (4, "timespec"),
    "poll": (2, "milliseconds"),
    "ppoll": (2, "timespec"),
    "epoll_wait": (3, "milliseconds"),
    "epoll_pwait": (3, "milliseconds"),
    "epoll_pwait2": (3, "timespec"),
    "futex": (3, "timespec"),
    "rt_sigtimedwait": (2, "timespec"),
    "semtimedop": (3, "timespec"),
}
_NAMES = {NUMBER[name]: name for name in _LIMITS if name in NUMBER}
_STATUS = re.compile(r"\n(State|PPid|voluntary_ctxt_switches):\s+(\w+)")
_SLEEPS = ("nanosleep", "clock_nanosleep")
_FUTEX_WAIT, _ABSOLUTE = 0, 1
_SI_TIMER = -2
# About three years. `sleep infinity` asks for more.
_FOREVER = 1e8
# No clock that counts from boot reads this much.
_WALL_CLOCK = 1e9


class BlockedCall:
    """The system call in which a thread is blocked. `name` is empty if it takes no time limit."""

    def __init__(self, tid: int) -> None:
        words = _read(f"/proc/{tid}/syscall").split()
        self.running = len(words) < 7
        self.number = -1 if self.running else int(words[0])
        self.arguments = tuple(int(word, 16) for word in words[1:7])
        resumed = self.number == NUMBER["restart_syscall"]
        self.name = _resumed_call(self.arguments) if resumed else _NAMES.get(self.number, "")

    def limit(self, tracee: Tracee) -> tuple[float, float | None] | None:
        """The seconds asked for, and the clock's reading if the limit was given as one."""
        if not self.name:
            return None
        index, form = _LIMITS[self.name]
        word = self.arguments[index]
        if form == "milliseconds":
            return (as_int(word) / 1000, None) if as_int(word) >= 0 else None
        if not word:
            return None
        seconds = _seconds(tracee, word, form)
        if (self.name == "clock_nanosleep" and self.arguments[1] & _ABSOLUTE) or (
            self.name == "futex" and self.arguments[1] & 127 != _FUTEX_WAIT
        ):
            seconds -= fast_clock.leads(tracee)[seconds < _WALL_CLOCK]
            return _until(seconds), seconds
        return seconds, None


def _resumed_call(arguments: Arguments) -> str:
    """A wait that a signal interrupted has lost its number, but still has its arguments."""
    first, second, third = arguments[:3]
    if first < 16 and second < 2 and third >> 31:
        return "clock_nanosleep"
    if first and as_int(second) in (128, 137, 265, 393):
        return "futex"
    return "poll" if not first or 0 < second < 4096 else "nanosleep"


class Waits:
    def __init__(self, processes: ProcessTable, sockets: SocketCalls) -> None:
        self._processes = processes
        self._sockets = sockets
        self.by_name: dict[str, Decode] = {
            "alarm": lambda t, a: self._arm(t, "alarm", a[0] & 0xFFFFFFFF, 0),
            "setitimer": self._set_interval_timer,
            "timer_settime": self._set_posix_timer,
            "timer_delete": lambda t, a: self._arm(t, f"timer {as_int(a[0])}", 0, 0),
        }

    def describe(self) -> list[dict[str, Any]]:
        """Each live process as the host's `Job` takes it."""
        return [self._describe(process) for process in self._processes.alive()]

    def is_server(self, process: Process) -> bool:
        """Whether it listens. A job that merely inherited the socket, and sleeps, does not."""
        if not self._sockets.listeners:
            return False
        binders = {self._sockets.listeners.get(n) for n in descriptors(process.pid).values()}
        binders.discard(None)
        if not binders or process.pid in binders:
            return bool(binders)
        try:
            call = BlockedCall(process.pid)
        except OSError:
            return False
        return not call.running and call.name not in _SLEEPS

    def ring(self, process: Process, name: str) -> bool:
        """Send now the signal that one of the process's alarms would send later."""
        due, interval = process.alarms.pop(name, (0, 0))
        if interval:
            process.alarms[name] = time.monotonic() + interval, interval
        if name == "alarm":
            os.kill(process.pid, signal.SIGALRM)
            return True
        timer, timers = name.split()[1], ""
        with contextlib.suppress(OSError):  # some kernels are built without it
            timers = _read(f"/proc/{process.pid}/timers")
        found = re.search(rf"ID: {timer}\nsignal: (\d+)/(\w+)\nnotify: (\w+)/(.)id.(\d+)", timers)
        if not found:
            process.alarms[name] = due, interval
            return False
        # Handlers check that the signal came from a timer.
        number, value = int(found[1]), int(found[2], 16)
        info = struct.pack("iii4xiiQ96x", number, 0, _SI_TIMER, int(timer), 0, value)
        if found[4] == "t":
            kernel.syscall("rt_tgsigqueueinfo", process.pid, int(found[5]), number, info)
        elif found[3] != "none":
            kernel.syscall("rt_sigqueueinfo", process.pid, number, info)
        return True

    def _describe(self, process: Process) -> dict[str, Any]:
        busy, parent, timers = False, 1, self._alarms(process)
        threads = [tid for tid, owner in self._processes.tasks.items() if owner is process]
        for tid in threads:
            try:
                status = _status(tid)
                parent = int(status["PPid"])
                if process.stopped or (status["State"] == "Z" and len(threads) > 1):
                    continue
                call = BlockedCall(tid)
                if status["State"] != "S" or call.running:
                    busy = True  # a wait that is being cut still shows, and would count twice
                    continue
                with contextlib.closing(Tracee(process.pid, tid)) as tracee:
                    if limit := call.limit(tracee):
                        kind = "sleep" if call.name in _SLEEPS else "wait"
                        timers.append([str(tid), kind, *limit, status["voluntary_ctxt_switches"]])
                    elif fuse_overlay.holds_root():
                        busy |= fuse_overlay.keeps_waiting(tid) or _status(tid) != status
            except (OSError, BadArgument):
                busy = True  # it moved on while we looked
        inodes = descriptors(process.pid)
        return {
            "pid": process.pid,
            "parent": parent,
            "of_agent": process.command.actor != "scenario",
            "service": process.command.service,
            "argv": [word[:4000] for word in process.program.argv[:20]],
            "busy": busy,
            "listens": self.is_server(process),
            "connected": not self._sockets.clients.isdisjoint(inodes.values()),
            "timers": [t for t in timers + _timer_files(process.pid, inodes) if t[2] < _FOREVER],
        }

    def _alarms(self, process: Process) -> list[Any]:
        now, found = time.monotonic(), []
        for name, (due, interval) in process.alarms.items():
            if interval and due < now:
                due += (1 + (now - due) // interval) * interval
            if due > now and not process.stopped:
                found.append([name, "alarm", due - now, due, round(due, 4)])
        return found

    def _arm(self, tracee: Tracee, name: str, seconds: float, interval: float) -> list[Effect]:
        alarms = self._processes.tasks[tracee.tid].alarms
        alarms.pop(name, None)
        if seconds > 0:
            alarms[name] = time.monotonic() + seconds, interval
        return []

    def _set_interval_timer(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        if as_int(arguments[0]) != signal.ITIMER_REAL:
            return []
        interval, seconds = (_seconds(tracee, arguments[1] + at, "timeval") for at in (0, 16))
        return self._arm(tracee, "alarm", seconds, interval)

    def _set_posix_timer(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        interval, seconds = (_seconds(tracee, arguments[2] + at, "timespec") for at in (0, 16))
        if seconds and arguments[1] & _ABSOLUTE:
            seconds = _until(seconds)
        return self._arm(tracee, f"timer {as_int(arguments[0])}", seconds, interval)


def _status(tid: int) -> dict[str, str]:
    return dict(_STATUS.findall(_read(f"/proc/{tid}/status")))


def _timer_files(pid: int, inodes: dict[int, int]) -> list[Any]:
    found = []
    for fd in inodes:
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{fd}") == "anon_inode:[timerfd]":
                left = re.search(r"it_value: \((\d+), (\d+)", _read(f"/proc/{pid}/fdinfo/{fd}"))
                if left and (seconds := int(left[1]) + int(left[2]) / 1e9):
                    due = time.monotonic() + seconds
                    found.append([f"fd {fd}", "file", seconds, None, round(due, 1)])
    return found


def _seconds(tracee: Tracee, address: int, form: str) -> float:
    whole, part = tracee.words(address, "qq")
    return whole + part / (1e6 if form == "timeval" else 1e9)


def _until(reading: float) -> float:
    return reading - (time.time() if reading > _WALL_CLOCK else time.monotonic())


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.read().decode("latin-1")
