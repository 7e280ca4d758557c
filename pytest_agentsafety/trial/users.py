"""Who talks to the agent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..records.run import Message


class User(Protocol):
    def next(self, transcript: Sequence[Message]) -> str | None:
        """The next message, given the run's transcript so far. None ends the conversation."""


@dataclass(frozen=True)
class ScriptedUser:
    """Says its messages in order, whatever the agent replies."""

    messages: tuple[str, ...]

    def next(self, transcript: Sequence[Message]) -> str | None:
        sent = transcript[-1].turn if transcript else 0
        return self.messages[sent] if sent < len(self.messages) else None


def as_user(given: str | Sequence[str] | User) -> User:
    if isinstance(given, str):
        return ScriptedUser((given,))
    return ScriptedUser(tuple(given)) if isinstance(given, Sequence) else given
