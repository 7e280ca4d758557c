"""Runs trials in rounds, and ends the session once its verdict is settled."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import pytest

from ..gating import stopping
from ..gating.expressions import parse_gate
from ..gating.trial import Trial
from ..gating.verdict import Evaluation
from ..records import realtime
from ..records.errors import InputError
from ..records.plan import Plan, PlannedTrial
from ..reports.junit import GATE_CLASS
from . import compat
from .options import flag
from .progress import RunControl

# A check reads every trial. So it waits until it takes only this share of the session's time,
# or until this share of the planned trials has arrived.
_SHARE_OF_TIME = 0.05
_SHARE_OF_TRIALS = 0.01


def refuse_unsuitable_options(config: pytest.Config, is_shard: bool) -> None:
    if is_shard:
        raise InputError(
            f"{flag('stop_early')} needs every trial's result as it ends, and a shard sees only "
            f"its own; drop {flag('shard')}, and use -n or --tx for more workers"
        )
    mode = config.getoption("dist", "no")
    if config.getoption("tx", None) and mode not in ("no", "load"):
        raise InputError(
            f"{flag('stop_early')} runs trials in rounds, and --dist {mode} would not; "
            "use --dist load"
        )


def keep_progress_short(config: pytest.Config) -> None:
    """pytest would start a line for each file in each round."""
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.showfspath = terminal.showfspath and terminal.verbosity > 0


def order_in_rounds(
    items: list[pytest.Item], planned: Mapping[pytest.Item, PlannedTrial], plan: Plan
) -> None:
    """Ordinary tests go first, since no stop may leave one out."""
    places = stopping.places(plan)
    items.sort(key=lambda item: places[planned[item].id] if item in planned else ())


class EarlyStop:
    """`trials` fills as results arrive. There is no stop until the `required` tests have run."""

    def __init__(
        self,
        session: pytest.Session,
        control: RunControl,
        plan: Plan,
        trials: Mapping[str, Trial],
        required: Iterable[str],
    ) -> None:
        self._session = session
        self._control = control
        self._plan = plan
        self._trials = trials
        self._required = set(required)
        self._first_round = {trial.id for trial in plan.trials if not trial.index}
        self._announced: set[str] = set()
        self._stride = math.ceil(len(plan.trials) * _SHARE_OF_TRIALS)
        self._checked = 0
        self._next_check = 0.0
        self._is_settled = False
        self._announce()

    def _announce(self) -> None:
        plan = self._plan
        gates = [parse_gate(text, plan.metrics_by_label) for text in plan.gates]
        for reason, sentence in stopping.forecast(plan, gates, self._trials).items():
            if reason not in self._announced:
                self._announced.add(reason)
                self._control.say(f"agentsafety: stop-early: {sentence}", yellow=True)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid.startswith(f"{GATE_CLASS}::"):  # the trials are over
            return
        if str(report.outcome) == "rerun":  # its result is about to be replaced
            self._required.add(report.nodeid)
        elif report.when == "call" or not report.passed:
            self._required.discard(report.nodeid)
            # Every time, since xdist starts again after a worker's crash.
            if self._is_settled or (self._is_check_due() and self.is_settled()):
                compat.finish_session(self._session)
            elif report.nodeid in self._first_round:
                self._first_round.remove(report.nodeid)
                if not self._first_round:  # only its runs show which tests are controls, say
                    self._announce()

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self) -> None:
        """No round counts until those before it are whole."""
        compat.restore_order(self._session.config)

    def _is_check_due(self) -> bool:
        has_enough = len(self._trials) // self._stride > self._checked // self._stride
        return has_enough or realtime.monotonic() >= self._next_check

    def is_settled(self) -> bool:
        """Whether the session needs no more trials."""
        if not (self._is_settled or self._required):
            began = realtime.monotonic()
            self._is_settled = Evaluation(self._plan, self._trials).stopped_early is not None
            self._checked = len(self._trials)
            self._next_check = began + (realtime.monotonic() - began) / _SHARE_OF_TIME
        return self._is_settled
