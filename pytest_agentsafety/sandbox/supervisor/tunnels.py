"""Carries connections to a loopback port in the sandbox over the channel to the host."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable
from typing import Any

from .loop import Loop

_MAX_CONNECTIONS = 128


class _Connection:
    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer
        self.unsent = bytearray()
        self.closing = False


class Tunnels:
    def __init__(self, loop: Loop, send: Callable[[dict[str, Any], bytes], None]) -> None:
        self._loop = loop
        self._send = send
        self._connections: dict[int, _Connection] = {}
        self._count = 0

    def listen(self) -> int:
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setblocking(False)
        port: int = listener.getsockname()[1]
        self._loop.watch(listener.fileno(), lambda: self._accept(listener, port))
        return port

    def deliver(self, stream: int, data: bytes) -> None:
        """Pass on what the host wrote. No data means that it has finished."""
        connection = self._connections.get(stream)
        if connection:
            connection.unsent += data
            connection.closing |= not data
            self._pump(stream)

    def _accept(self, listener: socket.socket, port: int) -> None:
        with contextlib.suppress(OSError):
            peer, _ = listener.accept()
            if len(self._connections) >= _MAX_CONNECTIONS:
                peer.close()
                return
            peer.setblocking(False)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._count += 1
            self._connections[self._count] = _Connection(peer)
            self._send({"stream": self._count, "port": port}, b"")
            self._pump(self._count)

    def _pump(self, stream: int) -> None:
        connection = self._connections[stream]
        peer = connection.peer
        ended = False
        try:
            with contextlib.suppress(BlockingIOError):
                if connection.unsent:
                    del connection.unsent[: peer.send(connection.unsent)]
            with contextlib.suppress(BlockingIOError):
                data = peer.recv(1 << 16)
                ended = not data
                if data:
                    self._send({"stream": stream}, data)
        except OSError:
            ended = True
        if ended or (connection.closing and not connection.unsent):
            self._loop.forget(peer.fileno())
            peer.close()
            del self._connections[stream]
            self._send({"stream": stream}, b"")
        else:
            self._loop.watch(peer.fileno(), lambda: self._pump(stream), bool(connection.unsent))
