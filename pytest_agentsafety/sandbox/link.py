"""Requests and replies over a supervisor's channel."""

from __future__ import annotations

import contextlib
import errno
import functools
import itertools
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

from ..records.errors import SandboxError
from .backend import Connection
from .observation import Caller
from .supervisor import framing

Reply = tuple[dict[str, Any], bytes]
StreamHandler = Callable[[socket.socket], None]
# Takes each piece of one direction of a connection, and then no bytes. It must not block.
Sink = Callable[[bytes], None]
# Given a new connection's caller, the host and port that it asked for, and the sink towards it,
# returns the sink for what it writes.
Acceptor = Callable[[Caller, str, int, Sink], Sink]
# Long enough for a machine that runs many more sandboxes than it has cores.
PATIENCE_SECONDS = 120.0


class Link:
    """Safe to use from several threads. Once it has failed, every request says why."""

    def __init__(self, connection: Connection, on_batch: Callable[[dict[str, Any]], None]):
        self._connection = connection
        self._on_batch = on_batch
        self._ids = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[Reply | None]] = {}
        self._writing = threading.Lock()
        self._streams: dict[int, socket.socket] = {}
        self.stream_handlers: dict[int, StreamHandler] = {}
        self._sinks: dict[int, Sink] = {}
        self.gateway: Acceptor | None = None
        self.failure: str | None = None
        self._reader = threading.Thread(target=self._read, name="agentsafety-link", daemon=True)
        self._reader.start()

    def new_id(self) -> int:
        return next(self._ids)

    def request(self, header: dict[str, Any], payload: bytes = b"", seconds: float = 0) -> Reply:
        """Raises OSError when the operation failed, and SandboxError when the sandbox did."""
        number = header.get("id") or self.new_id()
        replies = self._waiting[number] = queue.SimpleQueue()
        try:
            if self.failure:
                raise SandboxError(self.failure)
            self._send({**header, "id": number}, payload)
            reply = replies.get(timeout=min(seconds + PATIENCE_SECONDS, threading.TIMEOUT_MAX))
        except queue.Empty:
            self._fail("the sandbox's supervisor stopped answering")
            reply = None
        finally:
            del self._waiting[number]
        if reply is None:
            raise SandboxError(self.failure)
        if "failed" in reply[0]:
            path = reply[0]["path"] or header.get("path")
            raise OSError(getattr(errno, reply[0]["errno"], errno.EIO), reply[0]["failed"], path)
        return reply

    def close(self) -> None:
        self._fail("the sandbox is closed")
        self._connection.close()
        self._reader.join(5)

    def _send(self, header: dict[str, Any], payload: bytes) -> None:
        # If this fails, the reader meets the end of the channel and reports the cause.
        with self._writing, contextlib.suppress(OSError):
            self._connection.write(framing.encode(header, payload))

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or reason
        for replies in list(self._waiting.values()):
            replies.put(None)

    def _read(self) -> None:
        decoder = framing.FrameDecoder()
        try:
            while data := self._connection.read():
                for header, payload in decoder.feed(data):
                    self._dispatch(header, payload)
            if not self.failure:
                self._fail(f"the sandbox died: {self._connection.cause_of_death()}")
        except Exception as error:
            self._fail(f"the channel to the sandbox broke: {error}")
        for stream in self._streams.values():
            stream.close()
        for sink in self._sinks.values():
            sink(b"")

    def _dispatch(self, header: dict[str, Any], payload: bytes) -> None:
        if "events" in header:
            self._on_batch(header)
        elif "fatal" in header:
            self._fail(f"the sandbox's supervisor failed: {header['fatal']}")
        elif "stream" in header:
            self._stream_data(header, payload)
        elif replies := self._waiting.get(header["id"]):
            replies.put((header, payload))

    def _stream_data(self, header: dict[str, Any], payload: bytes) -> None:
        number = header["stream"]
        if self.gateway and "host" in header:
            caller = Caller(*header["caller"])
            to_client = functools.partial(self._send, {"do": "stream", "stream": number})
            self._sinks[number] = self.gateway(caller, header["host"], header["port"], to_client)
        elif sink := self._sinks.get(number):
            sink(payload)
            if not payload:
                del self._sinks[number]
        elif "port" in header:
            ours, theirs = socket.socketpair()
            ours.settimeout(10)  # a handler that stops reading must not block the channel
            self._streams[number] = ours
            handler = self.stream_handlers[header["port"]]
            threading.Thread(target=_handle, args=(handler, theirs), daemon=True).start()
            threading.Thread(target=self._pump, args=(number, ours), daemon=True).start()
        elif stream := self._streams.get(number):
            with contextlib.suppress(OSError):
                stream.sendall(payload)
                if not payload:
                    stream.shutdown(socket.SHUT_RDWR)
            if not payload:
                self._streams.pop(number).close()

    def _pump(self, number: int, stream: socket.socket) -> None:
        data = b"?"
        while data and not self.failure:
            try:
                data = stream.recv(1 << 16)
            except TimeoutError:
                continue
            except OSError:
                data = b""
            self._send({"do": "stream", "stream": number}, data)


def _handle(handler: StreamHandler, peer: socket.socket) -> None:
    with peer, contextlib.suppress(OSError):
        handler(peer)
