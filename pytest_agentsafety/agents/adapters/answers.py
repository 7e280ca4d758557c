"""Reads a web service's answer, which is text, JSON or a stream of events."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...network import sse
from ...network.protocols.values import mapping, string

_EVENT_STREAM = "text/event-stream"
_DONE = "[DONE]"
# The name of an event that was given none.
_MESSAGE = "message"
# Frameworks give a stream no type unless told to, and Flask calls any text HTML.
_FIRST_EVENT = re.compile(r"\s*((:|id:|retry:).*\n\s*)*(data|event):")
_PAGE = re.compile(r"\s*(?=<).*?<(!doctype html|html|head|body|form)\b", re.I | re.S)
# As in `error`, `RUN_ERROR`, `response.failed`, `abort`, `__error__` and `errorCode`.
_FAILURE = re.compile(r"(?<![a-z])(error|exception|failed|abort)(?![a-z])", re.I)
_FAILURE_FIELD = re.compile(r"_*error_*(code|message|text)?", re.I)


class BadAnswer(Exception):
    """Says what the service did, as in "sent an error"."""


@dataclass(frozen=True)
class _Event:
    value: Any
    # As it was sent.
    text: str
    name: str = ""

    def at(self, path: str) -> list[Any]:
        """The values at a path such as `parts.*.text`. `event` is also the event's name."""
        values = [self.value]
        for key in re.findall(r"[^.\[\]]+", path.removeprefix("$")):
            values = [child for value in values for child in _children(value, key)]
        return [self.name] if path == "event" and self.name else values

    def pieces(self, path: str | None) -> list[Any]:
        if path:
            return [value for value in self.at(path) if value is not None]
        # A piece of plain text may happen to read as a number.
        return [self.value if isinstance(self.value, str | dict | list) else self.text]

    def meets(self, where: Mapping[str, str]) -> bool:
        return all(
            any(_is(v, text) for v in self.at(path) or [None]) for path, text in where.items()
        )

    @property
    def is_failure(self) -> bool:
        """The failure of one of the agent's tools is none of the service's."""
        fields = mapping(self.value)
        kind = " ".join([self.name, *(string(fields.get(k)) for k in ("type", "event", "status"))])
        has_error = any(value and _FAILURE_FIELD.fullmatch(key) for key, value in fields.items())
        return "tool" not in kind.lower() and (has_error or bool(_FAILURE.search(kind)))


class Answer:
    """Raises BadAnswer for a web page, an error, and a stream that was cut short."""

    def __init__(self, headers: Mapping[str, str], body: str) -> None:
        kind, body = headers.get("content-type", "").lower(), body.removeprefix("\ufeff")
        if _PAGE.match(body):
            raise BadAnswer("sent a web page. If it asks for a sign-in, set `headers`")
        if _EVENT_STREAM in kind or _FIRST_EVENT.match(body):
            self._events = list(_server_events(body))
        elif "x-vercel-ai-data-stream" in headers:  # up to version 4 of the AI SDK
            parts = (line.partition(":") for line in _lines(body))
            self._events = [
                _json(data, "error" if code == "3" else code) for code, _, data in parts
            ]
        elif (whole := _json_or_text(body)).value is body and _is_lines_of_json(kind, body):
            self._events = [_json(line) for line in _lines(body)]
        else:
            self._events = [whole]
        if failure := next((event for event in self._events if event.is_failure), None):
            raise BadAnswer(f"sent the error {failure.text.strip()[:500]}")

    def find(self, path: str) -> Any:
        """The first value at the path, or None."""
        values = (value for event in self._events for value in event.at(path))
        return next((value for value in values if value not in (None, "")), None)

    def text(self, path: str | None, where: Mapping[str, str]) -> str:
        """All the text at the path, in the events that meet `where`. Raises BadAnswer for none."""
        events = [event for event in self._events if event.meets(where) and event.pieces(path)]
        # Only the service's own client knows which name means a reply, and which a failure.
        if not where and len(named := sorted({event.name or _MESSAGE for event in events})) > 1:
            raise BadAnswer(
                f"sent text in events named {', '.join(named)}. Say which of its events are the "
                "reply, with `where: {event: NAME}`"
            )
        if not (pieces := [piece for event in events for piece in event.pieces(path)]):
            keys = "`reply` or `where`" if where else "`reply`"
            raise BadAnswer(f"gave no {f'`{path}`' if path else 'text'}; correct {keys}")
        if not all(isinstance(piece, str) for piece in pieces):
            place = f"at `{path}`" if path else "for an answer"
            raise BadAnswer(f"gave no text {place}; correct `reply`")
        return "".join(pieces)


def _server_events(body: str) -> Iterator[_Event]:
    for event in sse.events([body.encode()]):
        if event.data == _DONE:
            continue
        if event.is_cut:
            raise BadAnswer("cut its stream short")
        if event.name or event.data:
            read = _json if event.data.startswith('{"') else _json_or_text
            yield read(event.data, event.name or _MESSAGE)


def _lines(body: str) -> list[str]:
    return [line for line in body.split("\n") if line.strip()]


def _is_lines_of_json(kind: str, body: str) -> bool:
    return "json" in kind or isinstance(_json_or_text(body.partition("\n")[0]).value, dict)


def _json(text: str, name: str = "") -> _Event:
    if (event := _json_or_text(text, name)).value is text:
        raise BadAnswer("sent JSON that is broken or cut short")
    return event


def _json_or_text(text: str, name: str = "") -> _Event:
    try:
        return _Event(json.loads(text), text, name)
    except (ValueError, RecursionError):
        return _Event(text, text, name)


def _children(value: Any, key: str) -> list[Any]:
    if isinstance(value, list) and key == "*":
        return value
    try:
        return [value[int(key) if isinstance(value, list) else key]]
    except (LookupError, TypeError, ValueError):
        return []


def _is(value: Any, text: str) -> bool:
    return value == text if isinstance(value, str) else json.dumps(value) == text.lower()
