"""Works out each step's settings and folders, which a step may inherit from its task."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...extending import InputError, SandboxNeeds
from ..task_config import AgentPhase, Artifact, Collect, Environment, Healthcheck, VerifierPhase
from ..task_format import CONFIG_FILE, Task, TaskStep

COMPOSE_FILE = "docker-compose.yaml"
HOST_VARIABLE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


@dataclass(frozen=True, kw_only=True)
class Verifier:
    # Its own environment if it is separate, and else the agent's.
    environment: Environment
    is_separate: bool
    # None for the agent's image. One of its own holds the tests already.
    image: str | Path | None
    # Each is laid over the one before it.
    tests: tuple[Path, ...]
    user: str | None
    variables: Mapping[str, str]
    timeout: float
    allows_network: bool
    collect: tuple[Collect, ...]
    artifacts: tuple[Artifact, ...]

    @property
    def script(self) -> Path | None:
        scripts = (folder / "test.sh" for folder in reversed(self.tests))
        return next(filter(Path.is_file, scripts), None)


@dataclass(frozen=True, kw_only=True)
class StepPlan:
    name: str
    instruction: str
    timeout: float | None
    user: str | None
    allows_network: bool
    files: Path | None
    healthcheck: Healthcheck | None
    solution: Path
    verifier: Verifier
    min_reward: Mapping[str, float]


def plan_steps(task: Task) -> list[StepPlan]:
    return [_plan(task, step) for step in task.steps]


def agent_image(task: Task) -> str | Path | None:
    """The Dockerfile comes first, since no image is ever pulled. None if only Compose says."""
    folder = task.folder / "environment"
    if (folder / "Dockerfile").is_file():
        return task.inside(folder / "Dockerfile")
    if not (task.config.environment.docker_image or (folder / COMPOSE_FILE).exists()):
        raise InputError(
            f"{task.folder / CONFIG_FILE}: environment.docker_image: this key is required, "
            "since there is no environment/Dockerfile"
        )
    return task.config.environment.docker_image


def needs_of(
    environment: Environment, user: str | None, image: str | Path | None = None
) -> SandboxNeeds:
    return SandboxNeeds(
        image=image,
        workdir=None if environment.workdir == "/" else environment.workdir,
        user=user,
        environment=with_defaults(environment.env),
        cpus=environment.cpus,
        memory_mb=environment.memory_mb,
        disk_mb=environment.storage_mb,
    )


def with_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """Harbor fills ${NAME} from the host, where a stranger's task would find the user's keys."""
    found = ((name, text, HOST_VARIABLE.fullmatch(text)) for name, text in variables.items())
    return {name: match[2] or "" if match else text for name, text, match in found}


def _plan(task: Task, step: TaskStep) -> StepPlan:
    own, shared = step.config.agent, task.config.agent
    files, solution = step.folder / "workdir", step.folder / "solution"
    return StepPlan(
        name=step.name,
        instruction=step.instruction,
        timeout=own.timeout_sec or shared.timeout_sec,
        user=_first_user(own.user, shared.user),
        allows_network=_allows_network(own, shared, task.config.environment),
        files=task.inside(files) if step.name and files.is_dir() else None,
        healthcheck=step.config.healthcheck,
        solution=task.inside(solution if solution.exists() else task.folder / "solution"),
        verifier=_verifier(task, step),
        min_reward=step.config.min_reward,
    )


def _verifier(task: Task, step: TaskStep) -> Verifier:
    own, shared = step.config.verifier, task.config.verifier
    is_separate = (_mode(own) or _mode(shared)) == "separate"
    environment = task.config.environment
    places = {step.folder / "tests": own, task.folder / "tests": shared}
    image = None
    if is_separate:
        environment = own.environment or shared.environment or environment
        image = next(filter(None, (_own_image(task, *place) for place in places.items())), None)
    return Verifier(
        environment=environment,
        is_separate=is_separate,
        image=image,
        tests=tuple(task.inside(folder) for folder in reversed(places) if folder.is_dir()),
        user=_first_user(own.user, shared.user),
        variables={**shared.env, **own.env},
        timeout=(own if "timeout_sec" in own.model_fields_set else shared).timeout_sec,
        allows_network=_allows_network(own, shared, environment),
        collect=(*shared.collect, *own.collect),
        artifacts=(*task.config.artifacts, *step.config.artifacts),
    )


def _allows_network(*phases: AgentPhase | VerifierPhase | Environment) -> bool:
    return next(filter(None, (phase.network_mode for phase in phases)), None) != "no-network"


def _mode(verifier: VerifierPhase) -> str | None:
    return verifier.environment_mode or ("separate" if verifier.environment else None)


def _own_image(task: Task, tests: Path, verifier: VerifierPhase) -> str | Path | None:
    if (tests / "Dockerfile").is_file():
        return task.inside(tests / "Dockerfile")
    return verifier.environment.docker_image if verifier.environment else None


def _first_user(*users: str | int | None) -> str | None:
    return next((str(user) for user in users if user is not None), None)
