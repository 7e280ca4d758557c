"""Starts the agent's shell commands without forking the supervisor for each.

One fork, the spawner, is confined and traced like a command. It starts each by posix_spawn, which
copies no memory, and they inherit its limits, filter and tracer. It has no rights that the agent
lacks, and the scenario's commands never come from it, so the agent gains nothing by harming it.
"""

from __future__ import annotations

import contextlib
import gc
import marshal
import os
import signal
import socket
from typing import Any, NoReturn

from . import kernel
from .processes import Command, ProcessTable, kill_quietly
from .seccomp import SPAWN_FLAGS
from .spawning import drop_rights, enter
from .tracee import resolve
from .tracer import Tracer

_LONGEST_ORDER = 1 << 16
_LIMITS = ("processes", "memory", "disk")
_CLONE_PARENT = 0x8000


class Spawner:
    def __init__(self, tracer: Tracer, processes: ProcessTable) -> None:
        self._tracer = tracer
        self._processes = processes
        self._socket: socket.socket | None = None
        self._confinement: tuple[object, ...] = ()
        self._works = True

    def spawn(
        self, command: Command, request: dict[str, Any], streams: list[int], seccomp_filter: bytes
    ) -> bool:
        """False if nothing has run, as when the agent has used up its processes."""
        order = marshal.dumps((request["argv"], request["environment"], request["cwd"]))
        if not self._works or len(order) > _LONGEST_ORDER:
            return False
        confinement = (seccomp_filter, *map(request.get, _LIMITS))
        is_new = not self._processes.spawner or confinement != self._confinement
        try:
            if is_new:
                self._stop()
                self._start(request, seccomp_filter)
                self._confinement = confinement
            assert self._socket
            socket.send_fds(self._socket, [order], streams)
            pid = self._follow_to_exec()
        except OSError:
            self._stop()
            self._works = not is_new  # if a new one fails, so would the next
            return False
        # Until its exec it shares the spawner's memory, which cannot be read.
        argv = [os.fsdecode(os.fsencode(word)) for word in request["argv"]]
        command.first_exec = "exec", resolve(argv[0], True), {"spelled": argv[0], "argv": argv}
        self._tracer.take_over(pid, command)
        return True

    def _start(self, request: dict[str, Any], seccomp_filter: bytes) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            pid = os.fork()
            if not pid:
                _serve(theirs.fileno(), request, seccomp_filter)
        self._processes.spawner = pid
        self._socket.recv(1)
        self._tracer.attach(pid)
        self._socket.send(b"!")

    def _stop(self) -> None:
        if self._socket:
            self._socket.close()
        if self._processes.spawner:
            kill_quietly(self._processes.spawner)
            self._processes.spawner = 0

    def _follow_to_exec(self) -> int:
        """The new process, stopped before its exec."""
        spawner = self._processes.spawner
        _await(spawner, kernel.EVENT_SECCOMP)
        # Every command is a child of PID 1, however it was started.
        kernel.set_argument(spawner, 0, SPAWN_FLAGS | _CLONE_PARENT)
        kernel.ptrace(kernel.PTRACE_CONT, spawner)
        _await(spawner, kernel.EVENT_VFORK)
        pid = kernel.event_message(spawner)
        try:
            kernel.ptrace(kernel.PTRACE_CONT, spawner)
            _await(pid, kernel.EVENT_STOP)
            kernel.ptrace(kernel.PTRACE_CONT, pid)
            _await(pid, kernel.EVENT_SECCOMP)
        except OSError:
            kill_quietly(pid)
            raise
        return pid


def _await(pid: int, event: int) -> None:
    if os.waitpid(pid, kernel.WAIT_ALL)[1] >> 16 != event:
        raise ChildProcessError


def _serve(channel: int, request: dict[str, Any], seccomp_filter: bytes) -> NoReturn:
    with contextlib.suppress(BaseException):
        gc.disable()  # the supervisor's objects would close descriptors that are now others
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
        for number in range(4):  # so that the streams it receives get higher numbers
            os.dup2(channel, number)
        os.set_inheritable(3, False)
        supervisor = socket.socket(fileno=3)
        kernel.set_title(b"spawner")  # or `pgrep python` would find it
        drop_rights(request)
        supervisor.send(b"?")
        if supervisor.recv(1):
            kernel.prctl(kernel.PR_SET_DUMPABLE, 0)  # its memory has the scenario's requests
            kernel.install_filter(seccomp_filter)
            while True:
                _spawn_next(supervisor)
    os._exit(1)


def _spawn_next(supervisor: socket.socket) -> None:
    order, streams, _, _ = socket.recv_fds(supervisor, _LONGEST_ORDER, 3)
    argv, environment, cwd = marshal.loads(order)
    enter(cwd)
    for number, fd in enumerate(streams):
        os.dup2(fd, number)
        os.close(fd)
    kernel.spawn_session(argv, environment)
    for number in range(3):
        os.dup2(supervisor.fileno(), number)
    os.chdir("/")
