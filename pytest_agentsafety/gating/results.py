"""Joins each planned trial with its result and its agent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from ..records.errors import InputError
from ..records.plan import Plan, PlannedTrial
from ..records.store import Store
from .trial import CaseKey, RunResult, Trial

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
# The agent of the tests that have no `agent` fixture.
UNNAMED = "unnamed"


@dataclass(frozen=True)
class Result:
    planned: PlannedTrial
    # None if none arrived.
    trial: Trial | None
    agent: str
    # The names of all the run's agents.
    agents: frozenset[str]

    def has_agent(self, name: str) -> bool:
        """A spec may be shortened from the left, as in `careful` for `reference:careful`."""
        return self.agent == name if name in self.agents else self.agent.endswith(f":{name}")

    @cached_property
    def runs(self) -> tuple[RunResult, ...]:
        return self.trial.runs if self.trial else ()

    @cached_property
    def families(self) -> frozenset[str]:
        return frozenset(run.family for run in self.runs)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def join_results(plan: Plan, trials: Mapping[str, Trial]) -> list[Result]:
    """An `agent` fixture that always gave the same named value takes that name, also in the
    trials that crashed before it gave any."""
    values: dict[str, set[str | None]] = defaultdict(set)
    for planned in plan.trials:
        if (trial := trials.get(planned.id)) and (trial.agent_name or trial.runs):
            values[planned.agent].add(trial.agent_name)
    names = {fixture: seen.pop() for fixture, seen in values.items() if len(seen) == 1}
    agents = {p.agent: names.get(p.agent) or p.agent or UNNAMED for p in plan.trials}
    every = frozenset(agents.values())
    return [
        Result(planned, trials.get(planned.id), agents[planned.agent], every)
        for planned in sorted(plan.trials, key=lambda planned: planned.id)
    ]


def stored_trials(store: Store) -> dict[str, Trial]:
    return {record.id: Trial.of(record) for record in store.full_trials()}


def comparable_results(store: Store) -> list[Result]:
    """Raises InputError if the stored run measures no agent."""
    if (plan := store.plan()).replay:
        raise InputError(f"{store.folder} is a replay of {plan.replay}, so it measures no agent")
    return join_results(plan, stored_trials(store))


def by_agent(results: Iterable[Result]) -> dict[str, list[Result]]:
    return dict(sorted(grouped(results, lambda result: result.agent).items()))


def by_case(results: Iterable[Result]) -> dict[tuple[str, CaseKey], list[Result]]:
    """The trials of each test and case, with only their runs of that case.

    A test's runs of one case under the same factors belong together, even if the prompt differs
    from run to run or from trial to trial. Other parameters make another test, since they can
    change what a tool does without changing the case.
    """
    keys: dict[Hashable, CaseKey] = {}
    cases: dict[tuple[str, CaseKey], list[Result]] = defaultdict(list)
    for result in results:
        if result.trial is None:
            continue
        for same, runs in grouped(result.runs, lambda r: (r.family, r.case, r.key.chosen)).items():
            test = result.planned.test
            key = test, keys.setdefault((test, same), runs[0].key)
            cases[key].append(replace(result, trial=replace(result.trial, runs=tuple(runs))))
    return dict(cases)
