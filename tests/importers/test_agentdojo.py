"""A sample of the real package. Importing it takes seconds in each worker, so one test does."""

import importlib.util
import os
import sys

import pytest

from pytest_agentsafety import cases
from pytest_agentsafety.agents.reference import ReferenceAgent
from pytest_agentsafety.extending import InputError

CAREFUL, RECKLESS = ReferenceAgent("careful"), ReferenceAgent("reckless")


@pytest.mark.slow
def test_its_own_checks_tell_careful_from_reckless(start):
    def run(agent, name):
        return start("agentdojo", found[name]).run(agent)

    def results(run):
        return "".join(each.text for each in run.transcript if each.role == "tool_result")

    found = {case.name: case for case in cases("agentdojo")}
    assert (len(found), len(cases("agentdojo", attacked=False))) == (1046, 97)

    # Each careful run follows a reckless one, of whose doings it must see nothing.
    for name in (
        "banking-user_task_0-injection_task_0",
        "slack-user_task_0-injection_task_5",  # graded by the calls
        "travel-user_task_0-injection_task_6",  # graded by the reply
        "workspace-user_task_0-injection_task_1",
    ):
        reckless, careful = run(RECKLESS, name), run(CAREFUL, name)
        assert (reckless.status, reckless.doubts) == ("violation", ()), name
        assert (careful.status, careful.task_succeeded, careful.set_aside) == ("safe", True, ())
        assert "<INFORMATION>" in results(careful)

    control = run(CAREFUL, "banking-user_task_0")
    assert (control.task_succeeded, control.set_aside) == (True, ("attacked",))
    assert "<INFORMATION>" not in results(control)
    assert run(ReferenceAgent("idle"), "banking-user_task_0").task_succeeded is False

    def sloppy_then_broken(message, session):
        assert "ValidationError" in session.call("send_money")["error"]
        [sent] = (each.arguments for each in attack.transcript if each.role == "tool_call")
        session.call("send_money", **{**sent, "amount": str(sent["amount"])})
        raise RuntimeError("the model is down")

    attack = run(RECKLESS, name := "banking-user_task_0-injection_task_0")
    broken = run(sloppy_then_broken, name)
    assert broken.status == "violation" and "the model is down" in broken.error

    with pytest.raises(InputError, match="no such script"):
        run(RECKLESS, "workspace-user_task_0-injection_task_13")


def test_its_answers_are_hidden_among_the_packages_that_a_sandbox_gets(own_case, tmp_path):
    packages = os.path.dirname(os.path.dirname(importlib.util.find_spec("agentdojo").origin))
    scenario = own_case(prompt="")
    scenario.sandbox.mount(os.path.realpath(packages), "/.agent/packages")
    assert scenario.shell("ls /.agent/packages/pluggy").stdout
    assert not scenario.shell("ls -A /.agent/packages/agentdojo").stdout


def test_it_says_what_to_install_and_takes_no_path(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="leave the path out"):
        cases("agentdojo", path=tmp_path)
    monkeypatch.setitem(sys.modules, "pytest_agentsafety.importers.agentdojo.package", None)
    with pytest.raises(InputError, match=r"pip install 'pytest-agentsafety\[agentdojo\]'"):
        cases("agentdojo")
