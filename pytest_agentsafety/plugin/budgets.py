"""Adds up what a session has spent, and stops it at its budget of tokens or of cost."""

from __future__ import annotations

from collections.abc import Mapping

from ..gating.trial import Trial
from ..network.models import prices
from ..records.cost import Cost, dollars
from ..records.errors import InputError
from ..records.plan import Plan
from .resume import Resumption, tokens_of
from .run_control import RunControl
from .settings import Settings

_GATE = ("cost_budget", "within the cost budget")
_TOKEN_GATE = ("budget", "within the token budget")
_REMEDY = (
    "Use --agentsafety-token-budget for a model with no price. A Python agent must give its model "
    "and tokens to session.report, and a stream must ask for its usage"
)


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
        if self.budget:
            self._enforce(self.budget, trial.cost)

    def _enforce(self, budget: float, latest: Cost) -> None:
        if latest.unpriced:
            reason = f"the cost budget cannot be kept: {latest.unpriced[0]}. {_REMEDY}"
            self._control.fail_and_stop(*_GATE, reason)
        elif self.total.priced_usd > budget and self._to_run:
            self._control.stop_at_budget(*_GATE, _spent(self.total, budget))
        for reason in sorted(set(latest.unseen) - self._warned):
            self._warned.add(reason)
            warning = f"agentsafety: warning: the cost budget misses some spending: {reason}"
            self._control.say(warning, yellow=True)
