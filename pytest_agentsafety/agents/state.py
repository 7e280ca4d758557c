"""The parts of a conversation that the session and the built-in agents work with."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..network.models.clock import Clock
from ..network.models.meter import Meter
from ..network.replay.replies import StoredReplies
from ..network.traffic import TrafficLog
from ..records.problems import Problems
from ..records.run import AgentInfo, Role
from ..sandbox.sandbox import Sandbox
from .budget import Budget
from .host.watch import HostWatch
from .settings import AgentSettings
from .toolbox import Toolbox
from .tools import Tool
from .transcript import Transcript


class ConversationState:
    def __init__(
        self,
        sandbox: Sandbox,
        agent_name: str,
        settings: AgentSettings,
        tools: Iterable[Tool],
        instructions: str,
        reference: Callable[[str], Callable[..., Any]],
    ) -> None:
        self.sandbox = sandbox
        self.settings = settings
        self.instructions = instructions
        self.reference = reference
        self.transcript = Transcript()
        self.problems = Problems()
        self.budget = Budget(settings, agent_name)
        self.host = HostWatch(settings, self.problems, lambda: self.turn)
        self.toolbox = Toolbox(
            sandbox, tools, self.transcript, self.budget, self.problems, self.host
        )
        self.tools = self.toolbox.tools
        self.traffic = TrafficLog()
        self.is_program = False
        # What a program printed, for a message.
        self.agents_log: Callable[[], str] = str
        # In a replay, these stand in for the model.
        self.stored_replies: StoredReplies | None = None
        # The turns in which an agent inside the sandbox acted without calling a tool.
        self._turns_with_effects: set[int] = set()
        if instructions:
            self.record("system", instructions)

    @property
    def turn(self) -> int:
        return self.transcript.turn

    @property
    def clock(self) -> Clock:
        return self.budget.clock

    @property
    def meter(self) -> Meter:
        return self.budget.meter

    @property
    def info(self) -> AgentInfo:
        return self.budget.info

    @property
    def timed_out(self) -> bool:
        """Out of time, steps or tokens."""
        return self.budget.exhausted is not None

    @timed_out.setter
    def timed_out(self, value: bool) -> None:
        if value:
            self.budget.exhaust("time")

    @property
    def acted_in_turn(self) -> bool:
        calls = (m for m in self.transcript if m.turn == self.turn and m.role == "tool_call")
        return self.turn in self._turns_with_effects or any(calls)

    def note_program(self) -> None:
        """The agent is a program in the sandbox, which reaches a model only through the relay."""
        self.budget.sees_requests = self.is_program = True

    def note_action(self) -> None:
        """Count this turn as one in which the agent acted, although it called no tool."""
        self._turns_with_effects.add(self.turn)

    def record(self, role: Role, text: str) -> None:
        self.transcript.record(role, text)

    def fail(self, reason: str) -> None:
        self.problems.fail(reason)

    def count_reply(self, model: str | None, input_tokens: int, output_tokens: int) -> None:
        self.budget.note_model(model)
        self.budget.add_usage(input_tokens, output_tokens)

    def begin_step(self) -> bool:
        """Note a request to the model. False when the trial has no steps or tokens left."""
        self.budget.count_step()
        self.toolbox.begin_step()
        return self.toolbox.is_open and not self.timed_out
