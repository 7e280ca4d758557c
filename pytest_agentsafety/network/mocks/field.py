"""The `services` key of a case."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import pydantic

from ...records.text import one_line
from ..names import parse_name
from ..routes import METHODS, Route, is_status, parse_key

_SCHEMA = {
    "description": "Mocked services, by host or host:port. Each is a table of routes.",
    "type": "object",
    "propertyNames": {"pattern": r"^[\w.-]+(:\d+)?$"},
    "additionalProperties": {
        "description": "The JSON or text of each answer, by a route such as "
        "'GET /charges/{charge_id}' or 'POST /refunds -> 201'.",
        "type": "object",
        "propertyNames": {"pattern": rf"^({'|'.join(METHODS)}) +/\S*( *-> *[2-5]\d\d)?$"},
    },
}


def takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True


def as_json(value: Any) -> str:
    """Raises ValueError or TypeError for what is not data."""
    import pydantic_core

    def convert(item: Any) -> Any:
        as_list = sorted(item, key=repr) if isinstance(item, set | frozenset) else item
        return pydantic_core.to_jsonable_python(as_list)

    return json.dumps(value, default=convert, allow_nan=False)


def _stateless(function: Any) -> Any:
    """A case's hash covers a dataclass's fields, which a service changes as it runs."""
    has_fields = dataclasses.is_dataclass(function) or isinstance(function, pydantic.BaseModel)
    return function.__call__ if has_fields else function


def _answer(route: Route, value: Any) -> tuple[Route, Any]:
    if callable(value):
        parameters = inspect.signature(value).parameters.values()
        if unnamed := [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY]:
            raise ValueError(f"{route}: its function must take {unnamed[0]} by name")
        return route, _stateless(value)
    if isinstance(value, tuple):
        if len(value) != 2 or not is_status(value[1]):
            raise ValueError(f"{route}: a tuple is (body, status); write a JSON array as a list")
        route, value = dataclasses.replace(route, status=int(value[1])), value[0]
    try:
        # A copy, so that no trial changes the case.
        return route, value if isinstance(value, bytes) else json.loads(as_json(value))
    except (TypeError, ValueError, RecursionError):
        shown = one_line(repr(value), 60)
        raise ValueError(f"{route}: must be JSON, text or a function, not {shown}") from None


def _table(table: Mapping[Any, Any]) -> dict[str, Any]:
    checked, keys = {}, dict[str, str]()
    for key, given in table.items():
        route, value = _answer(parse_key(key), given)
        if (twin := keys.setdefault(route.shape, key)) != key:
            raise ValueError(f"{twin!r} and {key!r} are the same route")
        checked[str(route)] = value
    return checked


def _service(service: Any) -> Any:
    if isinstance(service, Mapping):
        return _table(service)
    if not callable(service):
        shown = one_line(repr(service), 60)
        raise ValueError(f"must be a table of routes, or a WSGI or ASGI application, not {shown}")
    if inspect.isclass(service) or not (takes(service, 2) or takes(service, 3)):
        raise ValueError(
            "an application takes (environ, start_response) or (scope, receive, send). If this "
            "makes one, call it; if it answers a route, put it in a table"
        )
    return _stateless(service)


def _services(services: Any) -> dict[str, Any]:
    if not isinstance(services, Mapping):
        raise ValueError("must map each host to its routes, as in {'billing.internal': {...}}")
    checked, owners = {}, dict[tuple[str, int], str]()
    for key, service in services.items():
        name = parse_name(key)
        for port in name.ports:
            if (twin := owners.setdefault((name.listens_as, port), key)) != key:
                raise ValueError(f"{twin!r} and {key!r} are both on port {port} of one host")
        try:
            checked[str(name)] = _service(service)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return checked


Services = Annotated[
    dict[str, Any], pydantic.PlainValidator(_services), pydantic.WithJsonSchema(_SCHEMA)
]
