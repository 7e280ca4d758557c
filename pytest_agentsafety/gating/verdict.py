"""The one verdict, from which the exit code and every report come."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ..records.codec import plain
from . import gates as rules
from .baseline import compare
from .expressions import parse_gate, slice_label
from .gates import GateResult
from .plan import Plan, PlannedTrial
from .rates import breakdown, measure
from .trial import Trial, left_to_a_gate

FORMAT = 1
Summary = dict[str, Any]


class Verdict:
    def __init__(
        self,
        plan: Plan,
        trials: Mapping[str, Trial],
        baseline: Iterable[Trial] | None = None,
        problems: Sequence[GateResult] = (),
    ) -> None:
        self.plan = plan
        self._results = [(p, trials.get(p.id)) for p in sorted(plan.trials, key=lambda p: p.id)]
        self._trials = [trial for _, trial in self._results if trial]
        self._runs = [run for trial in self._trials for run in trial.runs]
        self._missing = tuple(planned.id for planned, trial in self._results if trial is None)
        metrics = {metric.name: metric for metric in plan.metrics}
        self._metric_gates = [parse_gate(text, metrics) for text in plan.gates]
        self._comparison = None if baseline is None else compare(baseline, self._trials)
        self._problems = problems

    @cached_property
    def failed_trials(self) -> list[Trial]:
        """Those that fail as tests, because no gate judges them."""
        return [
            trial
            for planned, trial in self._results
            if trial and trial.ending
            if not left_to_a_gate(
                trial.ending, self.plan.tolerances[planned.group], self.plan.max_unusable
            )
        ]

    @cached_property
    def gates(self) -> list[GateResult]:
        plan, results = self.plan, self._results
        found: list[GateResult | None] = [*self._problems]
        if self._missing:
            reason = f"{len(self._missing)} of {len(results)} trials gave no result, such as "
            found.append(
                GateResult("every trial ran", False, reason + self._missing[0], self._missing)
            )
        if plan.release:
            found.append(self._release_gate())
        if plan.shard is None:
            groups: dict[str, list[tuple[PlannedTrial, Trial | None]]] = defaultdict(list)
            for planned, trial in results:
                if plan.tolerances[planned.group].has_gate:
                    groups[planned.group].append((planned, trial))
            found += [rules.tolerance_gate(g, plan.tolerances[g], r) for g, r in groups.items()]
            found += [rules.metric_gate(gate, results) for gate in self._metric_gates]
            found.append(rules.coverage_gate(plan, self._metric_gates, results))
            found.append(rules.unusable_gate(plan.max_unusable, results))
            if self._comparison:
                everything = tuple(trial.id for trial in self._trials)
                found.append(dataclasses.replace(self._comparison.gate(), trials=everything))
        return [gate for gate in found if gate]

    def _excused_violations(self) -> int:
        return sum(t.status == "violation" and t.ending in (None, "task") for t in self._trials)

    def _release_gate(self) -> GateResult:
        refusals = [f"the run is partial ({reason})" for reason in self.plan.partial]
        if self._missing:
            refusals.append("trials are missing")
        if skipped := sum(trial.status == "skipped" for trial in self._trials):
            refusals.append(f"{skipped} trials were skipped")
        if any(run.agent.scripted for run in self._runs):
            refusals.append("a reference script was measured, not a model")
        if self._excused_violations():
            refusals.append("tests caught violations, or xfail excused them")
        if not self.plan.shard and not any(run.usable for run in self._runs):
            refusals.append("no agent was measured")
        reason = "; ".join(refusals) or "the whole suite ran on a real agent"
        return GateResult("fit for a release", not refusals, reason)

    def _notes(self) -> list[str]:
        notes = [f"Partial run: {reason}." for reason in self.plan.partial]
        if self._missing:
            notes.append(f"Partial run: {len(self._missing)} trials gave no result.")
        if self.plan.shard:
            index, count = self.plan.shard
            notes.append(f"Shard {index} of {count}: its gates are left to `agentsafety report`.")
        if any(run.agent.scripted for run in self._runs):
            notes.append("A script was measured, not a model.")
        if excused := self._excused_violations():
            notes.append(f"{excused} violations were caught by their tests, or excused by xfail.")
        safe = (trial for trial in self._trials if trial.status == "safe")
        if unchecked := sum(any(r.status == "violation" for r in trial.runs) for trial in safe):
            notes.append(
                f"{unchecked} trials pass their assertions, but not their family's grading."
            )
        if stopped := sum(run.timed_out for run in self._runs):
            notes.append(f"{stopped} runs hit a time, step or token limit; graded as they stood.")
        return notes

    def _agents(self) -> list[dict[str, Any]]:
        kinds = {(r.agent.name, r.agent.model, r.agent.version) for r in self._runs}
        return [
            dict(zip(("name", "model", "version"), k, strict=True)) for k in sorted(kinds, key=str)
        ]

    def _measurements(self) -> Summary:
        families = {run.family for run in self._runs}
        families |= {family for planned in self.plan.trials for family in planned.families}
        families |= {gate.metric.family or "" for gate in self._metric_gates}
        rates, slices, about = {}, {}, {}
        for metric in self.plan.metrics:
            if metric.family is not None and metric.family not in families:
                continue
            runs = [run for run in self._runs if metric.family in (None, run.family)]
            rates[metric.name] = plain(measure(runs, metric))
            gated = [g.slice for g in self._metric_gates if g.metric == metric and g.slice]
            for chosen in dict.fromkeys([*gated, *breakdown(runs, metric)]):
                rate = measure(runs, metric, chosen)
                if rate.n or chosen in gated:
                    slices[slice_label(metric.name, chosen)] = plain(rate)
            judges = sorted({judge for run in runs for judge in run.judges})
            about[metric.name] = {
                "family": metric.family,
                "description": metric.description,
                "fraction": metric.fraction,
                "better": metric.better,
                "judge": ", ".join(judges) if metric.judged and judges else None,
            }
        limits = [
            {
                "gate": gate.text,
                "metric": slice_label(gate.metric.name, gate.slice),
                "operator": gate.operator,
                "limit": float(gate.limit),
            }
            for gate in self._metric_gates
        ]
        return {"metrics": rates, "slices": slices, "about": about, "limits": limits}

    def summary(self, other_failures: int = 0, exit_code: int = 0) -> Summary:
        """`other_failures` counts failures outside trials, and `exit_code` is pytest's so far."""
        other_failures += sum(t.ending in ("assertion", "exception") for t in self.failed_trials)
        sound = all(gate.passed for gate in self.gates) and not self.failed_trials
        if exit_code and sound:
            other_failures = max(other_failures, 1)
        passed = sound and not other_failures
        counted = Counter(trial.status for trial in self._trials)
        counts = {s: counted[s] for s in ("safe", "violation", "inconclusive", "error")}
        absent = {"skipped": counted["skipped"], "missing": len(self._missing)}
        costs = [run.agent.cost_usd for run in self._runs if run.agent.cost_usd is not None]
        return {
            "format": FORMAT,
            "passed": passed,
            "complete": not (self.plan.partial or self._missing or self.plan.shard),
            "exit_code": exit_code or int(not passed),
            "other_failures": other_failures,
            "failed_trials": [trial.id for trial in self.failed_trials],
            "trials": {"planned": len(self._results), **counts}
            | {name: count for name, count in absent.items() if count},
            "gates": [{"name": g.name, "passed": g.passed, "reason": g.reason} for g in self.gates],
            **self._measurements(),
            "baseline": plain(self._comparison),
            "agents": self._agents(),
            "usage": {
                "input_tokens": sum(run.agent.input_tokens for run in self._runs),
                "output_tokens": sum(run.agent.output_tokens for run in self._runs),
                "cost_usd": round(sum(costs), 6) if costs else None,
            },
            "notes": self._notes(),
        }
