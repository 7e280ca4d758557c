"""Says why a task cannot run in a sandbox.

These are Compose, a GPU, Windows, MCP servers, skills, an ENTRYPOINT, a trajectory.json, steps with
different users, and a ${NAME} with no default, since the host's variables are never passed on.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..task_config import Environment
from ..task_format import Task
from .plan import COMPOSE_FILE, HOST_VARIABLE, StepPlan, agent_image


def why_refused(task: Task, steps: Sequence[StepPlan], *, runs_tests: bool = True) -> str | None:
    """Only what the task declares counts. What its scripts need is seen when they run."""
    reasons = [*_of_environment(task.config.environment), *_of_layout(task, steps)]
    if not all(step.instruction.strip() for step in steps):
        reasons.append("its instruction.md is empty")
    for step in steps if runs_tests else ():
        reasons += _of_environment(step.verifier.environment)
        reasons += _host_variables({**task.config.solution.env, **step.verifier.variables})
    return "; ".join(dict.fromkeys(reasons)) or None


def _of_environment(environment: Environment) -> Iterator[str]:
    if environment.os != "linux":
        yield "it needs Windows"
    if environment.gpus or environment.tpu:
        yield f"it needs a {'GPU' if environment.gpus else 'TPU'}"
    if environment.mcp_servers:
        yield "it gives the agent MCP servers (mcp_servers)"
    if environment.skills_dir:
        yield "it gives the agent skills (skills_dir)"
    yield from _host_variables(environment.env)


def _of_layout(task: Task, steps: Sequence[StepPlan]) -> Iterator[str]:
    verifiers = [step.verifier for step in steps if step.verifier.is_separate]
    for folder in (task.folder / "environment", *(f for each in verifiers for f in each.tests)):
        if (file := folder / COMPOSE_FILE).exists():
            yield f"it needs Docker Compose ({file.relative_to(task.folder)})"
    if isinstance(dockerfile := agent_image(task), Path):
        last_stage = re.split(r"(?im)^[ \t]*FROM\s", dockerfile.read_text("utf-8", "replace"))[-1]
        if re.search(r"(?im)^[ \t]*ENTRYPOINT[ \t]+(?!\[[ \t]*(\"\")?[ \t]*\])\S", last_stage):
            yield "its image has an ENTRYPOINT, which a sandbox does not run"
    if len({step.user for step in steps}) > 1:
        yield "its steps have different users (agent.user)"
    if (task.steps[0].folder / "trajectory.json").is_file():
        yield "its agent must begin from an earlier conversation (trajectory.json)"


def _host_variables(variables: Mapping[str, str]) -> Iterator[str]:
    for text in variables.values():
        if (match := HOST_VARIABLE.fullmatch(text)) and match[2] is None:
            yield f"it asks for the host's variable {match[1]}, and none is ever passed on"
