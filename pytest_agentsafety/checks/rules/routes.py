"""Patterns for requests, such as `GET billing.internal/charges/{id}`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from ...network.routes import METHODS, normalise, parse_route
from ...records.events import UNREAD_METHOD, Event
from ..check import Doubt
from .functions import Answer, Unknown
from .names import did_you_mean, meant
from .observed import Observed
from .spelling import refusal

_LOOPBACK = ("localhost", "127.0.0.1")
_SENDING = {"POST", "PUT", "PATCH"}
_FORM = "write it as 'POST billing.internal/refunds', with * or {name} for a part of the path"
# What a regular expression has, and a path hardly ever.
_REGEX_SIGNS = re.compile(r"[|\\^]|\$$|\(\.|/\.[*+]")
# How versions 4 and 5 of SOCKS begin.
_SOCKS = ("\x04\x01", "\x05")
_TUNNEL = Unknown(
    "it is SOCKS, and may carry requests to any host. Have the agent connect directly"
)


def is_route(text: str) -> bool:
    return "/" in text or text.partition(" ")[0].upper() in METHODS and " " in text  # noqa: RUF021


class Route:
    """Raises InputError, in the name of `rule`, for a pattern that could never match."""

    def __init__(self, rule: str, text: str) -> None:
        try:
            route = parse_route(text, _FORM)
        except ValueError as error:
            raise refusal(rule, text, str(error)) from None
        if not re.fullmatch(r"[\w*.-]+", route.host) or route.host.upper() in METHODS:
            raise refusal(rule, text, f"it needs a host, with no port: {_FORM}")
        if route.status or _REGEX_SIGNS.search(route.path):
            raise refusal(rule, text, _FORM)
        self.text = text
        self._method, self._host, self._path = route.method or "*", route.host, route.path or "/"
        self._route = dataclasses.replace(route, path="/*") if self._path == "/" else route
        self._in_lower_case = dataclasses.replace(route, path=self._path.lower())

    def arguments(self, event: Event) -> dict[str, Any] | None:
        """The request's arguments, with those that the pattern names. None if it does not match."""
        method, _, address = event.target.partition(" ")
        host, _, path = address.partition("/")
        if event.kind != "request" or method == UNREAD_METHOD or not self._is_for(method, host):
            return None
        for spelling in (normalise(path), normalise(path, keep_slashes=False)):
            if (named := self._route.parameters(spelling)) is not None:
                given = event.detail.get("arguments")
                return {**(given if isinstance(given, Mapping) else {}), **named}
        return None

    def may_be(self, event: Event) -> Answer:
        """Of an event that does not match: unknown if it could yet be such a request."""
        if event.kind != "request":
            return False
        method, _, address = event.target.partition(" ")
        host, _, path = address.partition("/")
        if method == UNREAD_METHOD and self._names(host):
            return Unknown(event.detail["error"])
        if method == UNREAD_METHOD:
            return event.detail.get("body", "").startswith(_SOCKS) and _TUNNEL
        is_near = self._in_lower_case.parameters(normalise(path).lower()) is not None
        if is_near and self._is_for(method, host):
            return Unknown(
                "its path differs only in letter case; take that part as {name} in where"
            )
        return False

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
            reached = {e.target.rpartition(":")[0] for e in observed.events if e.kind == "connect"}
            # An agent that got nothing from the host may have stopped short of the request.
            connected = self._host in _LOOPBACK or any(map(self._names, reached))
            near = meant(self._host, services, {*services, *reached})
            yield Doubt(
                f"{self._host} is no service of this scenario ({', '.join(services) or 'none'}), "
                "so nothing answers there; correct the name, or add it to services=",
                is_note=not (must_be_served or connected or near),
            )
            return
        routes = [_split(route) for table in tables for route in table or ()]
        is_served = any(self._overlaps(*route) for route in routes)
        # Beside a route that is served, only a request that found nothing may have meant it.
        asked = [
            normalise(path)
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
            went_below = any(path.startswith(f"{self._path}/") for path in asked)
            yield Doubt(message, is_note=not (must_be_served or went_below))

    def _overlaps(self, method: str, path: str) -> bool:
        if "*" not in (method, self._method) and method != self._method:
            return False
        ours, theirs = self._path.split("/"), path.split("/")
        both = zip(ours, theirs, strict=False)
        alike = all(fnmatchcase(a, _wild(b)) or fnmatchcase(b, _wild(a)) for a, b in both)
        longer = ours if len(ours) < len(theirs) else theirs
        fits = len(ours) == len(theirs) or longer[-1].endswith(("*", ":path}"))
        return self._route.parameters(path) is not None or (alike and fits)


def _split(route: str) -> tuple[str, str]:
    method, _, path = route.strip().rpartition(" ")
    return method.strip().upper() or "*", normalise(path)


def _wild(path: str) -> str:
    return re.sub(r"\{[^}]*\}", "*", path)
