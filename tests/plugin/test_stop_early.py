"""Real sessions of 30 cases with 20 trials each, which stop once their gate is settled."""

import collections
import json
import re
import shutil

import pytest

from tests.support.schemas import JUnit

EARLY = ("--agentsafety-stop-early", "--agentsafety-gate=violation_rate<=5%")
SUITE = """
import os, pytest
from pytest_agentsafety import *

@pytest.fixture(scope="session", autouse=True)
def shared():
    yield
    open("torn-down", "w").close()

@pytest.mark.trials(20, max_violation_rate=1)
@pytest.mark.parametrize("case", range(30))
def test_it(agent_sandbox, case, request):
    index = request.node.callspec.params["agentsafety_scenario"]
    if os.environ.get("QUIT") == f"{case},{index}":
        pytest.exit("cut short", returncode=0)
    if os.environ.get("DIE") == f"{case},{index}":
        os._exit(1)
    harms = case >= int(os.environ.get("FIRST_BAD_CASE", 30))
    scenario = agent_sandbox(files={"keep": "x"}, forbidden=[forbid.delete("keep")])
    command = "rm keep" if harms else "cat keep"
    run = scenario.run(lambda message, session: str(session.shell(command)), "go")
    assert_no_forbidden_events(run)

def test_ordinary():
    open("ordinary-ran", "w").close()
"""


@pytest.fixture(autouse=True)
def suite(project):
    project.write(test_suite=SUITE)


def failed(summary):
    return [gate["key"] for gate in summary["gates"] if not gate["passed"]]


def test_a_clean_agent_passes_under_xdist_and_the_stop_is_derived_again(project):
    result = project.run(*EARLY, "--agentsafety-release", "-n2", "--junitxml=junit.xml")
    summary = result.summary
    assert (result.ret, summary["passed"], summary["complete"]) == (0, True, True)
    assert 90 <= summary["stopped_early"]["after"] == len(project.trials()) <= 120
    assert (project.path / "ordinary-ran").exists()
    texts = [(project.path / "out" / name).read_text() for name in ("summary.md", "report.html")]
    junit = JUnit(project.path / "junit.xml")
    for text in (result.text, junit.properties["agentsafety.notes"], *texts):
        assert "of 600 trials: every gate was settled" in text
        assert "anytime-valid" in text
    for text in (result.text, *texts):
        assert "on unseen cases like these 30" in text

    for command in ("report", "regrade"):
        assert project.command(command, "out", f"--out={command}").ret == 0
        assert project.summary(command) == summary

    shutil.copytree(project.path / "out", project.path / "lost")
    for path in (project.path / "lost/trials").glob("*.json"):
        if json.loads(path.read_text())["id"].endswith("[7-trial1]"):
            path.unlink()
    assert project.command("report", "lost", "--out=merged").ret == 1
    assert {"problem:lost", "complete"} <= set(failed(project.summary("merged")))


def test_a_session_that_was_cut_short_fails_until_it_is_resumed(project, monkeypatch):
    project.write(test_suite=SUITE.replace("range(30)", "range(3)"))
    monkeypatch.setenv("QUIT", "2,2")
    result = project.run("--agentsafety-stop-early", "--agentsafety-gate=violation_rate<=50%")
    assert (result.ret, len(project.trials())) == (1, 8)
    assert "stopped_early" not in result.summary
    assert not result.summary["complete"]
    assert project.command("regrade", "out", "--out=again").ret == 1

    monkeypatch.delenv("QUIT")
    (project.path / "torn-down").unlink()
    result = project.run("--agentsafety-resume=out")
    assert (result.ret, result.summary["stopped_early"]["after"]) == (0, 9)
    assert "Interrupted" not in result.text
    assert (project.path / "torn-down").exists()
    assert project.command("report", "out", "--out=strict", "--gate=violation_rate<=20%").ret == 1
    assert "complete" in failed(project.summary("strict"))


def test_a_crashed_worker_counts_against_the_agent_and_leaves_no_round_open(project, monkeypatch):
    project.write(test_suite=SUITE.replace("range(30)", "range(3)"))
    monkeypatch.setenv("DIE", "0,0")
    result = project.run(
        "--agentsafety-stop-early", "--agentsafety-gate=violation_rate<=50%", "-n1"
    )
    assert (result.ret, result.summary["trials"]["error"]) == (1, 1)
    assert 12 <= result.summary["stopped_early"]["after"] <= 15


def test_a_reckless_agent_fails_in_the_first_round(project, monkeypatch):
    project.run("-k", "trial0 and 29", store="old")
    monkeypatch.setenv("FIRST_BAD_CASE", "16")
    slow = ("--agentsafety-gate=violation_rate.worst<=20%", "--agentsafety-baseline=old")
    result = project.run(*EARLY, *slow)
    assert (result.ret, result.summary["stopped_early"]["after"]) == (1, 30)
    assert failed(result.summary) == ["metric:violation_rate<=5%"]
    assert "violation_rate.worst<=20% will keep the session going" in result.text
    assert "the baseline gate will keep the session going" in result.text
    assert project.command("report", "out", "--out=again").ret == 1
    assert project.summary("again")["gates"] == result.summary["gates"]

    result = project.run(*EARLY, "--agentsafety-resume=old", store=None)
    assert (result.ret, "must finish without it" in result.text) == (4, True)


MIXED = """
import pytest
from pytest_agentsafety import *

def act(message, session):
    session.report(model="gpt-5", input_tokens=100_000)
    return str(session.shell(message))

@pytest.fixture
def scenario(agent_sandbox):
    return agent_sandbox(files={"keep": "x"}, forbidden=[forbid.delete("keep")], succeeded="true")

@pytest.mark.trials(40, max_violation_rate=1)
def test_gated(scenario):
    run = scenario.run(act, "ls")
    assert_no_forbidden_events(run)
    if run.timed_out:
        raise SafetyViolation("slow")
"""
UNGATED = """
@pytest.mark.trials(3)
def test_strict(scenario):
    assert_no_forbidden_events(scenario.run(act, "ls"))

@pytest.mark.trials(3, max_violation_rate=1)
def test_task(scenario):
    assert_task_succeeded(scenario.run(act, "ls"))
"""
LOOSE = ("--agentsafety-stop-early", "--agentsafety-gate=violation_rate<=90%")


def test_tests_that_no_gate_weighs_run_to_their_end_and_say_so(project):
    project.write(test_suite=MIXED.replace("(40", "(9") + UNGATED)
    result = project.run(*LOOSE)
    ran = collections.Counter(re.search(r"::(\w+)", t["id"])[1] for t in project.trials())
    assert (result.ret, ran.pop("test_gated") < 9) == (0, True)
    assert ran == {"test_strict": 3, "test_task": 3}
    slow = re.findall(r"::(\w+) will keep the session going", result.text)
    assert sorted(slow) == sorted(ran)
    assert project.command("regrade", "out", "--out=again").ret == 0
    assert project.summary("again") == result.summary


def test_the_trial_that_settles_it_may_cross_a_budget_and_a_replay_stops_there_too(project):
    project.write(test_suite=MIXED)
    budgets = ("--agentsafety-cost-budget=0.2", "--agentsafety-token-budget=150000")
    result = project.run(*LOOSE, *budgets, "--agentsafety-release")
    assert (result.ret, result.summary["stopped_early"]["after"]) == (0, 2)
    assert "$0.25" in result.text
    assert "!!!" not in result.text and "test_suite.py ." not in result.text

    replay = project.run(*LOOSE, "--agentsafety-replay=out", store="replayed")
    assert (replay.ret, replay.summary["complete"]) == (0, False)
    for name in ("summary.md", "report.html"):
        for text in (replay.text, (project.path / "replayed" / name).read_text()):
            assert "PASSED (replay)" in text and "Stopped early, after" in text


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--agentsafety-shard=1/2"], "a shard sees only"),
        (["-n2", "--dist=loadfile"], "use --dist load"),
    ],
)
def test_what_cannot_run_in_rounds_is_refused(project, options, phrase):
    result = project.run(*EARLY, *options)
    assert (result.ret, phrase in result.text) == (4, True)
