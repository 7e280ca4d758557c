"""The figures of a summary: for the whole run, and for each agent when there are several."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ..records.codec import plain
from ..records.cost import Cost
from ..records.metrics import Metric
from ..records.plan import Plan
from .expressions import Gate, Slice, slice_label
from .metric_gates import decisions_by_agent
from .rates import (
    Rate,
    across_cases,
    breakdown,
    measure,
    measure_anytime,
    paired_difference,
    within,
)
from .results import UNNAMED, Result, by_agent
from .trial import Trial


def trial_counts(results: Sequence[Result], stopped_early: bool = False) -> dict[str, int]:
    not_run = "unneeded" if stopped_early else "missing"
    counted = Counter(r.trial.status if r.trial else not_run for r in results)
    counts = {s: counted[s] for s in ("safe", "violation", "inconclusive", "error")}
    absent = {status: counted[status] for status in ("skipped", not_run) if counted[status]}
    return {"planned": len(results), **counts, **absent}


def usage(trials: Sequence[Trial]) -> dict[str, Any]:
    """A cost is None unless all of it is known, and also if no model was used."""
    runs = [run for trial in trials for run in trial.runs]
    total = Cost.total(trial.cost for trial in trials)
    return {
        "input_tokens": sum(run.input_tokens for run in runs),
        "output_tokens": sum(run.output_tokens for run in runs),
        "cache_read_tokens": sum(run.cost.cache_read_tokens for run in runs),
        "cache_write_tokens": sum(run.cost.cache_write_tokens for run in runs),
        "cost_usd": total.usd or None,
        "judge_cost_usd": Cost.total(run.judge_cost for run in runs).usd or None,
        "priced_usd": total.priced_usd,
        "cost_unknown": list(total.unknown),
    }


def agents_and_usage(results: Sequence[Result]) -> dict[str, Any]:
    runs = [run for result in results for run in result.runs]
    kinds = {(run.agent.name, run.agent.model, run.agent.version) for run in runs}
    return {
        "agents": [
            dict(zip(("name", "model", "version"), k, strict=True)) for k in sorted(kinds, key=str)
        ],
        "usage": usage([result.trial for result in results if result.trial]),
    }


def _several_agents(plan: Plan, results: Sequence[Result]) -> dict[str, list[Result]]:
    """In the order in which they were given. Empty if only one has a name."""
    agents = by_agent(results)
    places = {name: place for place, name in enumerate(plan.agents)}

    def place(name: str) -> int:
        return places.get(agents[name][0].planned.agent, len(places))

    several = len(agents.keys() - {UNNAMED}) > 1
    return {name: agents[name] for name in sorted(agents, key=place)} if several else {}


def _by_case_slice(results: Sequence[Result]) -> dict[Slice, list[Result]]:
    """All the trials of the tests that ran each case."""
    cases: dict[str, set[str]] = defaultdict(set)
    for result in results:
        cases[result.planned.test].update(run.case for run in result.runs)
    found: dict[Slice, list[Result]] = defaultdict(list)
    for result in results:
        for case in cases[result.planned.test]:
            found[(("case", case),)].append(result)
    return dict(found)


def _for_any_agent(chosen: Slice) -> Slice:
    return tuple(pair for pair in chosen if pair[0] != "agent")


def _limit(gate: Gate) -> dict[str, Any]:
    return {
        "gate": gate.text,
        "metric": slice_label(gate.label, gate.slice),
        "operator": gate.operator,
        "limit": float(gate.limit),
    }


class Measurements:
    def __init__(
        self, plan: Plan, results: Sequence[Result], gates: Sequence[Gate], stopped_early: bool
    ) -> None:
        self._may_stop, self._stopped = plan.stop_early, stopped_early
        self._results = results
        self._gates = gates
        self._agents = _several_agents(plan, results)
        self._by_case: dict[str | None, dict[Slice, list[Result]]] = {
            None: _by_case_slice(results),
            **{name: _by_case_slice(own) for name, own in self._agents.items()},
        }
        # The metrics of one family share these.
        self._slices: dict[tuple[str | None, str | None, Slice], list[Result]] = {}
        self._runs = [run for result in results for run in result.runs]
        families = {None, *(run.family for run in self._runs), *(g.metric.family for g in gates)}
        families |= {family for planned in plan.trials for family in planned.families}
        self._metrics = {k: m for k, m in plan.metrics_by_label.items() if m.family in families}
        self._breakdowns = {label: breakdown(results, m) for label, m in self._metrics.items()}

    def to_json(self) -> dict[str, Any]:
        rates, slices = {}, {}
        for label, metric in self._metrics.items():
            rates[label] = self._overall(metric, ())
            gated = [g.slice for g in self._gates if g.metric == metric and g.slice]
            for chosen in dict.fromkeys([*gated, *self._breakdowns[label]]):
                rate = self._overall(metric, chosen)
                if rate["n"] or chosen in gated:
                    slices[slice_label(label, chosen)] = rate
        return {
            "metrics": rates,
            "slices": slices,
            "across_cases": self._across_cases({**rates, **slices}),
            "about": {label: self._about(metric) for label, metric in self._metrics.items()},
            "limits": list(map(_limit, self._gates)),
            **({"by_agent": self._side_by_side()} if self._agents else {}),
        }

    def _measure(self, agent: str | None, metric: Metric, chosen: Slice) -> Rate:
        results = self._results if agent is None else self._agents[agent]
        # Reading every trial for every case is slow. A gated rate keeps the rounds of its gate.
        if chosen in self._by_case[None] and all(
            _for_any_agent(gate.slice) != chosen for gate in self._gates
        ):
            results = self._by_case[agent].get(chosen, [])
        if self._may_stop:
            return measure_anytime(results, metric, chosen)
        if (key := (agent, metric.family, chosen)) not in self._slices:
            self._slices[key] = within(results, metric.family, chosen)
        return measure(self._slices[key], metric, chosen)

    def _overall(self, metric: Metric, chosen: Slice) -> dict[str, Any]:
        """With several agents it is the worst one's, since a good one would dilute a bad one."""
        sign = 1 if metric.better == "lower" else -1
        rates = {name: self._measure(name, metric, chosen) for name in self._agents}
        badness = {name: sign * r.value for name, r in rates.items() if r.value is not None}
        if not badness:
            return dict(plain(self._measure(None, metric, chosen)))
        worst = max(badness, key=lambda name: badness[name])
        return {**plain(rates[worst]), "agent": worst}

    def _across_cases(
        self, rates: Mapping[str, Any], own: Sequence[Result] | None = None
    ) -> dict[str, Any]:
        """For each metric and gated slice in `rates`, from the trials behind that rate."""
        wanted: list[tuple[str, Slice]] = [(label, ()) for label in self._metrics]
        wanted += [(g.label, _for_any_agent(g.slice) if own else g.slice) for g in self._gates]
        found = {}
        for label, chosen in dict.fromkeys(wanted):
            if rate := rates.get(key := slice_label(label, chosen)):
                results = own or self._agents.get(rate.get("agent"), self._results)
                bounds = rate["lower"], rate["upper"]
                found[key] = across_cases(results, self._metrics[label], chosen, *bounds)
        return {key: plain(figures) for key, figures in found.items() if figures}

    def _about(self, metric: Metric) -> dict[str, Any]:
        runs = [run for run in self._runs if metric.family in (None, run.family)]
        judges = sorted({judge for run in runs for judge in run.judges})
        return {
            "family": metric.family,
            "description": metric.description,
            "fraction": metric.fraction,
            "better": metric.better,
            "judge": ", ".join(judges) if metric.judged and judges else None,
        }

    def _side_by_side(self) -> list[dict[str, Any]]:
        entries: dict[str, dict[str, Any]] = {
            name: {"name": name, "trials": trial_counts(own, self._stopped)}
            | agents_and_usage(own)
            | {"metrics": {}, "slices": {}, "differences": {}, "limits": []}
            for name, own in self._agents.items()
        }
        for gate in self._gates:
            shared = {"metric": slice_label(gate.label, _for_any_agent(gate.slice))}
            for name, decision in decisions_by_agent(gate, self._results, self._may_stop).items():
                if not (decision.is_open and self._stopped):
                    limit = _limit(gate) | shared | {"passed": decision.passed}
                    entries[name]["limits"].append(limit)
        for label, metric in self._metrics.items():
            self._add_metric(entries, label, metric)
        for name, entry in entries.items():
            rates = entry["metrics"] | entry["slices"]
            entry["across_cases"] = self._across_cases(rates, self._agents[name])
        return list(entries.values())

    def _add_metric(self, entries: dict[str, dict[str, Any]], label: str, metric: Metric) -> None:
        first = next(iter(self._agents.values()))
        headline = [(), *(_for_any_agent(g.slice) for g in self._gates if g.metric == metric)]
        others = map(_for_any_agent, self._breakdowns[label])
        for chosen in dict.fromkeys([*headline, *others]):
            key = slice_label(label, chosen)
            for name, own in self._agents.items():
                rate = self._measure(name, metric, chosen)
                planned = (metric.family in (None, *r.planned.families) for r in own)
                if not rate.n and not (chosen in headline and any(planned)):
                    continue
                entries[name]["slices" if chosen else "metrics"][key] = plain(rate)
                if own is not first and chosen in headline:
                    difference = paired_difference(first, own, metric, chosen)
                    if self._may_stop and any(result.trial is None for result in self._results):
                        # Its bounds hold only for a number of trials that was fixed beforehand.
                        difference = dataclasses.replace(difference, lower=None, upper=None)
                    entries[name]["differences"][key] = plain(difference)
