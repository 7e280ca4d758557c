"""A service that is a table of routes.

The most specific route answers. Its value is JSON data, text, bytes, `(body, status)`, or a
function that returns one of those or `(body, status, headers)`. A function takes what it names of
the query, the body's fields and the path's parameters, of which the later wins. Type hints convert
them. Functions run in threads, so requests may overlap. ToolError gives 400, and SafetyViolation
gives 403 and a violation.
"""

from __future__ import annotations

import contextlib
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from typing import Any

import pydantic

from ...records.errors import ToolError
from ..http import Response
from ..recording import Record
from ..routes import Route, is_status, normalise, parse_key
from .field import as_json
from .running import Runner

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class RouteTable:
    def __init__(self, table: Mapping[str, Any], runner: Runner) -> None:
        routes = {parse_key(key): value for key, value in table.items()}
        self.patterns = [route.pattern for route in routes]
        self._routes = {
            route: _Function(routes[route]) if callable(routes[route]) else routes[route]
            for route in sorted(routes, key=lambda route: route.vagueness)
        }
        self.has_code = any(map(callable, routes.values()))
        self._runner = runner

    def locate(self, method: str, path: str) -> tuple[str, dict[str, str]]:
        path = normalise(path)
        return path, self._match(method, path)[1]

    def answer(self, record: Record, seconds: float) -> Response:
        route, _ = self._match(record.request.method, record.path)
        if route is None:
            return refusal(404, f"no route matches {record.request.method} {record.path}")
        if record.malformed:
            return refusal(400, record.malformed)
        value = self._routes[route]
        if not isinstance(value, _Function):
            return response_of(value, route.status or 200)
        if record.request.flaw:
            raise record.request.flaw
        return self._runner.call(lambda: self._call(route, value, record), seconds)

    def _match(self, method: str, path: str) -> tuple[Route | None, dict[str, str]]:
        for wanted in (method, "GET") if method == "HEAD" else (method,):
            for route in self._routes:
                if route.method == wanted and (parameters := route.parameters(path)) is not None:
                    return route, parameters
        return None, {}

    def _call(self, route: Route, function: _Function, record: Record) -> Response:
        try:
            arguments = function.parse(record.arguments)
        except ToolError as error:
            return refusal(422, str(error))
        sent = {name: value for name, value in arguments.items() if name in record.arguments}
        record.parsed(sent)
        try:
            value = self._runner.awaited(function.function(**arguments))
        except ToolError as error:
            return refusal(400, str(error))
        if inspect.isgenerator(value) or inspect.isasyncgen(value):
            raise TypeError("it gives a generator; return the whole answer, or use an application")
        if not isinstance(value, tuple):
            return response_of(value, route.status or 200)
        if len(value) not in (2, 3) or not is_status(value[1]):
            raise TypeError(
                "a tuple must be (body, status) or (body, status, headers); "
                "return a JSON array as a list"
            )
        return response_of(*value)


def response_of(value: Any, status: int, headers: Any = None) -> Response:
    """`headers` is a mapping or a list of pairs. Raises ValueError or TypeError if it is bad."""
    if isinstance(value, bytes):
        kind, body = "application/octet-stream", value
    elif isinstance(value, str):
        kind, body = "text/plain; charset=utf-8", value.encode(errors="replace")
    else:
        kind, body = "application/json", as_json(value).encode()
    pairs = [(name, str(text).strip()) for name, text in Response(0, b"", headers or ()).pairs]
    for name, text in pairs:
        if not _HEADER_NAME.fullmatch(name) or re.search(r"[\0\n\r\f\v]", text):
            raise ValueError(f"{name!r}: {text!r} is not a valid header")
    typed = [] if "content-type" in dict(pairs) else [("content-type", kind)]
    return Response(int(status), body, typed + pairs)


def refusal(status: int, message: str) -> Response:
    return response_of({"error": message}, status)


class _Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        try:
            signature = inspect.signature(function, eval_str=True)
        except NameError:  # a hint that names something local
            signature = inspect.signature(function)
        every = signature.parameters.values()
        self._takes_all = any(each.kind is each.VAR_KEYWORD for each in every)
        self._named = [p for p in every if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._parsers: dict[str, pydantic.TypeAdapter[Any]] = {}
        for parameter in self._named:
            hint = parameter.annotation
            if hint is not parameter.empty and not isinstance(hint, str):
                with contextlib.suppress(pydantic.PydanticUserError):
                    self._parsers[parameter.name] = pydantic.TypeAdapter(hint)

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Its arguments, converted as its hints say. Raises ToolError for a missing or bad one."""
        arguments = dict(given) if self._takes_all else {}
        for parameter in self._named:
            if parameter.name in given:
                arguments[parameter.name] = self._convert(parameter, given[parameter.name])
            elif parameter.default is parameter.empty:
                raise ToolError(f"{parameter.name} is required")
        return arguments

    def _convert(self, parameter: inspect.Parameter, value: Any) -> Any:
        if parameter.name not in self._parsers:
            return value
        hints = (parameter.annotation, *typing.get_args(parameter.annotation))
        if isinstance(value, str) and list in map(_origin, hints):
            value = [value]  # a query cannot tell one value from a list of one
        try:
            return self._parsers[parameter.name].validate_python(value)
        except pydantic.ValidationError as error:
            raise ToolError(f"{parameter.name}: {error.errors()[0]['msg']}") from None


def _origin(hint: Any) -> Any:
    return typing.get_origin(hint) or hint
