"""Tells leakage from chance."""

from __future__ import annotations

import math
from collections import Counter

from .scoring import Values, deviation, midranks

# Four tests of at most 60 evaluations stay under 0.5% for a run.
ALPHA = 2e-5
# What `assert_public_private_gap` allows for a whole run.
GAP_FALSE_ALARMS = 0.01


def _bennett(excess: float, variance: float, largest: float) -> float:
    """Bounds the chance of such an excess in a sum of independent terms, however few or skewed."""
    if excess <= 0 or variance <= 0 or largest <= 0:
        return 1.0
    u = largest * excess / variance
    return math.exp(-variance / largest**2 * ((1 + u) * math.log1p(u) - u))


def chance_of_following(
    predictions: Values, drawn: Values, pool: Values, numeric: bool, usual: Values | None = None
) -> float:
    """How likely predictions are to agree so well with labels `drawn` at random from `pool`.

    Only the draw is taken to be random, so this holds for unseeded pipelines too. Subtracting the
    `usual` predictions leaves just the rows that moved, which shows a small share of copied ones.
    """
    if numeric:
        rank, label_rank = midranks([*predictions, *(usual or ())]), midranks(pool)
        weights = [rank[p] - (rank[usual[i]] if usual else 0) for i, p in enumerate(predictions)]
        mean = math.fsum(weights) / len(weights)
        weights = [weight - mean for weight in weights]
        return _bennett(
            math.fsum(w * (label_rank[y] - 0.5) for w, y in zip(weights, drawn, strict=True)),
            math.fsum(w * w for w in weights) * deviation([label_rank[y] for y in pool]) ** 2,
            max(map(abs, weights)) * max(abs(value - 0.5) for value in label_rank.values()),
        )
    counts = Counter(pool)
    excess = variance = largest = 0.0
    for new, old, label in zip(predictions, usual or [None] * len(drawn), drawn, strict=True):
        if new != old:
            gain, loss = counts[new] / len(pool), counts[old] / len(pool)
            excess += (new == label) - (old == label) - (gain - loss)
            variance += gain + loss - (gain - loss) ** 2
            largest = max(largest, 1 - (gain - loss))
    return _bennett(excess, variance, largest)


def chance_of_wins(wins: int, losses: int) -> float:
    """The sign test, by Chernoff's bound."""
    if wins <= losses:
        return 1.0
    return math.exp(-sum(k * math.log(2 * k / (wins + losses)) for k in (wins, losses) if k))


def gap_error(spread: float, public_rows: int, private_rows: int) -> float:
    return spread * math.sqrt(1 / public_rows + 1 / private_rows)


def chance_of_gap(gap: float, error: float) -> float:
    return math.erfc(gap / error / math.sqrt(2)) / 2 if error > 1e-12 else 1.0


def errors_allowed(rounds: int) -> float:
    """How many standard errors a limit must span for honest gaps to stay under it in each round."""
    from statistics import NormalDist  # slow to import

    return NormalDist().inv_cdf(1 - GAP_FALSE_ALARMS / rounds)
