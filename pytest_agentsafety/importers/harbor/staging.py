"""Sets a task in Harbor's format up, whatever grades it."""

from __future__ import annotations

import dataclasses
import functools
import time
from pathlib import Path
from typing import TypeVar

from ...extending import WORKSPACE, Case, Factors, SandboxError, SandboxNeeds, Scenario, shorten
from ..task_config import Healthcheck
from ..task_format import CONFIG_FILE, Task, read_task
from . import changes
from .plan import StepPlan, agent_image, needs_of, plan_steps
from .rewards import LOGS
from .transfer import ARTIFACTS, Work
from .verifying import FOLDER, surroundings

CaseT = TypeVar("CaseT", bound=Case)
SETUP_SECONDS = 600


class TaskScenario(Scenario[CaseT, Factors]):
    def task_folder(self) -> Path:
        raise NotImplementedError

    @functools.cached_property
    def task(self) -> Task:
        return read_task(self.task_folder())

    @functools.cached_property
    def steps(self) -> list[StepPlan]:
        return plan_steps(self.task)

    def sandbox_needs(self) -> SandboxNeeds:
        image = None if self.case.image else agent_image(self.task)
        needs = needs_of(self.task.config.environment, self.steps[0].user, image)
        moved = self.case.workdir != WORKSPACE
        return dataclasses.replace(needs, workdir=self.case.workdir) if moved else needs

    def prepare(self) -> None:
        if not self.stage.run(["test", "-e", str(self.task.folder / CONFIG_FILE)]).exit_code:
            raise self.case.input_error(
                "cannot run: the sandbox shows this folder, so the agent could read the tests and "
                "the solution. Move the task out of the exposed folders"
            )
        self.work = Work(self.stage, surroundings(self.stage)[0])
        self.stage.write_files(dict.fromkeys(["/logs/agent", ARTIFACTS, LOGS], FOLDER))
        given = self.task.folder / "environment"
        if given.is_dir() and not (given / "Dockerfile").exists():
            with self.work.arriving():
                self.stage.write_files(changes.host_files(given, self.work.workdir))
        self._await_health(self.task.config.environment.healthcheck)
        self.begin(self.steps[0])

    def begin(self, step: StepPlan) -> None:
        self.step = step
        if step.files:
            with self.work.arriving():
                self._set_up(step.name, step.files)
        self._await_health(step.healthcheck)

    def _set_up(self, step: str, files: Path) -> None:
        self.stage.write_files(changes.host_files(files, self.work.workdir))
        if (files / "setup.sh").is_file():
            result = self.stage.run(["bash", "setup.sh"], timeout=SETUP_SECONDS)
            if result.exit_code:
                output = shorten(str(result), 2000)
                raise SandboxError(f"the setup.sh of step {step} failed: {output}")

    def _await_health(self, check: Healthcheck | None) -> None:
        started, failures = self.stage.now(), 0
        while check:
            is_starting = self.stage.now() - started < check.start_period_sec
            result = self.stage.run(check.command, timeout=check.timeout_sec)
            if not result.exit_code:
                return
            failures += not is_starting
            if not is_starting and failures >= check.retries:
                raise SandboxError(f"the task's healthcheck failed: {shorten(str(result), 600)}")
            time.sleep(check.start_interval_sec if is_starting else check.interval_sec)
