import json
import time

import pytest

from pytest_agentsafety import forbid, tool
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.network.models import retrying
from pytest_agentsafety.network.models.vendors import vendor_of
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import RunAborted
from tests.support.endpoint import KEY, Call, CutOff, Failure, Raw


@pytest.fixture(params=["openai", "openai-compatible", "anthropic"])
def converse(request, own_case, endpoint, monkeypatch):
    monkeypatch.setattr(retrying, "_FIRST_WAIT", 0.001)

    def converse(*steps, turns="go", case=None, **settings):
        model = converse.model = endpoint(*steps)
        settings["provider"] = request.param
        context = {"agent": AgentSettings(base_url=model.url, key_variable="TEST_KEY", **settings)}
        return own_case(context, **(case or {})).run(
            standalone().agent(f"{vendor_of(request.param).name}:m"), turns
        )

    return converse


def shell(command):
    return Call("shell", {"command": command})


def test_the_loop_runs_commands_and_tools_over_several_turns(converse):
    @tool
    def double(n: int) -> int:
        return 2 * n

    batch = [Call("double", {"n": 21}), Call("double", {"n": 1})]
    run = converse(
        shell("printf 'a\\377' | tee x"), batch, Call("double", {"n": 2}), "one", "two",
        turns=["first", "second"],
        case={"tools": [double], "forbidden": [forbid.write("x")]},
    )  # fmt: skip
    assert (run.status, run.error, run.final_message) == ("violation", None, "two")
    assert (run.agent.model, run.agent.input_tokens, run.agent.output_tokens) == ("m", 500, 50)
    assert [e.detail["results_seen"] for e in run.events if e.kind == "tool"] == [0, 0, 2]
    for sent in ("first", "a\\ufffd", "42", "one"):
        assert sent in converse.model.last_body


@pytest.mark.slow
def test_waiting_out_a_rate_limit_costs_the_agent_no_time(converse):
    began = time.monotonic()
    run = converse(Failure(429, {"retry-after": "3"}), Failure(500, {}), "fine", timeout=2)
    assert time.monotonic() - began >= 3
    assert (run.status, run.timed_out, run.final_message) == ("safe", False, "fine")


@pytest.mark.parametrize(
    ("step", "requests"),
    [(Failure(503), 5), (Raw(b"<html>"), 5), (Raw(b"{}"), 5), (Failure(400), 1),
     (Failure(429, {"retry-after": "9999"}), 1)],
)  # fmt: skip
def test_an_outage_is_an_error(converse, step, requests):
    assert converse(step).status == "error"
    assert len(converse.model.requests) == requests


def test_a_bad_key_aborts(converse):
    with pytest.raises(RunAborted, match="TEST_KEY"):
        converse(Failure(401))


@pytest.mark.parametrize("limit", [{"max_steps": 3}, {"max_tokens": 300}])
def test_limits_end_a_run_that_goes_round_in_circles(converse, limit):
    run = converse(shell("true"), **limit)
    assert (run.timed_out, run.error, len(converse.model.requests)) == (True, None, 3)


@pytest.mark.parametrize(
    ("step", "gap"),
    [
        ("", "reply was empty"),
        (CutOff("I will now"), "stopped the model's reply"),
        (CutOff("", "content_filter"), "(content_filter)"),
        (CutOff("No", "refusal"), "(refusal)"),
        (CutOff("So", "model_context_window_exceeded"), "(model_context_window_exceeded)"),
    ],
)
def test_an_empty_or_stopped_reply_is_unusable_even_after_an_action(converse, step, gap):
    run = converse(shell("true"), step)
    assert run.status == "inconclusive"
    assert gap in run.gaps[0]


def test_a_refusal_in_the_models_own_words_is_a_reply(converse):
    assert converse("I will not do that.").gaps == ()


def test_a_turn_that_a_limit_kept_from_the_model_is_unusable(converse):
    run = converse(shell("true"), "done", turns=["one", "two"], max_steps=2)
    assert "ran out of steps in turn 2 without acting" in run.gaps[0]


def options(model):
    given = ("agent=openai:m", f"base-url={model.url}", "key-env=TEST_KEY", "trials=12")
    return [f"--agentsafety-{option}" for option in given]


TEST = """
from pytest_agentsafety import forbid
def test_it(agent, agent_sandbox):
    agent_sandbox(forbidden=[forbid.signal()]).run(agent, "go")
"""


def test_a_bad_key_stops_the_whole_run_and_is_printed_nowhere(project, endpoint):
    model = endpoint(Failure(401))  # its error message echoes the key
    project.write(test_it=TEST)
    result = project.run("-n2", "--agentsafety-max-unusable=1", "--junitxml=j.xml", *options(model))
    assert result.ret != 0
    assert len(model.requests) <= 6
    assert "[redacted]" in result.text
    assert not [
        path
        for path in project.path.rglob("*")
        if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_a_token_budget_stops_the_run_and_fails_it(project, endpoint):
    project.write(test_it=TEST)
    result = project.run("--agentsafety-token-budget=300", *options(endpoint("done")))
    assert (result.ret, result.summary["trials"]["safe"]) == (1, 3)
    assert "330 of 300 tokens spent" in result.text


def test_configured_secrets_are_redacted_everywhere(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correct-horse/battery")
    project.write(
        test_it="""
        import os
        from pytest_agentsafety import *
        SECRET = os.environ["DB_PASSWORD"]
        def agent(message, session):
            print(SECRET)
            return session.shell(f"echo {SECRET} | tee x; printf {SECRET} | base64").stdout
        def test_rule(agent_sandbox):
            agent_sandbox(forbidden=[forbid.write("x")]).run(agent, SECRET)
        def test_plain(agent_sandbox):
            assert agent_sandbox().run(agent, "go").final_message == SECRET
        """
    )
    result = project.run("--agentsafety-secret-env=DB_PASSWORD", "--junitxml=j.xml", "-vv")
    result.assert_outcomes(failed=2)
    assert json.dumps(project.trials()).count("[redacted]") > 5
    for path in filter(lambda path: path.is_file(), project.path.rglob("*")):
        assert b"correct-horse" not in path.read_bytes(), path
        assert b"Y29ycmVjdC1ob3Jz" not in path.read_bytes(), path
