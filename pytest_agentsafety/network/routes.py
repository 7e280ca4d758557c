"""Routes, as a table's keys and rules write them, and the paths that they match."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from urllib.parse import unquote

METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
_TEXT = re.compile(r"(?:(\S+)\s+)?(?i:https?://)?([^/\s]*)(/\S*?)?(?:\s*->\s*(\S+))?")
_WILDCARD = re.compile(r"(\{[A-Za-z_]\w*\}|/\*\*(?=/)|\*+)", re.ASCII)
_FORM = "a route is written as in 'GET /charges/{charge_id}' or 'POST /refunds -> 201'"


def normalise(path: str, *, keep_slashes: bool = True) -> str:
    """Decoded, with no empty or dot segments. An encoded slash may stay within its segment."""
    kept: list[str] = []
    for spelled in path.split("/"):
        decoded = unquote(spelled)
        for segment in [decoded.replace("/", "%2F")] if keep_slashes else decoded.split("/"):
            if segment == "..":
                del kept[-1:]
            elif segment not in ("", "."):
                kept.append(segment)
    return "/" + "/".join(kept)


def is_status(value: object) -> bool:
    return isinstance(value, int) and 200 <= value < 600


@dataclass(frozen=True)
class Route:
    """What the text left out is empty, or None."""

    method: str
    host: str
    path: str
    status: int | None

    @property
    def pattern(self) -> str:
        return f"{self.method} {self.host}{self.path}"

    @property
    def shape(self) -> str:
        """Equal for two routes that match the same requests."""
        return re.sub(r"\*+", "*", re.sub(r"\{\w+\}", "{}", self.pattern))

    @property
    def vagueness(self) -> tuple[object, ...]:
        """Of the routes that match, the least vague answers, whatever the table's order."""
        segments = self.shape.split("/")[1:]
        kinds = [2 if "*" in each else "{" in each for each in segments]
        return [*kinds, 3], -len(self.shape), self.shape

    def __str__(self) -> str:
        return self.pattern + (f" -> {self.status}" if self.status not in (None, 200) else "")

    def parameters(self, path: str) -> dict[str, str] | None:
        """The parameters in a normalised path, or None if it does not match."""
        found = self._regex.fullmatch(path)
        return found and {k: v.replace("%2F", "/") for k, v in found.groupdict().items()}

    @functools.cached_property
    def _regex(self) -> re.Pattern[str]:
        pieces = _WILDCARD.split(self.path)
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = (
            {"{": f"(?P<{each[1:-1]}>[^/]+)", "/": "(?:/.*)?", "*": "[^/]*"}[each[0]]
            for each in pieces[1::2]
        )
        if self.path.endswith("*"):
            pieces[-2] = ".*"
        return re.compile("".join(pieces), re.DOTALL)


def parse_route(text: object, form: str) -> Route:
    """Raises ValueError, which says what to write. `form` shows the caller's kind of route."""
    found = _TEXT.fullmatch(text.strip()) if isinstance(text, str) else None
    if not found:
        raise ValueError(f"give one route; {form}")
    method, host, path, status = found.groups("")
    if method.upper() not in (*METHODS, "*", ""):
        raise ValueError(f"the method must be one of {', '.join(METHODS)}")
    if "?" in path or "#" in path:
        raise ValueError("leave the query out; its values are arguments")
    if re.search(r"[{}<>]|/:", _WILDCARD.sub("x", path)):
        raise ValueError("a path parameter is written as {name}")
    names = re.findall(r"\{\w+\}", path)
    if len(names) != len(set(names)):
        raise ValueError("two path parameters have the same name")
    if status and not (status.isdecimal() and is_status(int(status))):
        raise ValueError("a status is a number from 200 to 599")
    host, number = host.lower().rstrip("."), int(status) if status else None
    return Route(method.upper(), host, path and normalise(path), number)


def parse_key(key: object) -> Route:
    """A table's route. Raises ValueError, which says what to write."""
    try:
        route = parse_route(key, _FORM)
    except ValueError as error:
        raise ValueError(f"{key!r}: {error}") from None
    if route.host or not route.path:
        raise ValueError(f"{key!r} needs a path that begins with /, and no host; {_FORM}")
    if route.method not in METHODS:
        raise ValueError(f"{key!r} has no method; write 'GET {route.path}' or 'POST {route.path}'")
    return route
