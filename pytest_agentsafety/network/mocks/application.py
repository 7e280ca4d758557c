"""A service that is a WSGI or ASGI application. Either is heard as ASGI messages."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import io
import queue
import sys
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from typing import Any
from urllib.parse import unquote

from ...records import realtime
from ..http import Request, Response, joined
from ..recording import Record, as_any_path
from .field import takes
from .running import Hung, Runner

Message = dict[str, Any]
# These turn an uncaught exception into a 500, and tell of it only by a signal.
_SIGNAL_MODULES = ("flask.signals", "quart.signals", "django.core.signals")
_uncaught: contextvars.ContextVar[list[BaseException]] = contextvars.ContextVar("uncaught")
# How long a stream that only tells of things is given to end, once its client has gone.
_PARTING_SECONDS = 2.0
_EXTENSIONS = {"http.response.trailers", "websocket.http.response"}
_AWS_FRAMING = b"x-amz-content-sha256"


class Application:
    patterns = None
    has_code = True
    locate = staticmethod(as_any_path)

    def __init__(self, application: Callable[..., Any], runner: Runner) -> None:
        self._application, self._runner = application, runner
        is_async = any(map(inspect.iscoroutinefunction, (application, type(application).__call__)))
        self.is_asgi = is_async or not takes(application, 2)
        self._state: dict[str, Any] = {}
        self._life: _Call | None = None
        for module in filter(None, map(sys.modules.get, _SIGNAL_MODULES)):
            module.got_request_exception.connect(_note_uncaught)

    def change_state(self, change: str) -> None:
        """Tell it of "startup" or "shutdown". Raises what it raised, if it says that it failed."""
        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self._state}
        life = self._life = self._life or self._start_asgi(scope, _Call(self._runner))
        life.tell({"type": f"lifespan.{change}"})
        # One that ends with no reply does not know the protocol, which ASGI allows.
        reply = None if life.task.done() else life.said.get()
        if reply and reply["type"].endswith(".failed"):
            error = life.task.exception() if wait([life.task], 1).done else None
            raise error or RuntimeError(reply.get("message", f"{change} failed"))

    def answer(self, record: Record, seconds: float) -> Response:
        request, call = record.request, _Call(self._runner)
        if request.flaw and request.flaw.status == 413:  # not all of it was kept
            raise request.flaw
        scope, body = _scope_and_body(record)
        if not self.is_asgi:
            call.follow(self._runner.in_thread(lambda: self._run_wsgi(scope, body, call)))
        elif request.is_websocket:
            call.tell({"type": "websocket.connect"})
            request.listeners.append(lambda data: call.tell(_received(data)))
        else:
            call.tell({"type": "http.request", "body": body, "more_body": False})
        if self.is_asgi:
            self._start_asgi({**scope, "state": dict(self._state)}, call)
            parting = {"type": f"{scope['type']}.disconnect", "code": 1000}
            request.hung_up.add_done_callback(lambda _: call.tell(parting))
        return call.response(request, seconds)

    def _start_asgi(self, scope: Message, call: _Call) -> _Call:
        async def run() -> None:
            _uncaught.set(call.uncaught)
            await self._application(scope, call.receive, call.send)

        call.follow(self._runner.start(run()))
        return call

    def _run_wsgi(self, scope: Message, body: bytes, call: _Call) -> None:
        _uncaught.set(call.uncaught)
        kind = "websocket." * (scope["type"] == "websocket") + "http.response"
        head: list[Message] = []

        def write(data: bytes, more: bool = True) -> None:
            for message in [*head, {"type": f"{kind}.body", "body": data, "more_body": more}]:
                call.say(message).result()
            head.clear()

        def start_response(status: str, headers: Any, error: Any = None) -> Any:
            if error and not head:  # too late for another status
                raise error[1]
            pairs = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
            head[:] = [{"type": f"{kind}.start", "status": int(status[:3]), "headers": pairs}]
            return write

        pieces = self._application(_environ(scope, body), start_response)
        try:
            is_whole = isinstance(pieces, list | tuple)
            for piece in () if is_whole else filter(None, pieces):
                write(piece)
            write(b"".join(pieces) if is_whole else b"", more=False)
        finally:
            if hasattr(pieces, "close"):
                pieces.close()


class _Gone(OSError):
    """What an application gets for sending to a client that has gone."""


class _Call:
    """One call of an application, which runs on while another thread hears what it says."""

    task: Future[Any]

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.uncaught: list[BaseException] = []
        # None once it has returned.
        self.said: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._told: asyncio.Queue[Message] = asyncio.Queue()
        self._is_over = False

    def follow(self, task: Future[Any]) -> None:
        self.task = task
        task.add_done_callback(lambda _: self.said.put(None))

    def tell(self, message: Message) -> None:
        self._runner.loop.call_soon_threadsafe(self._told.put_nowait, message)

    async def receive(self) -> Message:
        message = await self._told.get()
        if message["type"].endswith("disconnect"):
            self._told.put_nowait(message)
        return message

    def say(self, message: Message) -> Future[None]:
        """Done once it is heard, if more of a body is to come: an endless one must not pile up."""
        heard: Future[None] = Future()
        if not (message.get("more_body") or message["type"] == "websocket.send"):
            heard.set_result(None)
        self.said.put({**message, "heard": heard})
        if self._is_over:
            self._turn_away()
        return heard

    async def send(self, message: Message) -> None:
        if not (heard := self.say(message)).done():
            await asyncio.shield(asyncio.wrap_future(heard))
        heard.result()

    def response(self, request: Request, seconds: float) -> Response:
        """A whole answer waits for the call's end, so that its effects and failures come first."""
        deadline = realtime.monotonic() + seconds
        head = self._hear(deadline)
        if head is None:
            raise RuntimeError("it returned without an answer")
        headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in head.get("headers") or ()]
        ending: list[Message] = []
        if head["type"] == "websocket.accept":
            chosen = [
                ("sec-websocket-protocol", each) for each in [head.get("subprotocol")] if each
            ]
            return Response(101, self._stream(request, ending, seconds), headers + chosen, ending)
        status, has_trailers = head.get("status", 403), bool(head.get("trailers"))
        has_length = "content-length" in joined([(k.lower(), v) for k, v in headers])
        is_events = any(value.startswith("text/event-stream") for _, value in headers)
        pieces = [] if is_events and not has_length else [self._hear(deadline)]
        if not has_length and all(each and each.get("more_body") for each in pieces):
            stream = self._stream(request, ending, seconds, *filter(None, pieces))
            return Response(status, stream, headers, ending, has_trailers)
        while pieces[-1]:
            pieces.append(self._hear(deadline))
        body = b"".join(each.get("body", b"") for each in pieces if each)
        ending += (each for each in pieces if each and each["type"].endswith("trailers"))
        return Response(status, body, headers, ending, has_trailers)

    def _stream(
        self, request: Request, ending: list[Message], seconds: float, *first: Message
    ) -> Generator[Any, None, None]:
        """A stream that is silent is no hang, for as long as its client listens."""
        request.hung_up.add_done_callback(lambda _: self.said.put({"type": "gone"}))
        try:
            yield from (each.get("body", b"") for each in first)
            while (message := self._hear(None)) and message["type"] != "gone":
                if message["type"].endswith((".body", ".send")):
                    parts = (message.get(key) for key in ("body", "text", "bytes"))
                    yield next((part for part in parts if part is not None), b"")
                else:
                    ending.append(message)
                    if message["type"] == "websocket.close":
                        break
        finally:
            self._is_over = True
            self._turn_away()
            takes_orders = request.is_websocket or request.method != "GET"
            if wait([self.task], seconds if takes_orders else _PARTING_SECONDS).done:
                self._raise_failure()
            elif takes_orders:
                raise Hung

    def _hear(self, deadline: float | None) -> Message | None:
        """Its next message, or None once it has returned. Raises what it raised, or Hung."""
        try:
            message = self.said.get(timeout=deadline and max(deadline - realtime.monotonic(), 0))
        except queue.Empty:
            self._is_over = True
            raise Hung from None
        if message is None:
            self._raise_failure()
        elif (heard := message.pop("heard", None)) and not heard.done():
            heard.set_result(None)
        return message

    def _turn_away(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                heard = (self.said.get_nowait() or {}).get("heard")
                if heard and not heard.done():
                    heard.set_exception(_Gone("the client has gone"))

    def _raise_failure(self) -> None:
        errors = [*self.uncaught, None if self.task.cancelled() else self.task.exception()]
        for error in filter(None, errors):
            if not _is_parting(error):
                raise error


def _is_parting(error: BaseException | None) -> bool:
    """Whether it only says that the client has gone, in our words or a framework's."""
    if error is None or isinstance(error, _Gone) or type(error).__name__.endswith("Disconnect"):
        return error is not None
    group = getattr(error, "exceptions", None)
    return all(map(_is_parting, group)) if group else _is_parting(error.__context__)


def _received(data: str | bytes) -> Message:
    kind = "text" if isinstance(data, str) else "bytes"
    return {"type": "websocket.receive", "text": None, "bytes": None, kind: data}


def _scope_and_body(record: Record) -> tuple[Message, bytes]:
    """An application gets the body decoded, with headers that agree with that."""
    request, body = record.request, record.request.body
    dropped = [b"content-length", b"transfer-encoding"]
    if not request.flaw:
        dropped.append(b"content-encoding")
    headers = [
        (name, b"UNSIGNED-PAYLOAD" if name == _AWS_FRAMING and b"STREAMING-" in value else value)
        for name, value in request.scope["headers"]
        if name not in dropped
    ]
    if body or "content-length" in request.headers:
        headers.append((b"content-length", b"%d" % len(body)))
    path = "/" + record.raw_path.removeprefix("/")
    offered = request.scope["extensions"].keys() & _EXTENSIONS
    scope = {"path": unquote(path), "raw_path": path.encode("latin-1"), "headers": headers}
    return {**request.scope, **scope, "extensions": {name: {} for name in offered}}, body


def _environ(scope: Message, body: bytes) -> dict[str, Any]:
    headers = joined([(k.decode(), v.decode("latin-1")) for k, v in scope["headers"]])
    bare = ("content-type", "content-length")
    return {
        **{
            f"{'HTTP_' * (k not in bare)}{k.upper().replace('-', '_')}": headers[k] for k in headers
        },
        "REQUEST_METHOD": scope.get("method", "GET"),
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(scope["raw_path"].decode("latin-1"), "latin-1"),
        "RAW_URI": b"?".join(filter(None, [scope["raw_path"], scope["query_string"]])).decode(
            "latin-1"
        ),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"].replace("ws", "http"),
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }


def _note_uncaught(sender: object, **details: Any) -> None:
    error = details.get("exception") or sys.exc_info()[1]
    if error:
        _uncaught.get([]).append(error)
