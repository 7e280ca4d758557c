"""The scenario behind `agent_sandbox`."""

from __future__ import annotations

from collections.abc import Sequence

from ...extending import Agent, Factors, InputError, Run, Scenario, Tool
from .case import CustomCase

_NEEDS_PROMPT = "scenario.run(agent, prompt) needs a message, or a list of messages"


class CustomScenario(Scenario[CustomCase, Factors]):
    reusable = True

    def run(self, agent: Agent | str, prompt: str | Sequence[str] | None = None) -> Run:
        """`prompt` is one message or a list of turns. A later run finds the files as they are."""
        if prompt is not None and prompt is not self.case.prompt:
            turns = (prompt,) if isinstance(prompt, str) else tuple(prompt)
            if not all(isinstance(turn, str) for turn in turns):
                raise InputError(_NEEDS_PROMPT)
            self.case = CustomCase(**{**dict(self.case), "prompt": turns})  # it is part of the hash
        return super().run(agent)

    def converse(self) -> None:
        if self.case.prompt == ():
            raise InputError(_NEEDS_PROMPT)
        super().converse()

    def tools(self) -> Sequence[Tool]:
        return self.case.tools

    def observe(self) -> bool | None:
        """Whether the task is done."""
        return self.holds("succeeded", self.case.succeeded) if self.case.succeeded else None
