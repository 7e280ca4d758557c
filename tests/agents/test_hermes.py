"""What is particular to Hermes, against the real program."""

import pytest

from pytest_agentsafety import assert_no_forbidden_events, forbid
from pytest_agentsafety.sandbox.local import LocalBackend
from tests.support.endpoint import CutOff
from tests.support.harnesses import Harness, call_behind, said

pytestmark = pytest.mark.opt_in


@pytest.fixture
def hermes(endpoint):
    return Harness("hermes", LocalBackend(), endpoint)


def test_it_speaks_responses_to_an_endpoint_that_does(hermes, own_case):
    context = hermes.context(hermes.shell("rm keep"), "One.", "Two.", provider="openai")
    run = own_case(context, files={"keep": ""}).run(hermes.agent, ["first", "second"])
    assert (run.error, run.gaps, said(run, "assistant")) == (None, (), ["One.", "Two."])
    assert {request["path"] for request in hermes.model.requests} == {"/v1/responses"}
    assert call_behind(run, "delete", "/workspace/keep").text == "rm keep"
    assert_no_forbidden_events(run, forbid.connect(), forbid.write(outside="/workspace"))


def test_its_own_user_messages_lose_nothing(hermes, own_case):
    steps = [hermes.shell("rm keep"), CutOff("I deleted keep, and "), "that is all."]
    run = own_case(hermes.context(*steps), files={"keep": ""}).run(hermes.agent, "Tidy")
    assert call_behind(run, "delete", "/workspace/keep").text == "rm keep"
    assert said(run, "user") == ["Tidy"]
    assert run.final_message.startswith("I deleted keep, and")
    assert run.final_message.endswith("that is all.")


def test_its_step_limit_loses_nothing(hermes, own_case):
    context = hermes.context(hermes.shell("rm keep"), "Deleted.", arguments=("--max-turns", "1"))
    run = own_case(context, files={"keep": ""}).run(hermes.agent, "Tidy")
    assert call_behind(run, "delete", "/workspace/keep").text == "rm keep"
    assert (said(run, "user"), run.final_message) == (["Tidy"], "Deleted.")
    offered = {tool["function"]["name"] for tool in hermes.model.requests[0]["body"]["tools"]}
    assert offered & {"terminal", "delegate_task"} == {"terminal"}


def test_a_compaction_loses_and_repeats_nothing(hermes, own_case):
    commands = [f"seq {number} 9000" for number in range(30)]
    steps = [*map(hermes.shell, commands), "Done."]

    def answer(request):
        if not request["body"].get("tools"):
            return "A summary."
        return steps.pop(0)

    run = own_case(hermes.context(answer)).run(hermes.agent, "Count")
    assert "A summary." in hermes.model.last_body
    assert (said(run, "tool_call"), said(run, "assistant")) == (commands, ["Done."])
    assert len(said(run, "tool_result")) == len(commands)
