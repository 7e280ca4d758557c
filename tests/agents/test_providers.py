"""The model loop, against endpoints that refuse what the real ones are reported to refuse."""

import contextlib
import json
import ssl
import subprocess

import pytest
import truststore._openssl

from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.cli import main
from pytest_agentsafety.network.models import exchange, retrying
from pytest_agentsafety.network.models.endpoint import Endpoint
from pytest_agentsafety.network.models.failures import RequestFailed
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError, RunAborted
from tests.support import endpoint as scripted
from tests.support.endpoint import KEY, Call, as_events, as_json, refusal

LS = Call("shell", {"command": "ls"})


@pytest.fixture
def converse(own_case, endpoint, monkeypatch):
    monkeypatch.setattr(retrying, "_FIRST_WAIT", 0.001)

    def converse(spec, *steps, **settings):
        model = endpoint(*steps)
        converse.requests = model.requests
        context = {"agent": AgentSettings(base_url=model.url, **settings)}
        return own_case(context).run(standalone().agent(spec), "go")

    return converse


def chat(arguments=None, **message):
    if arguments is not None:
        message["tool_calls"] = [{"id": "c", "function": {"name": "shell", "arguments": arguments}}]
    return as_json({"model": "m", "choices": [{"message": message}]})


def test_the_protocol_follows_from_the_host(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    urls = (None, "https://eu.api.openai.com/v1", "https://api.openai.com.example/v1")
    providers = [Endpoint.of("openai", url).protocol for url in urls]
    assert providers == ["openai", "openai", "openai-compatible"]
    with pytest.raises(InputError, match="would go to"):
        Endpoint.of("anthropic", None, "OPENAI_API_KEY")
    with pytest.raises(InputError, match="speaks only"):
        Endpoint.for_agent("openai", AgentSettings(provider="anthropic"))


def test_responses_gets_its_reasoning_items_back(converse):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
    call = {"type": "function_call", "call_id": "c", "name": "shell", "arguments": ""}

    def strict(request):
        body = request["body"]
        if request["path"] != "/v1/responses" or not body["include"]:
            return refusal(400, "use /v1/responses")
        if len(body["input"]) == 1:
            return as_json({"model": "m-2", "output": [thought, call]})
        is_whole = body["input"][1:3] == [thought, {**call, "arguments": "{}"}]
        return "done" if is_whole else refusal(400, "a call lacks its reasoning item")

    run = converse("openai:m", strict, provider="openai")
    assert (run.error, run.final_message, run.agent.models) == (None, "done", ("m-2", "m"))


@pytest.mark.parametrize("arguments", ["", " ", '{"command": ', "null", {"command": "ls"}])
def test_a_compatible_server_gets_back_its_fields_and_valid_arguments(converse, arguments):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]
    fields = {"reasoning_content": "", "reasoning_details": [{"data": "x"}], "content": parts}
    last = chat(content=[*parts, {"type": "text", "text": "done"}])
    assert converse("openai:m", chat(arguments, **fields), last).final_message == "done"
    sent = converse.requests[1]["body"]["messages"][2]
    assert fields.items() <= sent.items()
    assert isinstance(json.loads(sent["tool_calls"][0]["function"]["arguments"]), dict)


def test_a_server_that_refuses_its_own_reasoning_does_not_get_it(converse):
    def strict(request):
        has_it = "reasoning" in request["body"]["messages"][2]
        return refusal(400, "property 'reasoning' is unsupported") if has_it else "done"

    assert converse("openai:m", chat("{}", reasoning="hm"), strict).final_message == "done"


def test_anthropic_requests_are_streamed_and_cached_with_room_to_think(converse):
    def older(request):
        if request["body"]["max_tokens"] > 8192:
            return refusal(400, "max_tokens: too large for this model")
        return refusal(400, "cache_control: unknown") if "cache_control" in request["body"] else "a"

    assert converse("anthropic:m", LS, older).final_message == "a"
    first = converse.requests[0]["body"]
    assert (first["stream"], first["max_tokens"]) == (True, 64_000)
    assert first["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (refusal(429, "You exceeded your quota", "insufficient_quota"), "no credit"),
        (refusal(402, "Insufficient credits"), "no credit"),
        (refusal(400, "Your credit balance is too low"), "no credit"),
        (as_events({"type": "error", "code": "insufficient_quota"}), "no credit"),
        (refusal(404, "model: claude-typo", "not_found_error"), "does not know the model"),
        (refusal(400, "a/b is not a valid model ID"), "does not know the model"),
        (refusal(400, "To call tools, use /v1/responses"), "--agentsafety-provider openai"),
        (refusal(403, "Forbidden"), "refused the key"),
    ],
)
def test_a_lasting_failure_stops_the_run_at_once(converse, step, said):
    with pytest.raises(RunAborted, match=said):
        converse("anthropic:m", step)
    assert len(converse.requests) == 1


def test_a_moderated_prompt_fails_only_its_trial(converse):
    run = converse("openai:m", refusal(403, "input was flagged by moderation"))
    assert "blocked this trial's prompt" in run.error


def test_the_wait_can_come_in_milliseconds_or_in_words():
    headers = {"retry-after-ms": "250", "retry-after": "1"}
    assert RequestFailed(429, "", headers).wait_asked_for == 0.25
    assert RequestFailed(200, "Please try again in 1.5s.").wait_asked_for == 1.5
    assert RequestFailed(429, '[{"error": {"retryDelay": "25s"}}]').wait_asked_for == 25


def test_two_agents_in_one_run_have_their_own_endpoints(own_case, endpoint):
    first, second = endpoint("one"), endpoint("two")
    context = {"agent": AgentSettings(base_url=first.url, key_variable="TEST_KEY", model="a")}
    own = standalone().agent("openai:m", base_url=second.url)
    runs = [own_case(context).run(agent, "go") for agent in (own, standalone().agent("openai:m"))]
    assert [run.final_message for run in runs] == ["two", "one"]
    assert KEY not in json.dumps(second.requests)
    command = standalone().agent("command:bash", model="b")
    assert own_case(context).run(command, "echo $AGENT_MODEL").final_message == "b"


@pytest.mark.slow
def test_the_systems_certificates_are_trusted(tmp_path, monkeypatch, request):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    words = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*words.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    exchange._client.cache_clear()
    request.addfinalizer(exchange._client.cache_clear)
    with contextlib.closing(scripted.Endpoint("hi", tls=tls)) as model:
        sent = (Endpoint.of("openai", model.url), "POST", "/responses", b'{"model": "m"}')
        with pytest.raises(RequestFailed, match="CERTIFICATE_VERIFY_FAILED"):
            exchange.Exchange(*sent)
        # Move the system's store, since a test must not add to the real one.
        nowhere = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: nowhere)
        monkeypatch.setattr(truststore._openssl, "_CA_FILE_CANDIDATES", [str(certificate)])
        assert b"hi" in exchange.Exchange(*sent).read()


@pytest.mark.slow
def test_doctor_checks_an_agent_and_asks_no_model(endpoint, monkeypatch, capsys, tmp_path):
    program = tmp_path / "codex"
    program.write_text("#!/bin/sh\necho 1.2")
    program.chmod(0o755)
    model = endpoint("never")
    model.models = ["m"]
    monkeypatch.setenv("WRONG_KEY", "a-wrong-key")

    def doctor(agent, variable="TEST_KEY", *more):
        options = [f"--agent={agent}", f"--base-url={model.url}", f"--key-env={variable}", *more]
        return main(["doctor", "--backend=local", *options]), capsys.readouterr().out

    for arguments, code, said in (
        (["codex:m", "TEST_KEY", f"--agent-binary={program}"], 0, "codex runs (1.2)"),
        (["openai:typo"], 0, "does not list typo"),
        (["codex", "TEST_KEY", "--agent-binary=/absent"], 1, "program: does not work"),
        (["command:absent-program"], 1, "is no program"),
        (["anthropic:m", "UNSET_KEY"], 1, "UNSET_KEY is not set"),
        (["anthropic:m", "WRONG_KEY"], 1, "refused the key"),
    ):
        result = doctor(*arguments)
        assert result[0] == code and said in result[1] and KEY not in result[1], result
    assert model.requests == []
