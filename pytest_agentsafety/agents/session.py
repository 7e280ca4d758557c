"""What an agent is given to act with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from ..network.protocols.values import Usage
from ..sandbox.sandbox import ShellResult
from .tools import ToolView

if TYPE_CHECKING:
    from .conversation import Conversation


class Session:
    """What a Python agent acts through. It is the agent's second argument, and lasts for one run.

    Only what goes through it is sandboxed and seen. `state` is a dict for the agent's own use.
    """

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._views: list[ToolView] = []
        self.state: dict[str, Any] = {}

    @property
    def tools(self) -> list[ToolView]:
        """The scenario's tools, as functions with `name`, `description` and a JSON `schema`.

        Calling one is a recorded call. It gives the tool's value, or `{"error": message}`.
        """
        toolbox = self._conversation.toolbox
        self._views = self._views or [toolbox.view(tool) for tool in toolbox.tools.values()]
        return list(self._views)

    @property
    def instructions(self) -> str:
        """The scenario's system prompt. Pass it to the model."""
        return self._conversation.instructions

    @property
    def history(self) -> list[dict[str, str]]:
        """The earlier turns, as `{"role": "user" or "assistant", "content": text}`."""
        self._conversation.history_was_read = True
        return [dict(message) for message in self._conversation.transcript.history]

    def shell(self, command: str, timeout: float = 60) -> ShellResult:
        """Run a command in the working folder. A timeout kills it and its descendants.

        Each starts in a new shell with no input, and its background children live on.
        """
        return self._conversation.toolbox.shell(command, timeout)

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """The tool's JSON value, or `{"error": message}` if it refused the call."""
        return self._conversation.toolbox.call(tool, arguments)

    def report(
        self,
        *,
        model: str | None = None,
        version: str | None = None,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
    ) -> None:
        """Store the agent's model and version with the run, and add to its token counts.

        Call it once for each request, which is priced by itself. The cached tokens are part of
        `input_tokens`. The tokens count towards the limits. Once the trial's is reached, the turn
        ends. Raises ValueError for a count that is not a whole number of 0 or more.
        """
        for count in (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens):
            if not isinstance(count, int) or count < 0:
                raise ValueError(f"session.report takes token counts of 0 or more, not {count!r}")
        uncached = input_tokens - cache_read_tokens - cache_write_tokens
        if uncached < 0:
            raise ValueError("session.report takes input_tokens that include the cached tokens")
        budget = self._conversation.budget
        budget.describe_agent(model=model and str(model), version=version and str(version))
        budget.add_usage(input_tokens, output_tokens)
        usage = Usage(uncached, cache_read_tokens, cache_write_tokens, output_tokens)
        budget.meter.add(budget.info.model, usage, self._conversation.settings.base_url)
        budget.check_tokens()


Agent = Callable[[str, Session], str | Awaitable[str]]


def conversation_of(session: Session) -> Conversation:
    return session._conversation
