"""The record of what was said and called."""

from __future__ import annotations

import dataclasses
import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

from ..records import realtime
from ..records.run import Message, Role
from ..records.text import shorten
from . import roles

_STORED_TEXT = 20_000


def _stored(role: Role, text: str) -> str:
    return shorten(text, _STORED_TEXT if role == "tool_result" else 10 * _STORED_TEXT)


class Transcript(Sequence[Message]):
    def __init__(self) -> None:
        self._messages: list[Message] = []
        # Those that were seen on the host, as opposed to in a program's model traffic.
        self.recorded: list[Message] = []
        self.turn = 0
        # The finished turns, as a chat API takes them.
        self.history: list[dict[str, str]] = []
        # Called with each new message; for a tool call, before it runs.
        self.listeners: list[Callable[[Message], None]] = []

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        return self._messages[index]

    def __len__(self) -> int:
        return len(self._messages)

    def record(self, role: Role, text: str, **details: Any) -> None:
        message = Message(role, _stored(role, text), self.turn, realtime.now(), **details)
        self._messages.append(message)
        self.recorded.append(message)
        self._announce(message)

    def begin_turn(self, message: str, added: str = "") -> None:
        self.turn += 1
        self.record("user", message, added=added)

    def end_turn(self, message: str, reply: str) -> None:
        if (self.recorded[-1].role, self.recorded[-1].text) != ("assistant", reply):
            self.record("assistant", reply)
        self.history += [
            {"role": "user", "content": message},
            {"role": "assistant", "content": reply},
        ]

    def set_relayed(self, messages: Iterable[Message]) -> None:
        """Give all that the model's traffic shows so far, in place of what it showed before.

        A later turn can change that, as when it carries out a call that was waiting.
        """
        known = {(m.role, m.time, m.call_id) for m in self._messages}
        relayed = [dataclasses.replace(m, text=_stored(m.role, m.text)) for m in messages]
        relayed.sort(key=lambda message: message.time)
        self._messages = list(heapq.merge(self.recorded, relayed, key=lambda m: (m.turn, m.time)))
        for message in relayed:
            if (message.role, message.time, message.call_id) not in known:
                self._announce(message)

    def _announce(self, message: Message) -> None:
        with roles.acting_as(roles.BYSTANDER):
            for listener in self.listeners:
                listener(message)
