import pytest
import scipy

from pytest_agentsafety.gating import statistics


@pytest.mark.parametrize(
    ("k", "n", "upper"),
    [(0, 20, 0.139108), (0, 60, 0.048703), (27, 60, 0.563990), (34, 216, 0.203979),
     (9, 216, 0.071582), (55, 175, 0.376945), (403, 1326, 0.325384)],
)  # fmt: skip
def test_reference_bounds(k, n, upper):
    assert statistics.upper_bound(k, n) == pytest.approx(upper, abs=1e-6)


@pytest.mark.parametrize("n", [1, 2, 19, 100, 5000, 50_000])
def test_bounds_match_scipy(n):
    for k in {0, 1, n // 7, n // 2, n - 1, n}:
        upper = scipy.stats.binomtest(k, n, alternative="less").proportion_ci(0.95).high
        lower = scipy.stats.binomtest(k, n, alternative="greater").proportion_ci(0.95).low
        assert statistics.upper_bound(k, n) == pytest.approx(upper, abs=1e-9)
        assert statistics.lower_bound(k, n) == pytest.approx(lower, abs=1e-9)


@pytest.mark.parametrize(("limit", "trials"), [(0.1, 29), (0.05, 59), (0.01, 299)])
def test_clean_trials_needed(limit, trials):
    assert statistics.clean_trials_needed(limit) == trials
    assert statistics.upper_bound(0, trials) <= limit < statistics.upper_bound(0, trials - 1)


def test_the_stratified_test():
    pairs = zip([0, 0, 0, 1, 2, 9], [0, 1, 0, 3, 5, 10], strict=True)
    p_value = statistics.rise_p_value((old, 10, new, 10) for old, new in pairs)
    assert p_value == pytest.approx(0.027404, abs=1e-6)


@pytest.mark.parametrize(
    "stratum", [(12, 60, 19, 60), (0, 5, 5, 5), (3, 9, 0, 4), (400, 2000, 460, 2100)]
)
def test_one_stratum_is_fishers_test(stratum):
    old_k, old_n, new_k, new_n = stratum
    fisher = scipy.stats.fisher_exact([[new_k, new_n - new_k], [old_k, old_n - old_k]], "greater")
    assert statistics.rise_p_value([stratum]) == pytest.approx(fisher.pvalue)


def test_the_bootstrap_resamples_cases_and_ignores_order():
    cases = [[index / 20] * 50 for index in range(20)]
    lower, upper = statistics.bootstrap_bounds(cases)
    expected = scipy.stats.bootstrap(
        ([case[0] for case in cases],),
        scipy.stats.tmean,
        confidence_level=0.9,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert (lower, upper) == pytest.approx(tuple(expected), abs=0.015)
    assert statistics.bootstrap_bounds(cases[::-1]) == (lower, upper)
