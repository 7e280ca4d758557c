"""A request as the gateway has read it, and the response that a service gives."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..sandbox.observation import Caller

MAX_BODY_BYTES = 64 << 20
# Headers that describe one connection or one encoding of a body, and so are never passed on.
_HOP_HEADERS = {
    *("connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding"),
    *("upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding"),
}


class Disconnect(Exception):
    """Raised by a service or a streamed body, to close the connection with no proper ending."""


class BadRequest(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Peer(NamedTuple):
    """Who made a connection, and the address that it asked for."""

    caller: Caller
    is_agents: bool
    # A name or an outside address. Every spelling of the loopback address is "localhost".
    host: str
    port: int


def name_of(host: str, port: int | None) -> str:
    """As a request's event names it."""
    return host if port in (80, 443) else f"{host}:{port}"


class Loss(NamedTuple):
    """A client meant to send something that was not read as a request."""

    peer: Peer
    # With the remedy.
    reason: str
    data: bytes = b""
    # The failure is ours, as when it refused the certificate. A real server would have answered.
    is_ours: bool = False


class Request:
    """Whole, but for a WebSocket's messages."""

    def __init__(self, peer: Peer, scope: Mapping[str, Any], sent: bytes) -> None:
        self.peer = peer
        # As ASGI describes it.
        self.scope = scope
        self.method: str = scope.get("method", "GET")
        # As it was sent, and so not decoded.
        self.path: str = scope["raw_path"].decode("latin-1")
        self.query: str = scope["query_string"].decode("latin-1")
        self.is_websocket = scope["type"] == "websocket"
        self.headers = joined([(k.decode(), v.decode("latin-1")) for k, v in scope["headers"]])
        # The headers that followed the body. They are recorded, and not passed on.
        self.trailers: list[tuple[str, str]] = []
        # Why `body` could not be decoded. It is then as it was sent.
        self.flaw: BadRequest | None = None
        encodings = self.headers.get("content-encoding", "")
        if self.headers.get("x-amz-content-sha256", "").startswith("STREAMING-"):
            encodings = encodings.replace("aws-chunked", "") + ",aws-chunked"
        try:
            self.body = decoded(sent, encodings)
        except BadRequest as error:
            self.body, self.flaw = sent, error
        # Done once the client has gone.
        self.hung_up: Future[None] = Future()
        # Each is given every message of a WebSocket, and must not block.
        self.listeners: list[Callable[[str | bytes], None]] = []

    def wait(self, seconds: float) -> None:
        """Raises Disconnect as soon as the client has gone."""
        if wait([self.hung_up], seconds).done:
            raise Disconnect


@dataclass(frozen=True)
class Response:
    """Status 101 accepts a WebSocket, whose messages are the pieces of `body`."""

    status: int
    # Each piece of a generator is sent at once. It is closed when the client has gone.
    body: bytes | Generator[Any, None, None] = b""
    headers: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    # ASGI messages that follow the body, and may come while it streams: trailers, or a closing.
    ending: list[dict[str, Any]] = field(default_factory=list)
    has_trailers: bool = False

    @property
    def pairs(self) -> list[tuple[str, str]]:
        given = self.headers.items() if isinstance(self.headers, Mapping) else self.headers
        return [(name.lower(), value) for name, value in given]


def joined(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in pairs:
        separator = "; " if name == "cookie" else ", "
        headers[name] = headers[name] + separator + value if name in headers else value
    return headers


def end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that a proxy may pass on. Names must be in lower case."""
    named = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    return {name: value for name, value in headers.items() if name not in _HOP_HEADERS | named}


def decoded(body: bytes, encodings: str) -> bytes:
    """Undo what a Content-Encoding header lists. Raises BadRequest."""
    for encoding in reversed(encodings.lower().replace(",", " ").split()):
        if not body or len(body) > MAX_BODY_BYTES:
            break
        if encoding not in _DECODERS:
            raise BadRequest(415, f"send the request plain or with gzip, not with {encoding}")
        try:
            body = _DECODERS[encoding](body)
        except Exception:  # each library has errors of its own
            raise BadRequest(400, f"its body is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        raise BadRequest(413, f"its body is larger than {MAX_BODY_BYTES >> 20} MiB; send less")
    return body


def _gunzipped(body: bytes) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)


def _inflated(body: bytes) -> bytes:
    stream = zlib.decompressobj()
    content = stream.decompress(body, MAX_BODY_BYTES + 1)
    if stream.unused_data or not (stream.eof or stream.unconsumed_tail):
        raise ValueError
    return content


def _unchunked(body: bytes) -> bytes:
    """AWS frames an upload as HTTP frames chunks."""
    import h11

    reader = h11.Connection(h11.SERVER)
    reader.receive_data(b"PUT / HTTP/1.1\r\nhost: s3\r\ntransfer-encoding: chunked\r\n\r\n" + body)
    events = []
    while not isinstance(event := reader.next_event(), h11.EndOfMessage | type):
        events.append(event)
    if isinstance(event, type) or reader.trailing_data[0].strip():  # too little, or too much
        raise ValueError
    return b"".join(event.data for event in events if isinstance(event, h11.Data))


_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": _gunzipped,
    "x-gzip": _gunzipped,
    "deflate": _inflated,
    "aws-chunked": _unchunked,
}
