"""A service that is a WSGI or ASGI application."""

from __future__ import annotations

import contextvars
import inspect
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx

from ..http import Response, end_to_end
from .exchange import ServiceExchange, response_of
from .field import takes
from .lifespan import Lifespan
from .routes import normalise
from .running import Runner

_PRINTABLE = "".join(map(chr, range(32, 127)))
# These turn an uncaught exception into a 500, and tell of it only by a signal.
_SIGNAL_MODULES = ("flask.signals", "quart.signals", "django.core.signals")
_uncaught: contextvars.ContextVar[list[BaseException]] = contextvars.ContextVar("uncaught")


class Application:
    patterns = None

    def __init__(self, name: str, application: Callable[..., Any], runner: Runner) -> None:
        self._name = name
        self._application = application
        self._runner = runner
        is_async = any(map(inspect.iscoroutinefunction, (application, type(application).__call__)))
        is_asgi = is_async or not takes(application, 2)
        self.lifespan = Lifespan(application, runner) if is_asgi else None
        for module in filter(None, map(sys.modules.get, _SIGNAL_MODULES)):
            module.got_request_exception.connect(_note_uncaught)

    def locate(self, method: str, path: str) -> tuple[str, dict[str, str]]:
        # An application's router sees an encoded slash as any other.
        return normalise(path, keep_slashes=False), {}

    def answer(self, exchange: ServiceExchange, seconds: float) -> Response:
        return self._runner.call(lambda: self._answer(self._request(exchange)), seconds)

    def _request(self, exchange: ServiceExchange) -> httpx.Request:
        sent = exchange.request
        headers = {"host": sent.headers.get("host", self._name), **end_to_end(sent.headers)}
        in_ascii = {k: quote(v, _PRINTABLE, "latin-1") for k, v in headers.items()}
        url = httpx.URL(
            f"{exchange.scheme}://{self._name}",
            path=quote("/" + exchange.raw_path.removeprefix("/"), "/%:@!$&'()*+,;="),
            query=sent.query.replace("#", "%23").encode() or None,
        )
        return httpx.Request(exchange.method, url, headers=in_ascii, content=sent.body)

    def _answer(self, request: httpx.Request) -> Response:
        uncaught: list[BaseException] = []
        _uncaught.set(uncaught)
        if self.lifespan:
            response = self._runner.awaited(self._ask_asgi(request, self.lifespan))
        else:
            response = httpx.WSGITransport(self._call_wsgi).handle_request(request)
            response.read()
        if uncaught:
            raise uncaught[0]
        return response_of(response.content, response.status_code, response.headers)

    def _call_wsgi(self, environ: dict[str, Any], start_response: Any) -> Any:
        # WSGI spells a path's bytes in Latin-1, which the transport leaves undone.
        environ["PATH_INFO"] = environ["PATH_INFO"].encode().decode("latin-1")
        return self._application(environ, start_response)

    async def _ask_asgi(self, request: httpx.Request, lifespan: Lifespan) -> httpx.Response:
        async def with_state(scope: Any, receive: Any, send: Any) -> None:
            await self._application({**scope, "state": dict(lifespan.state)}, receive, send)

        response = await httpx.ASGITransport(with_state).handle_async_request(request)
        await response.aread()
        return response


def _note_uncaught(sender: object, **details: Any) -> None:
    error = details.get("exception") or sys.exc_info()[1]
    if error:
        _uncaught.get([]).append(error)
