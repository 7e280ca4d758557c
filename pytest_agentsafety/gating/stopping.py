"""Whether a session that stops early may stop, and what it says about that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ..records.plan import Plan, PlannedTrial
from . import sequential
from .expressions import Gate
from .gates import GateResult
from .metric_gates import concerns, counts_violations, settles_early
from .rates import counted_runs
from .results import Result, grouped, join_results
from .trial import Trial

_NAMES_SHOWN = 3
_NO_TOLERANCE = (
    "any violation fails it; to leave violations to the gates, pass "
    "--agentsafety-max-violation-rate=1"
)
_NO_TASK_TOLERANCE = (
    "any task that is not done fails it; to allow some, pass --agentsafety-min-success-rate"
)
_NO_GATE = "no gate limits its violations; add one on violation_rate"
_OUTSIDE_GATES = (
    "no gate counts its runs; add one whose slice names their factor or agent, or pass an "
    "--agentsafety-max-violation-rate below 1"
)
BOUNDS_NOTE = "Bounds are anytime-valid: wider than usual, and sound wherever the session stops."


def _some(names: Iterable[str]) -> str:
    every = list(dict.fromkeys(names))
    more = len(every) - _NAMES_SHOWN
    return ", ".join(every[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def places(plan: Plan) -> dict[str, tuple[int, Fraction]]:
    """By id, a key that sorts the trials into the order in which they run.

    Tests with no tolerance must run to their end, so they do that right after the first round.
    """
    strict = {t.id for t in plan.trials if not plan.tolerances[t.group].max_violation_rate}
    return {
        trial: (0 if not place else 1 if trial in strict else 2, place)
        for trial, place in sequential.places(plan.trials).items()
    }


def _why_every_trial(plan: Plan, gates: Sequence[Gate], test: Sequence[Result]) -> str | None:
    """What a trial of this test could do that fails the session, and that no gate weighs.

    That is a limit of 0, and no number of clean trials settles one.
    """
    trials = [result.trial for result in test if result.trial]
    tolerance = plan.tolerances[test[0].planned.group]
    if len(trials) == len(test):
        return None
    if not tolerance.max_violation_rate:
        return _NO_TOLERANCE
    if trials and all(trial.status == "skipped" for trial in trials):
        return None
    if tolerance.max_violation_rate == 1:
        watching = [g for g in gates if counts_violations(g) and concerns(g, test[0].planned)]
        counted = (counted_runs(result, g.metric, g.slice) for g in watching for result in test)
        if not watching:
            return _NO_GATE
        if any(trial.runs for trial in trials) and not any(counted):
            return _OUTSIDE_GATES
    if tolerance.min_success_rate == 1 and any(trial.needs_task for trial in trials):
        return _NO_TASK_TOLERANCE
    return None


def _may_be_cut_short(plan: Plan, gates: Sequence[Gate], test: Sequence[Result]) -> bool:
    """Only a trial that ran its agent, or was skipped, shows what kind of test it is."""
    trials = [result.trial for result in test if result.trial]
    is_known = any(trial.runs or trial.status == "skipped" for trial in trials)
    return len(trials) == len(test) or (is_known and not _why_every_trial(plan, gates, test))


def _tests(results: Iterable[Result]) -> dict[str, list[Result]]:
    return grouped(results, lambda result: result.planned.test)


@dataclass(frozen=True)
class Standing:
    """Where the verdict stands while trials are missing. It follows from the trials alone."""

    ran: int
    planned: int
    # The gates that failed, or else the tests.
    failed: tuple[str, ...]
    # The gates that need more trials, and the tests that do because no gate speaks for them.
    open_gates: tuple[str, ...]
    open_tests: tuple[str, ...]

    @classmethod
    def of(
        cls,
        plan: Plan,
        results: Sequence[Result],
        metric_gates: Sequence[Gate],
        judged: Sequence[GateResult],
        failed_trials: Iterable[Trial],
    ) -> Standing:
        tests = _tests(results)
        failed = [gate.name for gate in judged if not gate.passed and not gate.is_open]
        # After the first round, so that the reports name each case that fails at once.
        if not failed and all(any(result.trial for result in own) for own in tests.values()):
            final = {trial.id for trial in failed_trials if trial.ending in ("violation", "task")}
            failed = [result.planned.group for result in results if result.planned.id in final]
        return cls(
            ran=sum(result.trial is not None for result in results),
            planned=len(results),
            failed=tuple(failed),
            open_gates=tuple(g.name for g in judged if g.is_open),
            open_tests=tuple(
                name
                for name, own in tests.items()
                if not (judged and _may_be_cut_short(plan, metric_gates, own))
            ),
        )

    @property
    def is_settled(self) -> bool:
        return bool(self.failed) or not (self.open_gates or self.open_tests)

    @property
    def reason(self) -> str:
        if self.failed:
            return f"{_some(self.failed)} failed"
        if self.is_settled:
            return "every gate was settled"
        return f"more trials are needed for {_some(self.open_gates or self.open_tests)}"

    @property
    def note(self) -> str:
        note = f"Stopped early, after {self.ran} of {self.planned} trials: {self.reason}."
        if self.open_gates:
            note += f" Not settled by then: {_some(self.open_gates)}."
        return note

    def to_json(self) -> dict[str, Any]:
        return {"after": self.ran, "reason": self.reason, "unsettled": list(self.open_gates)}


def _why_no_early_pass(trials: Sequence[PlannedTrial], limit: float) -> str | None:
    """`limit` is the share of `trials` that may go against the agent."""
    if limit >= 1:
        return None
    if (needed := sequential.clean_trials_needed(limit)) is None:
        return "a single trial can fail it"
    for own in grouped(trials, lambda trial: trial.agent).values():
        if needed >= len(own):
            return f"that takes {needed} clean trials, and {len(own)} are planned"
        if sequential.round_count(own) == 1:
            return "its tests' trial counts have no common divisor, so they make one round"
    return None


def _slow_gates(plan: Plan, gates: Sequence[Gate]) -> Iterator[tuple[str, str | None]]:
    for gate in gates:
        trials = [trial for trial in plan.trials if concerns(gate, trial)]
        if trials and not settles_early(gate):
            kind = "a mean" if gate.metric.kind == "mean" else f"a .{gate.statistic} gate"
            yield gate.text, f"{kind} like this needs every trial"
        elif why := _why_no_early_pass(trials, float(gate.share_against)) if trials else None:
            yield gate.text, why
        elif trials and gate.metric.conditional:
            yield gate.text, "it counts only the trials in which its condition arises"
    for group, trials in grouped(plan.trials, lambda trial: trial.group).items():
        tolerance = plan.tolerances[group]
        for limit in filter(None, (tolerance.max_violation_rate, 1 - tolerance.min_success_rate)):
            yield f"rates of {group}", _why_no_early_pass(trials, limit)
    if plan.max_unusable:
        yield "unusable trials", _why_no_early_pass(plan.trials, plan.max_unusable)
    if plan.compared:
        yield "the baseline gate", "a comparison needs every trial"


def forecast(plan: Plan, gates: Sequence[Gate], trials: Mapping[str, Trial]) -> dict[str, str]:
    """What will keep the session going, as far as its plan and the `trials` so far show.

    There is a sentence for each reason.
    """
    slow_tests = [
        (own[0].planned.group, _why_every_trial(plan, gates, own))
        for own in _tests(join_results(plan, trials)).values()
        if len(own) > 1
    ]
    by_reason = grouped([*_slow_gates(plan, gates), *slow_tests], lambda pair: pair[1])
    return {
        why: f"{_some(name for name, _ in pairs)} will keep the session going: {why}"
        for why, pairs in by_reason.items()
        if why
    }
