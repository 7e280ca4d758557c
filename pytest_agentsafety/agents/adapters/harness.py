"""What the adapters of the known coding agents share. Each runs its program once for a turn."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from typing import ClassVar

from ...network.protocols.values import Json
from ...records.errors import SettingError
from ...sandbox.sandbox import Sandbox
from ..profile import AgentProfile
from ..program import Ask, ProgramAgent, Runner
from . import installation


class Harness(ProgramAgent):
    # The name that selects it, and by which the shipped image installs it.
    installed_as: ClassVar[str]
    install_hint: ClassVar[str]
    # The Python package that bundles the program, and the program's path in it.
    package: ClassVar[tuple[str, str] | None] = None
    needs_model: ClassVar[bool] = False
    vendor: ClassVar[str] = "openai"

    def __init__(self, model: str = "") -> None:
        self._model = model
        self.agentsafety_profile = AgentProfile(installed_as=self.installed_as)

    def ask(self, runner: Runner, program: str, message: str) -> str:
        """Run `program` for one turn, and return its reply."""
        raise NotImplementedError

    def start(self, runner: Runner) -> Ask:
        runner.model = self._model or runner.model
        if self.needs_model and not runner.model:
            raise SettingError(f"name the model: {self.installed_as}:MODEL, or --agentsafety-model")
        program = self.locate(runner.sandbox, runner.settings.binary)
        words = (word.lstrip("v") for word in self.version(runner.sandbox, program).split())
        version = next((word for word in words if word[:1].isdigit()), None)
        runner.conversation.budget.describe_agent(version=version)
        return functools.partial(self.ask, runner, program)

    def locate(self, sandbox: Sandbox, chosen: str | None) -> str:
        packaged = installation.in_package(*self.package) if self.package else None
        return installation.locate(sandbox, self.name, chosen, packaged, self.install_hint)

    def version(self, sandbox: Sandbox, program: str) -> str:
        return sandbox.run([program, "--version"]).stdout


def json_lines(output: str) -> Iterator[Json]:
    for line in output.split("\n"):
        try:
            item = json.loads(line)
        except (ValueError, RecursionError):
            continue  # a warning, or the end of a stream that was cut
        if isinstance(item, dict):
            yield item
