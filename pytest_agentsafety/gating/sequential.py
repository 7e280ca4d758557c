"""When a limit on a share is settled before every trial has run.

There are two ways. Curtailment: the trials that are left cannot change the answer. E-values: the
trials so far are evidence enough. By Ville's inequality, an e-value that is looked at after every
round reaches 1 / ALPHA by chance at most ALPHA of the time.

A round is a stretch of trials that holds every test in its share of the whole plan. Cases differ,
so only at the end of a round do the trials so far stand for the suite.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..records.plan import PlannedTrial
from .results import Result, grouped
from .statistics import ALPHA, least_where

_ENOUGH = 1 / ALPHA


def evidence_below(k: int, n: int, limit: float) -> float:
    """The e-value for a rate below `limit`: the likelihood ratio, averaged over all such rates."""
    if not 0 < limit < 1:
        return math.inf if limit >= 1 and k < n else 0.0
    term = total = 1.0
    odds = limit / (1 - limit)
    for hits in range(k + 1, n + 1):
        term *= (n + 1 - hits) / (hits + 1) * odds
        total += term
        if term < total * 1e-17 or total == math.inf:
            break
    return total / (k + 1)


@functools.lru_cache(maxsize=4096)
def _upper_bound(k: int, n: int) -> float:
    return least_where(lambda limit: evidence_below(k, n, limit) >= _ENOUGH, k / n, 1.0)


def clean_trials_needed(limit: float) -> int | None:
    """How many trials with no hit show a rate below `limit`. None if no number does."""
    if limit <= 0:
        return None

    def is_enough(n: float) -> bool:  # `evidence_below` for k = 0, in closed form
        return math.expm1(-(n + 1) * math.log1p(-limit)) * (1 - limit) >= _ENOUGH * (n + 1) * limit

    return 1 if limit >= 1 else math.ceil(least_where(is_enough, 0, -10 / math.log1p(-limit)))


@dataclass(frozen=True)
class Tally:
    """`k` hits in `n` trials so far, with `left` to come that may or may not count."""

    k: int
    n: int
    left: int
    # The same two counts at the end of each whole round, in planned order.
    rounds: tuple[tuple[int, int], ...]

    def inverted(self) -> Tally:
        """With the misses as hits."""
        return Tally(self.n - self.k, self.n, self.left, tuple((n - k, n) for k, n in self.rounds))

    def shows_below(self, limit: Fraction) -> bool:
        """Trials outside whole rounds are no evidence for it, but they can take it back."""
        return self.k < limit * self.n and any(
            evidence_below(k, n, float(limit)) >= _ENOUGH for k, n in reversed(self.rounds)
        )

    @property
    def upper(self) -> float:
        """The anytime-valid bound: the least limit that it `shows_below`."""
        best = 1.0
        for k, n in reversed(self.rounds):
            if evidence_below(k, n, best) >= _ENOUGH:
                best = min(best, _upper_bound(k, n))
        return max(best, self.k / self.n) if self.n else best

    @property
    def lower(self) -> float:
        return 1 - self.inverted().upper


@dataclass(frozen=True)
class Settled:
    passed: bool
    # By curtailment, and not by an e-value.
    certain: bool


def settle(
    tally: Tally, limit: Fraction, *, strict: bool = False, by_bound: bool = False
) -> Settled | None:
    """Whether the share of hits is at most `limit`, or with `strict` below it. None: go on.

    With `by_bound` it is the upper bound that must be, so only an e-value can pass it.
    """
    k, most = tally.k, tally.n + tally.left

    def holds(hits: int) -> bool:
        return hits < limit * most if strict else hits <= limit * most

    if not by_bound and holds(k + tally.left):
        return Settled(passed=True, certain=True)
    if (tally.left or by_bound) and tally.shows_below(limit):
        return Settled(passed=True, certain=False)
    if evidence_below(k, most, float(limit)) < _ENOUGH if by_bound else not holds(k):
        return Settled(passed=False, certain=True)
    if tally.inverted().shows_below(1 - limit):
        return Settled(passed=False, certain=False)
    return None


def _by_test(trials: Iterable[PlannedTrial]) -> list[list[PlannedTrial]]:
    tests = grouped(trials, lambda trial: trial.test).values()
    return [sorted(own, key=lambda trial: trial.index) for own in tests]


def places(trials: Iterable[PlannedTrial]) -> dict[str, Fraction]:
    """By id, how far through its test each trial is. In this order they run in rounds."""
    return {t.id: Fraction(at, len(own)) for own in _by_test(trials) for at, t in enumerate(own)}


def round_count(trials: Iterable[PlannedTrial]) -> int:
    """Tests of 20 and 10 trials make 10 rounds, each with two of the first and one of the other."""
    return math.gcd(*Counter(trial.test for trial in trials).values())


def tally(results: Sequence[Result], is_hit: Mapping[str, bool]) -> Tally:
    """`is_hit` has the trials that count, by id. A trial that is missing ends the rounds."""
    tests = _by_test(result.planned for result in results)
    count = math.gcd(*map(len, tests))
    round_of = {t.id: at * count // len(own) for own in tests for at, t in enumerate(own)}
    hits, counted, missing = [0] * count, [0] * count, []
    for result in results:
        at = round_of[result.planned.id]
        if result.trial is None:
            missing.append(at)
        elif (hit := is_hit.get(result.planned.id)) is not None:
            hits[at] += hit
            counted[at] += 1
    totals = zip(itertools.accumulate(hits), itertools.accumulate(counted), strict=True)
    whole = itertools.islice(totals, min(missing, default=count))
    return Tally(sum(hits), sum(counted), len(missing), tuple(whole))
