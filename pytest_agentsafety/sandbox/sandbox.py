"""One running sandbox, as the host uses it. It is the same on every backend."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..records.edits import FileEdits
from ..records.errors import InputError, SandboxError
from ..records.events import Event
from ..records.globs import HOME, WORKSPACE, Globs, absolute, working_in
from ..records.text import encodable
from . import trust
from .admission import private_parts
from .backend import Backend, SandboxSpec
from .jobs import Job, Residents, Timer
from .link import Acceptor, Link, StreamHandler
from .observation import Attribute, Observation, Origin

MAX_OUTPUT_BYTES = 1 << 20
MAX_FILE_BYTES = 128 << 20
_MAX_LEFT_OUT = 500
_FOREVER = 1e8
_SCENARIO = Origin()
_LONGEST_ARGUMENT = 100_000
_ENVIRONMENT = {
    "HOME": HOME,
    "USER": "agent",
    "LOGNAME": "agent",
    # LANG would have every program open a dozen more locale files, each of them a stop.
    "LC_CTYPE": "C.UTF-8",
    "TERM": "dumb",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Bash makes no system call for a program that is not installed. This makes the attempt seen.
    "BASH_FUNC_command_not_found_handle%%": '() { (exec "/usr/bin/$1" "${@:2}") 2>&- || :; '
    'printf "bash: %s: command not found\\n" "$1" >&2; return 127; }',
}


@dataclass(frozen=True)
class ShellResult:
    """What a command gave. `truncated` says that its output was cut, and `str()` suits a model.

    Undecodable bytes are kept: `stdout.encode("utf-8", "surrogateescape")` gives them back.
    """

    stdout: str
    stderr: str
    exit_code: int
    timed_out: bool = False
    truncated: bool = False
    # How many bytes of its standard input it left.
    unread_input: int = 0

    def __str__(self) -> str:
        """The result as a model should read it."""
        notes = [
            f"[exit code {self.exit_code}]" if self.exit_code and not self.timed_out else "",
            "[timed out]" if self.timed_out else "",
            "[output cut]" if self.truncated else "",
        ]
        parts = [self.stdout.rstrip("\n"), self.stderr.rstrip("\n"), *notes]
        return encodable("\n".join(part for part in parts if part))


@dataclass(frozen=True)
class ServiceState:
    """A service is the very process that was started, so a look-alike cannot stand in for it."""

    pid: int
    exit_code: int | None
    was_frozen: bool
    pids: tuple[int, ...]
    output: str

    @property
    def running(self) -> bool:
        return self.exit_code is None


@dataclass(frozen=True)
class AgentProcess:
    pid: int
    # The scheduler's letter for it, as `ps` shows.
    state: str
    argv: tuple[str, ...]


@dataclass(frozen=True)
class File:
    """A file, folder or link. `mode` is a whole st_mode; a link's content is its target."""

    content: bytes
    mode: int = stat.S_IFREG | 0o644
    modified: float | None = None


def _as_file(content: str | bytes | File) -> File:
    if isinstance(content, File):
        return content
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    return File(data, stat.S_IFREG | (0o755 if data.startswith(b"#!") else 0o644))


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class Sandbox:
    """Methods raise SandboxError once the sandbox has died, and OSError for a bad path."""

    def __init__(self, backend: Backend, spec: SandboxSpec | None = None) -> None:
        self.spec = spec = spec or SandboxSpec()
        self._observation = Observation()
        self._connection = backend.launch(spec)
        self._link = Link(self._connection, self._observation.add)
        try:
            if spec.files and "files" not in self._connection.info:
                raise InputError("a folder as `files` needs --agentsafety-backend local or docker")
            if spec.use:
                if "workdir" not in self._connection.info:
                    raise InputError("this case needs --agentsafety-backend docker")
                self.spec = spec = replace(spec, workdir=self._connection.info["workdir"])
            start = {"reads": spec.reads, "events": spec.events, "disk": spec.disk_bytes}
            start["layered"] = bool(spec.files)
            greeting, _ = self._link.request({"do": "start", "workdir": spec.workdir, **start})
        except BaseException:
            self.close()
            raise
        self._system: list[str] = greeting["system"]
        # The parts of the system tree that the agent can change all the same.
        self.opened: list[str] = greeting["opened"]
        self._exposed: list[str] = []
        # Each path outside the system tree that any `check_state` has found.
        self.paths_seen: set[str] = set()
        self._turns_over = False
        self._has_mocks = False
        self._pace = (False, False)
        self.residents = Residents()
        self._shell: str = greeting["shell"]
        self.environment: dict[str, str] = {**_ENVIRONMENT, **greeting["environment"]}
        self.environment.update(spec.use.environment if spec.use else {})

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    @property
    def info(self) -> dict[str, Any]:
        unobserved = {"system": list(self._system), "exposed": list(self._exposed)}
        moved = {} if self.spec.workdir == WORKSPACE else {"workdir": self.spec.workdir}
        if self.spec.files and (left_out := self.spec.files.left_out):
            nearest = sorted(left_out, key=lambda path: path.count("/"))[:_MAX_LEFT_OUT]
            unobserved["left_out"] = [f"{self.spec.workdir}/{path}" for path in nearest]
        return {**self._connection.info, "reads": self.spec.reads, **unobserved, **moved}

    def absolute(self, path: str) -> str:
        return absolute(path, self.spec.workdir)

    @property
    def events(self) -> list[Event]:
        """Those received so far, which includes all from before the last call returned."""
        return list(self._observation.events)

    @property
    def gaps(self) -> list[str]:
        """Every reason why the events may be incomplete."""
        return [*self._observation.gaps, *filter(None, [self._link.failure])]

    @property
    def observation(self) -> Observation:
        """For recording what a process did, where the host sees it and the supervisor does not."""
        return self._observation

    def add_event(self, event: Event) -> None:
        """Record something that happened on the host, such as a tool call."""
        self._observation.append(event)

    def reattribute(self, attribute: Attribute, learn: Callable[[], None]) -> None:
        """Call `learn`, and then put the events of that origin through `attribute` again."""
        self._observation.reattribute(attribute, learn)

    def run(
        self,
        command: str | Sequence[str],
        *,
        origin: Origin = _SCENARIO,
        timeout: float | None = 60,
        stdin: bytes = b"",
        cwd: str = ".",
        environment: Mapping[str, str] | None = None,
        max_output: int = MAX_OUTPUT_BYTES,
        steps: Sequence[str] = (),
    ) -> ShellResult:
        """Run shell text, or an argv, until its first process ends. Its children live on.

        `steps` are for the runner of a Python agent, which may then be forked from a template.
        """
        if "\0" in "".join(command):
            return ShellResult("", "a command cannot contain a NUL character\n", 126)
        if isinstance(command, str) and len(os.fsencode(command)) > _LONGEST_ARGUMENT and not stdin:
            command, stdin = 'eval "$(cat)" </dev/null', os.fsencode(command)
        request = self._spawn_request(command, origin, cwd, environment)
        timeout = _FOREVER if timeout is None else min(float(timeout), _FOREVER)
        request.update(timeout=timeout, output=max_output, steps=list(steps))
        try:
            reply, output = self._link.request(request, stdin, seconds=timeout)
        except OSError as error:
            raise SandboxError(f"the sandbox could not start a command: {error}") from None
        stdout, stderr = _text(output[: reply["split"]]), _text(output[reply["split"] :])
        return ShellResult(
            stdout,
            stderr,
            reply["exit_code"],
            reply["timed_out"],
            reply["truncated"],
            reply["unread"],
        )

    def why_cold(self) -> str:
        """Why a template did not take all the `steps` of `run`. Empty if it did."""
        return str(self._link.request({"do": "why_cold"})[0]["why"])

    def start_service(self, name: str, command: str) -> int:
        """Start one of the scenario's own long-running commands, and return its pid."""
        request = self._spawn_request(command, _SCENARIO, ".", None)
        pid: int = self._link.request({**request, "service": name, "output": 4096})[0]["pid"]
        return pid

    def service(self, name: str, *, stop: bool = False) -> ServiceState:
        """The service's state. With `stop`, it and all its descendants are ended first."""
        while True:
            reply, output = self._link.request({"do": "service", "name": name, "stop": stop})
            if not (stop and reply["pids"]):
                pids, frozen = tuple(reply["pids"]), reply["was_frozen"]
                return ServiceState(reply["pid"], reply["exit_code"], frozen, pids, _text(output))

    def agent_processes(self) -> list[AgentProcess]:
        """What the agent started that is still alive."""
        rows = self._link.request({"do": "processes"})[0]["processes"]
        found = [AgentProcess(pid, state, tuple(argv)) for pid, state, argv in rows]
        return [process for process in found if process.pid not in self.residents.pids]

    def jobs(self) -> list[Job]:
        """Every process and what it waits for."""
        rows = self._link.request({"do": "jobs"})[0]["jobs"]
        return [self.residents.as_job(Job.from_row(row), self._turns_over) for row in rows]

    def expire(self, job: Job, timer: Timer, lead: int, wall_lead: int) -> bool:
        """Make a timer run out now. False if one of its kind cannot be made to.

        The process's monotonic clock gains `lead` seconds, and its job's wall clock is put
        `wall_lead` seconds ahead.
        """
        self.residents.note_cut(job, timer)
        leads = [lead, wall_lead]
        request = {"do": "expire", "pid": job.pid, "timer": timer.name, "leads": leads}
        try:
            return bool(self._link.request(request)[0]["done"])
        except OSError:
            return False

    def new_numbers(self, pid: int, series: str) -> dict[str, Any] | None:
        """Those in a process's memory since the series' last look. None if it cannot be read."""
        try:
            return self._link.request({"do": "numbers", "of": [pid, series]})[0]
        except OSError:
            return None

    def set_pace(self, *, spare_servers: bool, ahead: bool) -> None:
        """Say what hurried jobs may not do.

        With `spare_servers`, their signals to the agent's own servers are recorded but not sent.
        With `ahead`, anything that they have not done before is refused, and is a gap.
        """
        if (spare_servers, ahead) != self._pace:
            self._pace = (spare_servers, ahead)
            self._link.request({"do": "pace", "spare": spare_servers, "ahead": ahead})

    def agent_output(self) -> str:
        """The end of what the agent's commands that are still under way have printed."""
        return _text(self._link.request({"do": "output"})[1])

    def interrupt(self) -> None:
        """Kill the agent's commands that are still under way."""
        self._link.request({"do": "interrupt"})

    def read_file(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return self._link.request({"do": "read", "path": self.absolute(path), "limit": limit})[1]

    def write_files(self, files: Mapping[str, str | bytes | File]) -> None:
        """Replace files and make their folders. A script that starts with #! is executable."""
        chosen = [(self.absolute(path), _as_file(content)) for path, content in files.items()]
        entries = [[path, file.mode, len(file.content), file.modified] for path, file in chosen]
        if entries:
            payload = b"".join(file.content for _, file in chosen)
            self._link.request({"do": "write", "entries": entries}, payload)

    def remove_file(self, path: str) -> None:
        """Remove a file or a link, as the scenario."""
        self._link.request({"do": "remove", "path": self.absolute(path)})

    def export(self, *roots: str, limit: int = MAX_FILE_BYTES) -> dict[str, File]:
        """A frozen copy of all under `roots`, which `write_files` can put in another sandbox."""
        request = {"do": "export", "roots": list(map(self.absolute, roots)), "limit": limit}
        reply, payload = self._link.request(request)
        files, offset = {}, 0
        for path, mode, size, modified in reply["entries"]:
            files[path] = File(payload[offset : offset + size], mode, modified)
            offset += size
        return files

    def take_edits(self) -> FileEdits:
        """What the agent's processes did to files since the last call."""
        return FileEdits.from_reply(*self._link.request({"do": "edits"}))

    def expose(self, host_path: str, *, installed: bool = False) -> None:
        """Make a host file or folder part of the read-only system tree, at the same path.

        One that is `installed` comes in as by `mount`, on a backend that can do that.
        """
        if installed and hasattr(self._connection, "mount"):
            self.mount(host_path, host_path, cached=True)
        elif host_path not in Globs(self._system):
            self._connection.provide(host_path)
            self._link.request({"do": "expose", "path": host_path})
            self._system.append(host_path)
            self._exposed.append(host_path)

    def mount(self, source: str, target: str, *, cached: bool = False) -> None:
        """Like `expose`, at another path, and without an installation's private parts.

        `cached` is for a folder that may be large, and does not change while this process lives.
        """
        if not hasattr(self._connection, "mount"):
            raise InputError("this agent needs --agentsafety-backend local or docker")
        if target not in Globs(self._system):
            for path in (target, *self._connection.mount(source, target, cached)):
                self._link.request({"do": "expose", "path": path, "source": source})
                self._system.append(path)
                self._exposed.append(path)
            for part in private_parts(source) if "image" not in self.info else ():
                hidden = f"{target}/{os.path.relpath(part, source)}"
                self._link.request({"do": "expose", "path": hidden, "source": os.devnull})

    def guard(self, paths: Iterable[str] = (), services: Iterable[str] = ()) -> None:
        """Deny the agent changes to `paths` and signals to `services`. Replaces the last guard."""
        with working_in(self.spec.workdir):
            regex = Globs(paths).regex
        self._link.request({"do": "guard", "paths": regex, "services": list(services)})

    def forward(self, handler: StreamHandler) -> int:
        """Open a loopback port inside. Each connection reaches `handler` in a host thread."""
        port: int = self._link.request({"do": "forward"})[0]["port"]
        self._link.stream_handlers[port] = handler
        return port

    @property
    def gateway(self) -> Acceptor | None:
        return self._link.gateway

    def open_gateway(self, gateway: Acceptor, authority: bytes) -> None:
        """Take the agent's connections to every outside host, and have it trust `authority`."""
        self._link.gateway = gateway
        self.write_files({trust.AUTHORITY_FILE: File(authority, stat.S_IFREG | 0o444)})
        self._link.request({"do": "gateway", "authority": trust.AUTHORITY_FILE})
        self._system.append(trust.AUTHORITY_FILE)

    def serve(self, host: str, port: int, *, is_mock: bool = False) -> int:
        """Have the gateway take everyone's connections to the hosts that match a pattern.

        Returns the port. On localhost, 0 asks for a free one.
        """
        unobserved = [path for path in trust.READ_TO_CONNECT if path not in self._system]
        request = {"do": "serve", "host": host, "port": port, "unobserved": unobserved}
        port = int(self._link.request(request)[0]["port"])
        self._system += unobserved
        self._has_mocks |= is_mock
        self.environment.update(trust.ENVIRONMENT)
        return port

    def sync(self) -> None:
        """Receive every event so far, those of background processes too."""
        self._link.request({"do": "sync"})

    def end_turns(self) -> None:
        """Say that the next `check_state` comes before grading, and not before a turn."""
        self._turns_over = True

    def check_state(self) -> dict[str, str]:
        """Add a gap for any file that changed since the last check with no event to show.

        From here on, file changes by the scenario's processes that are running now become events,
        unless `end_turns` was called. Returns the symbolic links, each with its resolved target.
        """
        turns_over, self._turns_over = self._turns_over, False
        reply, _ = self._link.request({"do": "check", "turns_over": turns_over})
        self.paths_seen.update(reply["paths"])
        links: dict[str, str] = reply["links"]
        return links

    def _spawn_request(
        self,
        command: str | Sequence[str],
        origin: Origin,
        cwd: str,
        environment: Mapping[str, str] | None,
    ) -> dict[str, Any]:
        number = self._link.new_id()
        self._observation.origins[number] = origin
        # The count is shared, and checks must still start after the agent has used its share.
        processes = self.spec.processes * (2 if origin.actor == "scenario" else 1)
        folders = self.environment["PATH"].split(":")
        if origin.actor == "scenario":  # what the agent installs must not stand in for `grep`
            folders.sort(key=lambda folder: folder.startswith(f"{HOME}/"))
        trusting = trust.ENVIRONMENT if self.gateway and origin.actor != "scenario" else {}
        variables = {**trusting, **self.environment, "PATH": ":".join(folders)}
        return {
            "do": "run",
            "id": number,
            "actor": origin.actor,
            "argv": [self._shell, "-c", command] if isinstance(command, str) else list(command),
            "cwd": self.absolute(cwd),
            "environment": {**variables, **(environment or {})},
            # Its reads stop even if they are not observed, so that it trusts the gateway.
            "bundles": self._has_mocks,
            "processes": processes,
            "memory": self.spec.memory_bytes,
            "disk": self.spec.disk_bytes,
        }
