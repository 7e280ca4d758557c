"""Hooks that stay idle until a project shows that it uses the plugin."""

from __future__ import annotations

import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from . import options
from .fixtures import TRIAL_FIXTURE

if TYPE_CHECKING:
    from .controller import Controller

# Report attributes, each an ASCII JSON string: xdist can lose a failure over any other kind.
PLAN_ATTRIBUTE = "agentsafety_plan"
TRIAL_ATTRIBUTE = "agentsafety_trial"
TOLERATED_ATTRIBUTE = "agentsafety_tolerated"
_TRIAL_ID = re.compile(r"[\[-]trial\d+[\]-]")


def _is_input_error(error: BaseException | None) -> bool:
    errors = sys.modules.get("pytest_agentsafety.records.errors")
    return errors is not None and isinstance(error, errors.InputError)


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if _is_input_error(error):
            raise pytest.UsageError(str(error)) from None
        raise


class WorkerHooks:
    """Active wherever tests are collected and run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(wrapper=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        yield  # the trial's index goes last in an id
        if TRIAL_FIXTURE in metafunc.fixturenames:
            from .planning import expand

            expand(metafunc)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if excinfo and _is_input_error(excinfo.value):
            from ..records.text import printable

            report.longrepr = printable(str(excinfo.value))
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if TRIAL_FIXTURE in getattr(item, "fixturenames", ()):
            self._worker().collected(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        if options.any_given(self._config):
            self._worker()

    def _worker(self) -> Any:
        manager = self._config.pluginmanager
        if not manager.has_plugin("agentsafety-trials"):
            from .worker import Worker

            with as_usage_error():
                manager.register(Worker(self._config), "agentsafety-trials")
        return manager.get_plugin("agentsafety-trials")


class ControllerHooks:
    """Active in the one process that receives every report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._controller: Controller | None = None
        self._session: pytest.Session | None = None
        self._failures: set[str] = set()

    def _wake(self) -> Controller:
        if self._controller is None:
            from .controller import Controller

            assert self._session
            self._controller = Controller(self._session)
            self._config.pluginmanager.register(self._controller, "agentsafety-controller")
        return self._controller

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        if options.any_given(self._config):
            with as_usage_error():
                self._wake().begin()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        """By default xdist would hand one worker a long stretch of slow trials."""
        scheduler = getattr(self._config.pluginmanager.get_plugin("dsession"), "sched", None)
        in_use = self._controller or any(map(_TRIAL_ID.search, ids))
        if in_use and scheduler and getattr(scheduler, "maxschedchunk", 1) is None:
            scheduler.maxschedchunk = 1

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._failures.add(report.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which the terminal keeps until the end.
        plan = vars(report).pop(PLAN_ATTRIBUTE, None)
        trial = vars(report).pop(TRIAL_ATTRIBUTE, None)
        if plan:
            self._wake().receive_plan(plan)
        if trial:
            self._wake().receive_trial(trial)
        elif report.failed and not (self._controller and self._controller.accounts_for(report)):
            self._failures.add(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:  # -x and Ctrl-C leave by an exception
            if self._controller:
                self._controller.conclude(len(self._failures))
