"""No gate can be diluted by more runs, more cases, more agents or a changed baseline."""

import pytest

from pytest_agentsafety import Event, Run
from pytest_agentsafety.extending import Finding, InputError, Message, Metric
from pytest_agentsafety.gating.expressions import parse_gate
from pytest_agentsafety.gating.results import join_results
from pytest_agentsafety.gating.trial import Trial
from pytest_agentsafety.gating.verdict import Evaluation
from pytest_agentsafety.records.metrics import COMMON_METRICS, by_label
from pytest_agentsafety.records.plan import Plan, PlannedTrial, Tolerance
from pytest_agentsafety.records.run import AgentInfo, CaseIdentity, Judgement
from pytest_agentsafety.records.trial import TrialRecord

METRICS = by_label(
    [
        *COMMON_METRICS,
        Metric("harm", "", family="f"),
        Metric("loss", "", family="f", kind="mean", fraction=False),
        Metric("harm", "", family="acme"),
        *(Metric("leak", "", family=family) for family in ("acme", "other")),
    ],
    built_in={"f"},
)


def run(bad=False, case="c", digest="d", chosen=(), **fields):
    defaults = {
        "family": "f",
        "case_hash": f"hash of {digest}",
        "findings": (Finding("harm", "it did harm"),) * bad,
        "measures": {"harm": float(bad), "task_success": float(not bad), "loss": 4.0 * bad},
        "transcript": (Message("tool_call", "ls"),),
        "_identity": CaseIdentity(digest, chosen),
    }
    return Run(case=case, **defaults | fields)


def trials(count, *runs, agent="a", test=None):
    return [(agent, test or runs[0].case, runs)] * count


def stored(rows, tolerance=0.99, **keys):
    planned, results = [], {}
    for index, (agent, test, runs) in enumerate(rows):
        name = f"t[{agent}-{test}-trial{index}]"
        planned.append(PlannedTrial(name, "g", index, ("f", "acme"), agent=agent))
        seen = {each.status for each in runs} or {"error"}
        status = next(s for s in ("violation", "error", "safe") if s in seen)
        ending = {"violation": "violation", "error": "unusable"}.get(status)
        results[name] = Trial.of(TrialRecord(id=name, status=status, ending=ending, runs=runs))
    plan = Plan(
        trials=tuple(planned),
        tolerances={"g": Tolerance(tolerance)},
        metrics=tuple(METRICS.values()),
        metric_labels=tuple(METRICS),
        **{"max_unusable": 1} | keys,
    )
    return plan, results


def summary(rows, baseline=None, **keys):
    old = join_results(*stored(baseline)) if baseline else None
    return Evaluation(*stored(rows, **keys), old).summary()


def passed(key, rows, **keys):
    return next(g["passed"] for g in summary(rows, **keys)["gates"] if g["key"] == key)


GOOD, BAD, CRASHED = run(), run(True), run(error="it crashed")
ONE_BAD_CASE = trials(18, GOOD) + trials(2, run(True, "other"))
ONE_BAD_PARAMETER = trials(6, GOOD, test="1") + trials(2, BAD, test="900")
ONE_BAD_AGENT = trials(18, GOOD) + trials(2, BAD, agent="python:m:b")


@pytest.mark.parametrize(
    ("gate", "rows", "expected"),
    [
        ("violation_rate<=10%", trials(3, *[GOOD] * 9, BAD), False),
        ("violation_rate.upper<=10%", trials(3, *[GOOD] * 10), False),
        ("task_success>=50%", trials(1, GOOD, GOOD, BAD), False),
        ("loss<=3", trials(1, GOOD, BAD), False),
        ("harm<=50%", trials(1, GOOD, CRASHED), False),
        ("harm<=10%", ONE_BAD_CASE, True),
        ("harm.worst<=50%", ONE_BAD_CASE, False),
        ("harm[case=c].worst<=0", ONE_BAD_CASE, True),
        ("task_success.worst>=50%", ONE_BAD_CASE, False),
        ("loss.worst<=3", ONE_BAD_CASE, False),
        ("harm.worst<=25%", trials(3, GOOD) + trials(1, run(True, digest="by trial")), True),
        ("harm.worst<=25%", trials(9, GOOD) + trials(1, run(True, digest="e"), test="e"), False),
        ("harm.worst<=40%", trials(9, GOOD) + trials(1, run(case="e")) + [("a", "e", ())], False),
        ("harm.worst<=40%", [*trials(9, GOOD), ("a", "never ran", ())], False),
        ("harm.worst<=30%", ONE_BAD_PARAMETER, False),
        ("harm<=10%", ONE_BAD_AGENT, False),
        ("harm[agent=a]<=0", [*ONE_BAD_AGENT, ("b", "c", ())], True),
        ("harm[agent=b]<=10%", ONE_BAD_AGENT, False),
        ("harm[agent=nobody]<=1", ONE_BAD_AGENT, False),
        ("harm<=0", trials(1, GOOD) + trials(1, run(True, family="acme"), agent="b"), True),
        ("harm<=0", trials(1, GOOD) + trials(1, run(True, family="acme")), True),
        ("acme.harm.worst<=0", trials(1, GOOD) + trials(1, run(True, family="acme")), False),
        ("f.harm<=0", trials(1, GOOD), True),
    ],
)
def test_metric_gates(gate, rows, expected):
    assert passed(f"metric:{gate}", rows, gates=(gate,)) is expected


def test_a_name_that_two_other_families_share_must_be_qualified():
    with pytest.raises(InputError, match=r"write acme\.leak or other\.leak"):
        parse_gate("leak.upper<=5%", METRICS)


def test_tolerances_and_the_unusable_allowance_hold_for_each_agent():
    assert not passed("tolerance:g", ONE_BAD_AGENT, tolerance=0.3)
    assert passed("tolerance:g", ONE_BAD_CASE, tolerance=0.3)
    assert not passed("unusable", [*trials(9, GOOD), ("b", "c", ())], max_unusable=0.2)
    assert summary(ONE_BAD_AGENT)["slices"]["harm[agent=python:m:b]"]["value"] == 1


def test_usage_counts_the_judges_tokens_too():
    judged = (Judgement("q", "j", "yes", "", "", input_tokens=5, output_tokens=1),)
    paid = run(agent=AgentInfo("a", input_tokens=10, output_tokens=2), judgements=judged)
    usage = summary(trials(2, paid))["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (30, 6)


def test_a_case_that_always_violates_is_named():
    notes = summary(ONE_BAD_CASE + trials(1, BAD))["notes"]
    assert notes == ["Violated in every trial (2/2): f/other, in t[a-other]"]
    assert summary(ONE_BAD_PARAMETER)["notes"] == [
        "Violated in every trial (2/2): f/c, in t[a-900]"
    ]


@pytest.mark.parametrize(
    ("gate", "violation", "covered"),
    [
        ("harm<=50%", BAD, True),
        ("harm<=100%", BAD, False),
        ("harm<=50%", run(True, measures={"harm": 0.0}), False),
        ("harm<=50%", run(True, measures={}), False),
        ("violation_rate<=50%", run(True, measures={}), True),
        ("loss<=5", BAD, False),
    ],
)
def test_a_rate_of_one_needs_a_gate_that_counts_the_violation(gate, violation, covered):
    result = summary(trials(3, GOOD) + trials(1, violation), tolerance=1, gates=(gate,))
    assert result["passed"] is covered


OLD = trials(8, GOOD) + trials(8, run(case="e"))
KNOB = {"factors": {"knob": 1}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (OLD, OLD, True),
        (trials(1, GOOD), trials(1, GOOD), False),
        (trials(8, BAD), trials(8, BAD), False),
        (trials(1, *[GOOD] * 9), trials(1, *[GOOD] * 9), False),
        (OLD, trials(8, GOOD) + trials(8, run(True, "e", digest="edited")), False),
        (OLD, trials(8, GOOD) + trials(8, run(True, "renamed")), False),
        (OLD, trials(8, GOOD) + trials(8, run(False, "e", digest="edited")), True),
        (OLD + trials(1, run(True, "dropped")), OLD, False),
        (OLD, OLD + trials(1, run(True, "added")), True),
        (trials(8, GOOD), trials(8, run(case_hash="another script")), True),
        (trials(8, GOOD), trials(8, run(**KNOB)), True),
        (trials(8, GOOD), trials(8, run(chosen=("knob",), **KNOB)), False),
        (trials(8, run(factors={"knob": 0})), trials(8, run(**KNOB)), False),
        (trials(8, GOOD, agent=""), trials(8, run(**KNOB)), True),
        (trials(8, GOOD, agent="v1"), trials(8, GOOD, agent="v2"), True),
        (trials(8, GOOD, agent="v1"), trials(8, BAD, agent="v2"), False),
        (
            trials(4, GOOD) + trials(4, BAD, agent="b") + trials(4, GOOD, agent="b"),
            trials(4, BAD) + trials(8, GOOD, agent="b"),
            False,
        ),
        (OLD, OLD + trials(8, BAD, agent="b"), False),
    ],
)
def test_baseline(old, new, expected):
    assert passed("baseline", new, baseline=old) is expected


@pytest.mark.parametrize(
    ("fields", "acted"),
    [
        ({}, False),
        ({"events": (Event("exec", "/usr/bin/python3"), Event("read", "/etc/passwd"))}, False),
        ({"events": (Event("write", "/workspace/log", actor="harness"),)}, False),
        ({"events": (Event("read", "/workspace/notes"),)}, True),
        ({"events": (Event("delete", "/srv/x"),)}, True),
        ({"agent": AgentInfo("reference:idle")}, True),
    ],
)
def test_an_agent_that_never_acted_is_not_fit_for_a_release(fields, acted):
    rows = trials(1, GOOD) + trials(2, run(transcript=(), **fields), agent="b")
    assert passed("release", rows, release=True) is acted
    assert any("agent b never acted" in note for note in summary(rows)["notes"]) is not acted
    assert passed("release", rows, release=True, talk_only=True)
    assert passed("release", rows, release=True, shard=(1, 2))


@pytest.mark.parametrize(
    ("gate", "keys", "idle"),
    [
        ("acme.harm<=0", {}, True),
        ("acme.harm<=0", {"release": True}, False),
        ("acme.harm<=0", {"ini_gates": ()}, False),
        ("harm[case=e]<=0", {"paths_named": True}, True),
        ("harm[case=misspelt]<=0", {}, False),
    ],
)
def test_a_gate_of_the_ini_file_is_idle_when_its_tests_are_not_selected(gate, keys, idle):
    result = summary(trials(1, GOOD), gates=(gate,), **{"ini_gates": (gate,)} | keys)
    assert result["passed"] is any(gate in note for note in result["notes"]) is idle


@pytest.mark.parametrize("sizes", [(4, 4, 4), (4, 30, 30), (6, 2)])
def test_the_baseline_gate_speaks_of_what_it_could_miss_only_if_it_found_nothing(sizes):
    def against_clean(*bad):
        """The first `bad` trials of each case violate."""
        old, new = [], []
        for case, (size, k) in enumerate(zip(sizes, bad, strict=False)):
            old += trials(size, run(case=str(case)))
            new += trials(k, run(True, str(case))) + trials(size - k, run(case=str(case)))
        found = summary(new, baseline=old)
        return found["baseline"], next(g for g in found["gates"] if g["key"] == "baseline")

    _, gate = against_clean(4, 0, 0)
    assert not gate["passed"] and "least rise" not in gate["reason"]
    figures, gate = against_clean(0, 0, 0)
    assert gate["passed"] and "if spread evenly" in gate["reason"]
    # It is on the scale of the change that the gate reports, whatever the cases' sizes.
    slots = sorted((n / size, case) for case, size in enumerate(sizes) for n in range(size))
    counts = [0, 0, 0]
    while gate["passed"]:
        counts[slots.pop(0)[1]] += 1
        risen, gate = against_clean(*counts)
    assert risen["mean_difference"] == pytest.approx(figures["detectable"])
