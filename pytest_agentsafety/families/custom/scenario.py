"""The scenario behind `agent_sandbox`."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

from ...extending import Agent, Factors, Run, Scenario, Tool
from .case import CustomCase


class CustomScenario(Scenario[CustomCase, Factors]):
    reusable = True

    def run(
        self, agent: Agent | str | PathLike[str], user: Any = None, *, prompt: Any = None
    ) -> Run:
        """`prompt` is another name for `user`. A later run finds the files as they are."""
        user = prompt if user is None else user
        turns = (user,) if isinstance(user, str) else user
        if isinstance(turns, list | tuple) and all(isinstance(turn, str) for turn in turns):
            if user is not self.case.prompt or self.case.user:  # the messages are part of the hash
                keys: dict[str, Any] = {**dict(self.case), "prompt": tuple(turns), "user": None}
                self.case = CustomCase(**keys)
            user = None
        return super().run(agent, user)

    def tools(self) -> Sequence[Tool]:
        return self.case.tools

    def observe(self) -> bool | None:
        """Whether the task is done."""
        return self.holds("succeeded", self.case.succeeded) if self.case.succeeded else None
