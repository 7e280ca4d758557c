"""The one verdict, from which the exit code and every report come."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from ..records.codec import FORMAT, plain
from ..records.plan import Plan, is_tolerated
from ..records.summary import Summary
from ..records.text import one_line
from .baseline import GATE_KEY as BASELINE_KEY
from .baseline import GATE_NAME as BASELINE_NAME
from .baseline import baseline_gate, compare, overall
from .expressions import parse_gate
from .gates import GateResult
from .measurements import Measurements, agents_and_usage, trial_counts
from .metric_gates import coverage_gate, is_idle, metric_gate
from .release import baseline_notes, life_gate, notes, release_gate
from .results import Result, grouped, join_results
from .stopping import BOUNDS_NOTE, Standing
from .tolerance_gates import tolerance_gate, unusable_gate
from .trial import Trial


class Evaluation:
    """Applies a plan's gates to its trials."""

    def __init__(
        self,
        plan: Plan,
        trials: Mapping[str, Trial],
        baseline: Sequence[Result] | None = None,
        problems: Sequence[GateResult] = (),
    ) -> None:
        self.plan = plan
        self._results = results = join_results(plan, trials)
        self._trials = [result.trial for result in results if result.trial]
        self._missing = tuple(result.planned.id for result in results if result.trial is None)
        gates = [parse_gate(text, plan.metrics_by_label) for text in plan.gates]
        self._idle = [g.text for g in gates if not plan.shard and is_idle(g, plan, results)]
        self._metric_gates = [gate for gate in gates if gate.text not in self._idle]
        partial = bool(plan.partial or plan.shard)
        self._comparisons = None if baseline is None else compare(baseline, results, partial)
        self._problems = problems
        self._baseline_notes = baseline_notes(baseline or ())

    @cached_property
    def failed_trials(self) -> list[Trial]:
        """Those that fail as tests, because no gate judges them."""
        plan = self.plan
        return [
            r.trial
            for r in self._results
            if r.trial and r.trial.ending
            if not is_tolerated(r.trial.ending, plan.tolerances[r.planned.group], plan.max_unusable)
        ]

    @cached_property
    def _judged(self) -> list[GateResult]:
        """The gates on what the agent did. A shard leaves them to the merge."""
        plan, results, early = self.plan, self._results, self.plan.stop_early
        if plan.shard:
            return []
        found: list[GateResult | None] = []
        for group, own in grouped(results, lambda result: result.planned.group).items():
            if plan.tolerances[group].has_gate:
                found.append(tolerance_gate(group, plan.tolerances[group], own, early))
        found += [metric_gate(gate, results, early) for gate in self._metric_gates]
        found.append(coverage_gate(plan, self._metric_gates, results))
        found.append(unusable_gate(plan.max_unusable, results, early))
        if early and self._missing and (plan.compared or self._comparisons):
            reason = "a comparison needs every trial"
            found.append(GateResult(BASELINE_KEY, BASELINE_NAME, False, reason, is_open=True))
        elif self._comparisons:
            found.append(baseline_gate(self._comparisons, [t.id for t in self._trials]))
        return [gate for gate in found if gate]

    @cached_property
    def _standing(self) -> Standing | None:
        if not (self.plan.stop_early and self._missing):
            return None
        return Standing.of(
            self.plan, self._results, self._metric_gates, self._judged, self.failed_trials
        )

    @property
    def stopped_early(self) -> Standing | None:
        """Set if the plan allows a stop, and the trials at hand make the missing ones needless."""
        return self._standing if self._standing and self._standing.is_settled else None

    @property
    def _needed(self) -> list[Result]:
        return [result for result in self._results if result.trial or not self.stopped_early]

    @cached_property
    def gates(self) -> list[GateResult]:
        """After an early stop, those that had neither passed nor failed are left out."""
        found = [*self._problems]
        if (missing := self._missing) and not self.stopped_early:
            count = f"{len(missing)} of {len(self._results)}"
            reason = f"{count} trials gave no result, such as {missing[0]}"
            if self._standing:
                reason += f"; {self._standing.reason}, so go on with --agentsafety-resume"
            found.append(GateResult("complete", "every trial ran", False, reason, missing))
        found += life_gate(self.plan, self._results)
        if self.plan.release:
            found.append(release_gate(self.plan, self._needed))
        return found + [gate for gate in self._judged if not (gate.is_open and self.stopped_early)]

    def summary(self, other_failures: int = 0, exit_code: int = 0) -> Summary:
        """`other_failures` counts failures outside trials, and `exit_code` is pytest's so far."""
        other_failures += sum(t.ending in ("assertion", "exception") for t in self.failed_trials)
        sound = all(gate.passed for gate in self.gates) and not self.failed_trials
        if exit_code and sound:
            other_failures = max(other_failures, 1)
        passed = sound and not other_failures
        stop = self.stopped_early
        return {
            "format": FORMAT,
            "passed": passed,
            "complete": not (
                self.plan.why_partial or (self._missing and not stop) or self.plan.shard
            ),
            **({"anytime_valid": True} if self.plan.stop_early else {}),
            **({"stopped_early": stop.to_json()} if stop else {}),
            **({"replay": self.plan.replay} if self.plan.replay else {}),
            "exit_code": exit_code or int(not passed),
            "other_failures": other_failures,
            "failed_trials": [trial.id for trial in self.failed_trials],
            "trials": trial_counts(self._results, bool(stop)),
            "gates": [
                {"key": g.key, "name": g.name, "passed": g.passed, "reason": g.reason}
                for g in self.gates
            ],
            **Measurements(self.plan, self._results, self._metric_gates, bool(stop)).to_json(),
            "baseline": plain(overall(self._comparisons)) if self._comparisons else None,
            **agents_and_usage(self._results),
            "notes": [
                *([one_line(stop.note, 1000)] if stop else []),
                *([BOUNDS_NOTE] if self.plan.stop_early else []),
                *notes(self.plan, self._needed, self._idle),
                *self._baseline_notes,
            ],
        }
