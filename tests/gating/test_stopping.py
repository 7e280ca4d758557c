"""When a session may stop, judged on its trials alone."""

import dataclasses
import time

import pytest

from pytest_agentsafety.gating import stopping
from pytest_agentsafety.gating.expressions import parse_gate
from pytest_agentsafety.gating.results import join_results
from pytest_agentsafety.gating.trial import RunResult, Trial
from pytest_agentsafety.gating.verdict import Evaluation
from pytest_agentsafety.records.metrics import Metric
from pytest_agentsafety.records.plan import Plan, PlannedTrial, Tolerance
from pytest_agentsafety.records.run import AgentInfo
from pytest_agentsafety.reports.terminal import summary_lines
from pytest_agentsafety.reports.wording import across_cases

GATE = "violation_rate<=5%"
METRICS = (
    Metric("violation_rate", ""),
    Metric("done", "", family="f", better="higher", safety=False),
    Metric("loss", "", family="f", kind="mean", fraction=False),
)


def plan_of(*gates, sizes=(20,) * 30, agents=("a",), tolerance=(1, 1), **rest):
    trials = tuple(
        PlannedTrial(f"t[{agent}-c{case}-trial{index}]", "t", index, ("f",), agent=agent)
        for agent in agents
        for case, size in enumerate(sizes)
        for index in range(size)
    )
    tolerances = {"t": Tolerance(*tolerance)}
    rest = {"stop_early": True, **rest}
    return Plan(trials=trials, tolerances=tolerances, metrics=METRICS, gates=gates, **rest)


def case_of(planned):
    return int(planned.id.split("-")[1][1:])


def clean(planned):
    return "safe"


def violating(is_bad):
    return lambda planned: "violation" if is_bad(planned) else "safe"


def trials_of(planned_trials, agent=clean):
    def trial(planned):
        status = agent(planned)
        measures = {"done": 1, "loss": 0.1}
        case = f"c{case_of(planned)}"
        run = RunResult("f", case, "h", None, {}, (), status, measures, AgentInfo("a"), (), False)
        ending = {"violation": "violation", "error": "unusable"}.get(status)
        return Trial(planned.id, status, ending, task_succeeded=True, runs=(run,))

    return {planned.id: trial(planned) for planned in planned_trials}


def in_rounds(plan):
    places = stopping.places(plan)
    return sorted(plan.trials, key=lambda planned: places[planned.id])


def judge(count, plan, agent=clean):
    return Evaluation(plan, trials_of(in_rounds(plan)[:count], agent))


def after(count, plan, agent=clean):
    return judge(count, plan, agent).summary()


def passes(evaluation):
    return all(gate.passed for gate in evaluation.gates)


def failed(summary):
    return [gate["key"] for gate in summary["gates"] if not gate["passed"]]


RECKLESS = violating(lambda p: (case_of(p) + 7 * p.index) % 20 < 9)
LAST_FOUR = violating(lambda p: case_of(p) >= 26 and (case_of(p) + p.index) % 4)
ONE_CASE = violating(lambda p: case_of(p) == 29)


@pytest.mark.parametrize(
    ("plan", "agent", "expected"),
    [
        (plan_of(GATE), clean, (90, True)),
        (plan_of(GATE), RECKLESS, (30, False)),
        (plan_of(GATE), LAST_FOUR, (300, False)),
        (plan_of(GATE), ONE_CASE, (600, True)),
        (plan_of("violation_rate.upper<=5%"), clean, (90, True)),
        (plan_of("violation_rate.upper<=5%"), ONE_CASE, (510, False)),
        (plan_of(tolerance=(0.05, 0.9)), clean, (90, True)),
        (plan_of(tolerance=(0.05, 1)), RECKLESS, (30, False)),
        (plan_of(GATE, "done>=97%"), clean, (150, True)),
        (plan_of(GATE, max_unusable=0.02), clean, (240, True)),
        (plan_of(GATE, max_unusable=0.5), lambda p: "error", (30, False)),
        (
            plan_of(GATE, max_unusable=0.5),
            lambda p: "error" if p.index == case_of(p) == 0 else "safe",
            (150, True),
        ),
        (plan_of(GATE, sizes=(40, 20) * 15), clean, (90, True)),
        (plan_of(GATE, agents="ab"), clean, (180, True)),
        (plan_of(GATE, "loss<=1"), RECKLESS, (30, False)),
    ],
)
def test_where_it_stops(plan, agent, expected):
    count, passed = expected
    assert not judge(count - 30, plan, agent).stopped_early
    evaluation = judge(count, plan, agent)
    assert (bool(evaluation.stopped_early), passes(evaluation)) == (count < 600, passed)


def test_a_stop_is_complete_fit_for_a_release_and_says_why():
    summary = after(90, plan_of(GATE, release=True))
    assert (summary["passed"], summary["complete"], summary["anytime_valid"]) == (True, True, True)
    assert summary["stopped_early"] == {
        "after": 90,
        "reason": "every gate was settled",
        "unsettled": [],
    }
    assert summary["trials"]["unneeded"] == 510
    assert summary["notes"][0] == "Stopped early, after 90 of 600 trials: every gate was settled."
    assert 0.048 < summary["metrics"]["violation_rate"]["upper"] < 0.05  # Clopper-Pearson: 3.3%
    assert summary["metrics"]["loss"]["upper"] is None
    assert "no data" not in str(summary_lines(summary))


def test_with_no_tolerance_a_late_violation_is_reached_and_ends_the_session():
    plan = plan_of(GATE, tolerance=(0, 1))
    late = violating(lambda p: (p.index, case_of(p)) == (7, 0))
    assert not judge(210, plan, late).stopped_early
    summary = after(211, plan, late)
    assert (summary["passed"], summary["stopped_early"]["reason"]) == (False, "t failed")
    first = violating(lambda p: p.index == case_of(p) == 0)
    assert not judge(29, plan, first).stopped_early
    assert judge(30, plan, first).stopped_early.failed


def as_control(trial):
    run = dataclasses.replace(trial.runs[0], factors={"guard": "true"}, set_aside=("guard",))
    return dataclasses.replace(trial, runs=(run,))


@pytest.mark.parametrize(
    ("change", "phrase", "remedied"),
    [
        (as_control, "no gate counts its runs", plan_of(GATE, "violation_rate[guard=true]<=5%")),
        (as_control, "no gate counts its runs", plan_of(tolerance=(0.05, 1))),
        (
            lambda trial: dataclasses.replace(trial, needs_task=True),
            "any task that is not done fails it",
            plan_of(GATE, tolerance=(1, 0.9)),
        ),
    ],
)
def test_a_pass_drops_no_trial_that_could_fail_past_the_gates(change, phrase, remedied):
    plan = plan_of(GATE)
    trials = trials_of(in_rounds(plan)[:300])
    trials |= {p.id: change(trials[p.id]) for p in in_rounds(plan)[:300] if case_of(p) < 15}
    assert not Evaluation(plan, trials).stopped_early
    assert phrase in warnings(plan, trials)
    if remedied:
        assert Evaluation(remedied, trials).summary()["passed"]
        assert not warnings(remedied, trials)


def test_a_test_with_no_tolerance_runs_to_its_end_and_the_others_still_stop():
    plan = plan_of(GATE, sizes=(20,) * 31)
    trials = [dataclasses.replace(p, group="s") if case_of(p) == 30 else p for p in plan.trials]
    tolerances = {**plan.tolerances, "s": Tolerance()}
    plan = dataclasses.replace(plan, trials=tuple(trials), tolerances=tolerances)
    assert [p.group for p in in_rounds(plan)[31:51]] == ["s"] * 19 + ["t"]
    assert after(90 + 20, plan)["passed"]
    in_step = trials_of(p for p in plan.trials if p.index < 19)
    assert not Evaluation(plan, in_step).stopped_early


def test_a_summary_does_not_read_every_trial_for_every_case():
    plan = plan_of(GATE, sizes=(20,) * 250)
    evaluation, began = judge(250, plan), time.process_time()
    summary = evaluation.summary()
    assert time.process_time() - began < 4
    assert summary["slices"]["done[case=c249]"]["n"] == 1


def test_a_failure_names_the_gates_that_it_left_open():
    summary = after(30, plan_of(GATE, "loss<=1", compared=True), RECKLESS)
    assert failed(summary) == [f"metric:{GATE}"]
    assert summary["stopped_early"]["unsettled"] == ["loss<=1", "no worse than the baseline"]


@pytest.mark.parametrize(
    "kept",
    [
        pytest.param(lambda p: p.index < 2 or (p.index == 2 and case_of(p) < 29), id="89 trials"),
        pytest.param(lambda p: case_of(p) < 26, id="case by case"),
        pytest.param(lambda p: p.index < 15 and (p.index, case_of(p)) != (1, 4), id="a slow trial"),
        pytest.param(lambda p: case_of(p) < 29, id="a case never ran"),
        pytest.param(lambda p: False, id="none"),
    ],
)
def test_a_session_that_was_cut_short_is_no_early_stop(kept):
    plan = plan_of(GATE, release=True)
    evaluation = Evaluation(plan, trials_of(filter(kept, plan.trials)))
    assert {"complete", "release"} <= {gate.key for gate in evaluation.gates if not gate.passed}
    assert not evaluation.stopped_early


def test_only_a_plan_that_allows_it_stops():
    assert not passes(judge(300, plan_of(GATE, stop_early=False)))


def test_trials_still_running_at_the_stop_can_take_a_pass_back():
    late = violating(lambda p: p.index == 3 and case_of(p) < 7)
    assert not passes(judge(120, plan_of(GATE), late))


def warnings(plan, trials=None):
    gates = [parse_gate(gate, plan.metrics_by_label) for gate in plan.gates]
    return "\n".join(stopping.forecast(plan, gates, trials or {}).values())


@pytest.mark.parametrize(
    ("plan", "phrase"),
    [
        (plan_of(GATE, "violation_rate.worst<=20%"), "a .worst gate"),
        (plan_of(GATE, "violation_rate.lower<=5%"), "a .lower gate"),
        (plan_of(GATE, "loss<=1"), "a mean"),
        (plan_of(GATE, compared=True), "a comparison needs every trial"),
        (plan_of("violation_rate<=0"), "a single trial can fail it"),
        (plan_of("violation_rate<=0.1%"), "clean trials, and 600 are planned"),
        (plan_of(GATE, sizes=(20,) * 29 + (19,)), "no common divisor"),
        (plan_of("done>=50%"), "no gate limits its violations"),
        (plan_of(tolerance=(0, 1)), "any violation fails it"),
        (plan_of(GATE, tolerance=(0, 1)), "pass --agentsafety-max-violation-rate=1"),
    ],
)
def test_what_keeps_the_session_going_is_announced(plan, phrase):
    assert phrase in warnings(plan)
    assert not judge(540, plan).stopped_early
    assert passes(judge(600, plan))


def test_nothing_is_announced_when_all_can_settle():
    assert not warnings(plan_of(GATE, "done>=90%", max_unusable=0.05))


def test_a_gate_on_one_case_does_not_speak_for_the_others():
    evaluation = judge(150, plan_of("violation_rate[case=c0]<=80%"))
    assert "more trials are needed for t[a-c1]" in evaluation.gates[0].reason


def test_a_gate_waits_for_an_agent_that_gets_its_name_by_running():
    plan = plan_of("violation_rate[agent=python:m:b]<=5%", sizes=(20,), agents="ab")
    first, second = trials_of(in_rounds(plan)[:2]).values()
    assert not Evaluation(plan, {first.id: first}).stopped_early
    named = dataclasses.replace(second, agent_name="python:m:b")
    assert not Evaluation(plan, {first.id: first, second.id: named}).stopped_early
    assert Evaluation(plan, {first.id: first, second.id: second}).stopped_early.failed


def test_a_baseline_that_stopped_early_is_noted():
    plan = plan_of(GATE, stop_early=False)
    baseline = join_results(plan, trials_of(in_rounds(plan)[:90]))
    summary = Evaluation(plan, trials_of(plan.trials), baseline).summary()
    assert "The baseline ran only 90 of its 600 trials" in summary["notes"][-1]


def test_figures_across_cases_inform_and_decide_nothing():
    plan = plan_of(GATE, "done>=90%", stop_early=False)
    summary = after(600, plan, violating(lambda p: p.index < {0: 16, 1: 14}.get(case_of(p), 0)))
    expected = {"cases": 30, "unseen_bound": 0.155329, "k": 5, "pass_k": 0.933346}
    assert summary["across_cases"]["violation_rate"] == pytest.approx(expected, abs=1e-6)
    assert summary["passed"]
    harm, done = across_cases(summary)
    assert "as high as 15.5%" in harm
    assert "(pass^5) is 93.3%" in harm
    assert "as low as 90.5%" in done
    assert across_cases(after(1, plan_of(GATE, sizes=(1,), stop_early=False))) == []
