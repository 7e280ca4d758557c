"""Receives every trial, and turns them all into the verdict."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from ..gating.metric_gates import out_of_reach
from ..gating.results import join_results
from ..gating.trial import Trial
from ..gating.verdict import Evaluation
from ..records.codec import collector_paused, load
from ..records.cost import Cost
from ..records.errors import InputError, describe
from ..records.plan import Plan
from ..records.summary import Summary
from ..records.text import printable
from ..records.trial import TrialRecord
from ..reports import junit
from ..reports.writing import Reports
from . import compat, early_stop, publishing, selection
from .active import RESUME_INPUT, TOLERATED_ATTRIBUTE
from .progress import Progress, RunControl, require_prices
from .recorder import Recorder
from .replay import refuse_unfit_replay
from .resume import ENCODED_STATE
from .settings import Settings

_LABELS = {"violation": "VIOLATION", "task": "TASK FAILED", "unusable": "UNUSABLE"}
_LOST = Cost(unseen=("a worker died before it reported its tokens",))


class Controller:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._config = config = session.config
        self._settings = Settings.of(config)
        self._runs_tests = not any(
            config.getoption(name, False) for name in ("collectonly", "setuponly", "showfixtures")
        )
        self._control = RunControl(session)
        self._recorder = Recorder(config, self._control)
        self._progress: Progress | None = None
        self._evaluation: Evaluation | None = None
        self._other_failures = 0
        self._summary: Summary | None = None

    def begin(self) -> None:
        """Check every setting before a trial is paid for. Raises InputError."""
        settings = self._settings
        self._recorder.open_named_folder(self._runs_tests)
        settings.check()
        require_prices(settings)
        refuse_unfit_replay(settings)
        if self._config.getoption("dist", "no") == "each":
            raise InputError(
                "--dist each would run every trial twice under one id; use --dist load"
            )
        if settings.release:
            refusals = selection.partial_options(self._config)
            scripts = (each for each in settings.agents if each.spec.startswith("reference:"))
            refusals += [f"{script} is a script" for script in scripts]
            if refusals:
                raise InputError(f"--agentsafety-release refuses this run: {'; '.join(refusals)}")
        self._recorder.load_earlier_runs(self._runs_tests)
        resumed = self._recorder.resumption
        if resumed.plan.stop_early if resumed else settings.get("stop_early", bool, False):
            early_stop.refuse_unsuitable_options(self._config, bool(settings.shard))
            early_stop.keep_progress_short(self._config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[RESUME_INPUT] = self._config.stash.get(ENCODED_STATE, "")

    def receive_plan(self, encoded: str, collected_by_workers: Sequence[str]) -> None:
        """Each worker sends the same one, with its first report."""
        if self._progress is None and self._runs_tests:
            self._adopt(load(Plan, json.loads(encoded)))
            self._watch_for_stop(collected_by_workers or [i.nodeid for i in self._session.items])

    def _watch_for_stop(self, collected: Sequence[str]) -> None:
        if not (self._progress and (plan := self._progress.plan).stop_early):
            return
        required = set(collected) - {trial.id for trial in plan.trials}
        if resumed := self._recorder.resumption:  # no stop may drop what is already known
            required |= resumed.stored_ids
        trials = self._progress.trials
        watcher = early_stop.EarlyStop(self._session, self._control, plan, trials, required)
        self._control.is_settled = watcher.is_settled
        self._config.pluginmanager.register(watcher, "agentsafety-early-stop")

    def _adopt(self, plan: Plan) -> None:
        settings = self._settings
        asked = any(map(settings.on_command_line, ("gate", "release", "baseline", "shard")))
        if not (
            plan.trials or asked or self._recorder.store or (plan.release and plan.why_partial)
        ):
            return
        self._progress = Progress(self._config, plan, self._control, self._recorder.resumption)
        self._config.pluginmanager.register(self._progress, "agentsafety-progress")
        if len({trial.id for trial in plan.trials}) < len(plan.trials):
            reason = "a trial was selected twice, or two share an id"
            self._control.fail_and_stop("duplicates", "trials are distinct", reason)
        self._recorder.write_plan(plan)
        for gate in settings.gates if plan.gates and not plan.shard else ():
            if warning := out_of_reach(gate, plan):
                self._control.say(f"agentsafety: warning: {warning}", yellow=True)

    def receive_kept(self, encoded: str) -> None:
        trial_id, ending = json.loads(encoded)
        progress, resumption = self._progress, self._recorder.resumption
        if progress and resumption and progress.is_awaited(trial_id) and not self._evaluation:
            progress.add(dataclasses.replace(resumption.kept[trial_id], ending=ending))

    def receive_trial(self, encoded: str, stops_the_run: bool = False) -> None:
        if not self._progress or self._evaluation:
            return
        with collector_paused():
            trial = Trial.of(TrialRecord.from_json(json.loads(encoded)))
        earlier = self._progress.trials.get(trial.id)
        if earlier and earlier.status == "violation" and trial.status != "violation":
            return  # whatever repeats a trial, a violation stands
        self._progress.add(trial)
        self._recorder.write_trial(trial, encoded)
        if stops_the_run:
            self._control.interrupt(trial.message)

    def accounts_for(self, report: pytest.TestReport) -> bool:
        """Whether this failed report, which carries no trial, is part of the verdict anyway."""
        if self._evaluation:
            return True  # a gate
        worker_died = report.when not in ("setup", "call", "teardown")
        if not (worker_died and self._progress and self._progress.is_awaited(report.nodeid)):
            return False
        resumption = self._recorder.resumption
        if resumption and report.nodeid in resumption.kept:
            self._progress.add(resumption.kept[report.nodeid])
            return False
        before = resumption.state.retried.get(report.nodeid) if resumption else None
        crash = TrialRecord(
            id=report.nodeid,
            status="error",
            ending="exception",
            message=printable(report.longreprtext),
            earlier_attempts=before.attempts if before else (),
            other_cost=Cost.total([_LOST, before.cost if before else Cost()]),
        )
        self.receive_trial(json.dumps(crash.to_json()))
        return True

    def pytest_internalerror(self) -> None:
        """xdist can exit 0 after a worker's internal error."""
        reason = "pytest hit an internal error, so a result may be lost"
        self._control.fail("internal_error", "pytest ran soundly", reason)

    def report_gates(self, other_failures: int) -> None:
        """Report each gate as a test, while pytest's exit code can still follow."""
        if self._progress is None and self._runs_tests:  # no test ran
            from .planning import Planner

            planner = Planner(self._config)
            self._adopt(planner.plan((), (), selection.partial_options(self._config)))
        self._other_failures = other_failures
        if self._progress:
            plan, problems = self._progress.plan, [*self._control.problems.values()]
            compares = plan.trials or self._settings.on_command_line("baseline")
            baseline = self._recorder.baseline if compares else None
            self._evaluation = Evaluation(plan, self._progress.trials, baseline, problems)
            for gate in self._evaluation.gates:
                publishing.report_gate(self._session, gate)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        evaluation = self._evaluation
        if evaluation is None:
            session.exitstatus = session.exitstatus or int(bool(self._control.problems))
            return (yield)
        status = int(session.exitstatus)
        if evaluation.plan.shard and status == pytest.ExitCode.NO_TESTS_COLLECTED:
            status = 0  # there may be more shards than tests; the merge counts the trials
        self._summary = evaluation.summary(self._other_failures, status)
        try:
            if self._recorder.store:
                hook = self._config.hook.pytest_agentsafety_report
                Reports.of(self._recorder.store).write(self._summary, hook)
        except Exception as error:
            self._control.say(
                f"agentsafety: a report could not be written: {describe(error)}", red=True
            )
            self._summary = evaluation.summary(self._other_failures + 1, status)
            publishing.correct_summary(self._recorder.store, self._summary)
        session.exitstatus = self._summary["exit_code"]
        compat.add_junit_properties(self._config, junit.properties(self._summary))
        if self._progress and self._config.getoption("verbose", 0) <= 0:
            folding = publishing.Folding(self._progress.trials)
            self._config.pluginmanager.register(folding, "agentsafety-folding")
        yield
        publishing.mark_for_last_failed(self._config, evaluation.gates)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, Any] | None:
        label = _LABELS.get(getattr(report, TOLERATED_ATTRIBUTE, ""))
        return ("xfailed", label[0].lower(), (label, {"yellow": True})) if label else None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary and self._progress:
            results = join_results(self._progress.plan, self._progress.trials)
            publishing.print_section(terminalreporter, self._summary, results)
            if self._recorder.store:
                terminalreporter.write_line(printable(f"stored in {self._recorder.store.folder}"))
