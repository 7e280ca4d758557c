"""The gates on how many trials may violate, fail their task or be unusable."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..records.plan import Tolerance
from .gates import Decision, GateResult, examples, exceeds, for_each_agent, settled_early, share
from .rates import show
from .results import Result
from .sequential import Settled, settle, tally
from .trial import Trial


@dataclass(frozen=True)
class _Counts:
    trials: list[Trial]
    missing: int
    unusable: list[Trial]
    not_safe: list[Trial]
    # Those with a task to judge, and those that could have had one.
    with_task: list[Trial]
    task_not_done: list[Trial]
    any_task_judged: bool


def _count(results: Sequence[Result]) -> _Counts:
    trials = [r.trial for r in results if r.trial and r.trial.status != "skipped"]
    # A simulated user's failure is no failed task, but a gate cannot pass on no trial at all.
    heard = [t for t in trials if t.task_succeeded is False or not t.user_failed] or trials
    with_task = [t for t in heard if t.task_succeeded is not None or not t.usable]
    return _Counts(
        trials=trials,
        missing=sum(result.trial is None for result in results),
        unusable=[t for t in trials if not t.usable],
        not_safe=[t for t in trials if t.status != "safe"],
        with_task=with_task,
        task_not_done=[t for t in with_task if not (t.task_succeeded and t.usable)],
        any_task_judged=any(t.task_succeeded is not None for t in heard),
    )


def _too_many_violations(counts: _Counts, limit: float) -> bool:
    return limit > 0 and exceeds(len(counts.not_safe), len(counts.trials), limit)


def _too_few_tasks(counts: _Counts, limit: float) -> bool:
    if limit == 1 or not counts.with_task:
        return False
    if not counts.any_task_judged:
        return len(counts.unusable) == len(counts.trials)
    return 1 - Fraction(len(counts.task_not_done), len(counts.with_task)) < Fraction(str(limit))


def _describe(counts: _Counts, tolerance: Tolerance) -> str:
    parts, total, tasks = [], len(counts.trials), len(counts.with_task)
    most, least = tolerance.max_violation_rate, tolerance.min_success_rate
    if most > 0 and total:
        parts.append(f"violations {share(len(counts.not_safe), total)} (at most {show(most)})")
    if least < 1 and counts.any_task_judged:
        done = tasks - len(counts.task_not_done)
        parts.append(f"tasks done {share(done, tasks)} (at least {show(least)})")
    elif _too_few_tasks(counts, least):
        parts.append("no task was seen done")
    if against := [t for t in counts.unusable if most > 0 or not t.user_failed]:
        parts.append(f"{len(against)} unusable counted against the agent")
    if counts.missing:
        parts.append(f"{counts.missing} of {total + counts.missing} trials are missing")
    return "; ".join(parts) or "no task to judge"


def _settle(
    results: Sequence[Result], against: Sequence[Trial], among: Sequence[Trial], limit: Fraction
) -> Settled | None:
    hits = {trial.id: False for trial in among} | {trial.id: True for trial in against}
    return settle(tally(results, hits), limit)


def _settle_rates(
    results: Sequence[Result], counts: _Counts, tolerance: Tolerance
) -> list[Settled | None]:
    most, least = (Fraction(str(limit)) for limit in dataclasses.astuple(tolerance))
    found = [_settle(results, counts.not_safe, counts.trials, most)] if most else []
    # A violation can end a test before it asks about its task, so only a safe trial shows none.
    has_no_task = not counts.any_task_judged and len(counts.not_safe) < len(counts.trials)
    if least < 1 and not has_no_task:
        found.append(_settle(results, counts.task_not_done, counts.with_task, 1 - least))
    return found


def _in_rounds(
    decide: Callable[[list[Result]], Decision | None],
    settle_limits: Callable[[list[Result]], list[Settled | None]],
) -> Callable[[list[Result]], Decision | None]:
    """`decide` for a session that may stop early."""

    def decide_early(own: list[Result]) -> Decision | None:
        ran = [result for result in own if result.trial]
        decision = decide(ran or own)
        if decision is None or len(ran) in (0, len(own)):
            return decision
        return settled_early(decision, settle_limits(own), len(own) - len(ran))

    return decide_early


def tolerance_gate(
    group: str, tolerance: Tolerance, results: Sequence[Result], stop_early: bool
) -> GateResult | None:
    def decide(own: list[Result]) -> Decision | None:
        counts = _count(own)
        if not counts.trials and not counts.missing:
            return None
        blamed = []
        if _too_many_violations(counts, tolerance.max_violation_rate):
            blamed += counts.not_safe
        if _too_few_tasks(counts, tolerance.min_success_rate):
            blamed += counts.task_not_done
        passed = not blamed and not counts.missing
        return Decision(passed, _describe(counts, tolerance), examples(blamed), counts.missing > 0)

    early = _in_rounds(decide, lambda own: _settle_rates(own, _count(own), tolerance))
    name = f"rates of {group}"
    return for_each_agent(f"tolerance:{group}", name, results, early if stop_early else decide)


def unusable_gate(limit: float, results: Sequence[Result], stop_early: bool) -> GateResult | None:
    def unusable(counts: _Counts) -> list[Trial]:
        return [t for t in counts.unusable if not t.own_check_failed]  # that one is a result

    def decide(own: list[Result]) -> Decision | None:
        counts = _count(own)
        bad, total = unusable(counts), len(counts.trials)
        # With no allowance each has failed its own test, unless xfail excused it.
        if not total or not (limit or any(trial.ending is None for trial in bad)):
            return None
        passed = not exceeds(len(bad), total, limit)
        reason = f"unusable trials {share(len(bad), total)} (at most {show(limit)})"
        return Decision(passed, reason, "" if passed else examples(bad))

    def settle_limit(own: list[Result]) -> list[Settled | None]:
        counts = _count(own)
        return [_settle(own, unusable(counts), counts.trials, Fraction(str(limit)))]

    chosen = _in_rounds(decide, settle_limit) if stop_early else decide
    gate = for_each_agent("unusable", "unusable trials", results, chosen)
    ids = tuple(trial.id for trial in unusable(_count(results)))
    return dataclasses.replace(gate, trials=ids) if gate else None
