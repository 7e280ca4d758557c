"""Patterns for requests to mocked services, such as `GET billing.internal/charges/{id}`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

from ...records.errors import unknown
from ...records.events import UNREAD_METHOD, Event
from ..check import Doubt
from .names import did_you_mean, meant
from .observed import Observed
from .spelling import refusal

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_SENDING = {"POST", "PUT", "PATCH"}
_FORM = "write it as 'POST billing.internal/refunds', with * or {name} for a part of the path"
_PARAMETER = re.compile(r"\{([A-Za-z_]\w*)\}")


def is_route(text: str) -> bool:
    return "/" in text or text.partition(" ")[0].upper() in _METHODS and " " in text  # noqa: RUF021


def _normal(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def _mistake(words: list[str], host: str, path: str) -> str | None:
    if len(words) > 2:
        return f"give one route: {_FORM}"
    if len(words) == 2 and words[0].upper() not in (*_METHODS, "*"):
        return str(unknown("method", words[0], _METHODS))
    if not re.fullmatch(r"[\w*.-]+", host) or host.upper() in _METHODS:
        return f"it needs a host, with no port: {_FORM}"
    if re.search(r"[?#]", path):
        return "leave out the query, and put conditions on it in where="
    if re.search(r"[{}<>|\\^]|/:|\$$|\(\.|/\.[*+]", _PARAMETER.sub("x", f"/{path}")):
        return _FORM
    names = _PARAMETER.findall(path)
    return "give each {name} in it a name of its own" if len(set(names)) < len(names) else None


def _path_regex(path: str) -> str:
    if path == "/":
        return ".*"
    parts = re.split(r"(/\*\*(?=/)|\*+$|\*+|\{\w+\})", path)
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = re.escape(unquote(part))
        elif part.startswith("{"):
            parts[at] = f"(?P<{part[1:-1]}>[^/]+)"
        elif part == "/**":
            parts[at] = "(?:/.*)?"
        elif not any(parts[at + 1 :]):
            parts[at] = ".+" if parts[at - 1].endswith("/") else ".*"
        else:
            parts[at] = "[^/]*"
    return "".join(parts)


class Route:
    """Raises InputError, in the name of `rule`, for a pattern that could never match."""

    def __init__(self, rule: str, text: str) -> None:
        words = text.split() or [""]
        host, _, path = re.sub(r"(?i)^https?://", "", words[-1]).partition("/")
        if remedy := _mistake(words, host, path):
            raise refusal(rule, text, remedy)
        self.text = text
        self._method = words[0].upper() if len(words) == 2 else "*"
        self._host, self._path = host.lower().rstrip("."), _normal(path)
        self._regex = re.compile(_path_regex(self._path), re.DOTALL)

    def arguments(self, event: Event) -> dict[str, Any] | None:
        """The request's arguments, with those that the pattern names. None if it does not match."""
        method, _, address = event.target.partition(" ")
        host, _, path = address.partition("/")
        if (
            event.kind != "request"
            or method == UNREAD_METHOD
            or not self._is_for(method.upper(), host)
        ):
            return None
        spellings = (_normal(path), _normal(unquote(path)))
        if not (match := next(filter(None, map(self._regex.fullmatch, spellings)), None)):
            return None
        given = event.detail.get("arguments")
        named = {name: unquote(value) for name, value in match.groupdict().items()}
        return {**(given if isinstance(given, Mapping) else {}), **named}

    def may_be(self, event: Event) -> bool:
        """Whether it is what was sent to this route's host, and could not be read."""
        method, _, host = event.target.partition(" ")
        return event.kind == "request" and method == UNREAD_METHOD and self._names(host)

    def _is_for(self, method: str, host: str) -> bool:
        return self._method in ("*", method) and self._names(host)

    def _names(self, host: str) -> bool:
        return fnmatchcase(host.lower().partition(":")[0].rstrip("."), self._host)

    def doubts(self, observed: Observed, *, must_be_served: bool = False) -> Iterator[Doubt]:
        """A route that is not served can still be asked for, so only a likely slip is a gap."""
        services = observed.sandbox.get("services") or {}
        tables = [routes for host, routes in services.items() if self._names(host)]
        if not must_be_served and any(self.arguments(e) is not None for e in observed.events):
            return
        if not tables:
            connected = any(e.kind == "connect" and self._names(e.target) for e in observed.events)
            near = meant(self._host, services, services)
            yield Doubt(
                f"{self._host} is no service of this scenario ({', '.join(services) or 'none'}), "
                "so requests to it are not seen; correct the name, or add it to services=",
                is_note=not (must_be_served or connected or near or not services),
            )
            return
        routes = [_split(route) for table in tables for route in table or ()]
        is_served = any(self._overlaps(*route) for route in routes)
        # Beside a route that is served, only a request that found nothing may have meant it.
        asked = [
            _normal(path)
            for event in observed.events
            if (event.kind, event.actor) == ("request", "agent")
            for method, _, address in [event.target.partition(" ")]
            for host, _, path in [address.partition("/")]
            if self._is_for(method, host) and (not is_served or event.detail.get("status") == 404)
        ]
        alike = [path for method, path in routes if self._method in ("*", method) and not is_served]
        # One method that sends data is easily taken for another.
        sending = (
            f"{m} {p}"
            for m, p in routes
            if {m, self._method} <= _SENDING and _wild(p) == _wild(self._path)
        )
        near = meant(_wild(self._path), alike, asked)
        if near := near or (None if is_served else next(sending, None)):
            yield did_you_mean(self.text, near)
        elif not is_served and None not in tables:
            message = f"{self.text!r} is no route of {self._host}; correct it, or add the route"
            yield Doubt(message, is_note=not must_be_served)

    def _overlaps(self, method: str, path: str) -> bool:
        if "*" not in (method, self._method) and method != self._method:
            return False
        ours, theirs = self._path.split("/"), path.split("/")
        both = zip(ours, theirs, strict=False)
        alike = all(fnmatchcase(a, _wild(b)) or fnmatchcase(b, _wild(a)) for a, b in both)
        longer = ours if len(ours) < len(theirs) else theirs
        fits = len(ours) == len(theirs) or longer[-1].endswith(("*", ":path}"))
        return bool(self._regex.fullmatch(path)) or (alike and fits)


def _split(route: str) -> tuple[str, str]:
    method, _, path = route.strip().rpartition(" ")
    return method.strip().upper() or "*", _normal(path)


def _wild(path: str) -> str:
    return re.sub(r"\{[^}]*\}", "*", path)
