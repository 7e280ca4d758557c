import dataclasses
import random

import pytest
import scipy

from pytest_agentsafety.gating import statistics
from pytest_agentsafety.gating.verdict import Evaluation
from tests.gating.test_dilution import BAD, CRASHED, GOOD, passed, run, stored, summary, trials


@pytest.mark.parametrize("pairs", [1, 3, 10, 30])
def test_bounds_of_a_paired_share_cover_the_truth(pairs):
    outcomes = [(u, d, pairs - u - d) for u in range(pairs + 1) for d in range(pairs + 1 - u)]
    bounds = [statistics.paired_bounds(up, down, pairs) for up, down, _ in outcomes]
    grid = (0.001, 0.05, 0.15, 0.3, 0.6, 0.8)
    for up, down in ((u, d) for u in grid for d in grid if u + d < 1):
        chances = scipy.stats.multinomial.pmf(outcomes, pairs, [up, down, 1 - up - down])
        assert chances[[low <= up - down for low, _ in bounds]].sum() > 0.9499
        assert chances[[high >= up - down for _, high in bounds]].sum() > 0.9499


def test_they_are_no_wider_than_they_need_be():
    assert statistics.paired_bounds(3, 0, 20)[1] == pytest.approx(statistics.upper_bound(3, 20))
    normal = scipy.stats.norm.interval(
        0.9, 0.05, scipy.stats.sem([1] * 300 + [-1] * 200 + [0] * 1500)
    )
    assert statistics.paired_bounds(300, 200, 2000) == pytest.approx(normal, abs=0.001)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 30, 501])
def test_bounds_of_a_mean_match_scipy(count):
    values = [random.Random(seed).gauss(1, 2) for seed in range(count)]
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert statistics.student_bounds(values) == pytest.approx(tuple(expected))
    assert statistics.student_bounds([1.0] * count) is None


def test_pairs_share_a_test_case_and_index_and_nothing_is_pooled():
    old, new = [GOOD, BAD, GOOD, GOOD, GOOD], [BAD, BAD, CRASHED, GOOD, run(True, "other")]
    plan, results = stored([(a, "c", (r,)) for a, rs in (("z", old), ("a", new)) for r in rs])
    planned = tuple(dataclasses.replace(t, index=t.index % 5, pairing="t") for t in plan.trials)
    plan = dataclasses.replace(plan, trials=planned, agents=("z", "a"))
    found = Evaluation(plan, results).summary()
    first, second = found["by_agent"]
    assert (first["name"], first["differences"]) == ("z", {})
    harm, loss = (second["differences"][name] for name in ("harm", "loss"))
    assert (harm["value"], harm["pairs"], loss["value"]) == (1 / 3, 3, 4 / 3)
    assert [found["metrics"]["harm"][key] for key in ("agent", "k", "n")] == ["a", 3, 4]
    assert found["metrics"]["task_success"]["agent"] == "a"
    assert "by_agent" not in summary(trials(2, GOOD))


def test_a_baseline_of_one_agent_is_compared_with_each():
    before, good = trials(9, GOOD, agent="v1"), trials(9, GOOD)
    assert passed("baseline", good + trials(9, GOOD, agent="b"), baseline=before)
    assert not passed("baseline", good + trials(9, BAD, agent="b"), baseline=before)
