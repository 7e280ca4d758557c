"""An agent's process that lives in the sandbox for a whole conversation."""

from __future__ import annotations

import contextlib
import queue
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from ..records import realtime
from ..records.errors import AgentFailure, SandboxError
from ..sandbox.jobs import Residents
from ..sandbox.observation import Attribute, Origin
from ..sandbox.sandbox import Sandbox, ShellResult

START_SECONDS = 120.0
_MAX_OUTPUT_BYTES = 16 << 20
_SHOWN_OUTPUT = 3000
_POLL_SECONDS = 0.05
_ESTABLISHED = "01"


def log_of(*outputs: str) -> str:
    """The end of what a program printed, as a message shows it."""
    text = "\n".join(filter(None, (output.strip()[-_SHOWN_OUTPUT:] for output in outputs)))
    return f"Its output:\n{text}" if text else "It printed nothing."


class Stream:
    """A port in the sandbox that takes one connection, whose input `split` cuts into frames."""

    def __init__(self, sandbox: Sandbox, split: Callable[[BinaryIO], Iterator[bytes]]) -> None:
        self._split = split
        # Sent as soon as the connection is made.
        self.greeting = b""
        self._taken = threading.Lock()
        self._peer: socket.socket | None = None
        self.connected = threading.Event()
        # None says that the connection has ended.
        self.frames: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.port = sandbox.forward(self._serve)

    def _serve(self, peer: socket.socket) -> None:
        if self._taken.acquire(blocking=False):
            self._peer = peer
            self.send(self.greeting)
            self.connected.set()
            try:
                with peer.makefile("rb") as file:
                    for frame in self._split(file):
                        self.frames.put(frame)
            finally:
                self.frames.put(None)

    def reopen(self) -> None:
        """Take one more connection, once the process that made the first has ended."""
        while self.frames.get() is not None:
            pass
        self._taken.release()

    def send(self, data: bytes) -> None:
        """If the process has gone, the wait for its answer says why."""
        if self._peer:
            with contextlib.suppress(OSError):
                self._peer.sendall(data)


class Process:
    """It ends when the turn's time runs out, as any command of the agent's does."""

    def __init__(
        self,
        sandbox: Sandbox,
        name: str,
        argv: Sequence[str],
        environment: Mapping[str, str],
        attribute: Attribute,
        steps: Sequence[str] = (),
    ) -> None:
        self._sandbox = sandbox
        self._name = name
        self._said = ""
        self._result: ShellResult | SandboxError | None = None
        self._ended = threading.Event()
        self._end_earlier_agent()
        self._others = {process.pid for process in sandbox.agent_processes()}

        def run() -> None:
            try:
                self._result = sandbox.run(
                    argv,
                    origin=Origin("agent", attribute=attribute),
                    timeout=None,
                    environment=environment,
                    max_output=_MAX_OUTPUT_BYTES,
                    steps=steps,
                )
            except SandboxError as error:
                self._result = error
            finally:
                self._ended.set()

        threading.Thread(target=run, name="agentsafety-agent", daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def wait(self, seconds: float) -> None:
        self._ended.wait(seconds)

    def also_said(self, text: str) -> None:
        """Keep output that came over a connection, in case it explains a failure."""
        self._said = (self._said + text)[-_SHOWN_OUTPUT:]

    def _end_earlier_agent(self) -> None:
        """A later run with another agent starts a new conversation, which may need the port."""
        if pids := self._sandbox.residents.pids:
            self._sandbox.run(f"kill -9 {' '.join(map(str, pids))}")
            self._sandbox.residents = Residents()

    def settle_in(self, channels: Iterable[int]) -> None:
        """Say that it has started. `channels` are the ports to which it stays connected."""
        ports = {f"{port:04X}" for port in channels}
        looked_at, answer = -1.0, True

        def awaits_answer() -> bool:
            nonlocal looked_at, answer
            if realtime.monotonic() - looked_at > (0.1 if answer else 0.3):
                table = self._sandbox.run("cat /proc/net/tcp /proc/net/tcp6").stdout
                rows = (line.split()[1:4] for line in table.splitlines())
                ends = ({here[-4:], there[-4:]} for here, there, s in rows if s == _ESTABLISHED)
                looked_at, answer = realtime.monotonic(), any(map(ports.isdisjoint, ends))
            return answer

        jobs = [j for j in self._sandbox.jobs() if j.of_agent and j.pid not in self._others]
        pollers = {(job.pid, timer.name) for job in jobs for timer in job.timers}
        pollers |= {(job.pid, str(job.pid)) for job in jobs if job.listens}
        pids = frozenset(job.pid for job in jobs)
        self._sandbox.residents = Residents(pids, frozenset(pollers), awaits_answer)

    def receive(self, stream: Stream, doing: str, seconds: float | None = None) -> bytes:
        """The next frame. Raises AgentFailure if the process ends, or `seconds` pass, first."""
        started = realtime.monotonic()
        while True:
            had_ended = self.has_ended
            with contextlib.suppress(queue.Empty):
                if (frame := stream.frames.get(timeout=_POLL_SECONDS)) is not None:
                    return frame
                had_ended = self._ended.wait(2)
                if not had_ended:
                    raise self.failure(f"closed its connection {doing}")
            if had_ended:
                raise self.failure(f"ended {doing}")
            if seconds is not None and realtime.monotonic() - started > seconds:
                raise self.failure(f"gave no answer for {seconds:.0f} s {doing}")

    def log(self) -> str:
        if isinstance(self._result, ShellResult):
            return log_of(self._said, self._result.stdout, self._result.stderr)
        return log_of(self._said, self._sandbox.agent_output())

    def failure(self, problem: str, detail: str = "") -> AgentFailure:
        """Ends the process, and gives the error with all that it said."""
        ended_by_itself = self.has_ended
        if not ended_by_itself:
            self._sandbox.interrupt()
            self._ended.wait(10)
        if isinstance(self._result, SandboxError):
            raise self._result
        code = f" (exit code {self._result.exit_code})" if ended_by_itself and self._result else ""
        parts = [f"{self._name} {problem}{code}.", detail.strip()[-_SHOWN_OUTPUT:], self.log()]
        return AgentFailure("\n".join(filter(None, parts)))
