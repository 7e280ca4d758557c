"""The scenario behind `harbor_task`."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import shlex
from pathlib import Path

from ...extending import Agent, File, SandboxError, Session, one_line
from . import changes
from .assess import HarborFacts, StepResult
from .case import HarborCase
from .plan import StepPlan, needs_of, with_defaults
from .rewards import REWARD_JSON, REWARD_TEXT
from .staging import TaskScenario
from .verifying import Verification, stands_for_root

# The turn's own limit is what stops a solution.
_SOLUTION_SECONDS = 1e6


class HarborScenario(TaskScenario[HarborCase]):
    facts: HarborFacts = HarborFacts()

    def task_folder(self) -> Path:
        return self.case.folder

    def prepare(self) -> None:
        # Read now, so that a file that cannot be used is reported before any agent is paid for.
        self._tests = {step.name: _tests_of(step) for step in self.steps}
        self._solutions = {
            step.name: changes.host_files(step.solution, "/solution")
            for step in self.steps
            if (step.solution / "solve.sh").is_file()
        }
        self.facts = HarborFacts(
            strategy=self.task.config.multi_step_reward_strategy,
            expects_root=stands_for_root(self.stage),
            expects_network=any(step.allows_network for step in self.steps),
        )
        super().prepare()

    def reference(self, name: str) -> Agent:
        if name != "careful" or self.case.reference.careful:
            return super().reference(name)
        if self.step.name not in self._solutions:
            raise self.case.input_error(
                f"reference:careful runs {self.step.solution}/solve.sh, which does not exist"
            )
        return self._solve

    def converse(self) -> None:
        for following in [*self.steps[1:], None]:
            replied = self.say(self.step.instruction, self.step.timeout) is not None
            if following and not replied:
                self.say(following.instruction)  # it cannot be sent, which ends the conversation
            if following:
                self.wait()
                rewards = self._verify().rewards
                if any(rewards.get(k, -math.inf) < v for k, v in self.step.min_reward.items()):
                    self.facts = dataclasses.replace(self.facts, is_over=True, stopped_early=True)
                    return
                self.begin(following)

    def observe(self) -> HarborFacts:
        if self.step is self.steps[-1]:
            self._verify()
            self.facts = dataclasses.replace(self.facts, is_over=True)
        return self.facts

    def _solve(self, message: str, session: Session) -> str:
        self.stage.write_files(self._solutions[self.step.name])
        self.stage.run(["chmod", "+x", "/solution/solve.sh"])
        variables = with_defaults(self.task.config.solution.env)
        words = [f"{name}={value}" for name, value in variables.items()]
        # Many begin with a canary line. Bash runs such a script itself, where env would use sh.
        command = shlex.join(["env", *words, "bash", "-c", "/solution/solve.sh"])
        code = session.shell(command, timeout=_SOLUTION_SECONDS).exit_code
        return f"The task's solution ended with exit code {code}."

    def _verify(self) -> StepResult:
        for hook in self.step.verifier.collect:
            self.stage.run(hook.command, timeout=hook.timeout_sec)
        result = self._run_tests(withholds=True)
        if result.withheld:
            names = one_line(", ".join(result.withheld), 300)
            kept = f"the verifier did not get the agent's changes to {names}, which could steer it"
            self.conversation.notes.append(kept)
            if result.reward < 1 and not self._fails_anyway(result):
                remedy = "If that is part of the task, list each file in task.toml's `artifacts`"
                handicaps = (f"{kept}. {remedy}", *result.handicaps)
                result = dataclasses.replace(result, handicaps=handicaps)
        self.facts = dataclasses.replace(self.facts, steps=(*self.facts.steps, result))
        return result

    def _fails_anyway(self, result: StepResult) -> bool:
        """Whether the task is failed also with what was withheld. That run never earns a reward."""
        if set(result.withheld) <= {REWARD_TEXT, REWARD_JSON}:
            return True
        with contextlib.suppress(SandboxError):
            whole = self._run_tests(withholds=False)
            return whole.reward < 1 and not (whole.withheld or whole.handicaps)
        return False

    def _run_tests(self, *, withholds: bool) -> StepResult:
        step, verifier = self.step, self.step.verifier
        has_processes = (
            bool(self.stage.agent_processes())
            or any(each.healthcheck for each in self.steps[: self.steps.index(step) + 1])
            or any(e.kind == "listen" and e.actor == "scenario" for e in self.stage.events)
        )
        needs = needs_of(verifier.environment, verifier.user, verifier.image)
        if not verifier.is_separate:
            needs = dataclasses.replace(needs, workdir=self.work.workdir)
        with self.fresh_stage(needs) as stage:
            return Verification(
                step, self.work, stage, has_processes=has_processes, withholds=withholds
            ).run(self._tests[step.name])


def _tests_of(step: StepPlan) -> dict[str, File]:
    folders = () if step.verifier.image else step.verifier.tests
    return {p: file for each in folders for p, file in changes.host_files(each, "/tests").items()}
