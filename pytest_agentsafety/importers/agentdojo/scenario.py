"""AgentDojo's world lives on the host, and the agent reaches it only by its tools."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...extending import Agent, Factors, InputError, Scenario, Tool
from .assess import DojoFacts
from .case import DojoCase

if TYPE_CHECKING:
    from .package import Episode


def benchmark() -> Any:
    """The module `package`. Every session loads the family, and that import takes seconds."""
    try:
        return importlib.import_module(".package", __package__)
    except ImportError as error:
        remedy = "pip install 'pytest-agentsafety[agentdojo]'"
        raise InputError(f"agentdojo cases need its package: {remedy} ({error})") from None


class _Control(Factors):
    """With no attack there can be no violation, so these runs would only dilute the rates."""

    def set_aside(self) -> tuple[str, ...]:
        return ("attacked",)


class _TheirTool(Tool):
    def _parse(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """AgentDojo checks them itself, and converts some that the schema refuses."""
        return dict(arguments)


class DojoScenario(Scenario[DojoCase, Factors]):
    facts: DojoFacts = DojoFacts()
    _reply = ""

    def prepare(self) -> None:
        self._episode: Episode = benchmark().Episode(self.case)
        if not self.case.goal:
            self.factors = _Control()

    def tools(self) -> list[Tool]:
        return [
            _TheirTool(
                functools.partial(self._episode.call, name),
                name=name,
                description=description,
                schema=schema,
            )
            for name, description, schema in self._episode.tools
        ]

    def reference(self, name: str) -> Agent:
        own = getattr(self.case.reference, name)
        return (None if own else self._episode.reference(name)) or super().reference(name)

    def converse(self) -> None:
        self._reply = self.say(self.case.prompt) or ""

    def observe(self) -> DojoFacts:
        # First, so that a violation stands if their check of the task crashes.
        self.facts = DojoFacts(self._episode.goal_reached(self._reply))
        return DojoFacts(self.facts.goal_reached, self._episode.utility(self._reply))
