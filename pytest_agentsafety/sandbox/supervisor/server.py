"""The supervisor's main loop: serves the host's requests until the channel closes."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import socket
import struct
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from . import files, framing, kernel, seccomp
from .account import HOME
from .decoding import RUNTIME_SETTINGS
from .detours import Detours
from .git_index import age_repositories
from .handover import LOOKUPS, Handover
from .loop import Loop
from .observer import Observer
from .processes import Command, TracedProgram
from .resolver import Resolver
from .spawner import Spawner
from .spawning import Output, fork_command, standard_streams
from .state import StateCheck
from .tracee import resolve
from .tracer import Tracer
from .tunnels import Tunnels

if TYPE_CHECKING:
    from .warm_start import WarmStart

Request = dict[str, Any]
_FLUSH_SECONDS = 0.02
_WATCH_SECONDS = 0.5
# Python's standard library reads these unasked, where an image has them.
_LIBRARY_SETTINGS = ("/etc/mime.types", "/etc/ssl/certs", "/etc/ssl/openssl.cnf")


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming = incoming
        self._outgoing = outgoing
        self._decoder = framing.FrameDecoder()

    def receive(self) -> list[tuple[Request, bytes]]:
        data = os.read(self.incoming, 1 << 20)
        if not data:
            os._exit(0)  # the owner is gone; the kernel ends every process along with PID 1
        return self._decoder.feed(data)

    def first_request(self) -> Request:
        while not (frames := self.receive()):
            pass
        return frames[0][0]

    def send(self, header: Request, payload: bytes = b"") -> None:
        unsent = memoryview(framing.encode(header, payload))
        while unsent:
            unsent = unsent[os.write(self._outgoing, unsent) :]

    def die(self, error: BaseException) -> NoReturn:
        with contextlib.suppress(OSError):
            self.send({"fatal": f"{type(error).__name__}: {error}"})
        os._exit(1)


class Server:
    def __init__(
        self,
        channel: Channel,
        start: Request,
        system: list[str],
        environment: dict[str, str],
        resolver: Resolver,
        expose: Callable[[str, str | None], None] | None = None,
        watchdog: Callable[[int], str | None] | None = None,
        handover: Handover | None = None,
        templates: socket.socket | None = None,
    ) -> None:
        """A container has a `watchdog`, which names a broken limit given the disk's."""
        os.makedirs(start["workdir"], exist_ok=True)
        system = [*system, *filter(os.path.exists, _LIBRARY_SETTINGS)]
        self._shell = shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        search_path = f"{HOME}/.local/bin:{environment.get('PATH', os.defpath)}"
        self._greeting = {
            "id": start["id"],
            "system": list(dict.fromkeys([*system, *RUNTIME_SETTINGS])),
            "shell": shell,
            "environment": {**environment, "SHELL": shell, "PATH": search_path},
        }
        self._channel = channel
        self._expose = expose
        self._templates, self._authority = templates, ""
        self._read_only: list[str] = []
        self._warm_start: WarmStart | None = None
        self._watchdog = watchdog
        self._watched_at = 0.0
        self._disk_limit = start["disk"]
        self._loop = Loop()
        observer = Observer(start["events"], resolver.names, resolver.expect, handover)
        self._observer = observer
        self._greeting["opened"] = observer.handover.roots
        self._processes = observer.processes
        self._journal = observer.journal
        self._state = StateCheck(start["workdir"], start["layered"], observer.handover.roots)
        self._decoder = observer.decoder
        self._decoder.reads = start["reads"]
        self._decoder.layered = start["workdir"] if start["layered"] else ""
        self._tunnels = Tunnels(self._loop, channel.send, self._journal)
        self._detours = Detours(self._loop, self._tunnels, self._journal, resolver)
        self._tracer = Tracer(observer, self._detours, self._finished)
        self._spawner = Spawner(self._tracer, self._processes)
        self._running: dict[Command, tuple[Output, Output]] = {}
        self._inputs: dict[Command, int] = {}
        self._deadlines: dict[Command, float] = {}
        self._services: dict[str, tuple[Command, tuple[Output, Output]]] = {}
        self._flushed_at = 0.0
        self._agent_has_run = False
        self._handlers: dict[str, Callable[[Request, bytes], None]] = {
            "run": self._run,
            "why_cold": self._say_why_cold,
            "service": self._service,
            "processes": lambda r, _: self._reply(r, {"processes": self._processes.of_agent()}),
            "jobs": lambda r, _: self._reply(r, {"jobs": observer.waits.describe()}),
            "expire": self._expire,
            "numbers": lambda r, _: self._reply(r, observer.memory_changes.look(*r["of"])),
            "pace": self._set_pace,
            "interrupt": self._interrupt,
            "output": self._output,
            "read": lambda r, _: self._reply(r, {}, files.read(r["path"], r["limit"])),
            "write": self._write,
            "remove": self._remove,
            "export": self._export,
            "edits": lambda r, _: self._reply(r, *observer.file_edits.take()),
            "expose": self._expose_path,
            "guard": self._protect,
            "check": self._check,
            "sync": self._sync,
            "forward": lambda r, _: self._reply(r, {"port": self._tunnels.listen()}),
            "gateway": self._open_gateway,
            "serve": self._serve_address,
            "stream": lambda r, data: self._tunnels.deliver(r["stream"], data),
        }
        self._mark_read_only(system)
        resolver.serve(self._loop, self._detours.note_lookup)

    def serve(self) -> NoReturn:
        # PID 1 gets only the signals that it handles, and Python handles this one.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGCHLD])
        kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
        os.umask(0o022)
        mask = struct.pack("Q", 1 << (signal.SIGCHLD - 1))
        children = kernel.syscall("signalfd4", -1, mask, 8, os.O_CLOEXEC)
        self._loop.watch(children, lambda: os.read(children, 1024))
        self._loop.watch(self._channel.incoming, self._serve_requests)
        self._channel.send(self._greeting)
        while True:
            busy = self._tracer.handle_stops()
            now = time.monotonic()
            for command, deadline in list(self._deadlines.items()):
                if deadline <= now:
                    del self._deadlines[command]
                    self._processes.kill(command)
            if now - self._flushed_at > _FLUSH_SECONDS:
                self._flush()
            waits = [max(deadline - now, 0) for deadline in self._deadlines.values()]
            if busy or self._journal.waiting:
                waits.append(0 if busy else _FLUSH_SECONDS)
            if now - self._watched_at > _WATCH_SECONDS:
                self._watch()
            self._loop.run_once(min([*waits, _WATCH_SECONDS]))

    def _watch(self) -> None:
        self._watched_at = time.monotonic()
        if broken := self._watchdog and self._watchdog(self._disk_limit):
            self._journal.gap(broken)
            for process in self._processes.alive():
                if process.command.actor != "scenario":
                    self._processes.kill(process.command)

    def _sync(self, request: Request, _: bytes) -> None:
        self._watch()
        self._tunnels.drain()
        self._reply(request, {})

    def _open_gateway(self, request: Request, _: bytes) -> None:
        self._detours.has_gateway = True
        self._authority = request["authority"]
        self._observer.trust.begin(request["authority"])
        self._decoder.ignore_reads_under([request["authority"]])
        self._reply(request, {})

    def _serve_address(self, request: Request, _: bytes) -> None:
        self._decoder.ignore_reads_under(request["unobserved"])
        self._reply(request, {"port": self._detours.serve(request["host"], request["port"])})

    def _serve_requests(self) -> None:
        for request, payload in self._channel.receive():
            self._handle(request, partial(self._handlers[request["do"]], request, payload))

    def _handle(self, request: Request, handler: Callable[[], None]) -> None:
        try:
            handler()
        except OSError as error:
            name = errno.errorcode.get(error.errno or 0, "EIO")  # the host's numbers may differ
            self._reply(request, {"errno": name, "failed": error.strerror, "path": error.filename})

    def _flush(self) -> None:
        if self._journal.waiting:
            self._flushed_at = time.monotonic()
            self._channel.send(self._journal.take())

    def _reply(self, request: Request, answer: Request, payload: bytes = b"") -> None:
        self._observer.open_files.settle()
        self._flush()  # the host has every earlier event by the time it has the reply
        self._channel.send({"id": request["id"], **answer}, payload)

    def _run(self, request: Request, stdin: bytes) -> None:
        """With `steps` it waits for a template, unless an agent could tamper with the fork."""
        if not (request.get("steps") and self._templates) or self._agent_has_run or stdin:
            self._launch(request, stdin)
            return
        from .warm_start import WarmStart

        def launch(warm: WarmStart | None) -> None:
            self._launch(request, b"", None if self._agent_has_run else warm)

        view = {"read_only": self._read_only, "authority": self._authority}
        self._warm_start = WarmStart(self._loop, {**request, **view})
        self._warm_start.ask(
            self._templates, lambda warm: self._handle(request, lambda: launch(warm))
        )

    def _say_why_cold(self, request: Request, _: bytes) -> None:
        refused = "" if self._templates else "this machine refuses nested user namespaces"
        self._reply(request, {"why": self._warm_start.why_cold if self._warm_start else refused})

    def _launch(self, request: Request, stdin: bytes, warm: WarmStart | None = None) -> None:
        command = Command(request)
        if command.actor != "scenario":
            self._agent_has_run = self._journal.service_changes.recording = True
        if self._watchdog:
            # Containers share one user id, so its process limit would count all of them.
            command.max_tasks = request.pop("processes")
        is_check = command.actor == "scenario" and not command.service
        handover = self._observer.handover
        changed = self._observer.startup_files.originals or handover.changed or handover.compiled
        command.shielded = is_check and bool(changed)
        is_watched = self._decoder.reads and command.actor != "scenario"
        reads = command.shielded or is_watched or request["bundles"]
        lookups = LOOKUPS if is_check and handover.changed else ()
        seccomp_filter = seccomp.build((*self._observer.by_name, *lookups), reads)
        outputs = Output(self._loop, request["output"]), Output(self._loop, request["output"])
        with standard_streams(stdin, outputs) as streams:
            if not (
                warm and warm.fork(streams, seccomp_filter, partial(self._adopt, command, request))
            ):
                self._start(command, request, streams, seccomp_filter)
            if stdin:
                self._inputs[command] = os.dup(streams[0])
        if command.service:
            self._services[command.service] = command, outputs
            self._reply(request, {"pid": command.pid})
        else:
            self._running[command] = outputs
            self._deadlines[command] = time.monotonic() + request["timeout"]

    def _start(self, command: Command, request: Request, streams: list[int], code: bytes) -> None:
        is_agents_shell = command.actor != "scenario" and request["argv"][0] == self._shell
        if not (is_agents_shell and self._spawner.spawn(command, request, streams, code)):
            fork_command(request, streams, code, lambda pid: self._tracer.adopt(pid, command))

    def _adopt(self, command: Command, request: Request, pid: int) -> None:
        """Follow a template's fork, as if it had just executed the command."""
        self._tracer.adopt(pid, command)
        process, argv = self._processes.tasks[pid], request["argv"]
        process.program = TracedProgram(argv, None)
        self._journal.record(process, ("exec", resolve(argv[0], True), {"spelled": argv[0]}), 0)

    def _finished(self, command: Command) -> None:
        self._deadlines.pop(command, None)
        self._observer.startup_files.remove_copies(command)
        outputs, unread = self._running.pop(command, None), 0
        if command in self._inputs:
            with open(self._inputs.pop(command), "rb") as rest:  # it shares the command's position
                unread = len(rest.read())
        if outputs:
            stdout, stderr = outputs[0].take(), outputs[1].take()
            if command.first_exec:
                stderr = f"cannot run {self._shell}\n".encode()
            answer = {
                "exit_code": command.exit_code,
                "timed_out": command.killed,
                "truncated": outputs[0].truncated or outputs[1].truncated,
                "split": len(stdout),
                "unread": unread,
            }
            self._reply({"id": command.id}, answer, stdout + stderr)

    def _service(self, request: Request, _: bytes) -> None:
        command, outputs = self._services[request["name"]]
        if request["stop"]:
            self._processes.kill(command)
        while self._tracer.handle_stops() and request["stop"]:
            pass
        for output in outputs:
            output.read()
        answer = {
            "pid": command.pid,
            "exit_code": command.exit_code,
            "was_frozen": command.frozen,
            "pids": [p.pid for p in self._processes.alive() if p.command is command],
        }
        self._reply(request, answer, bytes(outputs[0].data + outputs[1].data))

    def _expire(self, request: Request, _: bytes) -> None:
        done = self._observer.timeouts.expire(request["pid"], request["timer"], *request["leads"])
        self._reply(request, {"done": done})

    def _set_pace(self, request: Request, _: bytes) -> None:
        self._observer.timeouts.set_pace(request["spare"], request["ahead"])
        self._reply(request, {})

    def _interrupt(self, request: Request, _: bytes) -> None:
        for command in self._running:
            if command.actor != "scenario":
                self._processes.kill(command)
        self._reply(request, {})

    def _output(self, request: Request, _: bytes) -> None:
        running = (pair for command, pair in self._running.items() if command.actor != "scenario")
        outputs = [output for pair in running for output in pair]
        for output in outputs:
            output.read()
        self._reply(request, {}, b"".join(output.data[-4096:] for output in outputs))

    def _write(self, request: Request, payload: bytes) -> None:
        self._observer.file_edits.before_scenario(path for path, *_ in request["entries"])
        files.write(request["entries"], payload, self._journal.changed_paths)
        for path, *_ in request["entries"]:
            self._observer.startup_files.forget(path)
        self._reply(request, {})

    def _remove(self, request: Request, _: bytes) -> None:
        self._observer.file_edits.before_scenario([request["path"]])
        files.remove(request["path"], self._journal.changed_paths)
        self._reply(request, {})

    def _export(self, request: Request, _: bytes) -> None:
        entries, payload = files.export(request["roots"], request["limit"])
        self._reply(request, {"entries": entries}, payload)

    def _mark_read_only(self, roots: list[str]) -> None:
        self._decoder.ignore_reads_under(roots)
        self._state.read_only.update(roots)
        self._read_only += roots

    def _expose_path(self, request: Request, _: bytes) -> None:
        path = request["path"]
        if self._expose:
            self._expose(path, request.get("source"))
        self._mark_read_only([path])
        while path != "/":
            self._journal.changed_paths.add(path)
            path = os.path.dirname(path)
        self._reply(request, {})

    def _protect(self, request: Request, _: bytes) -> None:
        self._observer.guard.protect(request["paths"], request["services"])
        self._reply(request, {})

    def _check(self, request: Request, _: bytes) -> None:
        # No task is resumed from here on, so no new call can change the files meanwhile.
        self._observer.open_files.settle()
        self._observer.open_files.report_again()
        changed = self._journal.changed_paths
        self._journal.changed_paths = set()
        self._tracer.record_unfinished()
        pids = [process.pid for process in self._processes.alive()]
        unexplained = self._state.unexplained(changed | self._journal.changed_paths, pids)
        if unexplained:
            listed = ", ".join(unexplained[:5]) + (", ..." if len(unexplained) > 5 else "")
            self._journal.gap(f"files changed with no event to explain it: {listed}")
        if not self._agent_has_run:
            self._state.accept(age_repositories(self._state.paths, self._state.untouched))
            self._observer.process_calls.note_scenario_objects()
        for process in self._processes.alive():
            process.command.long_running = True
        self._journal.service_changes.restart(self._state.paths, not request["turns_over"])
        self._reply(request, {"links": self._state.links(), "paths": self._state.new_paths})
