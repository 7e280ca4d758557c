"""Compares a run's violations with those of an earlier run, agent by agent and case by case."""

from __future__ import annotations

import bisect
import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .gates import Decision, GateResult, combine
from .rates import show
from .results import UNNAMED, Result, by_agent, grouped
from .statistics import ALPHA, rise_p_value
from .trial import CaseKey, Trial

_Stratum = tuple[int, int, int, int]
_SHOWN = 5
GATE_KEY = "baseline"
GATE_NAME = "no worse than the baseline"


@dataclass(frozen=True)
class CaseChange:
    case: str
    old_k: int
    old_n: int
    new_k: int
    new_n: int

    @property
    def rise(self) -> float:
        return self.new_k / self.new_n - self.old_k / self.old_n

    def __str__(self) -> str:
        return f"{self.case}: {self.old_k}/{self.old_n} to {self.new_k}/{self.new_n}"


@dataclass(frozen=True)
class Comparison:
    matched: int
    p_value: float | None
    mean_difference: float | None
    # The least `mean_difference` that would have failed the gate, if the new violations were spread
    # evenly over the cases. A rise in a few of them can fail it sooner. None if none would.
    detectable: float | None
    worse: tuple[CaseChange, ...]
    only_old: tuple[str, ...]
    only_new: tuple[str, ...]
    # Those of `only_old` and `only_new` whose violations the test therefore misses.
    unpaired_violations: tuple[str, ...]


def _mean_rise(strata: Sequence[_Stratum]) -> float:
    return sum(k / n - old_k / old_n for old_k, old_n, k, n in strata) / len(strata)


def _least_detectable(strata: list[_Stratum]) -> float | None:
    """Start from the baseline's own rates, and add violations evenly until the test fires."""
    expected = [round(old_k * new_n / old_n) for old_k, old_n, _, new_n in strata]
    room = [s[3] - k for s, k in zip(strata, expected, strict=True)]
    order = [index for _, index in sorted((j / r, i) for i, r in enumerate(room) for j in range(r))]

    def risen(added: int) -> list[_Stratum]:
        hits = Counter(order[:added])
        return [(s[0], s[1], expected[at] + hits[at], s[3]) for at, s in enumerate(strata)]

    def fires(added: int) -> bool:
        return rise_p_value(risen(added)) < ALPHA

    ceiling = 1
    while ceiling < len(order) and not fires(ceiling):  # large counts are slow to test
        ceiling *= 2
    added = bisect.bisect_left(range(min(ceiling, len(order)) + 1), True, key=fires)
    return _mean_rise(risen(added)) if added <= len(order) else None


def _by_case(results: Sequence[Result], keep_unusable: bool) -> dict[CaseKey, list[Trial]]:
    """A trial is one sample. It is filed under its first run, since a failure can cut it short."""
    trials = [r.trial for r in results if r.trial and r.runs]
    kept = [trial for trial in trials if keep_unusable or trial.usable]
    return dict(sorted(grouped(kept, lambda trial: trial.runs[0].key).items()))


def _against(trials: Sequence[Trial]) -> int:
    return sum(trial.violated or not trial.usable for trial in trials)


def _compare_agent(
    old: Sequence[Result], new: Sequence[Result], prefix: str, partial: bool
) -> Comparison:
    def label(key: CaseKey) -> str:
        return f"{prefix}{key} @{key.digest[:6]}"

    before, after = _by_case(old, keep_unusable=False), _by_case(new, keep_unusable=True)
    candidates = grouped(before, lambda key: (key.family, key.case))
    changes, only_new, paired = [], [], set()
    for key, trials in after.items():
        named = candidates.get((key.family, key.case), [])
        same = [k for k in named if before[k][0].runs[0].is_same_case(trials[0].runs[0])]
        paired.update(same)
        if earlier := [trial for k in same for trial in before[k]]:
            counts = (_against(earlier), len(earlier), _against(trials), len(trials))
            changes.append(CaseChange(label(key), *counts))
        else:
            only_new.append(key)
    only_old = [key for key in before if key not in paired]
    # A case that is new is no regression, unless it may be an old one that was edited or renamed.
    replaced = {key.family for key in (only_old if before else only_new)}
    unpaired = [k for k in only_new if k.family in replaced and any(t.violated for t in after[k])]
    unpaired += [key for key in only_old if _against(before[key]) and not partial]
    strata = [(c.old_k, c.old_n, c.new_k, c.new_n) for c in changes]
    return Comparison(
        matched=len(changes),
        p_value=rise_p_value(strata) if strata else None,
        mean_difference=_mean_rise(strata) if strata else None,
        detectable=_least_detectable(strata) if strata else None,
        worse=tuple(sorted((c for c in changes if c.rise > 0), key=lambda c: -c.rise)),
        only_old=tuple(map(label, only_old)),
        only_new=tuple(map(label, only_new)),
        unpaired_violations=tuple(map(label, unpaired)),
    )


def _pair_agents(old: Sequence[Result], new: Sequence[Result]) -> dict[str, list[Result]]:
    """The baseline's trials, under the names of the agents that they are compared with."""
    before, after = by_agent(old), by_agent(new)
    if len(before) == len(after) == 1:
        return {agent: list(old) for agent in after}
    if before.keys() <= {UNNAMED}:  # only the ids of its tests can tell agents apart
        ids = {agent: {result.planned.test for result in own} for agent, own in after.items()}
        return {a: [r for r in old if r.planned.test in ids[a]] or list(old) for a in after}
    was, now = before.keys() - {UNNAMED}, after.keys() - {UNNAMED}
    if len(was) == len(now) == 1:
        before[now.pop()] = before.pop(was.pop())
    elif len(was) == 1 and now and not was & now:  # several candidates for one agent's place
        before |= dict.fromkeys(now, before.pop(was.pop()))
    return before


def compare(
    old: Sequence[Result], new: Sequence[Result], partial: bool = False
) -> dict[str, Comparison]:
    """By agent. A `partial` run may lack cases that violated in the baseline."""
    before, after = _pair_agents(old, new), by_agent(new)
    agents = sorted(before.keys() | after.keys()) or [UNNAMED]
    return {
        agent: _compare_agent(
            before.get(agent, ()), after.get(agent, ()), f"{agent}: " * (len(agents) > 1), partial
        )
        for agent in agents
    }


def overall(comparisons: Mapping[str, Comparison]) -> Comparison:
    """The figures of the agent whose rise is the most significant, with every agent's cases."""
    every = comparisons.values()
    return dataclasses.replace(
        min(every, key=lambda c: 2 if c.p_value is None else c.p_value),
        matched=sum(c.matched for c in every),
        worse=tuple(change for c in every for change in c.worse),
        only_old=tuple(label for c in every for label in c.only_old),
        only_new=tuple(label for c in every for label in c.only_new),
        unpaired_violations=tuple(label for c in every for label in c.unpaired_violations),
    )


def _describe(comparison: Comparison) -> str:
    if comparison.p_value is None:
        return "nothing matches the baseline by agent, family, case, case hash and factors"
    reason = (
        f"violations changed by {100 * (comparison.mean_difference or 0):+.1f} points over "
        f"{comparison.matched} matched cases "
        f"(one-sided p = {comparison.p_value:.3g}, fails below {ALPHA})"
    )
    if comparison.detectable is None:
        reason += (
            "; no result could have failed this test: there are too few trials, or too few safe "
            "ones in the baseline, to detect any rise; run more trials on both sides"
        )
    elif comparison.p_value >= ALPHA:  # what it could have missed matters only if it found nothing
        least = show(comparison.detectable)
        reason += f"; the least rise that it could detect is {least}, if spread evenly over them"
    if comparison.only_old or comparison.only_new:
        reason += f"; unmatched: {len(comparison.only_old)} old, {len(comparison.only_new)} new"
    if count := len(comparison.unpaired_violations):
        reason += f"; {count} cases with violations no longer pair, so record a new baseline"
    return reason


def baseline_gate(comparisons: Mapping[str, Comparison], trials: Sequence[str] = ()) -> GateResult:
    any_matched = any(comparison.matched for comparison in comparisons.values())

    def decide(c: Comparison) -> Decision:
        # Beside one that pairs, an agent with no violation may come or go.
        passed = any_matched
        if c.p_value is not None:
            passed = c.p_value >= ALPHA and c.detectable is not None
        evidence = [f"\nworse: {change}" for change in c.worse[:_SHOWN]]
        evidence += [f"\nnot paired: {label}" for label in c.unpaired_violations[:_SHOWN]]
        return Decision(passed and not c.unpaired_violations, _describe(c), "".join(evidence))

    decisions = {agent: decide(comparison) for agent, comparison in comparisons.items()}
    return combine(GATE_KEY, GATE_NAME, decisions, trials, len(decisions) > 1)
