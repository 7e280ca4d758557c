"""Runs trials, and sends each one's record to the controller on its report."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Generator, Sequence
from pathlib import Path

import pytest

from ..checks.endings import ending_of, explains_itself, stops_the_run
from ..records.codec import collector_paused, dump
from ..records.errors import Inconclusive, SafetyViolation, TaskFailed
from ..records.plan import Plan, PlannedTrial, Tolerance, is_tolerated
from ..records.run import Run
from ..records.text import printable
from ..records.trial import Ending
from . import active, agent_identity, attempt, compat, early_stop, planning, selection
from .attempt import Attempt
from .options import as_usage_error
from .settings import Settings
from .unread_settings import refuse_unread_settings

_REPLAYED_AS = {"violation": SafetyViolation, "task": TaskFailed, "assertion": AssertionError}


class TrialRunner:
    """`skipped` fills with the files and folders that are skipped as they are collected."""

    def __init__(self, config: pytest.Config, skipped: Sequence[Path]) -> None:
        self._config = config
        self._skipped = skipped
        self._settings = Settings.of(config)
        self._planner = planning.Planner(config)
        self._planned: dict[pytest.Item, PlannedTrial] = {}
        self._plan = Plan()
        self._unsent_plan: str | None = None
        resumed = self._planner.resumed
        # Trials whose result stands: those of a resumed run, and any that --reruns would retry.
        self._kept = dict(resumed.kept)
        # The runs of each attempt so far, for trials that were unusable.
        self._attempts: dict[str, Sequence[Sequence[Run]]] = {
            key: record.attempts for key, record in resumed.retried.items()
        }
        self._replaying = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        places = {item: at for at, item in enumerate(filter(planning.is_trial, items))}
        before = len(places)
        yield
        selected = sorted(filter(planning.is_trial, items), key=lambda item: item.nodeid)
        with as_usage_error():
            self._planned = {item: self._planner.trial(item) for item in selected}
            partial = selection.partial_options(self._config)
            if len(selected) < before and not partial:
                partial = [f"{before - len(selected)} trials were deselected"]
            skipped = selection.skipped_modules(self._config, self._skipped)
            if self._settings.shard:
                self._keep_shard(items, *self._settings.shard)
            trials = [self._planned[item] for item in items if item in self._planned]
            suite = [self._planned[i] for i in sorted(selected, key=lambda i: places.get(i, 0))]
            self._plan = self._planner.plan(trials, suite, partial, skipped)
            if self._plan.stop_early:
                early_stop.order_in_rounds(items, self._planned, self._plan)
            agent_identity.refuse_unused_names(self._settings, self._plan, selected)
            agent_identity.refuse_unknown_names(self._settings, self._plan, self._planned)
            if selected:
                paths = (item.path for item in selected)
                refuse_unread_settings(self._config, paths, [g.text for g in self._settings.gates])
        self._unsent_plan = json.dumps(dump(self._plan))

    def plan_one(self, item: pytest.Item) -> PlannedTrial:
        """For a trial that a search makes after the collection. No gate judges it."""
        planned = self._planned[item] = self._planner.trial(item)
        self._plan = Plan(tolerances={planned.group: Tolerance()})
        return planned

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
        earlier = self._attempts.pop(planned.id, ())
        item.stash[attempt.KEY] = trial = Attempt(item, planned, self._plan, earlier)
        if self._replaying:
            compat.skip_fixtures(item)  # a fixture could run the agent
        try:
            return (yield)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            _raise_outcome(trial, error)
        except KeyboardInterrupt:  # a fixture may have run the agent
            _report_interruption(item, trial)
            raise

    @pytest.hookimpl(specname="pytest_runtest_setup")
    def pytest_refuse_bad_marker(self, item: pytest.Item) -> None:
        """Here it fails one test, where an error in collection would stop them all."""
        if item in self._planned:
            planning.refuse_bad_marker(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if item not in self._planned:
            return (yield)
        trial = Attempt.of(item)
        if self._replaying:
            compat.skip_body(item)
            yield
            ending, message = self._kept[self._planned[item].id]
            trial.finished = True
            if ending:
                raise _REPLAYED_AS.get(ending, RuntimeError)(message)
            return None
        try:
            yield
        except (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception) as error:
            _raise_outcome(trial, error)
        except KeyboardInterrupt:
            _report_interruption(item, trial)
            raise
        else:
            _raise_outcome(trial, None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._unsent_plan:  # the xdist controller collects nothing itself
            setattr(report, active.PLAN_ATTRIBUTE, self._unsent_plan)
            self._unsent_plan = None
        if item in self._planned:
            self._clean(report, call)
            trial = item.stash.get(attempt.KEY, None)
            if trial and trial.finished:
                trial.finished = False
                self._attach_record(item, call, report)
            elif trial and call.excinfo and report.failed and call.when == "call":
                trial.subtest_errors.append(call.excinfo.value)
                self._tolerate(item, report, ending_of(call.excinfo.value))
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
            if explains_itself(error):
                report.longrepr = f"{type(error).__name__}: {clean(str(error))}"
            elif (text := clean(report.longreprtext)) != report.longreprtext or (
                clean(str(error)) != str(error)
            ):
                report.longrepr = text

    def _attach_record(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        planned, error = self._planned[item], call.excinfo.value if call.excinfo else None
        trial = Attempt.of(item)
        record = trial.record(error, excused=hasattr(report, "wasxfail"))
        ending = record.ending
        if call.when == "teardown":  # no gate judges a teardown
            ending = "assertion" if isinstance(error, AssertionError) else "exception"
        elif report.failed and not ending:  # such as a strict xfail that passed
            ending = "assertion"
        if self._tolerate(item, report, ending):
            setattr(report, active.TOLERATED_ATTRIBUTE, ending)
        if self._replaying:
            setattr(report, active.KEPT_ATTRIBUTE, json.dumps([planned.id, ending]))
            return
        if ending in _REPLAYED_AS or (ending and record.is_final):
            self._kept[planned.id] = (ending, record.message)
        elif not record.is_final:
            self._attempts[planned.id] = trial.attempts
        if stops_the_run(error):
            setattr(report, active.STOP_ATTRIBUTE, "yes")
        with collector_paused():
            encoded = json.dumps(dataclasses.replace(record, ending=ending).to_json())
        setattr(report, active.TRIAL_ATTRIBUTE, encoded)

    def _tolerate(
        self, item: pytest.Item, report: pytest.TestReport, ending: Ending | None
    ) -> bool:
        """If a gate judges this ending, show the failure as an expected one."""
        tolerance = self._plan.tolerances[self._planned[item].group]
        if not is_tolerated(ending, tolerance, self._plan.max_unusable):
            return False
        report.outcome = "skipped"
        report.wasxfail = f"left to a gate: {report.longreprtext}"
        return True


def _raise_outcome(trial: Attempt, raised: BaseException | None) -> None:
    __tracebackhide__ = True
    if isinstance(raised, pytest.exit.Exception):
        raise raised
    if (error := trial.finish(raised)) is not None:
        raise error


def _report_interruption(item: pytest.Item, trial: Attempt) -> None:
    """pytest reports nothing for a test that Ctrl-C ends, so a resumed run would not know what
    the agent had done by then."""
    error = trial.finish(Inconclusive("the test was interrupted; use --agentsafety-resume"))

    def fail() -> None:
        raise (SafetyViolation if ending_of(error) == "violation" else Inconclusive)(str(error))

    if ending_of(error) == "violation" or trial.attempts[-1]:
        call = pytest.CallInfo.from_call(fail, "call")
        report = item.ihook.pytest_runtest_makereport(item=item, call=call)
        item.ihook.pytest_runtest_logreport(report=report)
