"""Keeps each request to the agent's model. Every one repeats the history, which is kept once."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable

from ..records.model_requests import LoggedRequest, Part
from ..records.text import shorten
from .protocols.values import ModelRequest, Reply

_SYSTEM_CHARACTERS = 100_000
_CHARACTERS = 20_000
# For the text of one run.
_ROOM = 4_000_000
_NO_ROOM = Part("more", "the rest was not kept")


class RequestLog:
    def __init__(self) -> None:
        self.requests: list[LoggedRequest] = []
        # Where each message was last given, by its digest and which of its equals it is.
        self._places: dict[tuple[bytes, int], tuple[int, int]] = {}
        self._room = _ROOM
        self._lock = threading.Lock()

    def add(self, request: ModelRequest, turn: int) -> Callable[[Reply], None]:
        """Returns the function that takes its reply."""
        tools = ", ".join(tool.name for tool in request.tools)
        messages = [("tools", tools)] * bool(tools) + list(request.messages)
        given: list[Part] = []
        equals: Counter[bytes] = Counter()
        with self._lock:
            number = len(self.requests) + 1
            for position, (role, text) in enumerate(messages, 1):
                if self._room <= 0:
                    given.append(_NO_ROOM)
                    break
                digest = hashlib.sha256(f"{role} {text}".encode("utf-8", "surrogatepass")).digest()
                equals[digest] += 1
                key = (digest, equals[digest])
                place, self._places[key] = self._places.get(key), (number, position)
                last = given[-1].repeats if given else None
                if place is None:
                    given.append(self._part(role, text))
                elif last and place == (last[0], last[2] + 1):
                    given[-1] = Part("repeated", repeats=(last[0], last[1], place[1]))
                else:
                    given.append(Part("repeated", repeats=(*place, place[1])))
            self.requests.append(LoggedRequest(turn, request.model, tuple(given)))
        return functools.partial(self._add_reply, number)

    def _add_reply(self, number: int, reply: Reply) -> None:
        calls = (f"{c.name} {json.dumps(c.arguments, ensure_ascii=False)}" for c in reply.calls)
        written = [("assistant", reply.text), *(("tool_call", call) for call in calls)]
        with self._lock:
            wrote = tuple(self._part(role, text) for role, text in written if text)
            self.requests[number - 1] = dataclasses.replace(self.requests[number - 1], wrote=wrote)

    def _part(self, role: str, text: str) -> Part:
        if self._room <= 0:
            return _NO_ROOM
        text = shorten(text, _SYSTEM_CHARACTERS if role == "system" else _CHARACTERS)
        self._room -= len(text)
        return Part(role, text)
