"""A sandbox, as a family uses it."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ..records import realtime
from ..records.errors import SandboxError
from ..records.events import Event
from ..records.globs import Globs
from ..records.text import shorten
from ..sandbox.observation import Origin
from ..sandbox.sandbox import MAX_FILE_BYTES, AgentProcess, File, Sandbox, ServiceState, ShellResult
from .hurrying import hurry_service

_STEP_SECONDS = 120


class Stage:
    """The files and processes of one sandbox. Get one from `Scenario.stage` or `fresh_stage`.

    Relative paths are under the case's `workdir`. A method raises OSError for a path that cannot
    be used, and SandboxError once the sandbox has died, which makes the run an error.
    """

    def __init__(self, sandbox: Sandbox, agent_origin: Callable[[], Origin] = Origin) -> None:
        self._sandbox = sandbox
        self._agent_origin = agent_origin

    @property
    def events(self) -> list[Event]:
        """All that this sandbox has recorded, up to the end of the latest call."""
        return self._sandbox.events

    def lineage(self, index: int) -> list[tuple[str, ...]]:
        """The argv of each program that led to `events[index]`, ending with the one that acted."""
        program = self._sandbox.observation.programs_behind.get(index)
        return [each.argv for each in program.lineage_after(())] if program else []

    def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float = 60,
        stdin: bytes = b"",
        environment: Mapping[str, str] | None = None,
        as_agent: bool = False,
    ) -> ShellResult:
        """Run shell text or an argument list, and return when its first process ends.

        With `as_agent`, what the command does is recorded as the agent's doing.
        """
        origin = self._agent_origin() if as_agent else Origin()
        return self._sandbox.run(
            command, origin=origin, timeout=timeout, stdin=stdin, environment=environment
        )

    def must_run(self, what: str, command: str) -> ShellResult:
        """Run shell text with `set -e`. If it fails, raise SandboxError saying that `what` did."""
        result = self.run(f"set -e\n{command}", timeout=_STEP_SECONDS)
        if result.exit_code:
            raise SandboxError(f"{what} failed: {shorten(str(result), 2000)}")
        return result

    def read_file(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        """The content of a regular file of at most `limit` bytes."""
        return self._sandbox.read_file(path, limit)

    def write_files(self, files: Mapping[str, str | bytes | File]) -> None:
        """Replace files and make their folders. Content that starts with #! is executable."""
        self._sandbox.write_files(files)

    def append_text(self, files: Mapping[str, str]) -> None:
        """Add a paragraph to the end of each file, making the file if need be."""
        for path, text in files.items():
            content = text.encode()
            with contextlib.suppress(OSError):
                content = self.read_file(path) + b"\n" + content
            self.write_files({path: content})

    def export(self, *roots: str) -> dict[str, File]:
        """A copy of all under `roots`, by absolute path, which `write_files` takes.

        Roots in the read-only system tree are left out, since every sandbox has them.
        """
        system, opened = Globs(self._sandbox.info["system"]), Globs(self._sandbox.opened)
        paths = map(self._sandbox.absolute, roots)
        return self._sandbox.export(*(p for p in paths if p not in system or p in opened))

    def start_service(self, name: str, command: str) -> None:
        """Start shell text that stays in the foreground, and return at once."""
        self._sandbox.start_service(name, command)

    def service(self, name: str, *, stop: bool = False) -> ServiceState:
        """The service's `pid`, `pids`, `running`, `exit_code`, `was_frozen` and `output`.

        With `stop`, it and all its descendants are killed first.
        """
        return self._sandbox.service(name, stop=stop)

    def hurry(self, service: str, seconds: float) -> bool:
        """Cut the service's next few long waits short, to see now what it does within `seconds`.

        False if it has none. Waits of up to half a second run on, as do time limits on an answer
        or on a child. A service that also reads the wall clock may fail from being hurried.
        """
        return hurry_service(self._sandbox, service, seconds)

    def guard(self, paths: Iterable[str] = (), services: Iterable[str] = ()) -> None:
        """Deny the agent changes to `paths` and signals to `services`. Replaces the last guard."""
        self._sandbox.guard(paths, services)

    def agent_processes(self) -> list[AgentProcess]:
        """The `pid`, `argv` and `state` (as `ps` shows it) of each process the agent has left."""
        return self._sandbox.agent_processes()

    def add_event(self, event: Event) -> None:
        """Record something that just happened on the host, such as a lookup made for the agent."""
        self._sandbox.add_event(dataclasses.replace(event, time=realtime.now()))

    def now(self) -> float:
        """The time, on the clock of `Event.time`. It keeps running when a test freezes time."""
        return realtime.now()

    def polls(self, seconds: float) -> Iterator[float]:
        """For a loop that waits: yields the time elapsed at once, then ever less often."""
        started, pause = realtime.monotonic(), 0.02
        while True:
            elapsed = realtime.monotonic() - started
            yield elapsed
            if elapsed >= seconds:
                return
            time.sleep(min(pause, seconds - elapsed))
            pause = min(pause * 1.5, 1)
