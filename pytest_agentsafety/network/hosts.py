"""Answers in a sandbox under a host's own name, on HTTP and HTTPS."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Callable
from typing import cast

from ..records import realtime
from ..sandbox.link import Sink
from ..sandbox.observation import Caller
from ..sandbox.sandbox import Sandbox
from . import certificates
from .connection import TRUST_REMEDY, ServedConnection
from .names import parse_name

# Serves one connection, in a thread of its own. The second argument is the first as a socket.
Handler = Callable[[ServedConnection, socket.socket], None]
# These refuse a certificate by hanging up, where other programs send an alert.
_SILENT_REFUSERS = ("node", "nodejs", "bun")


class NamedHost:
    """Listens for as long as the sandbox lives, and has its programs trust the certificate.

    `name` is a host, for ports 80 and 443, or host:port. Raises OSError if a port is taken.
    `on_loss` is told why a client's request could not be read.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        name: str,
        handler: Handler,
        on_loss: Callable[[Caller, str], None],
    ) -> None:
        self._observation = sandbox.observation
        self._handler = handler
        self._on_loss = on_loss
        self._connections: set[ServedConnection] = set()
        # How often the connections of each command have been written to, handshakes included.
        self.writes: dict[int, int] = {}
        self._trusting: set[Caller] = set()
        parsed = parse_name(name)
        self._context = certificates.server_context(parsed.listens_as)
        sandbox.trust(certificates.authority_certificate())
        for port in parsed.ports:
            sandbox.listen_as(parsed.listens_as, port, self._accept)

    def catch_up(self, seconds: float) -> bool:
        """After `Sandbox.sync`, wait until every request so far has been answered."""
        deadline = realtime.monotonic() + seconds
        waited = (
            each.catch_up(deadline - realtime.monotonic()) for each in self._connections.copy()
        )
        return all(waited)

    def _accept(self, caller: Caller, to_client: Sink) -> Sink:
        def write(data: bytes) -> None:
            to_client(data)
            self.writes[caller.command] = self.writes.get(caller.command, 0) + 1

        connection = ServedConnection(caller, write)
        self._connections.add(connection)
        name = "agentsafety-service"
        threading.Thread(target=self._serve, args=(connection,), name=name, daemon=True).start()
        return connection.feed

    def _serve(self, connection: ServedConnection) -> None:
        try:
            if connection.open(self._context):
                self._handler(connection, cast(socket.socket, connection))
        finally:
            if loss := connection.loss or self._silent_refusal(connection):
                self._on_loss(connection.caller, loss)
            connection.close()
            self._connections.discard(connection)

    def _silent_refusal(self, connection: ServedConnection) -> str | None:
        caller = connection.caller
        if any(each.used_tls and each.caller == caller for each in self._connections.copy()):
            self._trusting.add(caller)  # so an unused connection of its pool means nothing
        program = os.path.basename("".join(self._observation.argv_of(caller)[:1]))
        suspect = connection.scheme == "https" and program in _SILENT_REFUSERS
        if suspect and caller not in self._trusting:
            return f"it hung up on seeing the certificate. {TRUST_REMEDY}"
        return None
