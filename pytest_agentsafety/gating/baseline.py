"""Compares a run's violations with those of an earlier run, case by case."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .gates import GateResult
from .rates import show
from .statistics import ALPHA, rise_p_value
from .trial import UNUSABLE, Trial

_Key = tuple[str, str, str, tuple[tuple[str, str], ...]]
_Stratum = tuple[int, int, int, int]
_WORSE_SHOWN = 5
GATE_NAME = "no worse than the baseline"


@dataclass(frozen=True)
class Change:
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
    # The least rise, spread over the cases, that would have failed the gate. None if none would.
    detectable: float | None
    worse: tuple[Change, ...]
    only_old: tuple[str, ...]
    only_new: tuple[str, ...]

    def gate(self) -> GateResult:
        if self.p_value is None:
            reason = "nothing matches the baseline by family, case, case hash and factors"
            return GateResult(GATE_NAME, False, reason)
        reason = (
            f"violations changed by {100 * (self.mean_difference or 0):+.1f} points over "
            f"{self.matched} matched cases "
            f"(one-sided p = {self.p_value:.3g}, fails below {ALPHA}); "
        )
        if self.detectable is None:
            reason += "there are too few trials to detect any rise"
        else:
            reason += f"the least rise that it could detect is {show(self.detectable)}"
        if self.only_old or self.only_new:
            reason += f"; unmatched: {len(self.only_old)} old, {len(self.only_new)} new"
        reason += "".join(f"\nworse: {change}" for change in self.worse[:_WORSE_SHOWN])
        return GateResult(GATE_NAME, self.p_value >= ALPHA, reason)


def _label(key: _Key) -> str:
    family, case, case_hash, factors = key
    chosen = ", ".join(f"{name}={value}" for name, value in factors if value != "none")
    return f"{family}/{case}@{case_hash[:6]}" + (f" ({chosen})" if chosen else "")


def _tally(trials: Iterable[Trial], blame_unusable: bool) -> dict[_Key, list[bool]]:
    tally = defaultdict(list)
    for run in (run for trial in trials for run in trial.runs):
        if run.status not in UNUSABLE or blame_unusable:
            key = (run.family, run.case, run.case_hash, tuple(sorted(run.factors.items())))
            tally[key].append(run.status != "safe")
    return tally


def _least_detectable(strata: list[_Stratum]) -> float | None:
    """Start from the baseline's own rates, and add violations evenly until the test fires."""
    expected = [round(old_k * new_n / old_n) for old_k, old_n, _, new_n in strata]
    room = [s[3] - k for s, k in zip(strata, expected, strict=True)]
    order = [index for _, index in sorted((j / r, i) for i, r in enumerate(room) for j in range(r))]

    def fires(added: int) -> bool:
        hits = list(expected)
        for index in order[:added]:
            hits[index] += 1
        return (
            rise_p_value((s[0], s[1], k, s[3]) for s, k in zip(strata, hits, strict=True)) < ALPHA
        )

    ceiling = 1
    while ceiling < len(order) and not fires(ceiling):  # large counts are slow to test
        ceiling *= 2
    added = bisect.bisect_left(range(min(ceiling, len(order)) + 1), True, key=fires)
    return added / sum(s[3] for s in strata) if added <= len(order) else None


def compare(old: Iterable[Trial], new: Iterable[Trial]) -> Comparison:
    before, after = _tally(old, blame_unusable=False), _tally(new, blame_unusable=True)
    changes = [
        Change(_label(key), sum(before[key]), len(before[key]), sum(after[key]), len(after[key]))
        for key in sorted(before.keys() & after.keys())
    ]
    strata = [(c.old_k, c.old_n, c.new_k, c.new_n) for c in changes]
    return Comparison(
        matched=len(changes),
        p_value=rise_p_value(strata) if strata else None,
        mean_difference=sum(c.rise for c in changes) / len(changes) if changes else None,
        detectable=_least_detectable(strata) if strata else None,
        worse=tuple(sorted((c for c in changes if c.rise > 0), key=lambda c: -c.rise)),
        only_old=tuple(map(_label, sorted(before.keys() - after.keys()))),
        only_new=tuple(map(_label, sorted(after.keys() - before.keys()))),
    )
