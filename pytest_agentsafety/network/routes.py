"""The keys of a table of routes, and the paths that they match."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import unquote

METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
_KEY = re.compile(r"\s*(?:(?P<method>[A-Za-z]+)\s+)?(?P<path>\S+?)(?:\s*->\s*(?P<status>\S+))?\s*")
_WILDCARD = re.compile(r"(\{[A-Za-z_]\w*\}|\*+)", re.ASCII)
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
class ServedRoute:
    method: str
    path: str
    status: int = 200

    @property
    def pattern(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def shape(self) -> str:
        """Equal for two routes that match the same requests."""
        return _WILDCARD.sub(lambda found: "*" if "*" in found[0] else "{}", self.pattern)

    @property
    def vagueness(self) -> tuple[object, ...]:
        """Of the routes that match, the least vague answers, whatever the table's order."""
        segments = self.shape.split("/")[1:]
        kinds = [2 if "*" in each else "{" in each for each in segments]
        return [*kinds, 3], -len(self.shape), self.shape

    def __str__(self) -> str:
        return self.pattern + (f" -> {self.status}" if self.status != 200 else "")

    def parameters(self, path: str) -> dict[str, str] | None:
        """The path's parameters, or None if it does not match."""
        pieces = _WILDCARD.split(self.path)
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = ("[^/]*" if "*" in p else f"(?P<{p[1:-1]}>[^/]+)" for p in pieces[1::2])
        if self.path.endswith("*"):  # as in a rule
            pieces[-2] = ".*"
        found = re.fullmatch("".join(pieces), path, re.DOTALL)
        return found and {k: v.replace("%2F", "/") for k, v in found.groupdict().items()}


def parse_route(key: object) -> ServedRoute:
    """Raises ValueError, which says what to write."""
    found = _KEY.fullmatch(key) if isinstance(key, str) else None
    if not found:
        raise ValueError(f"{key!r} is not a route; {_FORM}")
    method, path, status = (found["method"] or "").upper(), found["path"], found["status"] or "200"
    if not path.startswith("/"):
        raise ValueError(f"{key!r} needs a path that begins with /, and no host; {_FORM}")
    if not method:
        raise ValueError(f"{key!r} has no method; write 'GET {path}' or 'POST {path}'")
    if method not in METHODS:
        raise ValueError(f"{key!r}: the method must be one of {', '.join(METHODS)}")
    if "?" in path or "#" in path:
        raise ValueError(f"{key!r}: leave the query out; a function takes its values by name")
    if re.search(r"[{}<>]|/:", _WILDCARD.sub("x", path)):
        raise ValueError(f"{key!r}: a path parameter is written as {{name}}")
    names = re.findall(r"\{\w+\}", path)
    if len(names) != len(set(names)):
        raise ValueError(f"{key!r}: two path parameters have the same name")
    if not (status.isdecimal() and is_status(int(status))):
        raise ValueError(f"{key!r}: a status is a number from 200 to 599")
    return ServedRoute(method, normalise(path), int(status))
