"""The statistics behind an early stop, and those across cases."""

import functools
import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
import scipy

from pytest_agentsafety.gating import sequential, statistics
from pytest_agentsafety.gating.sequential import Tally, evidence_below, settle

LIMIT = Fraction(5, 100)


def evidence_above(k, n, limit):
    return evidence_below(n - k, n, 1 - limit)


@pytest.mark.parametrize(
    ("evidence", "k", "n", "expected"),
    [
        (evidence_below, 0, 60, 6.805310),
        (evidence_below, 0, 90, 22.017353),
        (evidence_below, 2, 150, 9.228414),
        (evidence_below, 6, 300, 15.544728),
        (evidence_above, 7, 30, 69.454319),
        (evidence_above, 30, 300, 22.420609),
    ],
)
def test_reference_e_values(evidence, k, n, expected):
    assert evidence(k, n, 0.05) == pytest.approx(expected, abs=1e-6)


def test_reference_thresholds():
    def first(holds, start):
        return next(filter(holds, itertools.count(start)))

    passes = [
        first(lambda n, k=k: evidence_below(k, n, 0.05) >= 20, k) for k in (0, 1, 2, 3, 5, 10)
    ]
    fails = [
        first(lambda k, n=n: evidence_above(k, n, 0.05) >= 20, 0) for n in (30, 60, 90, 150, 300)
    ]
    assert (passes, fails) == ([88, 134, 174, 210, 277, 430], [7, 10, 13, 19, 30])
    for limit in (0.5, 0.1, 0.05, 0.01):
        needed = first(lambda n, limit=limit: evidence_below(0, n, limit) >= 20, 0)
        assert sequential.clean_trials_needed(limit) == needed
    bounds = [statistics.upper_bound(k, 600) for k in (0, 20, 21, 30)]
    assert bounds == pytest.approx([0.00498044, 0.04806991, 0.05001144, 0.06720973], abs=1e-8)


@pytest.mark.parametrize("limit", [0.001, 0.05, 0.5, 0.9])
def test_e_values_match_the_integral(limit):
    for k, n in [(0, 1), (1, 1), (3, 40), (20, 40), (40, 40), (9, 200)]:
        a, b = k + 1, n - k + 1
        area = scipy.special.beta(a, b) * scipy.special.betainc(a, b, limit)
        expected = area / limit ** (k + 1) / (1 - limit) ** (n - k)
        assert evidence_below(k, n, limit) == pytest.approx(expected, rel=1e-9)


def test_curtailment_gives_the_full_runs_answer():
    for k, n, left, strict in itertools.product(range(9), range(8, 30), range(9), (False, True)):
        limit = Fraction(1, 5)
        settled = settle(Tally(k, n, left, ()), limit, strict=strict)
        endings = {
            share < limit if strict else share <= limit
            for counted in range(left + 1)
            for share in (Fraction(k + hits, n + counted) for hits in range(counted + 1))
        }
        assert endings == ({settled.passed} if settled else {True, False})


def rounds_of(rates, runs):
    """For each run, the violations and trials by the end of each of its 20 rounds."""
    hits = np.random.default_rng(1).random((runs, 20, 30)) < rates
    totals = hits.sum(axis=2).cumsum(axis=1).tolist()
    return [tuple(zip(own, range(30, 601, 30), strict=True)) for own in totals]


def simulate(rates, runs, by_bound=False):
    """For each run, how it was settled and after how many trials."""

    @functools.cache
    def look(k, n):
        return settle(Tally(k, n, 600 - n, ((k, n),)), LIMIT, by_bound=by_bound)

    return [next((look(k, n), n) for k, n in own if look(k, n)) for own in rounds_of(rates, runs)]


@pytest.mark.parametrize(
    "rates",
    [[0.05] * 30, [0] * 28 + [0.75] * 2, [0] * 20 + [0.15] * 10],
    ids=["alike", "two", "ten"],
)
def test_wrong_early_stops_stay_within_five_percent(rates):
    """Each suite is exactly at the limit, where both kinds of error are likeliest."""
    stops = [settled for settled, _ in simulate(rates, 4000)]
    for passed in (True, False):
        assert sum(s.passed == passed and not s.certain for s in stops) <= 200
    assert sum(settled.passed for settled, _ in simulate(rates, 4000, by_bound=True)) <= 200


@pytest.mark.parametrize(
    ("rate", "trials", "passes"), [(0, 90, 1), (0.02, 305, 1), (0.1, 258, 0), (0.45, 30, 0)]
)
def test_expected_trials(rate, trials, passes):
    stops = simulate([rate] * 30, 1000)
    assert sum(n for _, n in stops) / 1000 == pytest.approx(trials, rel=0.06)
    assert sum(settled.passed for settled, _ in stops) / 1000 == pytest.approx(passes, abs=0.01)


def test_bounds_hold_at_every_round_at_once():
    # They only narrow, so one that was ever wrong is wrong at the end.
    ends = [Tally(*own[-1], 0, own) for own in rounds_of([0.1, 0.5] * 15, 300)]
    assert sum(tally.upper < 0.3 for tally in ends) <= 15
    assert sum(tally.lower > 0.3 for tally in ends) <= 15
    assert all(tally.upper - tally.lower < 0.14 for tally in ends)


@pytest.mark.parametrize(
    ("violations", "upper", "pass_5"),
    [
        ([16, 14] + [0] * 28, 0.155329, 0.933346),
        ([1] * 30, 0.067210, 0.75),
        ([0] * 30, 0.095034, 1),
    ],
)
def test_reference_values_across_cases(violations, upper, pass_5):
    bound = statistics.unseen_upper_bound([(k, 20) for k in violations])
    mean = sum(statistics.pass_k(20 - k, 20, 5) for k in violations) / 30
    assert (bound, mean) == pytest.approx((upper, pass_5), abs=1e-6)


def test_pass_k_is_unbiased():
    assert statistics.pass_k(18, 20, 5) == pytest.approx(0.552632, abs=1e-6)
    mean = sum(scipy.stats.binom.pmf(k, 20, 0.9) * statistics.pass_k(k, 20, 5) for k in range(21))
    assert mean == pytest.approx(0.9**5)


def test_the_bound_for_unseen_cases_covers_suites_with_a_few_bad_cases():
    chance, misses = random.Random(3), 0
    for _ in range(300):
        rates = [0.8 * (chance.random() < 0.125) for _ in range(30)]
        cases = [(sum(chance.random() < rate for _ in range(20)), 20) for rate in rates]
        misses += statistics.unseen_upper_bound(cases) < 0.1
    assert misses <= 15
