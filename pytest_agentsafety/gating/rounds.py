"""Rounds: stretches of trials that each hold every test in its share of the whole plan.

Cases differ, so only at the end of a round do the trials so far stand for the suite.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from ..records.plan import PlannedTrial
from .results import Result, grouped
from .sequential import Tally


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
