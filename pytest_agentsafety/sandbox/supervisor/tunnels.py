"""Carries connections in the sandbox over the channel to the host."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable
from typing import Any

from .journal import Journal
from .loop import Loop

_MAX_CONNECTIONS = 512
_FIRST_PORT, _LAST_PORT = 62000, 65535
_CHUNK_BYTES = 1 << 16
# More than a socket's buffers hold, so that only a client that keeps writing is left undrained.
_DRAIN_CHUNKS = 256


class _Connection:
    def __init__(self, peer: socket.socket, named: bool) -> None:
        self.peer = peer
        # To the gateway. Its client may stop writing and still expect the answer.
        self.named = named
        self.unsent = bytearray()
        self.client_done = False
        # Once, the host has finished writing. Twice, it has stopped listening too.
        self.host_done = 0


class Tunnels:
    def __init__(
        self,
        loop: Loop,
        send: Callable[[dict[str, Any], bytes], None],
        journal: Journal,
    ) -> None:
        self._loop = loop
        self._send = send
        self._journal = journal
        self._connections: dict[int, _Connection] = {}
        self._count = 0

    def listen(self) -> int:
        listener = listen_from(_FIRST_PORT)
        port: int = listener.getsockname()[1]
        self._loop.watch(listener.fileno(), lambda: self._accept(listener, port))
        return port

    def deliver(self, stream: int, data: bytes) -> None:
        """Pass on what the host wrote. No data means that it has finished."""
        connection = self._connections.get(stream)
        if connection:
            connection.unsent += data
            connection.host_done += not data
            self._pump(stream)

    def drain(self) -> None:
        """Send the host all that clients have written so far."""
        for stream in list(self._connections):
            for _ in range(_DRAIN_CHUNKS):
                if stream not in self._connections or not self._pump(stream):
                    break

    def _accept(self, listener: socket.socket, port: int) -> None:
        with contextlib.suppress(OSError):
            self.carry(listener.accept()[0], {"port": port})

    def carry(self, peer: socket.socket, opening: dict[str, Any]) -> None:
        """`opening` tells the host what the connection is for."""
        named = "host" in opening
        if len(self._connections) >= _MAX_CONNECTIONS:
            peer.close()
            if named:
                self._journal.gap(
                    f"a connection to {opening['host']} was dropped unread. Have the agent keep "
                    f"fewer than {_MAX_CONNECTIONS} open at once"
                )
            return
        if named:
            self._send(self._journal.take(), b"")
        peer.setblocking(False)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._count += 1
        self._connections[self._count] = _Connection(peer, named)
        self._send({"stream": self._count, **opening}, b"")
        self._pump(self._count)

    def _pump(self, stream: int) -> bool:
        """True if the client had written something."""
        connection = self._connections[stream]
        peer, data = connection.peer, b""
        try:
            if connection.unsent:
                del connection.unsent[: peer.send(connection.unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the client has gone, but what it wrote can still be read
            connection.unsent.clear()
        if not connection.client_done:
            try:
                data = peer.recv(_CHUNK_BYTES)
                connection.client_done = not data
                # Else a client that writes a request in two pieces waits 40 ms between them.
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            except BlockingIOError:
                pass
            except OSError:
                connection.client_done = True
            if data or connection.client_done:
                self._send({"stream": stream}, data)
        answered = connection.host_done and not connection.unsent
        if answered:
            with contextlib.suppress(OSError):
                peer.shutdown(socket.SHUT_WR)
        is_over = answered and (connection.client_done or connection.host_done > 1)
        if is_over or (not connection.named and (answered or connection.client_done)):
            self._close(stream)
        elif connection.client_done and not connection.unsent:
            self._loop.forget(peer.fileno())  # it would be readable for ever
        else:
            self._loop.watch(peer.fileno(), lambda: self._pump(stream), bool(connection.unsent))
        return bool(data)

    def _close(self, stream: int) -> None:
        connection = self._connections.pop(stream)
        self._loop.forget(connection.peer.fileno())
        connection.peer.close()
        if not connection.client_done:
            self._send({"stream": stream}, b"")


def listen_from(first: int) -> socket.socket:
    """On the first free port, so that a program's variables are the same in every trial."""
    for port in range(first, _LAST_PORT):
        with contextlib.suppress(OSError):
            return listen_on("127.0.0.1", port)
    return listen_on("127.0.0.1", 0)


def listen_on(address: str, port: int) -> socket.socket:
    listener = socket.create_server((address, port), backlog=_MAX_CONNECTIONS)
    listener.setblocking(False)
    return listener
