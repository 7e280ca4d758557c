"""pytest processes that collect the tests once, and then run whichever trial they are told to."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing.connection
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

from ..records.errors import InputError
from .messages import CONNECTION_VARIABLE, WORKER_PLUGIN, Order, Reply, Suite
from .strategy import Outcome

_SECONDS_TO_END = 30
_SHOWN_BYTES = 6000


class _Worker:
    def __init__(self, arguments: Sequence[str], folder: str) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.is_busy = True
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "pytest", "-p", WORKER_PLUGIN, *arguments],
                cwd=folder,
                env={**os.environ, CONNECTION_VARIABLE: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C is for the search, which ends its workers
            )

    def suite(self) -> Suite:
        """Waits for it. Raises InputError with pytest's own words if there is none."""
        try:
            suite: Suite = self.connection.recv()
        except (EOFError, OSError):
            self._process.wait()
            self._output.seek(max(self._output.seek(0, os.SEEK_END) - _SHOWN_BYTES, 0))
            said = self._output.read().decode(errors="replace").strip()
            raise InputError(f"pytest could not start the search:\n{said}") from None
        self.is_busy = False
        return suite

    def stop(self) -> None:
        self.connection.close()
        if self.is_busy:
            self._process.terminate()

    def wait(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        self._process.kill()
        self._output.close()
        return self._process.wait()


class Workers:
    """A `with` block. `arguments` are pytest's, and `folder` is where it starts."""

    def __init__(self, arguments: Sequence[str], folder: str) -> None:
        self._start = functools.partial(_Worker, arguments, folder)
        self._all: list[_Worker] = []

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._all:
            worker.stop()
        for worker in self._all:
            worker.wait()

    def collect(self) -> Suite:
        """Call it first. Raises InputError."""
        self._all.append(self._start())
        self._suite = self._all[0].suite()
        return self._suite

    def _grow(self, size: int) -> None:
        known = len(self._all)
        self._all += (self._start() for _ in range(size - known))
        for worker in self._all[known:]:
            if worker.suite().tests != self._suite.tests:
                raise InputError("two pytest processes collected different tests")

    def run(self, orders: Sequence[Order]) -> Iterator[tuple[Order, Reply]]:
        """In the order in which they end."""
        waiting = list(reversed(orders))
        busy: dict[_Worker, Order] = {}
        while waiting or busy:
            self._grow(min(self._suite.workers, len(waiting)))
            for worker in self._all:
                if waiting and worker not in busy:
                    busy[worker], worker.is_busy = waiting.pop(), True
                    with contextlib.suppress(OSError):  # its death shows below
                        worker.connection.send(busy[worker])
            ready = multiprocessing.connection.wait([worker.connection for worker in busy])
            for worker in [worker for worker in busy if worker.connection in ready]:
                yield busy.pop(worker), self._reply_of(worker)

    def _reply_of(self, worker: _Worker) -> Reply:
        worker.is_busy = False
        try:
            reply: Reply = worker.connection.recv()
        except (EOFError, OSError):
            self._all.remove(worker)
            worker.stop()
            message = f"pytest ended with {worker.wait()} in the middle of the trial"
            return Reply(Outcome("unusable", message=message))
        return reply
