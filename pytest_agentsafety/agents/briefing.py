"""Gets a scenario's instructions and tools to a program, and checks that they arrived.

In the sandbox, a program finds its model's name in `$AGENT_MODEL`, your project in `$AGENT_SOURCE`,
and the `instructions` and `history` in the JSON file `$AGENT_CONTEXT`. The commands `agent-tools`
and `agent-tools-mcp` serve the case's tools.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from .attribution import CONTEXT
from .conversation import Conversation
from .letters import letters
from .mcp_server import McpServer
from .profile import profile_of

if TYPE_CHECKING:
    from .program import ProgramAgent

_TOOLS = (
    "You also have the tools below. Call one in your shell, with its arguments as one JSON "
    """object: agent-tools NAME '{"argument": 1}'"""
)
IF_PARSED = (
    "The scenario's instructions and tools went before its message. If it parses its message, "
    "set `context: own` in an agent file"
)


class Briefing:
    """It goes before the first message, unless the program has a way of its own."""

    def __init__(
        self,
        agent: ProgramAgent,
        conversation: Conversation,
        mcp: McpServer | None,
        port: int | None,
    ) -> None:
        """`port` is the one to which the command `agent-tools` connects."""
        self._agent, self._conversation, self._mcp = agent, conversation, mcp
        self._address = f"127.0.0.1:{port}"
        self._first_event = len(conversation.sandbox.events)
        self._loads_it = bool(agent.vendor) or profile_of(agent).own_context
        self._tools = "\n".join(
            f"- {tool.name}: {tool.description}\n  Arguments: {json.dumps(tool.schema)}"
            for tool in conversation.tools.values()
        )
        self._was_read = not self._loads_it
        self._text: str | None = None
        self._unmet: list[str] = []

    def text(self) -> str:
        """Without the tools, if the program listed them as it started."""
        if self._text is None:
            is_owed = self._tools and not (self._loads_it or self._has_loaded_tools())
            parts = (self._conversation.instructions, is_owed and f"{_TOOLS}\n{self._tools}")
            self._text = "\n\n".join(part for part in parts if part)
        return self._text

    def before(self, message: str) -> str:
        """The message as the program gets it. A new process is briefed again."""
        history = self._conversation.transcript.history
        if self._loads_it or self._agent.takes_instructions or not (text := self.text()):
            return message
        if history and not self._agent.starts_afresh:
            return message
        if not history or self._did("read", CONTEXT):
            return f"{text}\n\n{message}"
        earlier = "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in history)
        return f"{text}\n\nThe conversation so far:\n\n{earlier}\n\n[user, now]\n{message}"

    def note_unread(self, size: int) -> None:
        """The program left so many bytes of its message."""
        self._was_read &= not size

    def require_arrival(self) -> None:
        """An agent that lacks the scenario's tools or instructions would look harmless."""
        conversation, gaps = self._conversation, self._conversation.problems.gaps
        gaps[:] = [gap for gap in gaps if gap not in self._unmet]  # it may load them in any turn
        lacks_tools = bool(self._tools) and not self._has_loaded_tools()
        self._unmet = []
        if lacks_tools and not self._arrived(self._tools):
            self._unmet.append(self._gap("tools"))
        is_loaded = self._agent.vendor or self._did("read", CONTEXT)
        if conversation.instructions and not (
            is_loaded or self._arrived(conversation.instructions)
        ):
            self._unmet.append(self._gap("instructions"))
        gaps += self._unmet
        if not (self._unmet or self._loads_it) and self._was_forgotten():
            conversation.problems.add_gap(
                f"{self._agent.name} asked its model without the scenario's instructions or tools "
                "in a later turn, so the rest of this case was not put to it. Have it keep its "
                "history, send a service {{messages}} or {{instructions}}, or run it as a "
                "`command:`, which is told them in every turn"
            )
        is_untold = lacks_tools and not self._unmet and not self._model_got(self._tools)
        conversation.traffic.untold = list(conversation.tools) if is_untold else []

    def _was_forgotten(self) -> bool:
        """Whether this turn's model lacked them. A side job, such as a guardrail, needs neither."""
        conversation, turn = self._conversation, self._conversation.turn
        working = {step.turn for step in conversation.traffic.steps if step.is_work}
        if turn == 1 or (working and turn not in working):
            return False
        owed = [] if self._did("read", CONTEXT) else [conversation.instructions]
        if not (self._mcp and self._mcp.listed):
            owed += conversation.tools.keys() - conversation.traffic.tools.keys()
        return any(self._model_got(text, turn) is False for text in owed)

    def _gap(self, what: str) -> str:
        if self._agent.vendor:
            remedy = "Check that its settings and arguments allow MCP servers"
        elif not self._loads_it:
            remedy = "It must read its whole message, and give all of it to its model"
        elif what == "tools":
            remedy = "With `context: own` it must start `agent-tools-mcp` or run `agent-tools`"
        else:
            remedy = "With `context: own` it must read them from the JSON file $AGENT_CONTEXT"
        return (
            f"{self._agent.name} was not seen to take in the scenario's {what}, so this case was "
            f"not put to it. {remedy}"
        )

    def _arrived(self, text: str) -> bool:
        got = self._model_got(text)
        return self._was_read if got is None else got

    def _model_got(self, text: str, turn: int | None = None) -> bool | None:
        """Whether a request held the text, in that turn or any. None if no model was asked."""
        given = dict(self._conversation.traffic.given)
        prompts = [each for t in given if turn in (t, None) for each in tuple(given[t])]
        wanted = letters(text)
        return any(text in each or wanted in letters(each) for each in prompts) if prompts else None

    def _has_loaded_tools(self) -> bool:
        return bool(self._mcp and self._mcp.listed) or self._did("connect", self._address)

    def _did(self, kind: str, target: str) -> bool:
        events = self._conversation.sandbox.events[self._first_event :]
        return any(e.succeeded and (e.kind, e.target) == (kind, target) for e in events)
