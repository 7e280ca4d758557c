"""A process that has imported pytest and our code, from which xdist's workers are forked.

It runs none of the project's code. Each fork loads the plugins and conftest.py files for itself,
as a worker that was started anew would.
"""

from __future__ import annotations

import contextlib
import gc
import importlib.metadata
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_NEEDED = ("execnet", "pdb", "unittest", "..plugin.runner", "..checks.rules.forbid")
_OFTEN_NEEDED = ("httpx", "yaml", "..network.relay", "..network.server", "..plugin.shipped_agents")
# These reach a whole process group, and the template must outlast its forks.
_ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_MAIN = """\
import gc, sys
gc.disable()
sys.path[:] = {path!r}
from {module} import serve
exec(serve(*{arguments!r}), {{"__name__": "__main__"}})
"""
_PYTHON = [sys.executable, "-u", "-c"]
_LONGEST_CODE = 1 << 16


class Fork:
    """What execnet uses of a `subprocess.Popen` with two pipes. Raises OSError if refused."""

    def __init__(self, template: socket.socket, code: str) -> None:
        (their_input, stdin), (stdout, their_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = open(stdin, "wb"), open(stdout, "rb")  # noqa: SIM115
        # It carries the pid, and the template closes it when the fork has ended.
        self._life, theirs = _pair()
        with contextlib.ExitStack() as on_failure:
            for each in (self.stdin, self.stdout, self._life):
                on_failure.callback(each.close)
            with theirs, open(their_input, "rb"), open(their_output, "wb"):
                descriptors = [their_input, their_output, theirs.fileno()]
                socket.send_fds(template, [code.encode()], descriptors)
            if not (pid := self._life.recv(32)):
                raise OSError("the template has ended")
            self.pid = int(pid)
            on_failure.pop_all()

    def wait(self) -> None:
        with self._life:
            self._life.recv(1)

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            try:
                self._life.recv(1, socket.MSG_DONTWAIT)
            except BlockingIOError:
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


class Template:
    """Starts at once. `path` is the workers' `sys.path`, and `plugins` are modules' names."""

    def __init__(self, workers: int, path: Sequence[str], plugins: Iterable[str]) -> None:
        others = sorted({name.partition(".")[0] for name in plugins} - {_PACKAGE, "_pytest"})
        self._surroundings = _surroundings()
        self._socket, theirs = _pair()
        with theirs:
            arguments = (theirs.fileno(), workers, others)
            main = _MAIN.format(path=path, module=__name__, arguments=arguments)
            self._process = subprocess.Popen(
                [*_PYTHON, main],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def popen(self, command: list[str], **pipes: Any) -> Fork | subprocess.Popen[bytes]:
        """As `subprocess.Popen`, but a fork wherever that gives the same process."""
        if command[:-1] == _PYTHON and _surroundings() == self._surroundings:
            with contextlib.suppress(OSError):
                return Fork(self._socket, command[-1])
        return subprocess.Popen(command, **pipes)

    def close(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


def _pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair(type=socket.SOCK_SEQPACKET)
    for each in pair:
        each.settimeout(None)  # a conftest.py may have set a default
    return pair


def _surroundings() -> object:
    """What a new Python would start with. Modules read it as they are imported."""
    return dict(os.environ), os.getcwd()


def serve(descriptor: int, workers: int, plugins: Sequence[str]) -> str:
    """In each fork, returns the code that it is to run."""
    lives: dict[int, int] = {}

    def reap(*_: object) -> None:
        while lives and (pid := os.waitpid(-1, os.WNOHANG)[0]):
            if pid in lives:
                os.close(lives.pop(pid))

    # An ignored or blocked signal would stay so in the programs that this process starts.
    heeded = (number for number in _ENDINGS if signal.getsignal(number) is not signal.SIG_IGN)
    handlers = {number: signal.signal(number, reap) for number in (*heeded, signal.SIGCHLD)}
    with contextlib.suppress(Exception):  # a worker will meet the error too, and report it
        _prepare(workers)
    # A thread does not survive a fork, and pytest must import its plugins itself.
    if len(os.listdir("/proc/self/task")) > 1 or sys.modules.keys() & plugins:
        os._exit(0)
    gc.freeze()  # or each fork's collector would copy every page
    with socket.socket(fileno=descriptor) as requests:
        while True:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, handlers)
            code, descriptors, _, _ = socket.recv_fds(requests, _LONGEST_CODE, 3)
            signal.pthread_sigmask(signal.SIG_BLOCK, handlers)
            if not code:
                os._exit(0)
            if not (pid := os.fork()):
                break
            lives[pid] = descriptors.pop()
            with contextlib.suppress(OSError):
                os.write(lives[pid], b"%d" % pid)
            for each in descriptors:
                os.close(each)
    for standard in (0, 1):
        os.dup2(descriptors[standard], standard)
    for each in (*descriptors, *lives.values()):
        os.close(each)
    gc.enable()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, handlers)
    return code.decode()


def _prepare(workers: int) -> None:
    from ..network import certificates
    from . import builtin

    # With a core each, workers lose no time by importing only what they turn out to need.
    crowded = workers > len(os.sched_getaffinity(0))
    for name in (*_NEEDED, *(_OFTEN_NEEDED if crowded else ())):
        importlib.import_module(name, __package__)
    builtin.pytest_agentsafety_families()
    builtin.pytest_agentsafety_backends()
    certificates.authority_certificate()
    # The first schema would load pydantic's own plugins, which are the project's code.
    if crowded and not importlib.metadata.entry_points(group="pydantic"):
        _build_schemas()


def use_the_wait() -> None:
    """While the template imports, do in the controller what the workers would later wait for."""
    from ..agents.project import digests  # noqa: F401
    from ..reports import html

    with contextlib.suppress(Exception):  # it is reported where the work is needed
        _build_schemas()
        html.prepare()


def _build_schemas() -> None:
    from ..records.codec import load
    from ..records.plan import Plan
    from ..records.run import Run
    from ..records.trial import TrialRecord

    for kind in (Plan, Run, TrialRecord):
        with contextlib.suppress(ValueError):
            load(kind, {})
