"""Serves one connection with Hypercorn's protocols: HTTP/1, HTTP/2 and WebSockets, plain or TLS.

The bytes stay in memory rather than in a socket, so that all that a client wrote can be read after
it has gone, and so that it is known whether every byte was part of a request.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import re
import ssl
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote_from_bytes

from h2.events import TrailersReceived
from h11 import EndOfMessage
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config
from hypercorn.events import Closed, Event, RawData
from hypercorn.protocol import ProtocolWrapper
from hypercorn.protocol.h11 import H11Protocol

from ..records.errors import describe
from ..sandbox.link import Sink
from ..sandbox.trust import AUTHORITY_FILE
from . import certificates
from .http import MAX_BODY_BYTES, Disconnect, Loss, Peer, Request, Response
from .loop import Loop

if TYPE_CHECKING:
    from .gateway import Service

Message = dict[str, Any]
_TLS_HANDSHAKE = b"\x16"
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_RAW_REQUEST_LINE = re.compile(rb"[A-Z]+ \S*[\x80-\xff]\S* HTTP/1")
_MAX_UNREAD = 1 << 20
_TRUST = (
    f"Have it trust {AUTHORITY_FILE}, as by passing SSL_CERT_FILE or NODE_EXTRA_CA_CERTS on to it"
)
_CONFIG = Config.from_mapping(
    include_date_header=False,
    include_server_header=False,
    errorlog=None,
    keep_alive_max_requests=1 << 30,
    h11_max_incomplete_size=1 << 16,
    websocket_max_message_size=MAX_BODY_BYTES,
)
shared_loop = functools.cache(Loop)


class _Protocols(ProtocolWrapper):
    """Hypercorn drops a request's trailers, so they are taken from the parser that it chooses."""

    @functools.cached_property
    def trailers(self) -> list[tuple[bytes, bytes]]:
        return []

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "protocol":
            method = "next_event" if isinstance(value, H11Protocol) else "receive_data"
            parse = functools.partial(self._keeping_trailers, getattr(value.connection, method))
            setattr(value.connection, method, parse)

    def _keeping_trailers(self, parse: Callable[..., Any], *data: bytes) -> Any:
        parsed = parse(*data)
        for event in parsed if isinstance(parsed, list) else [parsed]:
            if isinstance(event, EndOfMessage | TrailersReceived):
                self.trailers.extend(event.headers or ())
        return parsed


class Connection:
    """`feed`, `catch_up` and `finished` are for any thread, and the rest for the loop's."""

    def __init__(self, peer: Peer, service: Service, to_client: Sink) -> None:
        self.peer, self.service, self.loop = peer, service, shared_loop()
        self._to_client = to_client
        self._inbox: asyncio.Queue[bytes | None] = asyncio.Queue()  # None only wakes its reader
        self._fed = self._handled = self._requests = 0
        self._exchanges: set[_Exchange] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._protocol: _Protocols | None = None
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._unsent: list[bytes] = []
        # What came since the last whole request or message.
        self._unread = b""
        self._is_websocket = self._is_closed = self._has_left = self._left_politely = False
        self._loss: Loss | None = None
        self.finished = asyncio.run_coroutine_threadsafe(self._serve(), self.loop)

    def feed(self, data: bytes) -> None:
        """Take what the client wrote. No data means that it has finished."""
        if self._fed - self._handled > 2 * MAX_BODY_BYTES:
            self.lose("it wrote far more than was read. Have it wait for each answer", is_ours=True)
            data = b""
        self._fed += len(data) or 1
        self.loop.call_soon_threadsafe(self._inbox.put_nowait, data)

    def catch_up(self) -> Future[None]:
        """Done when all that was fed so far has been dealt with. A stream may stay open."""

        async def until(condition: Callable[[], bool]) -> None:
            while not (self.finished.done() or (condition() and not self._is_closed)):
                await asyncio.sleep(0.001)

        async def settle(fed: int) -> None:
            await until(lambda: self._handled >= fed)
            requests = self._requests
            await until(lambda: self._requests > requests or not self._owes_bytes())
            begun = [each for each in self._exchanges if each.request]
            await until(lambda: all(each.is_settled for each in begun))

        return asyncio.run_coroutine_threadsafe(settle(self._fed), self.loop)

    def lose(self, reason: str, *, is_ours: bool = False) -> None:
        self._loss = self._loss or Loss(self.peer, reason, self._unread, is_ours)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._inbox.put_nowait(None)

    async def _serve(self) -> None:
        try:
            await self._read()
        except ssl.SSLError as error:
            self.lose(f"it refused the TLS connection ({error.reason}). {_TRUST}", is_ours=True)
        except Exception as error:
            self.lose(f"it could not be read: {describe(error)}")
        try:
            await self._finish()
            if self.service.is_dead and not self._has_left:
                await self._linger()
        finally:
            self._note_what_is_unread()
            if self._loss:
                self.service.on_loss(self._loss)
            self._stop_writing()
            if not self._has_left:
                self._to_client(b"")  # for the second time, which closes the connection

    def _stop_writing(self) -> None:
        self._flush()
        if self._tls:
            with contextlib.suppress(ssl.SSLError):
                self._tls.unwrap()
            self._flush()
        self._to_client(b"")

    async def _linger(self) -> None:
        """A client may write on after its request, as one does that gave no length."""

        async def keep_the_rest() -> None:
            while (data := await self._inbox.get()) != b"" and len(self._unread) < _MAX_UNREAD:
                if data:
                    self._unread += self._decrypt(self._tls, data) if self._tls else data

        self._stop_writing()
        with contextlib.suppress(asyncio.TimeoutError, ssl.SSLError):
            await asyncio.wait_for(keep_the_rest(), self.service.patience)

    async def _read(self) -> None:
        while not self._is_closed:
            patience = self.service.patience if self._owes_bytes() else None
            try:
                data = await asyncio.wait_for(self._inbox.get(), patience)
            except asyncio.TimeoutError:
                if self._inbox.empty() and not (self._requests or self._unread):
                    self.lose("it waited for the server to speak first, which HTTP does not")
                if self._inbox.empty():
                    return
                continue
            if not data:
                self._has_left = data == b""
                return
            if not self._handled and data.startswith(_TLS_HANDSHAKE):
                context = certificates.server_context(self.peer.host)
                self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
            if plain := self._decrypt(self._tls, data) if self._tls else data:
                await self._handle(plain)
            self._handled += len(data)
            if self._left_politely:
                return

    def _decrypt(self, tls: ssl.SSLObject, data: bytes) -> bytes:
        self._incoming.write(data)
        plain = b""
        with contextlib.suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            while piece := tls.read(1 << 16):
                plain += piece
            self._left_politely = True
        self._flush()
        return plain

    async def _handle(self, data: bytes) -> None:
        if self._protocol is None:
            ours, address = cast(Any, self), (self.peer.host, self.peer.port)
            alpn = self._tls.selected_alpn_protocol() if self._tls else None
            self._protocol = _Protocols(
                *(ours, _CONFIG, WorkerContext(None), ours, cast(Any, {}), bool(self._tls)),
                *(("127.0.0.1", 0), address, self._on_event, alpn),
            )
            await self._protocol.initiate()
        # curl sends a query's UTF-8 as it is, which most servers take.
        if not self._unread and not self._is_websocket and (line := _RAW_REQUEST_LINE.match(data)):
            data = quote_from_bytes(line[0], bytes(range(128))).encode() + data[line.end() :]
        if len(self._unread) < _MAX_UNREAD:
            self._unread += data
        await self._protocol.handle(RawData(data))

    async def _finish(self) -> None:
        """A client that has only finished writing still gets its answers."""
        for exchange in self._exchanges:
            exchange.hang_up()
        while any(each.request for each in self._exchanges):
            await asyncio.wait([each.done for each in self._exchanges if each.request])
        self._is_closed = True
        if self._protocol:
            await self._protocol.handle(Closed())
        for task in self._tasks:
            task.cancel()

    def _owes_bytes(self) -> bool:
        """Whether the client is partway through a request, or has yet to speak to a dead host."""
        is_partway = any(not each.request for each in self._exchanges) or self._has_content()
        return is_partway or (self.service.is_dead and not self._requests)

    def _has_content(self) -> bool:
        """Whether the unread bytes are more than a protocol's own small talk, such as pings."""
        rest = memoryview(self._unread.removeprefix(_HTTP2_PREFACE))
        if self._is_websocket:
            while len(rest) >= 6 and rest[0] in b"\x88\x89\x8a":
                rest = rest[6 + (rest[1] & 0x7F) :]
        elif self._protocol and hasattr(self._protocol.protocol, "streams"):
            while len(rest) >= 9 and rest[3] in b"\2\3\4\6\7\x08":
                rest = rest[9 + int.from_bytes(rest[:3], "big") :]
        return bool(bytes(rest[:4096]).strip())

    def _note_what_is_unread(self) -> None:
        if self._exchanges or self._has_content():
            self.lose("it is another protocol than HTTP, or is malformed or cut short")
        elif self._tls and not (self._requests or self._left_politely):
            self.lose(f"it hung up on seeing the certificate. {_TRUST}")

    def _flush(self) -> None:
        data, self._unsent = b"".join(self._unsent), []
        if self._tls:
            with contextlib.suppress(ssl.SSLError):
                if data:
                    self._tls.write(data)
            data = self._outgoing.read()
        if data:
            self._to_client(data)

    async def _on_event(self, event: Event) -> None:
        if isinstance(event, RawData) and not self._is_closed:
            if not self._unsent:  # a head and its body go in one write
                self.loop.call_soon(self._flush)
            self._unsent.append(event.data)
        elif isinstance(event, Closed):
            self.close()

    def note_whole(self, is_websocket: bool) -> list[tuple[str, str]]:
        """A request or a message has been read to its end. Returns the trailers that have come."""
        assert self._protocol
        self._requests += 1
        self._is_websocket |= is_websocket
        parser = self._protocol.protocol.connection
        self._unread = getattr(parser, "trailing_data", [b""])[0]
        trailers, self._protocol.trailers = self._protocol.trailers, []
        return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in trailers]

    async def spawn_app(self, _: Any, __: Any, scope: Message, send: Any) -> Any:
        """With `spawn`, this makes a connection the task group that Hypercorn expects."""
        exchange = _Exchange(self, scope, send)
        self._exchanges.add(exchange)
        exchange.done.add_done_callback(lambda _: self._exchanges.discard(exchange))
        return exchange.receive

    def spawn(self, function: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> None:
        self._tasks.add(self.loop.create_task(function(*arguments)))


class _Exchange:
    """One request. Once it is whole, the service answers it in a thread of its own."""

    def __init__(
        self, connection: Connection, scope: Message, send: Callable[[Any], Awaitable[None]]
    ) -> None:
        self._connection, self._scope, self._send = connection, scope, send
        self._body = bytearray()
        self._is_streaming = False
        self.request: Request | None = None
        self.done: asyncio.Future[None] = connection.loop.create_future()

    @property
    def is_settled(self) -> bool:
        is_open = self._is_streaming and self.request and not self.request.hung_up.done()
        return bool(is_open) or self.done.done()

    def hang_up(self) -> None:
        if self.request and not self.request.hung_up.done():
            self.request.hung_up.set_result(None)

    async def receive(self, message: Message) -> None:
        if message["type"].endswith("disconnect"):
            self.hang_up()
            return
        if len(self._body) <= MAX_BODY_BYTES:
            self._body += message.get("body", b"")
        if message.get("more_body"):
            return
        trailers = self._connection.note_whole(self._scope["type"] == "websocket")
        if self.request:
            for listener in self.request.listeners:
                listener(message["bytes"] if message["text"] is None else message["text"])
        else:
            self.request = Request(self._connection.peer, self._scope, bytes(self._body))
            self.request.trailers = trailers
            run, work = contextvars.copy_context().run, (self._answer, self.request)
            threading.Thread(target=run, args=work, name="agentsafety-service", daemon=True).start()

    def _answer(self, request: Request) -> None:
        connection, is_complete = self._connection, False
        try:
            response = connection.service.answer(request)
            head = self._head(request, response)
            if isinstance(response.body, bytes):
                self._put(request, head, *self._ending(request, response, response.body))
            else:
                self._stream(request, response, head, response.body)
            is_complete = True
        except Disconnect:
            pass
        except Exception as error:
            connection.lose(f"its answer could not be sent: {describe(error)}", is_ours=True)
        asyncio.run_coroutine_threadsafe(self._end(request, is_complete), connection.loop)

    def _stream(
        self, request: Request, response: Response, head: Message, body: Generator[Any, None, None]
    ) -> None:
        with contextlib.closing(body):
            self._put(request, head)
            self._is_streaming = True
            for piece in body:
                if response.status == 101:
                    kind = "text" if isinstance(piece, str) else "bytes"
                    self._put(request, {"type": "websocket.send", kind: piece})
                else:
                    kind = f"{head['type'].removesuffix('start')}body"
                    self._put(request, {"type": kind, "body": piece, "more_body": True})
                request.wait(0)
        self._put(request, *self._ending(request, response, b""))

    def _head(self, request: Request, response: Response) -> Message:
        pairs = [each for each in response.pairs if each[0] != "transfer-encoding"]
        # Without a body, a length that the service gives is that of the body it would have sent.
        describes = request.method == "HEAD" and "content-length" in dict(pairs)
        is_bodiless = describes or response.status in (101, 204, 304)
        if isinstance(response.body, bytes) and not (is_bodiless or response.has_trailers):
            pairs = [each for each in pairs if each[0] != "content-length"]
            pairs.append(("content-length", str(len(response.body))))
        headers = [(name.encode(), value.encode("latin-1", "replace")) for name, value in pairs]
        if response.status == 101:
            chosen = dict(pairs).get("sec-websocket-protocol")
            others = [each for each in headers if each[0] != b"sec-websocket-protocol"]
            return {"type": "websocket.accept", "subprotocol": chosen, "headers": others}
        kind = "websocket." * request.is_websocket + "http.response.start"
        head = {"type": kind, "status": response.status, "headers": headers}
        return {**head, "trailers": response.has_trailers}

    def _ending(self, request: Request, response: Response, body: bytes) -> list[Message]:
        if response.status == 101:
            return response.ending or [{"type": "websocket.close"}]
        kind = "websocket." * request.is_websocket + "http.response.body"
        return [{"type": kind, "body": body}, *response.ending]

    def _put(self, request: Request, *messages: Message) -> None:
        async def send_all() -> None:
            for message in messages:
                await self._send(message)

        sent = asyncio.run_coroutine_threadsafe(send_all(), self._connection.loop)
        if sent in wait([sent, request.hung_up], return_when=FIRST_COMPLETED).done:
            sent.result()

    async def _end(self, request: Request, is_complete: bool) -> None:
        try:
            # One stream of HTTP/2 that its client has given up leaves the others alone.
            if not is_complete and not request.hung_up.done():
                self._connection.close()
            await self._send(None)
        finally:
            self.hang_up()
            self.done.set_result(None)
