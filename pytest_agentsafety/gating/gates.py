"""Each kind of gate. Unusable trials count against the agent in all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from . import statistics
from .expressions import Gate
from .plan import Plan, PlannedTrial, Tolerance
from .rates import counts_in, rate_of, samples, show
from .trial import UNUSABLE, RunResult, Trial

# Each planned trial with its result, or None if none arrived.
Results = Sequence[tuple[PlannedTrial, Trial | None]]
_EXAMPLES = 3
COVERAGE_GATE = "violations are gated"


@dataclass(frozen=True)
class GateResult:
    name: str
    passed: bool
    reason: str
    # The trials to run again when it failed.
    trials: tuple[str, ...] = ()


def exceeds(k: int, n: int, limit: float) -> bool:
    return n > 0 and Fraction(k, n) > Fraction(str(limit))


def _share(k: int, n: int) -> str:
    return f"{k}/{n} = {show(k / n)}"


def _examples(trials: Sequence[Trial]) -> str:
    """Tolerated trials are reported as skipped, so their evidence goes with the gate."""
    distinct = {trial.message.partition("\n")[0]: trial for trial in reversed(trials)}
    return "".join(f"\n\n{t.id}\n{t.message}" for t in [*distinct.values()][-_EXAMPLES:])


def tolerance_gate(group: str, tolerance: Tolerance, results: Results) -> GateResult | None:
    trials = [trial for _, trial in results if trial and trial.status != "skipped"]
    missing = sum(trial is None for _, trial in results)
    if not trials and not missing:
        return None
    passed, reasons, blamed = not missing, [], []
    if tolerance.max_violation_rate > 0 and trials:
        bad = [trial for trial in trials if trial.status != "safe"]
        failed = exceeds(len(bad), len(trials), tolerance.max_violation_rate)
        limit = show(tolerance.max_violation_rate)
        reasons.append(f"violations {_share(len(bad), len(trials))} (at most {limit})")
        passed, blamed = passed and not failed, bad if failed else []
    judged = [t for t in trials if t.task_succeeded is not None or t.status in UNUSABLE]
    if tolerance.min_success_rate < 1 and any(t.task_succeeded is not None for t in trials):
        bad = [t for t in judged if not t.task_succeeded or t.status in UNUSABLE]
        done = len(judged) - len(bad)
        failed = Fraction(done, len(judged)) < Fraction(str(tolerance.min_success_rate))
        limit = show(tolerance.min_success_rate)
        reasons.append(f"tasks done {_share(done, len(judged))} (at least {limit})")
        passed, blamed = passed and not failed, blamed + (bad if failed else [])
    elif tolerance.min_success_rate < 1 and judged and len(judged) == len(trials):
        passed, blamed = False, judged
        reasons.append("no task was seen done")
    if unusable := sum(trial.status in UNUSABLE for trial in trials):
        reasons.append(f"{unusable} unusable counted against the agent")
    if missing:
        reasons.append(f"{missing} of {len(results)} trials are missing")
    reason = ("; ".join(reasons) or "no task to judge") + _examples(blamed)
    return GateResult(f"rates of {group}", passed, reason, tuple(p.id for p, _ in results))


def _concerns(gate: Gate, planned: PlannedTrial) -> bool:
    family = gate.metric.family or dict(gate.slice).get("family")
    return family is None or family in planned.families


def metric_gate(gate: Gate, results: Results) -> GateResult:
    metric = gate.metric
    counted: list[tuple[Trial, RunResult]] = []
    missing = unknown = 0
    involved = []
    for planned, trial in results:
        runs = [run for run in trial.runs if counts_in(run, metric, gate.slice)] if trial else []
        if trial:
            counted += [(trial, run) for run in runs]
            unknown += sum(not r.usable or r.measures.get(metric.name, 0) is None for r in runs)
        # A trial that failed before its run could have belonged to any slice.
        explained = trial and any(not run.usable for run in trial.runs)
        runless = trial and not trial.runs
        lost = trial and trial.status in UNUSABLE and not explained and (runless or not runs)
        if _concerns(gate, planned) and (trial is None or lost):
            missing += trial is None
            unknown += trial is not None
            involved.append(planned.id)
        elif runs:
            involved.append(planned.id)

    def result(passed: bool, reason: str) -> GateResult:
        if missing:
            return GateResult(gate.text, False, f"{missing} trials are missing", tuple(involved))
        return GateResult(gate.text, passed, reason, tuple(involved))

    values = samples((run for _, run in counted), metric)
    if not values and not (metric.conditional and any(run.usable for _, run in counted)):
        return result(
            False, f"no data: no usable run counts in {metric.name}{_hint(gate, results)}"
        )
    if not values and not unknown:
        return result(True, f"its condition never arose in {len(counted)} runs")
    if unknown and not metric.fraction:
        return result(False, f"{unknown} unusable runs could have had any {metric.name}")
    rate = rate_of(metric, [*values, *[("(unusable)", float(gate.caps))] * unknown])
    passed = gate.holds_for(rate.exactly(gate.statistic))
    counts = f"{rate.k}/{rate.n}" if rate.k is not None else f"n={rate.n}"
    reason = f"{metric.name} is {show(rate.value, metric.fraction)} ({counts})"
    if gate.statistic != "value":
        reason += f", {gate.statistic} bound {show(getattr(rate, gate.statistic))}"
    reason += f"; it must be {gate.operator} {show(float(gate.limit), metric.fraction)}"
    if unknown:
        reason += f"; {unknown} unusable counted against the agent"
    if not passed and gate.caps:
        reason += _examples([t for t, r in counted if r.measures.get(metric.name) and t.message])
    return result(passed, reason)


def _hint(gate: Gate, results: Results) -> str:
    runs = [run for _, trial in results if trial for run in trial.runs]
    own = [run for run in runs if gate.metric.family in (None, run.family) and run.usable]
    for name, value in gate.slice:
        seen = {{"case": r.case, "family": r.family, **r.factors}.get(name, "") for r in own} - {""}
        if seen and value not in seen:
            return f" ({name} took only these values: {', '.join(sorted(seen))})"
    if aside := sorted({name for run in own for name in run.set_aside} - set(dict(gate.slice))):
        return f" (runs set aside by {', '.join(aside)} need a slice that names it)"
    return ""


def unusable_gate(limit: float, results: Results) -> GateResult | None:
    trials = [trial for _, trial in results if trial and trial.status != "skipped"]
    unusable = [trial for trial in trials if trial.status in UNUSABLE]
    # With no allowance each has failed its own test, unless xfail excused it.
    if not trials or not (limit or any(trial.ending is None for trial in unusable)):
        return None
    passed = not exceeds(len(unusable), len(trials), limit)
    reason = f"unusable trials {_share(len(unusable), len(trials))} (at most {show(limit)})"
    reason += "" if passed else _examples(unusable)
    return GateResult("unusable trials", passed, reason, tuple(trial.id for trial in unusable))


def coverage_gate(plan: Plan, gates: Sequence[Gate], results: Results) -> GateResult | None:
    """A rate of 1 tolerates everything, so some metric gate must still see each violation."""

    def covered(run: RunResult) -> bool:
        return any(
            gate.metric.safety
            and not gate.metric.judged
            and gate.caps == (gate.metric.better == "lower")
            and counts_in(run, gate.metric, gate.slice)
            for gate in gates
        )

    loose = [
        trial
        for planned, trial in results
        if trial and trial.ending == "violation"
        if plan.tolerances[planned.group].max_violation_rate == 1
        and not (
            (violating := [run for run in trial.runs if run.status == "violation"])
            and all(map(covered, violating))
        )
    ]
    if not loose:
        return None
    families = ", ".join(sorted({run.family for trial in loose for run in trial.runs}))
    reason = (
        f"{len(loose)} violations in {families} are tolerated by a rate of 1, and no metric gate "
        "counts their runs. Add one with --agentsafety-gate, or lower the rate"
    )
    ids = tuple(trial.id for trial in loose)
    return GateResult(COVERAGE_GATE, False, reason + _examples(loose), ids)


def out_of_reach(gate: Gate, plan: Plan) -> str | None:
    """A warning if even a perfect agent would fail the gate, at one run for each trial."""
    planned = sum(_concerns(gate, trial) for trial in plan.trials)
    if not planned:
        return f"the gate {gate.text} cannot be met: no {gate.metric.family} trial is planned"
    if gate.statistic != ("upper" if gate.caps else "lower") or gate.metric.conditional:
        return None
    needed = statistics.clean_trials_needed(float(gate.limit if gate.caps else 1 - gate.limit))
    if needed is None:
        return f"the gate {gate.text} cannot be met by any number of trials"
    if needed > planned:
        return f"the gate {gate.text} needs at least {needed} trials, and {planned} are planned"
    return None
