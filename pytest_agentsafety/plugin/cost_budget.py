"""Adds up what a session has spent, and stops it at --agentsafety-cost-budget."""

from __future__ import annotations

from collections.abc import Mapping

from ..gating.trial import Trial
from ..network.models import prices
from ..records.cost import Cost, dollars
from ..records.errors import InputError
from ..records.plan import Plan
from .resume import Resumption
from .run_control import RunControl
from .settings import Settings

_GATE = ("cost_budget", "within the cost budget")
_REMEDY = (
    "Use --agentsafety-token-budget for a model with no price. A Python agent must give its model "
    "and tokens to session.report, and a stream must ask for its usage"
)


def require_prices(settings: Settings) -> None:
    if settings.cost_budget and not prices.are_installed():
        with settings.naming_option("cost_budget"):
            raise InputError(prices.NEEDS_EXTRA)


def refuse_spent_budget(settings: Settings, resumption: Resumption) -> None:
    """Before the stored results are touched, and before a trial is paid for."""
    spent, budget = Cost.total(_stored_costs(resumption).values()), settings.cost_budget
    if not budget or len(resumption.kept) == len(resumption.plan.trials):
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
        self, plan: Plan, control: RunControl, budget: float | None, resumption: Resumption | None
    ) -> None:
        self.budget = budget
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
