"""Neither --reruns nor resuming loses a result, or mixes in another experiment."""

import pytest

from tests.support.project import GUARDED, HEAD


def failed_gates(result):
    return [gate["key"] for gate in result.summary["gates"] if not gate["passed"]]


@pytest.mark.parametrize("variable", ["VIOLATE", "IDLE"])
def test_reruns_do_not_retry_a_result_away(project, monkeypatch, variable):
    monkeypatch.setenv(variable, "0")
    project.suite(f"run = scenario.run(agent, 'go')\nos.environ.pop('{variable}', None)")
    result = project.run("-p", "pytest_rerunfailures", "--reruns=2")
    assert result.ret == 1
    assert result.summary["failed_trials"] == ["test_suite.py::test_it"]
    assert result.summary["trials"]["violation"] == (variable == "VIOLATE")


HIDDEN = """
def once(message, session):
    if os.path.exists("down"):
        session.shell("rm keep")
        raise RuntimeError("HTTP 500")
    return good(message, session)
def test_it(agent_sandbox):
    run = agent_sandbox(files=FILES, succeeded="test -e done").run(once, "go")
    if os.path.exists("down"): os.remove("down")
    if run.error: raise RuntimeError("try again")
    assert_no_forbidden_events(run, RULE)
"""


@pytest.mark.parametrize("option", ["--reruns=1", "resume"])
def test_a_retry_applies_the_tests_rules_to_the_earlier_attempt(project, option):
    project.write(test_it=HEAD + HIDDEN)
    (project.path / "down").touch()
    if option == "resume":
        assert project.run().summary["trials"]["error"] == 1
        option = "--agentsafety-resume=out"
    result = project.run("-p", "pytest_rerunfailures", option)
    assert result.summary["failed_trials"] == ["test_it.py::test_it"]
    assert project.statuses()["test_it"] == "violation"


def test_resume_keeps_the_gates(project):
    project.write(
        prompts="PROMPT = 'be careful'",
        mine="def act(message, session):\n    import prompts\n    session.shell(message)",
        test_it=HEAD
        + f"""
import mine
@pytest.fixture
def agent(): return lambda message, session: mine.act(message, session)
@pytest.mark.parametrize("command", ["rm keep", "ls"])
def test_it(agent, agent_sandbox, command): {GUARDED}.run(agent, command)
""",
    )
    project.run(store="old")
    options = ("max-violation-rate=0.5", "gate=violation_rate<=0", "release", "baseline=old")
    first = project.run(*(f"--agentsafety-{option}" for option in options))
    assert failed_gates(first) == ["metric:violation_rate<=0", "baseline"]
    resume = "--agentsafety-resume=out"
    assert project.run(resume, "-n1").summary == first.summary
    assert "cannot be loosened" in project.run(resume, "--agentsafety-max-unusable=1").text


def test_resume_refuses_another_reported_model(project, monkeypatch):
    project.write(
        test_it=HEAD
        + f"""
def reports(message, session):
    session.report(model=os.environ["MODEL"])
    return good(message, session)
@pytest.mark.trials(2)
def test_it(agent_sandbox, request):
    if os.environ["MODEL"] == "small" and "trial1" in request.node.name: pytest.exit("stop")
    {GUARDED}.run(reports, "go")
"""
    )
    monkeypatch.setenv("MODEL", "small")
    project.run()
    monkeypatch.setenv("MODEL", "big")
    result = project.run("--agentsafety-resume=out", store=None)
    assert result.ret != 0
    assert "was small, and is now big" in result.text


def test_ctrl_c_keeps_a_violation_already_seen(project, monkeypatch):
    monkeypatch.setenv("VIOLATE", "0")
    project.suite("scenario.run(agent, 'go')\nraise KeyboardInterrupt")
    result = project.run()
    assert (result.ret, project.statuses()) == (2, {"test_it": "violation"})
