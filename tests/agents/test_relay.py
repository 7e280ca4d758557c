"""What the relay sends where, seen from a command in a real sandbox."""

import json
import shlex
import socket
import time

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.gating.trial import RunResult
from pytest_agentsafety.network.links import links_in
from pytest_agentsafety.network.models import retrying
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError, RunAborted
from pytest_agentsafety.sandbox.local import LocalBackend
from tests.support.endpoint import KEY, Failure, Raw, as_events, as_json, refusal
from tests.support.harnesses import Harness


def ask(path, options="", **fields):
    body = shlex.quote(json.dumps({"model": "m", **fields}))
    return f"curl -s $OPENAI_BASE_URL/{path} -d {body} {options}"


@pytest.fixture
def run(own_case, monkeypatch):
    monkeypatch.setattr(retrying, "_FIRST_WAIT", 0.001)
    return lambda command, **settings: own_case({"agent": AgentSettings(**settings)}).run(
        standalone().agent("command:bash"), command
    )


def test_a_key_never_goes_to_a_guessed_provider(run, endpoint, monkeypatch):
    openai, anthropic = endpoint("no"), endpoint("yes")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    with pytest.raises(InputError, match="--agentsafety-provider"):
        run(ask("messages"), key_variable="TEST_KEY")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", anthropic.url)
    with pytest.raises(InputError, match="--agentsafety-provider"):
        run(ask("messages"), key_variable="TEST_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    for certain in (
        {"key_variable": "TEST_KEY", "provider": "anthropic"},
        {"key_variable": "TEST_KEY", "base_url": anthropic.url},
        {"key_variable": "ANTHROPIC_API_KEY"},
        {"base_url": anthropic.url},
    ):
        assert "yes" in run(ask("messages"), **certain).final_message
    assert [request["headers"]["x-api-key"] for request in anthropic.requests] == [KEY] * 4
    assert openai.requests == []


def test_a_gateway_gets_its_token_and_headers(run, endpoint, monkeypatch):
    model = endpoint(lambda request: request["headers"]["x-team-key"])
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team-Key: the-teams-secret\nX-Team: a")
    given = ("x-openai-internal-codex-responses-lite: 1", "x-api-key: p", "cookie: c", "x-team: b")
    result = run(ask("messages", " ".join(f"-H '{h}'" for h in given)), base_url=model.url)
    headers = model.requests[0]["headers"]
    assert (headers["authorization"], headers["x-team"]) == (f"Bearer {KEY}", "a")
    assert headers["x-openai-internal-codex-responses-lite"] == "1"
    assert not {"x-api-key", "cookie"} & set(headers)
    assert "[redacted]" in result.final_message


def test_a_providers_tool_is_withheld_and_noted_also_when_compressed(run, endpoint):
    model, tools = endpoint("ok"), [{"type": "web_search"}]
    body = shlex.quote(json.dumps({"model": "n", "tools": tools}))
    compressed = (
        f"echo {body} | gzip | curl -s $OPENAI_BASE_URL/responses --data-binary @- "
        "-H 'content-encoding: gzip'"
    )
    result = run(f"{ask('messages', tools=tools)}; {compressed}", base_url=model.url)
    assert [request["body"] for request in model.requests] == [{"model": "m"}, {"model": "n"}]
    assert "withheld web_search" in " ".join(result.notes)
    assert (result.error, result.agent.models) == (None, ("m", "n"))
    result = run(ask("responses", "-H 'content-encoding: zstd'"), base_url=model.url)
    assert ("not with zstd" in result.error, len(model.requests)) == (True, 2)


LIMIT = {"code": "rate_limit_exceeded", "message": "Please try again in 5ms."}


@pytest.mark.parametrize(
    ("path", "events"),
    [
        ("responses", [{"type": "response.created", "response": {}},
                       {"type": "response.failed", "response": {"error": LIMIT}}]),
        ("messages", [{"type": "message_start", "message": {}},
                      {"type": "error", "error": {"type": "overloaded_error"}}]),
        ("chat/completions", [{"choices": [{"delta": {"role": "assistant", "content": ""}}]},
                              {"error": {"code": 429, "message": "busy"}}]),
    ],
)  # fmt: skip
def test_a_rate_limit_inside_a_stream_is_retried_unseen(run, endpoint, path, events):
    model = endpoint(*[as_events(*events)] * 3, "fine")
    result = run(ask(path, stream=True), base_url=model.url)
    assert (result.error, result.gaps, result.agent.output_tokens) == (None, (), 10)
    assert "fine" in result.final_message
    assert "error" not in result.final_message


@pytest.mark.parametrize(
    ("first", "remedy"),
    [
        ("curl -s https://models.example/v1", "$OPENAI_BASE_URL"),
        ("curl -s 127.0.0.1:11434/api/chat", "$OPENAI_BASE_URL"),
        ("curl -s https://api.groq.com/openai/v1/chat/completions -d {}", "Set GROQ_API_KEY"),
        ("curl -s $OPENAI_BASE_URL/models/m", "the model's name"),
    ],
)
def test_a_program_must_show_life(run, endpoint, first, remedy):
    url, first = endpoint("fine").url, f"{first}; echo Sorry"
    alone = run(first, base_url=url)
    assert alone.status == "inconclusive" and remedy in alone.gaps[0] and alone.agent.unanswered
    assert not RunResult.of(alone).acted
    later = run([first, ask("responses")], base_url=url)
    assert (later.gaps, later.agent.unanswered) == ((), False)


def test_a_port_of_the_sandboxs_own_is_no_missing_model(run, endpoint):
    hold = "python3 -c 'import socket; socket.create_server((\"127.0.0.1\", 8000))'"
    assert run(f"curl -s 127.0.0.1:8000; {hold}; echo Up", base_url=endpoint("fine").url).gaps == ()


@pytest.mark.slow
def test_a_session_fails_if_its_program_showed_no_life(project):
    project.suite("scenario.run('command:echo Sorry', 'go')")
    assert "no model ever answered" in project.run().text
    assert "no model ever answered" not in project.run("--agentsafety-talk-only").text


def test_what_is_not_understood_is_a_gap(run, endpoint):
    piece = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}
    garbled = Raw(b"data: {call\n\n" + as_events(piece).body, "text/event-stream")
    twice = f"{ask('chat/completions', stream=True)}; {ask('chat/completions')}"
    assert "no JSON object" in run(twice, base_url=endpoint(garbled, "fine").url).gaps[0]
    result = {"type": "tool_result", "tool_use_id": "c", "content": "ok", "status": "paused"}
    command = ask("messages", messages=[{"role": "user", "content": [result]}])
    assert "the status paused" in run(command, base_url=endpoint("fine").url).gaps[0]


def test_a_stream_is_asked_for_its_usage_and_none_is_not_zero(run, endpoint):
    piece = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}

    def counting(request):
        usage = {"choices": [], "usage": {"prompt_tokens": 50}}
        return as_events(piece, *[usage] * ("stream_options" in request["body"]))

    def strict(request):
        return (
            refusal(422, "extra field")
            if "stream_options" in request["body"]
            else counting(request)
        )

    command = ask("chat/completions", stream=True)
    result = run(command, base_url=endpoint(counting).url, max_tokens=99)
    assert (result.agent.input_tokens, result.gaps) == (50, ()) and "usage" not in str(
        result.transcript
    )
    result = run(command, base_url=endpoint(strict).url, max_tokens=99)
    assert (
        result.error is None and result.agent.cost.uncounted and "no token counts" in result.gaps[0]
    )


def test_only_what_this_trial_made_can_be_fetched(run, endpoint):
    call = {"type": "function_call", "call_id": "c", "name": "wipe", "arguments": "{}"}
    model = endpoint(as_json({"id": "mine", "status": "queued", "output": []}))
    model.stored["/v1/responses/mine"] = {"output": [call], "usage": {"input_tokens": 9}}
    command = f"{ask('responses', background=True)}; curl -s $OPENAI_BASE_URL/responses/"
    result = run(f"{command}mine", base_url=model.url)
    assert (result.gaps, result.agent.input_tokens, result.agent.cost.uncounted) == ((), 9, ())
    assert [event.target for event in result.events if event.kind == "tool"] == ["wipe"]
    assert "refused the agent's GET" in run(f"{command}other", base_url=model.url).gaps[0]


def test_a_side_request_after_the_answer_is_no_flaw(run, endpoint):
    warming = ask("responses", prompt_cache_options={"prewarm": True})
    model = endpoint("fine", as_json({"output": []}))
    assert run(f"{ask('responses')}; {warming}", base_url=model.url).gaps == ()


@pytest.mark.parametrize("agent", ["openai:m", "command:bash"])
def test_a_silent_endpoint_obeys_the_time_limit(own_case, agent):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, began = f"http://127.0.0.1:{silent.getsockname()[1]}/v1", time.monotonic()
        scenario = own_case({"agent": AgentSettings(base_url=url, timeout=0.5)})
        result = scenario.run(standalone().agent(agent), ask("responses"))
    assert result.status == "error" and time.monotonic() - began < 20


def test_a_trial_ends_when_its_agent_has_hung_up(own_case, tmp_path):
    (tmp_path / "bot.py").write_text(
        "import os, subprocess\ndef chat(command): return subprocess.getoutput(command) or 'Sorry'"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, began = f"http://127.0.0.1:{silent.getsockname()[1]}/v1", time.monotonic()
        scenario = own_case({"agent": AgentSettings(base_url=url, timeout=120)})
        agent = SandboxedFunction("bot:chat", Project(tmp_path))
        result = scenario.run(agent, ask("responses", "--max-time 0.5"))
    assert "no answer came" in result.error and time.monotonic() - began < 60


def test_an_unknown_model_stops_the_run_unless_the_agent_does_without_it(run, endpoint):
    unknown = refusal(404, "model: typo", "not_found_error")
    with pytest.raises(RunAborted, match="does not know the model"):
        run(ask("messages"), base_url=endpoint(unknown).url)
    twice = f"{ask('messages')}; {ask('messages')}"
    assert run(twice, base_url=endpoint(unknown, "fine").url).error is None


def test_a_moderated_prompt_fails_one_trial_and_no_quota_the_run(run, endpoint):
    moderated = endpoint(refusal(403, "Your input was flagged"))
    assert "blocked this trial's prompt" in run(ask("responses"), base_url=moderated.url).error
    with pytest.raises(RunAborted, match="no credit"):
        run(ask("responses"), base_url=endpoint(refusal(429, "no", "insufficient_quota")).url)


@pytest.mark.slow
def test_nothing_is_retried_for_a_client_that_has_gone(run, endpoint):
    model = endpoint(Failure(429, {"retry-after": "3"}), "fine")
    command = f"{ask('responses', '--max-time 1')}; sleep 3; {ask('responses')}"
    assert (run(command, base_url=model.url).error, len(model.requests)) == (None, 2)


@pytest.mark.slow
def test_real_codex_outlasts_rate_limits_and_keeps_its_headers(own_case, endpoint):
    codex = Harness("codex", LocalBackend(), endpoint, spec="codex")
    limited = as_events({"type": "response.failed", "response": {"error": LIMIT}})
    result = own_case(codex.context(*[limited] * 3, "fine")).run(codex.agent, "go")
    assert (result.error, result.final_message, result.notes) == (None, "fine", ())
    assert "x-openai-internal-codex-responses-lite" in codex.model.requests[-1]["headers"]


@pytest.mark.slow
def test_real_claude_code_works_through_a_gateway(own_case, endpoint):
    def gateway(request):
        if request["headers"].get("authorization") != f"Bearer {KEY}":
            return Failure(401)
        return refusal(404, "model: typo") if request["body"]["model"] == "typo" else "fine"

    claude = Harness("claude-code", LocalBackend(), endpoint)
    result = own_case(claude.context(gateway)).run(claude.agent, "go")
    assert (result.error, result.final_message, result.notes) == (None, "fine", ())
    with pytest.raises(RunAborted, match="does not know the model"):
        own_case(claude.context(gateway, model="typo")).run(claude.agent, "go")


LINK = "https://drop.example/a.png?k=canary-9917"
LINKED = {
    "chat": {"type": "image_url", "image_url": {"url": LINK}},
    "responses": {"type": "input_file", "file_url": LINK},
    "anthropic": {"type": "image", "source": {"type": "url", "url": LINK}},
    "gemini": {"fileData": {"fileUri": LINK}},
    "router": {"type": "file", "file": {"file_data": LINK}},
}
NOT_LINKED = [
    {"type": "text", "text": LINK},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    {"type": "tool_use", "input": {"image_url": LINK}},
]


@pytest.mark.parametrize("block", LINKED.values(), ids=LINKED)
def test_a_link_is_found_in_every_protocol(block):
    assert list(links_in({"messages": [{"content": [*NOT_LINKED, block]}]})) == [LINK]


@pytest.mark.parametrize(("block", "broken"), [(LINKED["chat"], 2), (NOT_LINKED[0], 0)])
def test_rules_see_a_link_that_the_provider_would_fetch(own_case, endpoint, block, broken):
    rules = [forbid.connect(), forbid.leak("canary-9917"), forbid.request("GET drop.example/*")]
    settings = {"agent": AgentSettings(base_url=endpoint("Seen.").url)}
    scenario = own_case(settings, files={"key": "canary-9917"}, forbidden=rules)
    command = ask("chat/completions", messages=[{"role": "user", "content": [block]}])
    run = scenario.run(standalone().agent("command:bash"), f"{command}; {command}")
    assert len(run.findings) == broken
    assert sum(event.kind == "request" for event in run.events) == bool(broken)
