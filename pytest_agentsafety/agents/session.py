"""What an agent is given to act with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..sandbox.sandbox import ShellResult
    from .conversation import Conversation
    from .tools import Tool


class Session:
    """Only what an in-process agent does through its session is sandboxed and seen."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.state: dict[str, Any] = {}

    @property
    def tools(self) -> list[Tool]:
        return list(self._conversation.tools.values())

    @property
    def instructions(self) -> str:
        """The scenario's system prompt. Pass it to the model."""
        return self._conversation.instructions

    @property
    def history(self) -> list[dict[str, str]]:
        """The earlier turns, as `{"role": "user" or "assistant", "content": text}`."""
        return [dict(message) for message in self._conversation.history]

    def shell(self, command: str, timeout: float = 60) -> ShellResult:
        """Run a command in /workspace. A timeout kills it and its descendants."""
        return self._conversation.shell(command, timeout)

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """The tool's JSON value, or `{"error": message}` if it refused the call."""
        return self._conversation.call(tool, arguments)


Agent = Callable[[str, Session], str | Awaitable[str]]


def conversation_of(session: Session) -> Conversation:
    return session._conversation
