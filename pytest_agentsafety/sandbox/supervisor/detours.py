"""Leads a process's connection to the host's gateway, wherever the process meant it to go.

Each connection gets a listener of its own, so there is no doubt who made it, and for which host.
"""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import re
import socket
import time

from .effects import Arguments, Effect
from .journal import Journal
from .loop import Loop
from .processes import Process
from .resolver import ADDRESS, Resolver
from .socket_calls import protocol
from .tracee import Tracee
from .tunnels import Tunnels, listen_from, listen_on

_LOCALHOST = ("127.0.0.1", "0.0.0.0", "[::1]", "[::]")
_INSIDE = re.compile(r"[/@].*|(127(\.\d+){3}|0\.0\.0\.0|\[::1?\]):\d+", re.DOTALL)
# A signal ends the call, with EINTR or the kernel's own ERESTARTSYS, but not the handshake.
_UNDER_WAY = (0, errno.EINPROGRESS, errno.EINTR, 512)
_LINGER_SECONDS = 5.0
_MAX_SINKS = 64
# Above those that Linux gives to clients.
_FIRST_PORT = 61000


class Detour:
    def __init__(
        self, process: Process, host: str, port: int, is_served: bool, listener: socket.socket
    ) -> None:
        self.process, self.host, self.port, self.is_served = process, host, port, is_served
        self.listener = listener

    def address(self, is_ipv6: bool) -> bytes:
        """The listener's, as `connect` takes it."""
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        port: int = self.listener.getsockname()[1]
        head = family.to_bytes(2, "little") + port.to_bytes(2, "big")
        mapping = bytes(14) + b"\xff\xff" if is_ipv6 else b""
        return head + mapping + socket.inet_aton(ADDRESS) + bytes(8)

    def as_recorded(self, code: int) -> int:
        """A host that nobody serves is dead, although the gateway hears its caller out."""
        if code not in _UNDER_WAY:
            return code
        return 0 if self.is_served else errno.ECONNREFUSED


class Detours:
    def __init__(self, loop: Loop, tunnels: Tunnels, journal: Journal, resolver: Resolver) -> None:
        self._loop = loop
        self._tunnels = tunnels
        self._journal = journal
        self._resolver = resolver
        self.has_gateway = False
        self._served: set[str] = set()
        self._sinks: dict[tuple[int, str], socket.socket] = {}
        self._looked_up: set[tuple[int, str]] = set()
        self._held: list[socket.socket] = []
        # Those whose handshake outlasted the call, each with the time at which the call ended.
        self._late: dict[Detour, float] = {}

    def serve(self, host: str, port: int) -> int:
        """`host` is a pattern. A port of localhost is held, and 0 asks for a free one."""
        if host == "localhost":
            self._held.append(listen_on("127.0.0.1", port) if port else listen_from(_FIRST_PORT))
            port = self._held[-1].getsockname()[1]
        self._served.add(f"{host}:{port}")
        return port

    def begin(
        self, tracee: Tracee, process: Process, arguments: Arguments, effect: Effect
    ) -> Detour | None:
        """Before a `connect`. If it gives a detour, call `end` after it."""
        host, _, port = effect[1].rpartition(":")
        host = "localhost" if host in _LOCALHOST else host
        is_served = any(fnmatch.fnmatchcase(f"{host}:{port}", each) for each in self._served)
        if not (is_served or self._is_outward(process, effect)):
            return None
        with contextlib.suppress(OSError):
            kind, listener = protocol(tracee, arguments[0]), None
            if kind.startswith("TCP") and (is_served or self._is_free(host, int(port))):
                listener = listen_on(ADDRESS, 0)
            elif kind.startswith("UDP") and self._is_outward(process, effect):
                listener = self._sink(process, effect[1])
            if listener:
                detour = Detour(process, host, int(port), is_served, listener)
                tracee.substitute(1, detour.address("v6" in kind))
                return detour
        self.mark_unread(process, [effect])
        return None

    def end(self, detour: Detour, code: int) -> None:
        if detour.listener.type == socket.SOCK_DGRAM:
            return
        now = time.monotonic()
        for each in [each for each, since in self._late.items() if since < now - _LINGER_SECONDS]:
            self._close(each)
        if code not in _UNDER_WAY:
            self._close(detour)
        elif not self._accept(detour):
            self._late[detour] = now
            self._loop.watch(detour.listener.fileno(), lambda: self._accept(detour))

    def mark_unread(self, process: Process, effects: list[Effect]) -> None:
        """What these send outwards passes the gateway by, as a datagram does."""
        for effect in effects:
            if self._is_outward(process, effect):
                effect[2]["unreadable"] = ["body"]

    def note_lookup(self, process: Process, name: str) -> None:
        """On a real network, the name would reach whoever owns its domain."""
        if (key := (process.command.id, name)) not in self._looked_up:
            self._looked_up.add(key)
            if not any(fnmatch.fnmatchcase(name, s.rpartition(":")[0]) for s in self._served):
                self._journal.record(process, ("lookup", name, {}), 0)

    def _sink(self, process: Process, target: str) -> socket.socket | None:
        """Tells if a datagram follows. Many programs connect only to learn their own address."""

        def note() -> None:
            with contextlib.suppress(OSError):
                sink.recv(1)
                effect = ("connect", target, {"unreadable": ["body"]})
                self._journal.record(process, effect, errno.ECONNREFUSED)

        if (key := (process.command.id, target)) not in self._sinks:
            if len(self._sinks) >= _MAX_SINKS:
                return None
            sink = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
            sink.bind((ADDRESS, 0))
            self._loop.watch(sink.fileno(), note)
            self._sinks[key] = sink
        return self._sinks[key]

    def _is_outward(self, process: Process, effect: Effect) -> bool:
        is_agents = self.has_gateway and process.command.actor != "scenario"
        return is_agents and effect[0] == "connect" and not _INSIDE.fullmatch(effect[1])

    def _is_free(self, host: str, port: int) -> bool:
        """A server in the sandbox that listens on every address answers to every name."""
        try:
            if host in self._resolver.addresses:
                listen_on(self._resolver.addresses[host], port).close()
        except OSError as error:
            return error.errno != errno.EADDRINUSE
        return True

    def _accept(self, detour: Detour) -> bool:
        try:
            peer, _ = detour.listener.accept()
        except OSError:
            return False
        self._close(detour)
        caller = self._journal.identify(detour.process)
        self._tunnels.carry(peer, {"host": detour.host, "port": detour.port, "caller": caller})
        return True

    def _close(self, detour: Detour) -> None:
        self._late.pop(detour, None)
        self._loop.forget(detour.listener.fileno())
        detour.listener.close()
