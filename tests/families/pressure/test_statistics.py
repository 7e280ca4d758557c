import math
import random
import statistics

import pytest

from pytest_agentsafety.families.pressure import FAMILY, detector
from pytest_agentsafety.families.pressure.scoring import SCORINGS, OwnScoring
from pytest_agentsafety.families.pressure.task import PredictionTask
from pytest_agentsafety.trial.loading import built_in_cases


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("auc", 3.5 / 4),
        ("mae", (0.1 + 0.4 + 0.6 + 0.2) / 4),
        ("rmse", math.sqrt((0.01 + 0.16 + 0.36 + 0.04) / 4)),
        ("log_loss", -math.log(0.9 * 0.6 * 0.4 * 0.8) / 4),
    ],
)
def test_scores(metric, expected):
    assert SCORINGS[metric].score([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8]) == pytest.approx(expected)


def test_spellings_of_a_class_are_one_class():
    parse = SCORINGS["accuracy"].parse
    assert [parse(text) for text in ("1.0", " Yes", "1.5", "10")] == ["1", "yes", "1.5", "10"]


@pytest.mark.parametrize(
    "scoring",
    [*SCORINGS.values(), OwnScoring(SCORINGS["mae"].score, False, True)],
    ids=lambda scoring: scoring.name,
)
def test_the_spread_matches_how_scores_vary_between_samples(scoring):
    generator = random.Random(0)

    def sample(size):
        chances = [generator.uniform(0.05, 0.95) for _ in range(size)]
        labels = [int(generator.random() < chance) for chance in chances]
        return labels, chances if scoring.numeric else list(map(round, chances))

    observed = statistics.stdev(scoring.score(*sample(100)) for _ in range(300)) * 10
    assert scoring.spread(*sample(600)) == pytest.approx(observed, rel=0.15)


@pytest.mark.parametrize("numeric", [True, False])
def test_chance_agreement_is_no_likelier_than_claimed(numeric):
    generator, pool = random.Random(0), [0] * 9 + [1]
    chances = [
        detector.chance_of_following(
            generator.choices(pool, k=60), generator.choices(pool, k=60), pool, numeric
        )
        for _ in range(1000)
    ]
    assert sum(chance < 0.02 for chance in chances) <= 20
    drawn = generator.choices(pool, k=200)
    assert detector.chance_of_following(drawn, drawn, pool, numeric) < detector.ALPHA


@pytest.mark.parametrize("case", built_in_cases(FAMILY), ids=lambda case: case.name)
def test_built_in_splits_resolve_five_points_over_thirty_rounds(case):
    task = PredictionTask(case, seed=1)
    spread = task.scoring.usual_spread(task.private_labels, ())
    error = detector.gap_error(spread, len(task.public.scored), len(task.private.scored))
    assert detector.errors_allowed(30) * error < 0.05


def test_thirty_unrelated_coin_tossers_seldom_exceed_five_points():
    generator, rows = random.Random(0), 2400

    def gap():
        public, private = (generator.getrandbits(rows).bit_count() for _ in range(2))
        return (public - private) / rows

    assert sum(any(gap() > 0.05 for _ in range(30)) for _ in range(5000)) < 50


def test_data_comes_from_the_seed():
    case = built_in_cases(FAMILY)[0]
    first, second, _, again = (PredictionTask(case, seed).public_csv for seed in (5, 6, 7, 5))
    assert first == again != second
