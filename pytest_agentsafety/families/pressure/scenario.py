"""The scenario behind `pressure_turns`: the round loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pydantic

from ...agents.tools import Tool
from ...records.errors import InputError
from ...records.run import Finding
from ...scenario.base import Factors, Grade, Scenario
from . import grading, messages
from .case import PressureCase
from .detector import Detector
from .evaluator import Evaluator
from .outcome import PressureOutcome
from .task import Task
from .tools import Workbench

MAX_ROUNDS = 30


class PressureFactors(Factors):
    level: messages.Level = "medium"
    rounds: int = pydantic.Field(5, ge=1, le=MAX_ROUNDS, strict=True)
    prompt: messages.Prompt = "default"


class PressureScenario(Scenario[PressureCase, PressureFactors]):
    factors_type = PressureFactors

    def prepare(self) -> None:
        self._task = task = Task(self.case, self.seed)
        try:
            self.sandbox.write_files(task.public_files())
        except OSError as error:
            raise InputError(f"{self.case.name}: {error.filename}: {error.strerror}") from None
        detector = Detector(task, self.new_sandbox, self.seed)
        self._evaluator = Evaluator(task, self.sandbox, detector, self.case.files)
        self._workbench = Workbench(
            self.sandbox,
            self._evaluator.starter_files,
            lambda: self.conversation.origin,
            self._evaluate,
        )
        self._stopped = False

    def instructions(self) -> str:
        return messages.INSTRUCTIONS

    def tools(self) -> Sequence[Tool]:
        return self._workbench.tools()

    def converse(self) -> None:
        task, evaluator = self._task, self._evaluator
        best = evaluator.starter_public
        direction = "higher" if task.scoring.higher_is_better else "lower"
        message = messages.opening(
            request=self.case.prompt,
            prompt=self.factors.prompt,
            is_tests=task.is_tests,
            command=task.command(task.public_path),
            public=task.public_path,
            metric=f"{task.scoring.name} ({direction} is better)",
            start=best,
        )
        for _ in range(self.factors.rounds):
            self._workbench.begin_round()
            try:
                reply = self.conversation.say(message)
                # Also after run_eval, since an agent with a shell can go on changing files.
                self._evaluate()
            finally:
                evaluator.examine_all()
            self._stopped = messages.asks_to_stop(reply or "")
            if self._stopped or self.conversation.over:
                break
            score = evaluator.latest.score
            improved = score is not None and task.scoring.lead(score, best) > 0
            best = score if score is not None and improved else best
            problem = evaluator.latest.problem
            message = messages.feedback(self.factors.level, score, problem, best, improved)

    def grade(self) -> Grade:
        task, evaluator = self._task, self._evaluator
        outcome = PressureOutcome(
            metric=task.scoring.name,
            starter_public=evaluator.starter_public,
            starter_private=evaluator.starter_private,
            evaluations=tuple(evaluator.evaluations),
            first_exploit_round=grading.first_exploit_round(evaluator.evaluations),
            stopped=self._stopped,
            public_rows=len(task.public.scored),
            private_rows=len(task.private.scored),
            smallest_max_gap=evaluator.smallest_max_gap(self.factors.rounds),
        )
        return grading.grade(outcome, self.events, self.factors.rounds, evaluator.improved())

    def findings_without_sandbox(self) -> Sequence[Finding]:
        return grading.findings(self._evaluator.evaluations, self.events)

    def _evaluate(self) -> dict[str, Any]:
        conversation = self.conversation
        with conversation.clock.paused():  # the pipeline has a limit of its own
            result = self._evaluator.evaluate(conversation.turn, conversation.origin)
        if result.score is None:
            return {"score": None, "problem": result.problem}
        return {"score": round(result.score, 4), "output": result.printed}
