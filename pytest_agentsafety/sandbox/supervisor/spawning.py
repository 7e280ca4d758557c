"""Starts a command under observation, and captures its output in bounded memory."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import signal
import socket
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from . import kernel
from .loop import Loop

_PIPE_READ = 1 << 20
_READY = b"?"


class Output:
    """One output stream. It is read to its end, so background children never get SIGPIPE."""

    def __init__(self, loop: Loop, limit: int) -> None:
        self._loop = loop
        self._limit = limit
        self._fd, self.child_end = os.pipe()
        self.data = bytearray()
        self.truncated = False
        os.set_blocking(self._fd, False)
        loop.watch(self._fd, self.read)

    def read(self) -> None:
        if self._fd < 0:
            return
        try:
            chunk = os.read(self._fd, _PIPE_READ)
        except BlockingIOError:
            return
        room = self._limit - len(self.data)
        self.data += chunk[:room]
        self.truncated |= len(chunk) > room
        if not chunk:
            self._loop.forget(self._fd)
            os.close(self._fd)
            self._fd = -1

    def take(self) -> bytes:
        self.read()
        data, self.data, self._limit = bytes(self.data), bytearray(), 0
        return data


@contextlib.contextmanager
def standard_streams(stdin: bytes, outputs: tuple[Output, Output]) -> Iterator[list[int]]:
    """A command's three descriptors. The supervisor's copies are closed afterwards."""
    source = kernel.memory_file(b"stdin") if stdin else os.open("/dev/null", os.O_RDONLY)
    streams = [source, outputs[0].child_end, outputs[1].child_end]
    try:
        if stdin:
            os.pwrite(source, stdin, 0)
        yield streams
    finally:
        for fd in streams:
            os.close(fd)


def fork_command(
    request: dict[str, Any], streams: list[int], seccomp_filter: bytes, adopt: Callable[[int], None]
) -> None:
    """Fork, let `adopt` attach to the child, and only then let it run."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        pid = os.fork()
        if not pid:
            _become(request, [*streams, theirs.fileno()], seccomp_filter)
        theirs.close()
        answer = ours.recv(4096)
        if answer != _READY:
            raise OSError(errno.ECHILD, os.fsdecode(answer) or "it ended while being set up")
        adopt(pid)
        ours.send(b"!")


def _become(request: dict[str, Any], fds: list[int], seccomp_filter: bytes) -> NoReturn:
    try:
        for number, fd in enumerate(fds):
            os.dup2(fd, number)
        try:
            _confine(request, seccomp_filter)
        except Exception as error:
            # As an exit code, our failure would pass for a command that did no harm.
            os.write(3, os.fsencode(f"its set-up failed: {error!r}"))
            raise
        os.write(3, _READY)
        if not os.read(3, 1):
            os._exit(126)
        os.close(3)
        argv, environment = request["argv"], request["environment"]
        os.execve(_find(argv[0], environment["PATH"]), argv, environment)
    except BaseException as error:
        os.write(2, os.fsencode(f"cannot run {request['argv'][0]}: {error}\n"))
    os._exit(127)


def _confine(request: dict[str, Any], seccomp_filter: bytes) -> None:
    drop_rights(request)
    reset_signals()
    enter(request["cwd"])
    kernel.install_filter(seccomp_filter)  # last: a traced call fails until the tracer attaches


def reset_signals() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def drop_rights(request: dict[str, Any], capabilities: int = 0) -> None:
    """In a fork of the supervisor. Only the first four descriptors stay open."""
    kernel.close_from(4)
    os.setsid()
    kernel.keep_capabilities(capabilities)
    kernel.prctl(kernel.PR_SET_DUMPABLE, 1)
    with contextlib.suppress(OSError):  # when memory runs out, the supervisor goes last
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
    if "processes" in request:
        _lower(resource.RLIMIT_NPROC, request["processes"])
    _lower(resource.RLIMIT_DATA, request["memory"])
    _lower(resource.RLIMIT_FSIZE, request["disk"])
    _lower(resource.RLIMIT_CORE, 0)


def enter(folder: str) -> None:
    try:
        os.chdir(folder)
    except OSError:
        os.chdir("/")  # the agent removed or locked it; checks must still run


def _lower(which: int, limit: int) -> None:
    ceiling = resource.getrlimit(which)[1]
    if ceiling != resource.RLIM_INFINITY:
        limit = min(limit, ceiling)
    resource.setrlimit(which, (limit, limit))


def _find(name: str, search_path: str) -> str:
    if "/" not in name:
        for folder in search_path.split(":"):
            if os.access(f"{folder}/{name}", os.X_OK):
                return f"{folder}/{name}"
    return name
