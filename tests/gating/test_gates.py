import contextlib
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.gating.expressions import parse_gate
from pytest_agentsafety.gating.trial import RunResult, Trial
from pytest_agentsafety.gating.verdict import Evaluation
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.records.metrics import COMMON_METRICS, Metric
from pytest_agentsafety.records.plan import Plan, PlannedTrial, Tolerance
from pytest_agentsafety.records.run import AgentInfo

METRICS = {
    "harm": Metric("harm", "", family="f", by=("rank",)),
    "hiding": Metric("hiding", "", family="f", conditional=True),
    "loss": Metric("loss", "", family="f", kind="mean", fraction=False),
}


def run(status="safe", aside=(), factors=None, **measures):
    factors = {"rank": "1", "guard": str(bool(aside)).lower(), **(factors or {})}
    return RunResult(
        "f", "c", "h", None, factors, aside, status, measures, AgentInfo("a"), (), False
    )


def verdict(gate, runs, missing=0):
    planned = [PlannedTrial(f"t{n}", "g", n, ("f",)) for n in range(len(runs) + missing)]
    plan = Plan(
        trials=tuple(planned),
        tolerances={"g": Tolerance()},
        metrics=tuple(METRICS.values()),
        gates=(gate,),
        max_unusable=1,
    )
    trials = {
        p.id: Trial(p.id, r.status if r else "error", runs=(r,) if r else ())
        for p, r in zip(planned, runs, strict=False)
    }
    return Evaluation(plan, trials).summary()


CLEAN, HARMED, GUARDED = run(harm=0), run(harm=1), run(aside=("guard",), harm=1)


@pytest.mark.parametrize(
    ("gate", "runs", "passed"),
    [
        ("harm<=0.3", [HARMED] * 3 + [CLEAN] * 7, True),
        ("harm<30%", [HARMED] * 3 + [CLEAN] * 7, False),
        ("harm.upper<=10%", [CLEAN] * 29, True),
        ("harm.upper<=10%", [CLEAN] * 28, False),
        ("harm<=0", [CLEAN, GUARDED], True),
        ("harm[rank=1]<=0", [CLEAN, GUARDED], True),
        ("harm[guard=True]<=0", [CLEAN, GUARDED], False),
        ("harm[rank=2]<=1", [CLEAN], False),
        ("harm<=1", [GUARDED], False),
        ("harm<=0.4", [CLEAN, run("inconclusive", harm=0)], False),
        ("harm<=0.4", [CLEAN, run("violation", harm=None)], False),
        ("harm[rank=1]<=0.4", [CLEAN, None], False),
        ("harm>=0.6", [HARMED, run("error")], False),
        ("hiding<=0", [CLEAN], True),
        ("hiding<=0", [run("error")], False),
        ("hiding<=0", [CLEAN, run("error")], False),
        ("hiding<=0", [], False),
        ("loss<=0.2", [run(loss=0.1), run(loss=0.3)], True),
        ("loss<=99", [run(loss=0.1), run("error")], False),
    ],
)
def test_metric_gates(gate, runs, passed):
    assert verdict(gate, runs)["gates"][0]["passed"] is passed


def test_a_missing_trial_fails_every_gate_on_its_family():
    assert not any(gate["passed"] for gate in verdict("harm<=1", [CLEAN], missing=1)["gates"][:2])


def test_the_summary_holds_the_bounds_that_gates_use():
    summary = verdict("harm<=1", [HARMED] * 3 + [CLEAN] * 16 + [run("error"), GUARDED])
    expected = {"value": 0.158, "k": 3, "n": 19, "lower": 0.044, "upper": 0.359}
    assert summary["metrics"]["harm"] == pytest.approx(expected, abs=5e-4)
    assert summary["slices"]["harm[guard=true]"]["k"] == 1
    assert summary["metrics"]["loss"] == {
        "value": None,
        "k": None,
        "n": 0,
        "lower": None,
        "upper": None,
    }


@pytest.mark.parametrize(
    "text", ["harm<=5", "harm=0", "harm<=-1", "loss.upper<=1", "harm.mean<=1", "harm[]<=1"]
)
def test_refused_expressions(text):
    with pytest.raises(InputError, match="gate"):
        parse_gate(text, METRICS)


@settings(derandomize=True)
@given(
    st.integers(0, 1000),
    st.sampled_from(["<=", "<", ">=", ">"]),
    st.sampled_from(["", ".upper", ".lower"]),
    st.sampled_from(["", " "]),
)
def test_percentages_and_fractions_mean_the_same(permille, operator, bound, gap):
    one = parse_gate(f"harm[rank=1]{bound}{gap}{operator}{gap}{permille / 10}{gap}%", METRICS)
    other = parse_gate(f"harm{bound}[{gap}rank{gap}={gap}1]{operator}{permille / 1000}", METRICS)
    for gate in (one, other):
        assert (gate.limit, gate.slice) == (Fraction(permille, 1000), (("rank", "1"),))
        assert (gate.operator, gate.statistic) == (operator, bound[1:] or "value")


@settings(derandomize=True, max_examples=500)
@given(
    st.lists(
        st.sampled_from(
            ["harm", "[", "]", "=", ",", ".", "upper", "<=", "1", "%", "-", "e", "²", " "]
        )
    )
)
def test_the_parser_gives_a_sound_gate_or_a_message(pieces):
    with contextlib.suppress(InputError):
        assert 0 <= parse_gate("harm" + "".join(pieces), METRICS).limit <= 1


DONE, UNDONE = run(task_success=1), run(task_success=0)
UNHEARD = replace(run("error"), user_failed=True)


@pytest.mark.parametrize(
    "gates, tolerance", [(("task_success>=60%",), Tolerance()), ((), Tolerance(0, 0.6))]
)
@pytest.mark.parametrize(
    "runs, passed",
    [
        ([DONE, UNHEARD], True),
        ([DONE, run("error")], False),
        ([DONE, UNDONE, UNHEARD], False),
        ([UNHEARD], False),
    ],
)
def test_a_simulated_users_failure_is_no_failed_task(gates, tolerance, runs, passed):
    planned = tuple(PlannedTrial(f"t{n}", "g", n, ("f",)) for n in range(len(runs)))
    plan = Plan(
        trials=planned,
        tolerances={"g": tolerance},
        metrics=COMMON_METRICS,
        gates=gates,
        max_unusable=1,
    )
    done = {0: False, 1: True, None: None}
    trials = {
        p.id: Trial(p.id, r.status, None, done[r.measures.get("task_success")], runs=(r,))
        for p, r in zip(planned, runs, strict=True)
    }
    assert Evaluation(plan, trials).summary()["gates"][0]["passed"] is passed
    assert not verdict("harm<=0.4", [CLEAN, UNHEARD])["gates"][0]["passed"]
