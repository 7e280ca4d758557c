"""The host's end of a connection to a named host, plain or TLS as its client chooses.

It is kept in memory rather than in a socket, so that all that a client wrote can be read after
it has gone, and so that it is known when all of it has been dealt with.
"""

from __future__ import annotations

import contextlib
import ssl
import threading

from ..sandbox.link import Sink
from ..sandbox.observation import Caller
from ..sandbox.trust import AUTHORITY_FILE
from .http import MAX_BODY_BYTES

_TLS_HANDSHAKE = b"\x16"
_CHUNK_BYTES = 1 << 16
TRUST_REMEDY = (
    f"Have it trust {AUTHORITY_FILE}, as by passing SSL_CERT_FILE or NODE_EXTRA_CA_CERTS on to it"
)


class ServedConnection:
    """Has the methods of a socket that `http.serve` uses. Those are for one thread."""

    def __init__(self, caller: Caller, to_client: Sink) -> None:
        self.caller = caller
        # Why some of what the client meant to send was never read, with the remedy.
        self.loss: str | None = None
        # Whether the client sent anything after a handshake.
        self.used_tls = False
        self._to_client = to_client
        self._changed = threading.Condition()
        self._unread = bytearray()
        self._client_done = False
        self._closed = False
        self._starved = False
        self._times_starved = 0
        self._timeout: float | None = None
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    @property
    def scheme(self) -> str:
        return "https" if self._tls else "http"

    def feed(self, data: bytes) -> None:
        """Take what the client wrote. No data means that it has finished."""
        with self._changed:
            if len(self._unread) > 2 * MAX_BODY_BYTES:
                self.loss = "it wrote far more than was read. Have it wait for each answer"
                self._client_done = True
            elif not (self._client_done or self._closed):
                self._unread += data
                self._client_done = not data
            self._starved = False
            self._changed.notify_all()

    def catch_up(self, seconds: float) -> bool:
        """Wait until all that was fed has been dealt with. False if that took too long."""
        with self._changed:
            before = self._times_starved
            return self._changed.wait_for(
                lambda: self._closed or self._starved or self._times_starved > before, seconds
            )

    def open(self, context: ssl.SSLContext) -> bool:
        """Wait for the client to begin, and shake hands if it wants TLS. False if that failed."""
        self._await_data()
        if not self._unread.startswith(_TLS_HANDSHAKE):
            return True
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        while True:
            try:
                self._tls.do_handshake()
                return True
            except ssl.SSLWantReadError:
                if not self._exchange():
                    return False
            except ssl.SSLError as error:
                self.loss = f"it refused the TLS connection ({error.reason}). {TRUST_REMEDY}"
                return False

    def recv(self, size: int) -> bytes:
        while self._tls:
            try:
                data = self._tls.read(size)
                self.used_tls |= bool(data)
                return data
            except ssl.SSLWantReadError:
                if not self._exchange():
                    return b""
            except ssl.SSLZeroReturnError:
                return b""
        return self._take(size)

    def sendall(self, data: bytes) -> None:
        if data and self._tls:
            self._tls.write(data)
            self._flush()
        elif data:
            self._to_client(data)

    def gettimeout(self) -> float | None:
        return self._timeout

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def close(self) -> None:
        if self._tls:
            with contextlib.suppress(ssl.SSLError):
                self._tls.unwrap()
            self._flush()
        self._to_client(b"")
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _flush(self) -> None:
        if data := self._outgoing.read():
            self._to_client(data)

    def _exchange(self) -> bool:
        self._flush()
        return self._incoming.write(self._take(_CHUNK_BYTES)) > 0

    def _await_data(self) -> None:
        with self._changed:
            if not (self._unread or self._client_done):
                self._starved = True
                self._times_starved += 1
                self._changed.notify_all()
                fed = self._changed.wait_for(lambda: not self._starved, self._timeout)
                self._starved = False
                if not fed:
                    raise TimeoutError

    def _take(self, size: int) -> bytes:
        self._await_data()
        with self._changed:
            data = bytes(self._unread[:size])
            del self._unread[:size]
            return data
