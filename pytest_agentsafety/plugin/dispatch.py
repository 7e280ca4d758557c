"""Hooks that stay idle until a project shows that it uses the plugin."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

from . import active, compat, options
from .active import TRIAL_FIXTURE
from .cancellation import interrupt_on_cancellation, uninterrupted

if TYPE_CHECKING:
    from .controller import Controller
    from .pinning import Pins
    from .runner import TrialRunner
    from .template import Template

_TRIAL_ID = re.compile(r"[\[-]trial\d+[\]-]")


class WorkerHooks:
    """Active wherever tests are collected and run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._runner: TrialRunner | None = None
        self._skipped: list[Path] = []
        self._pins: Pins | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        yield  # the trial's index goes last in an id
        if "agent" in metafunc.fixturenames and options.any_given(self._config):
            from . import agent_identity

            agent_identity.expand(metafunc)
        if TRIAL_FIXTURE in metafunc.fixturenames:
            from .planning import expand

            expand(metafunc)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.passed:
            self._add_pins(collector, report)
        elif report.skipped:
            self._skipped.append(collector.path)
        elif error := compat.collection_error(report):
            from ..records.errors import InputError
            from ..records.text import printable

            if isinstance(error, InputError):
                report.longrepr = printable(str(error))
        return report

    def _add_pins(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        is_folder = isinstance(collector, pytest.Directory | pytest.Session)
        folder = collector.path if is_folder else collector.path.parent
        if os.path.isdir(folder / "pins"):
            if self._pins is None:
                from .pinning import Pins

                self._pins = Pins()
                self._config.pluginmanager.register(self._pins, "agentsafety-pins")
            self._pins.add_to(folder, collector, report.result)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if TRIAL_FIXTURE in getattr(item, "fixturenames", ()):
            self._wake()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        collects = not self._config.pluginmanager.has_plugin("dsession")  # xdist's controller
        if collects and options.any_given(self._config):
            self._wake()

    def _wake(self) -> TrialRunner:
        if self._runner is None:
            with options.as_usage_error():
                from .runner import TrialRunner

                self._runner = TrialRunner(self._config, self._skipped)
            interrupt_on_cancellation(self._config)
            self._config.pluginmanager.register(self._runner, "agentsafety-trials")
        return self._runner


class ControllerHooks:
    """Active in the one process that receives every report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._controller: Controller | None = None
        self._session: pytest.Session | None = None
        self._template: Template | None = None
        self._failures: set[str] = set()
        self._collected: Sequence[str] = ()

    def _wake(self) -> Controller:
        if self._controller is None:
            from .controller import Controller

            assert self._session
            interrupt_on_cancellation(self._config)
            self._controller = Controller(self._session)
            self._config.pluginmanager.register(self._controller, "agentsafety-controller")
        return self._controller

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        if options.any_given(self._config):
            self._start_template()  # first, so that it imports while this process does
            with options.as_usage_error():
                self._wake().begin()

    def _start_template(self) -> None:
        """Only for -n: workers that --tx names start as it says."""
        plugins, path = self._config.pluginmanager, compat.path_of_workers()
        workers = plugins.has_plugin("dsession") and self._config.getoption("numprocesses")
        if workers and path and sys.platform == "linux":
            from .template import Template

            modules = (each for each in plugins.get_plugins() if isinstance(each, ModuleType))
            self._template = Template(workers, path, (module.__name__ for module in modules))
            self._config.add_cleanup(self._template.close)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        if self._template:
            from .template import use_the_wait

            use_the_wait()
            compat.start_workers_with(self._config, self._template.popen)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected = ids
        if self._controller or any(map(_TRIAL_ID.search, ids)):
            compat.schedule_one_at_a_time(self._config)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._failures.add(report.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which the terminal keeps until the end.
        sent = vars(report)
        if plan := sent.pop(active.PLAN_ATTRIBUTE, None):
            with uninterrupted():
                self._wake().receive_plan(plan, self._collected)
        if trial := sent.pop(active.TRIAL_ATTRIBUTE, None):
            with uninterrupted():
                self._wake().receive_trial(trial, active.STOP_ATTRIBUTE in sent)
        elif kept := sent.pop(active.KEPT_ATTRIBUTE, None):
            self._wake().receive_kept(kept)
        elif report.failed and not (self._controller and self._controller.accounts_for(report)):
            self._failures.add(report.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        except KeyboardInterrupt as interruption:
            if compat.was_finished(session, interruption):
                return True
            if self._controller:
                compat.receive_last_reports(self._config)
            raise
        finally:  # -x and Ctrl-C leave by an exception
            if self._controller:
                self._controller.report_gates(len(self._failures))
