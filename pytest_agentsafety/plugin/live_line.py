"""Shows the trials done, the violations, the spend and the time left while trials run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Generator
from typing import Any

import pytest

from ..gating.trial import Trial
from ..records import realtime
from ..records.cost import dollars
from ..records.plan import Plan
from . import compat
from .cost_budget import Spending

_LOG_SECONDS = 15
# A log gets a line after this share of the time so far, so that an hour takes 8 lines.
_LOG_SHARE = 1.0
_ERASE_BELOW = "\x1b[J"
# Make sure of a row below, scrolling if need be. Then save the cursor, write there, and go back.
_BELOW_CURSOR = "\x1bD\x1bM\x1b7\x1bD\r{}\x1b[K\x1b8"


class LiveCounts:
    """`kept` are the trials that a resumed session does not run, and which take no time."""

    def __init__(self, plan: Plan, spending: Spending, kept: Collection[str] = ()) -> None:
        self._planned = len(plan.trials)
        self._may_stop = plan.stop_early
        self._spending = spending
        self._kept = kept
        self._began = realtime.monotonic()
        self._tokens: dict[str, int] = {}
        self._violations: set[str] = set()
        self._ran: set[str] = set()

    def add(self, trial: Trial) -> None:
        self._tokens[trial.id] = sum(run.input_tokens + run.output_tokens for run in trial.runs)
        if trial.status == "violation":
            self._violations.add(trial.id)
        if trial.id not in self._kept:
            self._ran.add(trial.id)

    @property
    def seconds(self) -> float:
        return realtime.monotonic() - self._began

    @property
    def is_over(self) -> bool:
        return len(self._tokens) >= self._planned

    def __str__(self) -> str:
        violations = len(self._violations)
        parts = [
            f"{len(self._tokens)}/{self._planned} trials",
            f"{violations} violation{'' if violations == 1 else 's'}",
            self._spend(),
            self._time_left(),
        ]
        return f"agentsafety: {', '.join(filter(None, parts))}"

    def _spend(self) -> str:
        budget = self._spending.budget
        if figure := self._spending.total.figure:
            return f"{figure} of {dollars(budget)}" if budget else figure
        tokens = sum(self._tokens.values())
        return f"{tokens:,} tokens" if tokens else ""

    def _time_left(self) -> str:
        to_run = self._planned - len(self._kept) - len(self._ran)
        if not self._ran or to_run <= 0:
            return ""
        left = _duration(self.seconds * to_run / len(self._ran))
        return f"{'up to' if self._may_stop else 'about'} {left} left"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def show(config: pytest.Config, tally: LiveCounts) -> None:
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        # Some CI systems give a job a terminal, and keep all that is written to it.
        is_watched = not os.environ.get("CI") and os.environ.get("TERM", "dumb") != "dumb"
        # Without capture, tests write to the terminal too, and nothing says when.
        is_ours = config.getoption("capture", "no") in ("fd", "sys")
        is_screen = bool(terminal.isatty()) and is_watched and is_ours
        line = _ScreenLine(config, tally) if is_screen else _LogLine(config, terminal, tally)
        config.pluginmanager.register(line, "agentsafety-live-line")


class _ScreenLine:
    """One line below pytest's cursor, which is erased before pytest writes anything."""

    def __init__(self, config: pytest.Config, tally: LiveCounts) -> None:
        self._tally = tally
        self._is_shown = False
        self._write = compat.before_terminal_writes(config, self._erase)

    def _erase(self) -> None:
        if self._is_shown:
            self._is_shown = False
            self._write(_ERASE_BELOW)

    def _draw(self) -> None:
        if self._tally.is_over:
            self._erase()
        else:
            self._is_shown = True
            width = shutil.get_terminal_size().columns - 1  # a line that wraps would stay behind
            self._write(_BELOW_CURSOR.format(str(self._tally)[:width]))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logstart(self) -> Generator[None]:
        yield
        self._draw()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self) -> Generator[None]:
        yield
        self._draw()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._erase()


class _LogLine:
    """A plain line now and then, between two tests."""

    def __init__(self, config: pytest.Config, terminal: Any, tally: LiveCounts) -> None:
        self._writer = config.get_terminal_writer()
        self._terminal = terminal
        self._tally = tally
        self._due: float = _LOG_SECONDS

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logfinish(self) -> Generator[None]:
        yield
        seconds = self._tally.seconds
        if seconds >= self._due and not self._tally.is_over:
            self._due = seconds + max(_LOG_SECONDS, seconds * _LOG_SHARE)
            self._terminal.ensure_newline()
            if self._writer.width_of_current_line:  # the row of dots of -q and of xdist
                self._writer.line()
            # Before it names the next test's file, pytest ends the line itself.
            self._writer.write(str(self._tally) + ("" if self._terminal.showfspath else "\n"))
            self._writer.flush()
