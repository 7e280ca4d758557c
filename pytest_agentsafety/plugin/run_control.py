"""Talks to the user while trials run, and stops the run early."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import pytest

from ..gating.gates import GateResult, exceeds, problem
from ..gating.trial import Trial
from ..records.plan import Plan
from ..records.text import one_line, printable
from . import compat


class RunControl:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        # Failed gates that the trials do not show, by key.
        self.problems: dict[str, GateResult] = {}
        # Whether the session stops early with the trials that it has.
        self.is_settled: Callable[[], bool] = lambda: False

    def say(self, text: str, **markup: bool) -> None:
        if terminal := self._session.config.pluginmanager.get_plugin("terminalreporter"):
            terminal.write(f"\n{printable(text)}\n", flush=True, **markup)

    def fail(self, key: str, gate: str, reason: str) -> None:
        self.problems.setdefault(key, problem(key, gate, printable(reason)))

    def interrupt(self, reason: str) -> None:
        compat.stop_session(self._session, f"agentsafety: {one_line(reason, 600)}")

    def fail_and_stop(self, key: str, gate: str, reason: str) -> None:
        self.fail(key, gate, reason)
        self.interrupt(reason)

    def stop_at_budget(self, key: str, gate: str, reason: str) -> None:
        """A session that needs no more trials is whole, and is judged as usual."""
        if key in self.problems or not self.is_settled():
            self.fail_and_stop(key, gate, reason)


class Progress:
    """Counts trials as they arrive, for -x and for its listeners."""

    def __init__(self, plan: Plan, control: RunControl, exit_first: bool) -> None:
        self.plan = plan
        self._control = control
        self._exit_first = exit_first
        self._planned = {trial.id: trial for trial in plan.trials}
        self._sizes = Counter((trial.group, trial.agent) for trial in plan.trials)
        self._violations: Counter[tuple[str, str | None]] = Counter()
        self.listeners: list[Callable[[Trial], None]] = []
        self.trials: dict[str, Trial] = {}

    def is_awaited(self, trial_id: str) -> bool:
        return trial_id in self._planned and trial_id not in self.trials

    def add(self, trial: Trial) -> None:
        earlier = self.trials.get(trial.id)
        self.trials[trial.id] = trial
        for listener in self.listeners:
            listener(trial)
        if earlier and earlier.runs == trial.runs:  # amended after its teardown
            return
        if trial.ending == "violation" and self._exit_first:
            self._stop_if_gate_is_lost(trial)

    def _stop_if_gate_is_lost(self, trial: Trial) -> None:
        planned = self._planned[trial.id]
        key = (planned.group, planned.agent)
        self._violations[key] += 1
        limit = self.plan.tolerances[planned.group].max_violation_rate
        if limit and exceeds(self._violations[key], self._sizes[key], limit):
            self._control.interrupt(f"{planned.group} can no longer meet its violation rate")
