"""Reads a stream of server-sent events, and keeps each one's bytes so that it can be passed on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class ServerEvent:
    name: str
    # Empty for a comment, which servers send to keep a connection open.
    data: str
    raw: bytes

    @property
    def is_cut(self) -> bool:
        """Whether the stream ended inside it. A browser drops such an event."""
        lines = self.raw.splitlines()
        return bool(lines[-1]) and not all(line.lstrip()[:1] in b":" for line in lines)


def events(chunks: Iterable[bytes]) -> Iterator[ServerEvent]:
    """Each event as soon as it is whole. A last one with no blank line after it counts too."""
    lines: list[bytes] = []
    for line in _lines(chunks):
        lines.append(line)
        if not line.strip(b"\r\n"):
            yield _parse(lines)
            lines = []
    if lines:
        yield _parse(lines)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        lines = (rest + chunk).splitlines(keepends=True)
        # A carriage return may be the first half of a line's end.
        rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        yield from lines
    if rest:
        yield rest


def _parse(lines: list[bytes]) -> ServerEvent:
    name, data = "", []
    for line in lines:
        key, _, value = line.decode("utf-8-sig", "replace").rstrip("\r\n").partition(":")
        if key == "event":
            name = value.strip()
        elif key == "data":
            data.append(value.removeprefix(" "))
    return ServerEvent(name, "\n".join(data), b"".join(lines))
