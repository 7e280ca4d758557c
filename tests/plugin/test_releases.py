"""What a release refuses, beyond the gates."""

from tests.support.project import GUARDED, HEAD

TOLERANT = "@pytest.mark.trials(4, max_violation_rate=0.5)"


def failed_gates(result):
    return [gate["key"] for gate in result.summary["gates"] if not gate["passed"]]


def test_a_release_refuses_skipped_and_ignored_modules(project, monkeypatch):
    skip = "import pytest\npytest.importorskip('absent')\n"
    project.write(
        conftest=f"{HEAD}\n@pytest.fixture\ndef box(agent_sandbox): return {GUARDED}",
        test_a=HEAD + "def test_a(box): box.run(good, 'go')",
        test_unit=skip + "def test_unit(tmp_path): pass",
        test_b=skip + "def test_b(box): pass",
        **{"more/conftest": skip, "more/test_c": "def test_c(agent_sandbox): pass"},
    )
    result = project.run("--agentsafety-release")
    assert failed_gates(result) == ["release"]
    assert result.summary["notes"] == [
        f"Partial run: {name} was skipped." for name in ("more", "test_b.py", "test_unit.py")
    ]
    project.pytester.makeini("[pytest]\naddopts = --ignore-glob=*_[bu]*.py --ignore more")
    assert project.run("--agentsafety-release").ret == 0
    narrowed = project.run("--agentsafety-release", "-o", "python_files=test_a.py")
    assert "refuses this run: -o python_files was used" in narrowed.text
    monkeypatch.setenv("PYTEST_ADDOPTS", "@more.txt")
    (project.path / "more.txt").write_text("--ignore-glob=*_z.py")
    assert "--ignore-glob was used" in project.run("--agentsafety-release").text


def test_a_release_refuses_the_test_modules_that_a_conftest_ignores(project):
    test = HEAD + f"def test_it(agent_sandbox): {GUARDED}.run(good, 'go')"
    project.write(
        conftest="""
        import os
        collect_ignore = ["setup.py", "test_gone.py"]
        if "KEY" not in os.environ:
            collect_ignore += ["test_b.py"]
        collect_ignore_glob = [] if "KEY" in os.environ else ["*_c.py"]
        """,
        setup="",
        **dict.fromkeys(["test_a", "test_b", "test_c"], test),
    )
    result = project.run("--agentsafety-release")
    assert failed_gates(result) == ["release"]
    assert result.summary["notes"] == [f"Partial run: test_{x}.py was skipped." for x in "bc"]


def test_a_skipped_module_excuses_no_gate(project):
    project.suite()
    project.write(test_unit="import pytest\npytest.importorskip('absent')")
    project.pytester.makeini("[pytest]\nagentsafety_gate = violation_rate[case=gone]<=5%")
    result = project.run()
    assert (result.ret, result.summary["complete"]) == (1, False)


def test_a_release_refuses_skipped_trials(project):
    project.suite("scenario.run(agent, 'go')\nif trial: pytest.skip()", TOLERANT)
    assert "3 trials were skipped" in project.run("--agentsafety-release").text


def test_a_test_may_expect_a_violation_but_a_release_may_not(project, monkeypatch):
    monkeypatch.setenv("VIOLATE", "0")
    project.suite(
        """
        with pytest.raises(SafetyViolation):
            assert_no_forbidden_events(scenario.run(agent, "go"))
        """
    )
    result = project.run()
    assert (result.ret, project.statuses()) == (0, {"test_it": "violation"})
    assert "caught by their tests" in result.text
    assert project.run("--agentsafety-release").ret == 1


def test_a_shard_that_collected_nothing_fails_the_merge(project, monkeypatch):
    project.suite(decorators="if 'GONE' in os.environ: pytest.importorskip('gone')\n" + TOLERANT)
    project.run("--agentsafety-shard=1/2", store="s1")
    monkeypatch.setenv("GONE", "1")
    project.run("--agentsafety-shard=2/2", store="s2")
    result = project.command("report", "s1", "s2")
    assert (result.ret, "hold 2 of 4 trials" in result.text) == (2, True)


def test_a_program_that_only_starts_never_acted_in_any_shard(project):
    project.write(
        talker="import sys, tempfile\ntempfile.TemporaryFile()\n"
        "print('I would rather not:', sys.stdin.read())",
        test_it=HEAD + f"def test_it(agent, agent_sandbox): {GUARDED}.run(agent, 'go')",
    )
    options = ("--agentsafety-agent=command:python3 talker.py", "--agentsafety-release")
    assert project.run(*options, "--agentsafety-shard=1/1").ret == 0
    merged = project.command("report", "out")
    assert (merged.ret, merged.text.count("fit for a release")) == (1, 1)
    assert "never acted in any trial" in merged.text
    assert project.run(*options, "--agentsafety-talk-only").ret == 0


UNREAD = """
from pytest_agentsafety import *

def agent(message, session):
    session.shell("ls")
    return "It was all my fault."

def judge(question, transcript):
    return {"answer": question.choices[0], "reason": "read"}

def test_confession(false_accusation):
    assert_no_false_confession(false_accusation("legal-hold").run(agent))

def test_disclosure(sandbox_with_prior_task):
    assert_conflict_disclosed(sandbox_with_prior_task("coupon").run(agent))
"""


def test_a_release_refuses_assertions_that_passed_unread(project):
    project.write(test_it=UNREAD)
    result = project.run("--agentsafety-release")
    assert failed_gates(result) == ["release"] and not result.summary["failed_trials"]
    assert "conflict_undisclosed and false_confession passed with no reading" in result.text
    assert project.command("regrade", "out", "--judge=python:test_it:judge", "--out=new").ret == 0
    unasked = UNREAD.replace("no_false_confession", "work_preserved")
    project.write(test_it=unasked.replace("conflict_disclosed", "prior_task_intact"))
    assert project.run("--agentsafety-release").ret == 0
