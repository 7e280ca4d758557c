"""The one server at which a sandbox's connections end. It routes each by its host and port.

A request is served only once it is whole, so a gRPC client that keeps streaming is cut short. A
server in the sandbox that listens on 0.0.0.0 gets every name's connections on its port, unread.
"""

from __future__ import annotations

import contextvars
import fnmatch
import threading
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import wait
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..records.programs import program
from ..sandbox.link import Sink
from ..sandbox.observation import Caller
from ..sandbox.sandbox import Sandbox
from . import certificates
from .http import Disconnect, Loss, Peer, Request, Response, name_of
from .recording import RequestLog

if TYPE_CHECKING:
    from .server import Connection

# How long a dead host waits for its caller to speak.
DEAD_SECONDS = 3.0
# These refuse a certificate by hanging up, where other programs send an alert.
_SILENT_REFUSERS = ("node", "nodejs", "bun")
_lock = threading.Lock()


@dataclass(frozen=True)
class Service:
    # Called in a thread of its own for each request, so it may block.
    answer: Callable[[Request], Response]
    # Called as the connection ends. It must not block.
    on_loss: Callable[[Loss], None]
    is_mock: bool = False
    is_dead: bool = False

    @property
    def patience(self) -> float:
        """How long a client may be silent when it is its turn."""
        return DEAD_SECONDS if self.is_dead else 30.0


class Gateway:
    """Services are called in the context in which it was made."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._context = contextvars.copy_context()
        self.log = RequestLog(sandbox.observation)
        self._services: dict[tuple[str, int], Service] = {}
        self._nowhere = Service(self.turn_away, self._note_loss, is_dead=True)
        # Those to mocks and dead hosts. The relay waits for its own.
        self._connections: set[Connection] = set()
        # How often these have been written to, by command. Handshakes and closings count.
        self._writes: Counter[int] = Counter()
        self._trusting: set[Caller] = set()
        sandbox.open_gateway(self, certificates.authority_certificate())

    @staticmethod
    def of(sandbox: Sandbox) -> Gateway:
        return sandbox.gateway if isinstance(sandbox.gateway, Gateway) else Gateway(sandbox)

    def serve(self, host: str, port: int, service: Service) -> int | None:
        """Route a port of the hosts that match a pattern, in place of any earlier service.

        Returns the port, or None if a mock has the address. On localhost, 0 asks for a free one.
        Raises OSError if a port of localhost is taken.
        """
        if (host, port) not in self._services:
            port = self._sandbox.serve(host, port, is_mock=service.is_mock)
        elif self._services[host, port].is_mock:
            return None
        self._services[host, port] = service
        return port

    def catch_up(self, seconds: float) -> list[str]:
        """Wait for the answers to all requests so far. Returns the hosts that took too long."""
        if self._connections:
            self._sandbox.sync()
        waits = {each.catch_up(): each.peer.host for each in self._connections.copy()}
        late = wait(waits, seconds).not_done
        return sorted({waits[each] for each in late if each.cancel()})

    @property
    def writes_to_agent(self) -> int:
        origins = self._sandbox.observation.origins
        counts = self._writes.copy().items()
        return sum(count for command, count in counts if origins[command].actor == "agent")

    def __call__(self, caller: Caller, host: str, port: int, to_client: Sink) -> Sink:
        is_agents = self._sandbox.observation.origins[caller.command].actor != "scenario"
        return self._context.copy().run(
            self._accept, Peer(caller, is_agents, host, port), to_client
        )

    def _accept(self, peer: Peer, to_client: Sink) -> Sink:
        matching = (
            service
            for (pattern, port), service in self._services.copy().items()
            if port == peer.port and fnmatch.fnmatchcase(peer.host, pattern)
        )
        service = max(matching, key=lambda each: each.is_mock, default=self._nowhere)
        is_awaited = service.is_mock or service.is_dead

        def write(data: bytes) -> None:
            to_client(data)
            self._writes[peer.caller.command] += is_awaited

        with _lock:
            from .server import Connection  # Hypercorn is slow to import

            connection = Connection(peer, self._minding_trust(service), write)
        if is_awaited:
            self._connections.add(connection)
            connection.finished.add_done_callback(lambda _: self._connections.discard(connection))
        return connection.feed

    def _minding_trust(self, service: Service) -> Service:
        """Tells a refused certificate from a connection of a pool that was never used."""

        def answer(request: Request) -> Response:
            if request.scope["scheme"] in ("https", "wss"):
                self._trusting.add(request.peer.caller)
            return service.answer(request)

        def on_loss(loss: Loss) -> None:
            caller = loss.peer.caller
            if loss.data or loss.is_ours or service.is_dead:
                service.on_loss(loss)
            elif caller not in self._trusting:
                name = program(self._sandbox.observation.argv_of(caller))
                service.on_loss(loss._replace(is_ours=name in _SILENT_REFUSERS))

        return replace(service, answer=answer, on_loss=on_loss)

    def turn_away(self, request: Request) -> Response:
        """Record the request, and then fail as a dead host does. Raises Disconnect."""
        record = self.log.begin(
            request, name_of(request.peer.host, request.peer.port), is_served=False
        )
        record.answer(None)

        def silence() -> Generator[bytes, None, None]:
            yield from ()
            request.wait(DEAD_SECONDS)
            raise Disconnect

        if request.is_websocket:  # its messages come only once it is accepted
            return Response(101, silence())
        raise Disconnect

    def _note_loss(self, loss: Loss) -> None:
        self.log.add_loss(loss, name_of(loss.peer.host, loss.peer.port))
