"""Follows the trials as they arrive: tells the user, keeps the budgets, and stops the run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Mapping

import pytest

from ..gating.gates import GateResult, exceeds, problem
from ..gating.trial import Trial
from ..network.models import prices
from ..records import realtime
from ..records.cost import Cost, dollars
from ..records.errors import InputError
from ..records.plan import Plan
from ..records.text import one_line, printable
from . import compat
from .resume import Resumption, tokens_of
from .settings import Settings

_GATE = ("cost_budget", "within the cost budget")
_TOKEN_GATE = ("budget", "within the token budget")
_UNCOUNTED = (
    "Have the endpoint report its usage, or a Python agent give its tokens to session.report, "
    "or run with no budget"
)
_REMEDY = (
    "Use --agentsafety-token-budget for a model with no price. A Python agent must give its model "
    "and tokens to session.report"
)
# The least time between two lines. It grows with the time so far, so an hour takes 15 lines.
_LINE_SECONDS, _LINE_SHARE = 15, 0.5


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


def require_prices(settings: Settings) -> None:
    if settings.cost_budget and not prices.are_installed():
        with settings.naming_option("cost_budget"):
            raise InputError(prices.NEEDS_EXTRA)


def keep_budgets(settings: Settings, resumption: Resumption) -> None:
    """The stored budgets hold, unless the command line gives others. Refuses one that is spent."""
    stored = resumption.plan
    if stored.token_budget and not settings.on_command_line("token_budget"):
        settings.token_budget = stored.token_budget
    if stored.cost_budget and not settings.on_command_line("cost_budget"):
        settings.cost_budget = stored.cost_budget
    if len(resumption.kept) == len(stored.trials):
        return
    if settings.token_budget and resumption.tokens > settings.token_budget:
        raise InputError(
            f"{resumption.tokens} of {settings.token_budget} tokens spent already; "
            "raise --agentsafety-token-budget"
        )
    spent, budget = Cost.total(_stored_costs(resumption).values()), settings.cost_budget
    if not budget:
        return
    if spent.unpriced:
        raise InputError(f"a cost budget cannot count its trials: {spent.unpriced[0]}. {_REMEDY}")
    if spent.priced_usd > budget:
        raise InputError(f"{_spent(spent, budget)} already; raise --agentsafety-cost-budget")


def _stored_costs(resumption: Resumption | None) -> Mapping[str, Cost]:
    if resumption is None:
        return {}
    trials = (*resumption.kept.values(), *map(Trial.of, resumption.state.retried.values()))
    return {trial.id: trial.cost for trial in trials}


def _spent(cost: Cost, budget: float) -> str:
    return f"{cost.figure} of {dollars(budget)} spent"


class Spending:
    """A resumed session starts at what its stored trials cost, the unusable ones included."""

    def __init__(
        self, plan: Plan, control: RunControl, settings: Settings, resumption: Resumption | None
    ) -> None:
        self.budget, self._token_budget = settings.cost_budget, settings.token_budget
        self._tokens = resumption.tokens if resumption else 0
        self._counted = {key: t.runs for key, t in resumption.kept.items()} if resumption else {}
        self._control = control
        self._costs = dict(_stored_costs(resumption))
        self._to_run = {trial.id for trial in plan.trials}
        self._to_run -= resumption.kept.keys() if resumption else set()
        self._warned: set[str] = set()
        self.total = Cost.total(self._costs.values())

    def add(self, trial: Trial) -> None:
        self._to_run.discard(trial.id)
        counted = self._costs.get(trial.id)  # a trial's cost includes its earlier attempts
        self._costs[trial.id] = trial.cost
        if counted != trial.cost:
            self.total = Cost.total(self._costs.values() if counted else (self.total, trial.cost))
        if self._counted.get(trial.id) != trial.runs:  # not if it is amended after its teardown
            self._counted[trial.id] = trial.runs
            self._tokens += tokens_of(trial.runs)
        if self._token_budget and self._tokens > self._token_budget and self._to_run:
            reason = f"{self._tokens} of {self._token_budget} tokens spent"
            self._control.stop_at_budget(*_TOKEN_GATE, reason)
        if self._token_budget and trial.cost.uncounted:
            reason = f"the token budget cannot be kept: {trial.cost.uncounted[0]}. {_UNCOUNTED}"
            self._control.fail_and_stop(*_TOKEN_GATE, reason)
        if self.budget:
            self._enforce(self.budget, trial.cost)
        if self.budget or self._token_budget:
            self._warn(trial.cost)

    def _enforce(self, budget: float, latest: Cost) -> None:
        if latest.unpriced:
            reason = f"the cost budget cannot be kept: {latest.unpriced[0]}. {_REMEDY}"
            self._control.fail_and_stop(*_GATE, reason)
        elif self.total.priced_usd > budget and self._to_run:
            self._control.stop_at_budget(*_GATE, _spent(self.total, budget))

    def _warn(self, latest: Cost) -> None:
        for reason in sorted(set(latest.unseen) - self._warned):
            self._warned.add(reason)
            warning = f"agentsafety: warning: the budget misses some spending: {reason}"
            self._control.say(warning, yellow=True)


class Progress:
    """A plugin that counts trials as they arrive: for the budgets, for -x and for its line."""

    def __init__(
        self, config: pytest.Config, plan: Plan, control: RunControl, resumption: Resumption | None
    ) -> None:
        self.plan = plan
        self.trials: dict[str, Trial] = {}
        self._config = config
        self._control = control
        self._spending = Spending(plan, control, Settings.of(config), resumption)
        # The trials that a resumed session does not run.
        self._kept = resumption.kept if resumption else {}
        self._planned = {trial.id: trial for trial in plan.trials}
        self._sizes = Counter((trial.group, trial.agent) for trial in plan.trials)
        self._violations: Counter[tuple[str, str | None]] = Counter()
        self._began = realtime.monotonic()
        self._due: float = _LINE_SECONDS

    def is_awaited(self, trial_id: str) -> bool:
        return trial_id in self._planned and trial_id not in self.trials

    def add(self, trial: Trial) -> None:
        earlier = self.trials.get(trial.id)
        self.trials[trial.id] = trial
        self._spending.add(trial)
        if earlier and earlier.runs == trial.runs:  # amended after its teardown
            return
        if trial.ending == "violation" and self._config.getoption("maxfail") == 1:
            self._stop_if_gate_is_lost(trial)

    def _stop_if_gate_is_lost(self, trial: Trial) -> None:
        planned = self._planned[trial.id]
        key = (planned.group, planned.agent)
        self._violations[key] += 1
        limit = self.plan.tolerances[planned.group].max_violation_rate
        if limit and exceeds(self._violations[key], self._sizes[key], limit):
            self._control.interrupt(f"{planned.group} can no longer meet its violation rate")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logfinish(self) -> Generator[None]:
        yield
        seconds = realtime.monotonic() - self._began
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and seconds >= self._due and len(self.trials) < len(self.plan.trials):
            self._due = seconds + max(_LINE_SECONDS, seconds * _LINE_SHARE)
            writer = self._config.get_terminal_writer()
            terminal.ensure_newline()
            if writer.width_of_current_line:  # the row of dots of -q and of xdist
                writer.line()
            # Before it names the next test's file, pytest ends the line itself.
            writer.write(self._text(seconds) + ("" if terminal.showfspath else "\n"))
            writer.flush()

    def _text(self, seconds: float) -> str:
        trials, planned = self.trials.values(), len(self.plan.trials)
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
            parts.append(f"{'up to' if self.plan.stop_early else 'about'} {left} left")
        return f"agentsafety: {', '.join(parts)}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
