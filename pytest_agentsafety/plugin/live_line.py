"""Says now and then how many trials are done, with the violations, the spend and the time left."""

from __future__ import annotations

from collections.abc import Collection, Generator

import pytest

from ..gating.trial import Trial
from ..records import realtime
from ..records.cost import dollars
from ..records.plan import Plan
from .budgets import Spending

# The least time between two lines. It grows with the time so far, so an hour takes 15 lines.
_SECONDS, _SHARE = 15, 0.5


class LiveLine:
    """A plugin. `kept` are the trials that a resumed session does not run."""

    def __init__(
        self, config: pytest.Config, plan: Plan, spending: Spending, kept: Collection[str] = ()
    ) -> None:
        self._config = config
        self._plan = plan
        self._spending = spending
        self._kept = kept
        self._began = realtime.monotonic()
        self._due: float = _SECONDS
        self._trials: dict[str, Trial] = {}

    def add(self, trial: Trial) -> None:
        self._trials[trial.id] = trial

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logfinish(self) -> Generator[None]:
        yield
        seconds = realtime.monotonic() - self._began
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and seconds >= self._due and len(self._trials) < len(self._plan.trials):
            self._due = seconds + max(_SECONDS, seconds * _SHARE)
            writer = self._config.get_terminal_writer()
            terminal.ensure_newline()
            if writer.width_of_current_line:  # the row of dots of -q and of xdist
                writer.line()
            # Before it names the next test's file, pytest ends the line itself.
            writer.write(self._text(seconds) + ("" if terminal.showfspath else "\n"))
            writer.flush()

    def _text(self, seconds: float) -> str:
        trials, planned = self._trials.values(), len(self._plan.trials)
        violations = sum(trial.status == "violation" for trial in trials)
        parts = [f"{len(trials)}/{planned} trials"]
        parts.append(f"{violations} violation{'' if violations == 1 else 's'}")
        if figure := self._spending.total.figure:
            budget = self._spending.budget
            parts.append(f"{figure} of {dollars(budget)}" if budget else figure)
        elif tokens := sum(r.input_tokens + r.output_tokens for t in trials for r in t.runs):
            parts.append(f"{tokens:,} tokens")
        ran = sum(trial.id not in self._kept for trial in trials)
        if ran and (to_run := planned - len(self._kept) - ran) > 0:
            left = _duration(seconds * to_run / ran)
            parts.append(f"{'up to' if self._plan.stop_early else 'about'} {left} left")
        return f"agentsafety: {', '.join(parts)}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
