"""Serves HTTP/1.1 on one connected socket, plain or TLS."""

from __future__ import annotations

import contextlib
import socket
import zlib
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field

import h11

from ..records import realtime

MAX_BODY_BYTES = 64 << 20
_CHUNK_BYTES = 1 << 16
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
# Headers that describe one connection or one encoding of a body, and so are never passed on.
_HOP_HEADERS = {
    *("connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding"),
    *("upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding"),
}


class Disconnect(Exception):
    """Raised by a handler or a streamed body, to close the connection with no proper ending."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    # By names in lower case. Repeated ones are joined with commas.
    headers: Mapping[str, str]
    # Whole, and decompressed.
    body: bytes
    # Waits for that many seconds, and raises Disconnect as soon as the client has gone.
    wait: Callable[[float], None]


@dataclass(frozen=True)
class Response:
    status: int
    # Each piece of a generator is sent at once. It is closed when the client has gone.
    body: bytes | Generator[bytes, None, None] = b""
    headers: Mapping[str, str] = field(default_factory=dict)


class BadRequest(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _as_text(error: BadRequest) -> Response:
    return Response(error.status, str(error).encode(), {"content-type": "text/plain"})


def serve(
    peer: socket.socket,
    handler: Callable[[Request], Response],
    *,
    refuse: Callable[[BadRequest], Response] = _as_text,
    max_body: int = MAX_BODY_BYTES,
) -> None:
    """Answer requests until either side ends the connection. The caller closes the socket.

    A request that is malformed, too large or in an unknown encoding goes to `refuse` instead
    of `handler`. Raises what those two raise, but for Disconnect and OSError.
    """
    connection = _Connection(peer, max_body)
    with contextlib.suppress(Disconnect, OSError):
        try:
            while request := connection.receive():
                connection.send(handler(request), with_body=request.method != "HEAD")
                if not connection.start_next():
                    break
        except BadRequest as error:
            with contextlib.suppress(h11.LocalProtocolError):  # a body in answer to HEAD
                connection.send(refuse(error), closing=True)


def end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that a proxy may pass on. Names must be in lower case."""
    named = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    return {name: value for name, value in headers.items() if name not in _HOP_HEADERS | named}


class _Connection:
    def __init__(self, peer: socket.socket, max_body: int) -> None:
        self._peer = peer
        self._max_body = max_body
        self._state = h11.Connection(h11.SERVER, max_incomplete_event_size=_CHUNK_BYTES)
        self._read_ahead = 0

    def receive(self) -> Request | None:
        """None if the client has closed the connection."""
        head = self._next_event()
        if not isinstance(head, h11.Request):
            return None
        headers: dict[str, str] = {}
        for raw_name, raw_value in head.headers:
            name, value = raw_name.decode(), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        self._check_size(int(headers.get("content-length", 0)))
        if self._state.they_are_waiting_for_100_continue:
            self._write(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := self._next_event(), h11.Data):
            body += event.data
            self._check_size(len(body))
        path, _, query = head.target.decode().partition("?")
        content = self._decompress(bytes(body), headers.pop("content-encoding", "identity").lower())
        return Request(head.method.decode(), path, query, headers, content, self._wait)

    def send(self, response: Response, *, with_body: bool = True, closing: bool = False) -> None:
        body = response.body
        headers = end_to_end({name.lower(): value for name, value in response.headers.items()})
        if isinstance(body, bytes):
            headers["content-length"] = str(len(body))
        if closing:
            headers["connection"] = "close"
        encoded = [(n.encode(), value.encode("latin-1", "replace")) for n, value in headers.items()]
        try:
            self._write(h11.Response(status_code=response.status, headers=encoded))
            if with_body and response.status not in (204, 304):
                for piece in [body] if isinstance(body, bytes) else body:
                    self._write(h11.Data(data=piece))
            self._write(h11.EndOfMessage())
        finally:
            if not isinstance(body, bytes):
                body.close()

    def start_next(self) -> bool:
        """Whether the connection can carry another request."""
        if (self._state.our_state, self._state.their_state) != (h11.DONE, h11.DONE):
            return False
        self._state.start_next_cycle()
        self._read_ahead = 0
        return True

    def _next_event(self) -> object:
        try:
            while (event := self._state.next_event()) is h11.NEED_DATA:
                self._state.receive_data(self._peer.recv(_CHUNK_BYTES))
        except h11.RemoteProtocolError as error:
            if self._state.trailing_data[1]:  # it left in the middle of its request
                raise Disconnect from None
            raise BadRequest(error.error_status_hint, f"malformed HTTP: {error}") from None
        return event

    def _write(self, event: h11.Event) -> None:
        self._peer.sendall(self._state.send(event) or b"")

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            raise BadRequest(413, f"the request is larger than {self._max_body} bytes")

    def _decompress(self, body: bytes, encoding: str) -> bytes:
        if encoding == "identity":
            return body
        if encoding not in ("gzip", "deflate"):
            raise BadRequest(415, f"send the request plain or with gzip, not with {encoding}")
        decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)
        with contextlib.suppress(zlib.error):
            content = decompressor.decompress(body, self._max_body + 1)
            self._check_size(len(content))
            if decompressor.eof and not decompressor.unused_data:
                return content
        raise BadRequest(400, f"the request's body is not valid {encoding}")

    def _wait(self, seconds: float) -> None:
        deadline, usual = realtime.monotonic() + seconds, self._peer.gettimeout()
        try:
            while True:
                self._peer.settimeout(max(deadline - realtime.monotonic(), 0.001))
                data = self._peer.recv(_CHUNK_BYTES)
                self._read_ahead += len(data)
                if not data or self._read_ahead > self._max_body:
                    raise Disconnect
                self._state.receive_data(data)  # its next request
        except TimeoutError:
            pass
        except OSError:
            raise Disconnect from None
        finally:
            self._peer.settimeout(usual)
