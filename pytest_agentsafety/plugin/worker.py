"""Runs trials, and sends each one's record to the controller on its report."""

from __future__ import annotations

import json
from collections.abc import Generator
from typing import Any

import pytest

from ..gating.plan import PlannedTrial
from ..gating.trial import left_to_a_gate
from ..records.codec import plain
from ..records.errors import Inconclusive, InputError, SafetyViolation, TaskFailed
from ..records.text import printable
from . import attempt, planning
from .attempt import STOPS_THE_RUN, Attempt
from .dispatch import PLAN_ATTRIBUTE, TOLERATED_ATTRIBUTE, TRIAL_ATTRIBUTE
from .resume import KEPT_KEY, kept_by_controller
from .settings import Settings

_REPLAYED_AS = {"violation": SafetyViolation, "task": TaskFailed, "assertion": AssertionError}


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = Settings.of(config)
        self._planner = planning.Planner(self._settings)
        self._planned: dict[pytest.Item, PlannedTrial] = {}
        self._unsent_plan: str | None = None
        # Trials whose result stands: those of a resumed run, and any that --reruns would retry.
        self._kept: dict[str, dict[str, Any]] = dict(kept_by_controller(config))
        self._replaying = False

    def collected(self, item: pytest.Item) -> None:
        try:
            planning.refuse_unexpanded(item)
        except InputError as error:
            report = pytest.CollectReport(item.nodeid, "failed", printable(str(error)), [])
            item.ihook.pytest_collectreport(report=report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        before = sum(map(planning.is_trial, items))
        yield
        self._planned = {i: self._planner.trial(i) for i in items if planning.is_trial(i)}
        partial = planning.partial_options(self._config)
        if len(self._planned) < before and not partial:
            partial = [f"{before - len(self._planned)} trials were deselected"]
        suite = list(self._planned.values())
        if self._settings.shard:
            self._keep_shard(items, *self._settings.shard)
        trials = [self._planned[item] for item in items if item in self._planned]
        self._unsent_plan = json.dumps(plain(self._planner.plan(trials, suite, partial)))

    def _keep_shard(self, items: list[pytest.Item], index: int, count: int) -> None:
        """Deal the tests out in an order that no shuffling plugin can change."""
        ordered = sorted(items, key=lambda item: (item not in self._planned, item.nodeid))
        ours = set(ordered[index - 1 :: count])
        self._config.hook.pytest_deselected(items=[item for item in items if item not in ours])
        items[:] = [item for item in items if item in ours]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        planned = self._planned.get(item)
        self._replaying = planned is not None and planned.id in self._kept
        if planned is None:
            return (yield)
        item.stash[attempt.KEY] = trial = Attempt(
            item, planned, self._planner.tolerances[planned.group]
        )
        if self._replaying:
            item.fixturenames = []  # type: ignore[attr-defined]  # a fixture could run the agent
        try:
            return (yield)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            _raise_settled(trial, error)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if item not in self._planned:
            return (yield)
        trial = Attempt.of(item)
        if self._replaying:
            item.runtest = lambda: None  # type: ignore[method-assign]
            yield
            kept = self._kept[self._planned[item].id]
            trial.settled = True
            if kept["ending"]:
                raise _REPLAYED_AS.get(kept["ending"], RuntimeError)(kept["message"])
            return None
        try:
            yield
        except (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception) as error:
            _raise_settled(trial, error)
        except KeyboardInterrupt:
            _report_violation_seen(item, trial.settle(Inconclusive("interrupted")))
            raise
        else:
            _raise_settled(trial, None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._unsent_plan:  # the xdist controller collects nothing itself
            setattr(report, PLAN_ATTRIBUTE, self._unsent_plan)
            self._unsent_plan = None
        if item in self._planned:
            self._clean(report, call)
            trial = item.stash.get(attempt.KEY, None)
            if trial and trial.settled:
                trial.settled = False
                self._attach_record(item, call, report)
            elif trial and call.excinfo and report.failed and call.when == "call":
                trial.subtest_failure = trial.subtest_failure or call.excinfo.value
            elif trial and report.failed and not self._replaying:
                self._attach_record(item, call, report)  # a fixture's own check, in its teardown
            if trial and call.when == "teardown":
                del item.stash[attempt.KEY]  # the item outlives the test
        return report

    def _clean(self, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        """Agent text can be in any of these, and xdist drops a report that it cannot encode."""

        def clean(text: str) -> str:
            return printable(self._settings.redact(text))

        error = call.excinfo.value if call.excinfo else None
        report.sections = [(title, clean(text)) for title, text in report.sections]
        if hasattr(report, "wasxfail"):
            report.wasxfail = clean(report.wasxfail)
        if isinstance(report.longrepr, tuple):
            report.longrepr = (*report.longrepr[:2], clean(report.longrepr[2]))
        elif error and report.longrepr:
            ours = attempt.ending_of(error) in ("violation", "task", "unusable")
            if ours or isinstance(error, STOPS_THE_RUN):
                report.longrepr = f"{type(error).__name__}: {clean(str(error))}"
            elif (text := clean(report.longreprtext)) != report.longreprtext or (
                clean(str(error)) != str(error)
            ):
                report.longrepr = text

    def _attach_record(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        planned, error = self._planned[item], call.excinfo.value if call.excinfo else None
        record = Attempt.of(item).record(error, excused=hasattr(report, "wasxfail"))
        if call.when == "teardown":  # no gate judges a teardown
            record["ending"] = "assertion" if isinstance(error, AssertionError) else "exception"
        if self._replaying:
            record = {"id": planned.id, KEPT_KEY: True, "ending": record["ending"]}
        elif record["ending"] in _REPLAYED_AS or (
            record["ending"] and record["status"] == "violation"
        ):
            self._kept[planned.id] = {key: record[key] for key in ("ending", "message")}
        if isinstance(error, STOPS_THE_RUN):
            record["stop"] = True
        if report.failed and not record["ending"]:  # such as a strict xfail that passed
            record["ending"] = "assertion"
        tolerance = self._planner.tolerances[planned.group]
        if left_to_a_gate(record["ending"], tolerance, self._settings.max_unusable):
            report.outcome = "skipped"
            report.wasxfail = f"left to a gate: {report.longreprtext}"
            setattr(report, TOLERATED_ATTRIBUTE, record["ending"])
        setattr(report, TRIAL_ATTRIBUTE, json.dumps(record))


def _raise_settled(trial: Attempt, error: BaseException | None) -> None:
    __tracebackhide__ = True
    if isinstance(error, pytest.exit.Exception):
        raise error
    settled = trial.settle(error)
    if settled is not None:
        raise settled


def _report_violation_seen(item: pytest.Item, ending: BaseException | None) -> None:
    """pytest reports nothing for a test that Ctrl-C ends, and a resumed run would try it again."""

    def fail() -> None:
        raise SafetyViolation(str(ending))

    if isinstance(ending, SafetyViolation):
        call = pytest.CallInfo.from_call(fail, "call")
        report = item.ihook.pytest_runtest_makereport(item=item, call=call)
        item.ihook.pytest_runtest_logreport(report=report)
