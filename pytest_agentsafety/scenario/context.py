"""What a scenario needs from the trial that it is part of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..agents.settings import AgentSettings
from ..judges.asking import Judge, rules_judge
from ..records.run import Run
from ..records.secrets import Redactor
from ..sandbox.backend import Backend, SandboxSpec


@dataclass(frozen=True, kw_only=True)
class Context:
    backend: Backend
    sandbox: SandboxSpec = field(default_factory=SandboxSpec)
    # Host folders that every sandbox shows, read-only.
    exposed: tuple[str, ...] = ()
    agent: AgentSettings = field(default_factory=AgentSettings)
    judge_name: str = "rules"
    judge: Judge = rules_judge
    seed: int = 0
    # Case files under this folder are recorded by relative path, so that a run can be moved.
    project: Path | None = None
    trial: int = 0
    # The command that runs this trial again.
    rerun: str = ""
    redact: Redactor = field(default_factory=Redactor)
    on_run: Callable[[Run], None] | None = None
