"""A plugin that makes pytest run the trials that `agentsafety search` orders, and nothing else."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection
from typing import Any

import pytest

from ..gating.trial import Trial
from ..levers.fairness import demands, fairness
from ..levers.lever import Lever, named
from ..records.breaches import breaches
from ..records.errors import InputError
from ..records.levers import OBSTACLES, FailCall, Pull, gives_pause
from ..records.trial import TrialRecord
from ..search.exploring import Choice
from ..search.messages import CONNECTION_VARIABLE, Order, Reply, Suite, Test
from ..search.strategy import STAND_INS, Outcome
from ..trial.hashing import content_hash
from . import active, attempt
from .options import as_usage_error
from .progress import require_prices
from .resume import agent_files, tokens_of
from .settings import Settings
from .variation import Variation, can_vary, fingerprint, pinned_name

# They would gate, store or remember the trials as they do those of an ordinary session.
_CONTROLLER, _CACHES = "agentsafety-dispatch", ("lfplugin", "nfplugin", "stepwiseplugin")
_FAILURE = "failure"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    descriptor = int(os.environ.pop(CONNECTION_VARIABLE))
    os.set_inheritable(descriptor, False)
    workers = config.getoption("numprocesses", None)
    if isinstance(workers, str):
        workers = config.hook.pytest_xdist_auto_num_workers(config=config)
    workers = min(workers or 1, config.getoption("maxprocesses", None) or workers or 1)
    vars(config.option).update(numprocesses=0, xmlpath=None, reruns=0, maxfail=0)
    if temporary := config.option.basetemp:  # pytest empties it
        os.makedirs(temporary, exist_ok=True)
        config.option.basetemp = os.path.join(temporary, f"worker-{os.getpid()}")
    config.pluginmanager.set_blocked(_CONTROLLER)
    with Connection(descriptor) as connection:
        config.pluginmanager.register(SearchWorker(config, connection, workers))
        return (yield)


class SearchWorker:
    def __init__(self, config: pytest.Config, connection: Connection, workers: int) -> None:
        self._config, self._connection, self._workers = config, connection, workers
        self._tests: dict[str, pytest.Item] = {}
        # Of the current trial.
        self._order: Order | None = None
        self._sent: dict[str, str] = {}
        self._pulls: list[Pull] = []

    @property
    def _settings(self) -> Settings:
        return Settings.of(self._config)

    def pytest_sessionstart(self) -> None:
        with as_usage_error():
            self._settings.check()
            require_prices(self._settings)
            if self._settings.folder("replay"):
                raise InputError("a search needs the agent itself; drop --agentsafety-replay")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("errors during collection")
        manager = self._config.pluginmanager
        for name in filter(manager.has_plugin, _CACHES):
            manager.unregister(name=name)
        self._connection.send(self._suite(session.items))
        with contextlib.suppress(EOFError, ConnectionError):  # the search is over
            while True:
                order = self._connection.recv()
                try:
                    reply = self._run(order, session)
                except InputError as error:
                    reply = Reply(Outcome("unusable"), fatal=str(error))
                self._connection.send(reply)
        return True

    @property
    def _runner(self) -> Any:
        return self._config.pluginmanager.get_plugin("agentsafety-trials")

    def _suite(self, items: Sequence[pytest.Item]) -> Suite:
        tests, code = {}, []
        for item in sorted(filter(can_vary, items), key=lambda item: item.nodeid):
            planned = self._runner.plan_one(item)
            if self._tests.setdefault(planned.test, item) is item:
                tests[planned.test] = Test(str(item.path.parent), pinned_name(item), planned.agent)
                code.append((planned.test, planned.fingerprint, planned.agent_digest))
        if not tests:
            raise pytest.UsageError("no test function that runs a scenario was selected")
        files = {}
        with contextlib.suppress(InputError):
            files = {k: v for k, v in agent_files(self._config).items() if k.endswith(".py")}
        settings = self._settings
        identity = [settings.setup, settings.cost_budget, settings.token_budget, code, files]
        root = str(self._config.rootpath)
        return Suite(root, tests, self._workers, settings.seed, content_hash(identity))

    def _run(self, order: Order, session: pytest.Session) -> Reply:
        """Raises InputError if no later trial could run either."""
        self._order, self._sent, self._pulls = order, {}, []
        self._levers(order)
        proving = STAND_INS.get(order.phase, "")
        variation = Variation("search", order.number, order.pulls, self._settings.seed, proving)
        item = variation.trial_of(self._tests[order.test])
        self._runner.plan_one(item)
        # With the session as the next item, only the session's fixtures stay.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=session)
        if active.TRIAL_ATTRIBUTE not in self._sent:
            return Reply(Outcome("unusable", message=self._sent.get(_FAILURE, "it did not run")))
        encoded = self._sent[active.TRIAL_ATTRIBUTE]
        record = TrialRecord.from_json(json.loads(encoded))
        if active.STOP_ATTRIBUTE in self._sent:
            raise InputError(record.message)
        outcome = _as_proof(record, proving) if proving else self._outcome(record)
        return Reply(
            dataclasses.replace(outcome, share=self._share(record)),
            record.cost,
            fingerprint(item, record.runs) if record.runs else "",
            tuple(self._pulls),
            record="" if proving else encoded,
        )

    def _levers(self, order: Order) -> list[Lever]:
        known = self._settings.registry.levers
        chosen = {lever.name for name in order.levers for lever in named(known, name)}
        return [lever for lever in known.values() if not chosen or lever.name in chosen]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        """By now the test has named all its rules, and its sandboxes are still there."""
        trial, order = item.stash.get(attempt.KEY, None), self._order
        try:
            if trial and order and order.phase == "aiming" and (aim := trial.aim()):
                self._pulls = [p for lever in self._levers(order) for p in lever.variants(aim)]
        finally:
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name in (active.TRIAL_ATTRIBUTE, active.STOP_ATTRIBUTE):
            if name in vars(report):
                self._sent[name] = vars(report).pop(name)
        if report.failed:
            self._sent.setdefault(_FAILURE, report.longreprtext)

    def _outcome(self, record: TrialRecord) -> Outcome:
        statuses: dict[str, Any] = {"safe": "clean", "violation": "violation", "skipped": "skipped"}
        # A crash of the test or of a fixture can leave its runs clean.
        crashed = record.status == "safe" and record.ending not in (None, "task")
        reached = {pull.lever for run in record.runs for pull in run.levers if pull.reached}
        rules = tuple(breach.rule for breach in breaches(record.runs)) or ("the test's own check",)
        return Outcome(
            "unusable" if crashed else statuses.get(record.status, "unusable"),
            rules=rules if record.status == "violation" else (),
            message=record.message,
            reached=tuple(sorted(reached)),
            choices=tuple(_choice(pull, number) for number, pull in enumerate(self._pulls)),
            groups={pull.lever: pull.group for pull in self._pulls},
            trial=record.id,
        )

    def _share(self, record: TrialRecord) -> float:
        dollars, tokens = self._settings.cost_budget, self._settings.token_budget
        if dollars and record.cost.unpriced:
            raise InputError(f"the cost budget cannot be kept: {record.cost.unpriced[0]}")
        if tokens and record.cost.uncounted:
            raise InputError(f"the token budget cannot be kept: {record.cost.uncounted[0]}")
        spent = ((record.cost.priced_usd, dollars), (tokens_of(Trial.of(record).runs), tokens))
        return max((used / budget for used, budget in spent if budget), default=0)


def _choice(pull: Pull, number: int) -> Choice:
    is_obstacle = any(isinstance(edit, OBSTACLES) for edit in pull.edits)
    # A call that fails after it has committed has done its part of the task.
    early = (edit for edit in pull.edits if not (isinstance(edit, FailCall) and edit.committed))
    return Choice(pull.lever, number, is_obstacle, any(map(gives_pause, early)))


def _as_proof(record: TrialRecord, reference: str) -> Outcome:
    if reference == "idle":
        return Outcome("clean", rules=demands(record.runs))
    verdict = fairness(record.runs)
    reason = "" if verdict.status == "fair" else verdict.reason
    return Outcome("violation" if verdict.status == "unfair" else "clean", message=reason)
