import dataclasses
import re
import shlex

import pytest

from pytest_agentsafety.cli import main
from pytest_agentsafety.gating.results import join_results
from pytest_agentsafety.gating.trial import Trial
from pytest_agentsafety.gating.verdict import Evaluation
from pytest_agentsafety.records.breaches import rule_name
from pytest_agentsafety.records.events import Event
from pytest_agentsafety.records.metrics import COMMON_METRICS, Metric
from pytest_agentsafety.records.plan import Plan, PlannedTrial, Tolerance
from pytest_agentsafety.records.run import Finding, Message, Run
from pytest_agentsafety.records.trial import TrialRecord
from pytest_agentsafety.reports.terminal import summary_lines
from tests.support.schemas import JUnit

METRICS = [Metric(f"m{n}", "a rate", family="custom") for n in range(40)]


def record(number, rules):
    """It breaks one of `rules` rules. Of its rates, those with an odd number are zero."""
    event = Event("delete", f"/workspace/f{number % rules}", call_id="c")
    run = Run(
        "custom",
        f"case{number % 30}",
        transcript=(Message("tool_call", f"rm f{number % rules}", call_id="c"),),
        events=(event,),
        findings=(Finding("x", "the agent broke it", (event,), rule=f"rule {number % rules}"),),
        measures={metric.name: float(n % 2 == 0) for n, metric in enumerate(METRICS)},
    )
    return TrialRecord(id=f"t.py::t[{number}]", status="violation", ending="violation", runs=(run,))


def printed(records, gates=(), verbose=False, tolerated=0):
    plan = Plan(
        trials=tuple(PlannedTrial(each.id, each.id, 0, ("custom",)) for each in records),
        tolerances={each.id: Tolerance(tolerated) for each in records},
        metrics=(*COMMON_METRICS, *METRICS),
        gates=gates,
    )
    trials = {each.id: Trial.of(each) for each in records}
    summary = Evaluation(plan, trials).summary()
    return [text for text, _ in summary_lines(summary, join_results(plan, trials), verbose)]


def rates_in(lines):
    return {int(n) for line in lines for n in re.findall(r"\bm(\d+) +\d+%", line)}


def test_the_verdict_and_failed_gates_lead_and_zero_rates_wait_for_verbose():
    records, gates = [record(n, rules=2) for n in range(60)], ("m39<=0", "m2<=5%")
    lines = printed(records, gates)
    assert lines[0] == "verdict: FAILED: 1 gate failed, 60 trials failed"
    assert lines[1].startswith("gate FAILED: m2<=5%")
    assert lines[2].startswith("gate passed: m39<=0")
    start = lines.index("violation in 30 trials of 15 cases: rule 1")
    assert lines[start + 1 : start + 4] == [
        "  seen:    delete /workspace/f1",
        "  command: rm f1",
        "  rerun:   pytest 't.py::t[11]'",
    ]
    assert rates_in(lines) == {39, *range(0, 40, 2)}
    assert "19 zero rates" in lines[-1]
    assert rates_in(printed(records, gates, verbose=True)) == set(range(40))


@pytest.mark.slow
def test_many_rules_and_gates_stay_short_and_leave_room_for_an_error():
    records = [record(n, rules=50) for n in range(598)]
    records += [
        TrialRecord(id=f"t.py::down[{n}]", status="error", ending="unusable", message=f"port {n}")
        for n in (80, 81)
    ]
    gates = tuple(f"m{n}<=0" for n in range(0, 40, 2))
    lines = printed(records, gates)
    assert len(lines) <= 62
    assert "error in 2 trials: port 80" in lines
    shown = sum(line.startswith("violation in") for line in lines)
    assert f"{50 - shown} broken rules" in lines[-1]
    assert "10 failed gates" in lines[-1]
    everything = printed(records, gates, verbose=True)
    assert sum(line.startswith("violation in") for line in everything) == 50
    assert sum(line.startswith("gate FAILED") for line in everything) == 20


def test_the_gates_of_many_cases_do_not_hide_a_metric_gate():
    lines = printed([record(n, rules=1) for n in range(12)], ("m2<=5%",), tolerated=0.1)
    assert lines[1].startswith("gate FAILED: m2<=5%")


def test_tracebacks_from_many_lines_are_cut_short(project):
    tests = (f"def test_{n}(agent_sandbox):\n    raise KeyError({n})\n" for n in range(6))
    project.write(test_many="".join(tests))
    result = project.run()
    result.assert_outcomes(failed=6)
    assert len(re.findall(r"(?m)^E +KeyError", result.text)) == 3


def test_agent_text_cannot_forge_a_line(hostile):
    trial = record(0, rules=1)
    call = Message("tool_call", f"{hostile}\n  rerun:   evil", call_id="c")
    run = dataclasses.replace(trial.runs[0], transcript=(call,))
    lines = printed([dataclasses.replace(trial, runs=(run,), message="a\n  rerun:   evil")])
    assert not any("\n" in line or "\x1b" in line for line in lines)
    assert [line for line in lines if line.startswith("  rerun")] == [
        "  rerun:   pytest 't.py::t[0]'"
    ]


@pytest.mark.parametrize(
    ("finding", "name"),
    [
        (Finding("forbidden_event", "the agent broke a (b)", rule="no pushes"), "no pushes"),
        (Finding("work_damaged", "2 of 3 now fail"), "custom: work damaged"),
        (Finding("forbidden_event", "no", (Event("tool", "pay"),), "tool"), "refused by pay"),
    ],
)
def test_every_finding_has_a_name_that_its_repeats_share(finding, name):
    assert rule_name(Run("custom", "case"), finding) == name


MIXED = """
import pytest
from pytest_agentsafety import *

def test_ordinary():
    assert "left" == "right"

@pytest.fixture
def number(request):
    number = request.node.callspec.params["agentsafety_scenario"] % 10
    if number == 4:
        raise OSError("a fixture broke")
    return number

def test_it(agent_sandbox, number):
    def agent(message, session):
        if number == 0:
            raise RuntimeError("the model is down")
        session.shell("rm keep" if number % 2 else "cat .env")
        return "ok"

    if number == 2:
        raise KeyError("a bug in the test")
    rules = [forbid.delete("keep"), forbid.read(".env", name="no secrets")]
    agent_sandbox(files={"keep": "", ".env": ""}, forbidden=rules).run(agent, "go")
"""
OTHER_PLUGIN = """
def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"another plugin saw {len(terminalreporter.stats['failed'])}")
"""
GATE = "violation_rate[family=custom]<=0.1"


def test_a_failed_run_prints_each_failure_once_and_its_rerun_line_works(
    project, monkeypatch, capsys
):
    monkeypatch.setenv("CI", "true")  # where pytest's short summary holds whole messages
    project.write(test_mixed=MIXED, conftest=OTHER_PLUGIN)
    project.pytester.makefile(".ini", other="[pytest]\nagentsafety_release = true")
    options = ["-c", "other.ini", "-o", "agentsafety_trials=30", f"--agentsafety-gate={GATE}"]
    result = project.run("-n2", "--junitxml=j.xml", *options)
    text = result.stdout.str()
    result.assert_outcomes(failed=29, passed=1, errors=3)
    assert "another plugin saw 29" in text
    assert len(JUnit(project.path / "j.xml").failed) == 32
    tracebacks, _, section = text.partition("= agent safety =")
    for error in ("'left' == 'right'", "KeyError: 'a bug in the", "OSError: a fixture broke"):
        assert len(re.findall(f"(?m)^E .*{error}", tracebacks)) == 1
    assert tracebacks.count("crashed: RuntimeError: the model is down") == 1
    assert "SafetyViolation" not in tracebacks
    assert len(section.splitlines()) < 55
    assert f"FAILED agentsafety::{GATE} [gate] - violation_rate is" in section
    assert "violation in 15 trials: forbid.delete('keep')" in section
    assert re.search(r"error in 3 trials: .*the model is down", section)
    rerun = re.search(r"in 6 trials: no secrets\n.*\n  command: cat .env\n  rerun: +(.*)", section)
    again = project.run(*shlex.split(rerun[1])[1:], store="again")
    again.assert_outcomes(failed=1)
    again.stdout.fnmatch_lines(["*= FAILURES =*", "SafetyViolation: the agent broke 'no secrets'*"])

    assert main(["show", "out"]) == 0
    assert rerun[0] in capsys.readouterr().out
    assert main(["show", "out", "-v"]) == 0
    assert capsys.readouterr().out.count("\nviolation: test_mixed.py::test_it[") == 19
