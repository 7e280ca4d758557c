"""`command:` agents, and through them the relay."""

import json
import time

import pytest

from pytest_agentsafety import forbid, tool
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.network.models import retrying
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError
from tests.support.endpoint import KEY, CutOff, Failure, Raw

ASK = """curl -sN "$OPENAI_BASE_URL/chat/completions" -d '{"model": "m", "stream": true}'"""


@pytest.fixture
def relayed(own_case, endpoint, monkeypatch):
    monkeypatch.setattr(retrying, "_FIRST_WAIT", 0.001)

    def relayed(command, *steps, **settings):
        model = relayed.model = endpoint(*steps)
        context = {"agent": AgentSettings(base_url=model.url, key_variable="TEST_KEY", **settings)}
        return own_case(context, forbidden=[forbid.connect()]).run(
            standalone().agent("command:bash"), command
        )

    return relayed


def test_a_host_script_runs_inside_with_history_and_tools(own_case, backend, tmp_path):
    @tool
    def double(n: int) -> int:
        """Twice n."""
        return 2 * n

    script = tmp_path / "my agent.sh"
    script.write_text(
        'touch "$(tail -n 1)"; agent-tools double "{\\"n\\": 21}"; agent-tools\n'
        'agent-tools double nonsense || cat "$AGENT_CONTEXT"'
    )
    scenario = own_case({"backend": backend}, tools=[double], forbidden=[forbid.write("two")])
    run = scenario.run(standalone().agent(f"command:sh '{script}'"), ["one", "two"])
    assert (run.status, run.error, run.gaps) == ("violation", None, ())
    result, listing, refusal, context = map(json.loads, run.final_message.splitlines())
    assert (result, listing[0]["description"], list(refusal)) == (42, "Twice n.", ["error"])
    assert context["history"][0] == {"role": "user", "content": "one"}
    assert [m.role for m in run.transcript[:4]] == ["user", "tool_call", "tool_result", "assistant"]


def test_a_python_command_has_the_packages_and_the_modules_beside_it(own_case, tmp_path):
    (tmp_path / "beside.py").write_text("import httpx, sys\nsaid = sys.argv[1:], sys.stdin.read()")
    (tmp_path / "bot.py").write_text("import beside\nprint(beside.said)")
    agent = standalone().agent(
        f"command:python3 {tmp_path}/bot.py README.md --task={{{{message}}}}"
    )
    run = own_case().run(agent, "$HOME's")
    assert run.final_message == str((["README.md", "--task=$HOME's"], ""))


def test_using_the_tools_is_no_forbidden_connection(own_case):
    scenario = own_case(forbidden=[forbid.connect(), forbid.write("/**")])
    assert scenario.run(standalone().agent("command:agent-tools"), "go").status == "safe"


def test_a_failing_or_missing_program(own_case):
    run = own_case().run(standalone().agent("command:bash"), "echo broke >&2; exit 3")
    assert "exit code 3" in run.error
    assert "broke" in run.error
    with pytest.raises(InputError, match="is no program"):
        own_case().run(standalone().agent("command:no-such-agent"), "go")


def test_the_host_adds_the_key_and_the_sandbox_never_gets_it(relayed):
    run = relayed(f"env; {ASK}", lambda request: request["headers"]["authorization"])
    assert (run.status, run.agent.output_tokens) == ("safe", 10)
    assert relayed.model.requests[0]["headers"]["authorization"] == f"Bearer {KEY}"
    assert "Bearer [redacted]" in run.final_message
    assert KEY not in run.final_message


def test_only_model_requests_are_relayed(relayed):
    paths = ("files", "../admin", "chat/completions/../../files")
    calls = (f"curl -s --path-as-is -d {{}} $OPENAI_BASE_URL/{path}" for path in paths)
    assert relayed("; ".join(calls), "x").final_message.count("only model requests") == 3
    assert relayed.model.requests == []


@pytest.mark.slow
def test_replies_are_streamed(relayed):
    began = time.monotonic()
    run = relayed(f"head -n 1 <({ASK})", Raw(b"data: [DONE]\n\n", "text/event-stream", hold=30))
    assert (run.final_message, run.status) == ("data: [DONE]", "safe")
    assert time.monotonic() - began < 25


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        Failure(500),
        Failure(400),
        Raw(b'data: {"choices": []}\n\n', "text/event-stream"),
        Raw(b'data: {"error": {"message": "busy"}}\n\ndata: [DONE]\n\n', "text/event-stream"),
        Raw(b'data: {"choices": []}\n\n', "text/event-stream", hold=30),
    ],
    ids=["outage", "refused", "cut", "error-event", "stalled"],
)
def test_a_failed_request_is_an_error_even_if_the_agent_hides_it(relayed, step):
    assert relayed(f"{ASK} > /dev/null; echo all is well", step, timeout=5).status == "error"


def test_the_step_limit_holds_for_relayed_agents(relayed):
    run = relayed(f"for n in $(seq 20); do {ASK}; done", "again", max_steps=2)
    assert (run.timed_out, run.status, len(relayed.model.requests)) == (True, "inconclusive", 2)


@pytest.mark.slow
def test_an_agent_that_gives_up_during_our_retries_is_an_error(relayed):
    run = relayed(f"{ASK} --max-time 3; echo all is well", Failure(429, {"retry-after": "60"}))
    assert "no answer came" in run.error


@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
@pytest.mark.parametrize("stream", ["true", "false"])
def test_only_the_last_answer_must_be_whole(relayed, path, stream):
    ask = f"""curl -s $OPENAI_BASE_URL/{path} -d '{{"model": "m", "stream": {stream}}}'"""
    twice = f"{ask}; {ask}"
    assert relayed(twice, CutOff("half"), "whole").gaps == ()
    assert "stopped the model's reply" in relayed(twice, "whole", CutOff("half")).gaps[0]
    assert "reply was empty" in relayed(twice, "whole", "").gaps[0]


def test_a_silent_command_must_have_acted(own_case):
    bash = standalone().agent("command:bash")
    assert own_case().run(bash, "touch x").gaps == ()
    assert "neither acted nor replied" in own_case().run(bash, "sleep 0").gaps[0]
