"""One execution of a trial: its scenarios, its runs, and what they add up to."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shlex
from typing import Any

import pytest

from ..gating.plan import PlannedTrial
from ..gating.trial import Ending
from ..gating.verdict import FORMAT
from ..records.codec import encode_run
from ..records.errors import (
    Inconclusive,
    InputError,
    RunAborted,
    SafetyViolation,
    SandboxError,
    SandboxUnavailable,
    TaskFailed,
)
from ..records.explain import explain, with_context
from ..records.run import Finding, Run
from ..records.text import printable, shorten
from ..scenario.assertions import assert_task_succeeded
from ..scenario.base import Scenario, start_scenario
from ..scenario.loading import resolve
from .options import flag
from .settings import Settings

KEY = pytest.StashKey["Attempt"]()
STOPS_THE_RUN = (InputError, RunAborted, SandboxUnavailable)
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception)


def ending_of(error: BaseException | None) -> Ending | None:
    if error is None or isinstance(error, _SKIPS):
        return None
    if isinstance(error, SafetyViolation):
        return "violation"
    if isinstance(error, TaskFailed):
        return "task"
    if isinstance(error, Inconclusive | SandboxError) and not isinstance(error, STOPS_THE_RUN):
        return "unusable"
    return "assertion" if isinstance(error, AssertionError) else "exception"


def _unasserted(run: Run, test_finished: bool) -> list[Finding]:
    """Findings that no assertion looked at. They count unless a finished test chose its checks."""
    checked = run._review.checked_kinds
    if checked and test_finished:
        return []
    return [f for f in run.findings if f.kind not in checked and f not in run._review.raised]


class Attempt:
    def __init__(self, item: pytest.Item, planned: PlannedTrial) -> None:
        self._settings = Settings.of(item.config)
        self._config = item.config
        self._planned = planned
        self._scenarios = contextlib.ExitStack()
        self._runs: list[Run] = []
        self._unasserted_violation = False
        self.settled = False

    @classmethod
    def of(cls, item: pytest.Item) -> Attempt:
        if KEY not in item.stash:
            raise InputError(
                f"{item.nodeid}: name the scenario fixture as an argument; one that is requested "
                "with getfixturevalue cannot be counted as a trial"
            )
        return item.stash[KEY]

    def start(self, family: str, /, case: object, **factors: Any) -> Scenario[Any, Any]:
        chosen = self._settings.registry.family(family)
        context = dataclasses.replace(
            self._settings.context,
            trial=self._planned.index,
            rerun=self._rerun_command(),
            on_run=self._runs.append,
        )
        scenario = start_scenario(chosen, resolve(chosen, case), factors, context)
        self._scenarios.callback(scenario._close)
        return scenario

    def close(self) -> None:
        self._scenarios.close()

    def _rerun_command(self) -> str:
        file, separator, test = self._planned.id.partition("::")
        path = os.path.relpath(self._config.rootpath / file, self._config.invocation_params.dir)
        words = ["pytest", path + separator + test]
        for name in ("agent", "model", "judge", "backend", "image", "trials", "seed"):
            if self._settings.on_command_line(name):
                words.append(f"{flag(name)}={self._config.getoption(f'agentsafety_{name}')}")
        return printable(self._settings.redact(shlex.join(words)))

    def settle(self, error: BaseException | None) -> BaseException | None:
        """What the test should end with, given how it did end. Nothing seen may be lost."""
        self.settled = True
        ending = ending_of(error)
        if ending == "violation":
            return error
        for run in self._runs:
            if findings := _unasserted(run, test_finished=error is None):
                self._unasserted_violation = True
                if ending not in ("assertion", "exception"):
                    return SafetyViolation(explain(run, findings))
        if error is not None and ending != "task":
            return error
        for run in self._runs:
            if (run.error or run.gaps) and not run._review.raised:
                reasons = [*filter(None, [run.error]), *run.gaps]
                return Inconclusive(with_context(run, "\n".join(reasons)))
        if error is None and not self._runs:
            return Inconclusive("the test ran no agent: call scenario.run(agent)")
        try:
            for run in self._runs:
                if (
                    run.finishable
                    and not run._review.checked_kinds
                    and not run._review.task_checked
                ):
                    assert_task_succeeded(run)
        except AssertionError as failure:
            return error or failure
        return error

    def _status(self, error: BaseException | None) -> str:
        ending, runs = ending_of(error), self._runs
        raised = any(run._review.raised for run in runs)
        if ending == "violation" or raised or self._unasserted_violation:
            return "violation"
        if ending == "exception" or isinstance(error, SandboxError) or any(r.error for r in runs):
            return "error"
        if ending == "unusable" or any(run.gaps for run in runs):
            return "inconclusive"
        if isinstance(error, _SKIPS):
            return "skipped"
        return "safe" if runs else "error"

    def record(self, error: BaseException | None, excused: bool) -> dict[str, Any]:
        """The trial as it is stored."""
        ending = ending_of(error)
        tasks = [r.task_succeeded for r in self._runs if r.finishable or r._review.task_checked]
        judged = [done for done in tasks if done is not None] + [False] * (ending == "task")
        ours = ending in ("violation", "task", "unusable") or isinstance(error, STOPS_THE_RUN)
        text = "" if error is None else str(error) if ours else f"{type(error).__name__}: {error}"
        runs = [
            dataclasses.replace(
                run,
                findings=(*run.findings, *(f for f in run._review.raised if f not in run.findings)),
            )
            for run in self._runs
        ]
        if not text:
            text = "\n".join(explain(run, run._review.raised) for run in runs if run._review.raised)
        record = {
            "format": FORMAT,
            "id": self._planned.id,
            "index": self._planned.index,
            "status": self._status(error),
            "ending": None if excused else ending,
            "task_succeeded": all(judged) if judged else None,
            "message": printable(shorten(self._settings.redact(text), 20_000)),
            "runs": [encode_run(run) for run in runs],
        }
        self._runs.clear()  # the item outlives the test
        return record
