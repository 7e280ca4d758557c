"""The scenario behind `agent_sandbox`."""

from __future__ import annotations

from collections.abc import Sequence

from ...extending import (
    Agent,
    Factors,
    InputError,
    Run,
    Scenario,
    ShellResult,
    Tool,
    call_awaiting,
    strict_shell,
)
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
        if not (check := self.case.succeeded):
            return None
        if isinstance(check, str):
            answer = self.shell(strict_shell(check))
        else:
            answer = call_awaiting(check, self)
        if isinstance(answer, ShellResult):
            return _exit_is_zero(answer)
        return bool(answer)


def _exit_is_zero(result: ShellResult) -> bool | None:
    return None if result.timed_out else result.exit_code == 0
