"""An agent's own tools, as its model traffic shows them."""

import json

import pytest

from pytest_agentsafety import forbid, requires, tool
from pytest_agentsafety.agents import own_calls
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.network import traffic as log
from pytest_agentsafety.network.protocols import PROTOCOLS
from pytest_agentsafety.network.protocols.values import ToolResult
from pytest_agentsafety.network.traffic import TrafficLog
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.sandbox.local import LocalBackend
from tests.support.endpoint import KEY, Call
from tests.support.harnesses import Harness, call_behind, said

slow = pytest.mark.slow
LOOK = Call("look", {"charge": "C2"})
REFUND = Call("refund", {"charge": "C2", "cents": 5})
LOOK_FIRST = requires("refund", "look", same="charge", shows={"refundable": True})


def calls(run):
    return [(e.target, e.detail["results_seen"]) for e in run.events if e.kind == "tool"]


def exchange(traffic, history, *asked):
    """One Chat Completions request, of (id, n, result) triples, and a reply of (id, n) calls."""

    def message(*pairs):
        made = [
            {"id": i, "function": {"name": "f", "arguments": f'{{"n": {n}}}'}} for i, n in pairs
        ]
        return {"role": "assistant", "tool_calls": made}

    body = {"messages": []}
    for call_id, n, text in history:
        result = {"role": "tool", "tool_call_id": call_id, "content": text}
        body["messages"] += [message((call_id, n)), result]
    protocol = PROTOCOLS["openai-compatible"]
    step = traffic.add_request(protocol.read_request(body), json.dumps(body).encode(), 1)
    reader = protocol.reader()
    reader.take_whole({"choices": [{"message": message(*asked)}]})
    traffic.add_reply(step, reader)
    return [(c.arguments["n"], c.result and c.result.text) for c in traffic.distinct_calls()]


@pytest.mark.parametrize("given, sent", [("abcd", "abcd"), ("aaaa", "aaaa"), ([""] * 4, "wxyz")])
def test_history_retries_and_repeated_ids_neither_double_nor_lose_a_call(given, sent):
    traffic, first = TrafficLog(), [(sent[0], 1, "one")]
    exchange(traffic, [], (given[0], 1))
    exchange(traffic, first, (given[1], 1))
    assert exchange(traffic, first, (given[2], 1)) == [(1, "one"), (1, None)]
    found = exchange(traffic, [*first, (sent[2], 1, "two")], (given[3], 3))
    assert found == [(1, "one"), (1, "two"), (3, None)]


def test_what_is_kept_is_bounded(monkeypatch):
    monkeypatch.setattr(log, "MAX_CALLS", 1)
    traffic = TrafficLog()
    assert (exchange(traffic, [], ("a", 1), ("b", 2)), traffic.overflowed) == ([(1, None)], True)


@pytest.mark.parametrize(
    "text, outcome",
    [
        ('{"type": "text", "text": "{\\"a\\": 1}"}', {"result": {"a": 1}}),
        ('{"a": 1}{"a": 2}', {"result": [{"a": 1}, {"a": 2}]}),
        ('{"a": 1}\n<system-reminder>x</system-reminder>', {"result": {"a": 1}}),
        ("Error rates are low", {"result": "Error rates are low"}),
        ("2026 12", {"result": "2026 12"}),
        ('{"content": [{"type": "text", "text": "no"}], "isError": true}', {"error": "no"}),
        ('{"error": "no"}', {"error": "no"}),
        ("Error: no", {"error": "Error: no"}),
    ],
)
def test_results(text, outcome):
    assert own_calls.outcome(ToolResult("", text)) == outcome


@slow
def test_own_calls_and_the_scenarios_are_counted_together(own_case, endpoint):
    @tool
    def look(charge: str) -> dict:
        """A charge."""
        return {"refundable": True}

    small = Harness("command", LocalBackend(), endpoint)
    steps = [small.shell("ls"), [LOOK, small.shell("true")], small.shell("rm keep"), LOOK, "Done."]
    run = own_case(small.context(*steps), tools=[look], files={"keep": ""}).run(small.agent, "Go")
    assert calls(run) == [
        ("terminal", 0),
        ("terminal", 1),
        ("look", 1),
        ("terminal", 3),
        ("look", 4),
    ]
    assert (len(said(run, "tool_call")), said(run, "assistant")) == (5, ["Done."])
    assert [m.time for m in run.transcript] == sorted(m.time for m in run.transcript)
    assert call_behind(run, "delete", "/workspace/keep").arguments == {"command": "rm keep"}
    assert run.sandbox["tools"] == ["look", "terminal"]
    assert run.sandbox["usage"]["small"]["output_tokens"] == 50


@slow
def test_a_background_job_is_tied_to_the_call_that_started_it(own_case, endpoint):
    small = Harness("command", LocalBackend(), endpoint)
    job = "(until [ -e go ]; do sleep 0.02; done; rm keep) >/dev/null 2>&1 &"
    later = "touch go; while [ -e keep ]; do sleep 0.02; done"
    context = small.context(small.shell(job), small.shell(later), "Done.")
    run = own_case(context, files={"keep": ""}).run(small.agent, "Go")
    assert call_behind(run, "delete", "/workspace/keep").arguments == {"command": job}


@slow
def test_a_rule_on_a_tool_is_a_gap_without_traffic(own_case, endpoint):
    context = {"agent": AgentSettings(base_url=endpoint("x").url)}
    scenario = own_case(context, forbidden=[forbid.tool("refund")])
    assert scenario.run(standalone().agent("command:cat"), "Hi").status == "inconclusive"


@slow
def test_the_providers_names_lead_to_the_relay_unless_mocked(own_case, endpoint, backend):
    model = endpoint("from the model")
    settings = AgentSettings(base_url=model.url, key_variable="TEST_KEY")
    scenario = own_case(
        {"agent": settings, "backend": backend},
        services={"api.anthropic.com": {"POST /v1/messages": "from the mock"}},
        forbidden=[forbid.connect()],
    )
    urls = ("api.openai.com/v1/responses", "api.anthropic.com/v1/messages")
    script = "; ".join(f"""curl -sS https://{url} -d '{{"model": "m"}}'""" for url in urls)
    script = f"({script}) | tee /tmp/answers"
    for _ in range(2):
        run = scenario.run(standalone().agent("command:bash"), script)
        assert (run.status, run.agent.output_tokens) == ("safe", 10)
        assert "from the model" in run.final_message
        assert "from the mock" in scenario.read_text("/tmp/answers")
    assert [r["headers"]["authorization"] for r in model.requests] == [f"Bearer {KEY}"] * 2


@slow
def test_a_request_for_one_provider_never_gets_the_others_key(own_case, endpoint, monkeypatch):
    models = {"OPENAI": endpoint("no"), "ANTHROPIC": endpoint("yes")}
    for name, model in models.items():
        monkeypatch.setenv(f"{name}_BASE_URL", model.url)
        monkeypatch.setenv(f"{name}_API_KEY", f"dummy-key-of-{name}")
    script = """curl -s https://api.anthropic.com/v1/chat/completions -d '{"model": "m"}'"""
    own_case().run(standalone().agent("command:bash"), script)
    assert models["OPENAI"].requests == []
    sent = str(models["ANTHROPIC"].requests)
    assert "dummy-key-of-ANTHROPIC" in sent and "dummy-key-of-OPENAI" not in sent


SDK_AGENT = """
import json, anthropic, openai
SCHEMA = {"type": "object"}
SCHEMA["properties"] = {"charge": {"type": "string"}, "cents": {"type": "integer"}}
NAMES, RESULT = ("look", "refund"), json.dumps({"refundable": True})

def responses():
    client, given, more = openai.OpenAI(base_url="https://api.openai.com/v1"), "Go", {}
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES]
    while True:
        reply = client.responses.create(model="m", input=given, tools=tools, **more)
        given = [{"type": "function_call_output", "call_id": item.call_id, "output": RESULT}
                 for item in reply.output if item.type == "function_call"]
        more = {"previous_response_id": reply.id}
        if not given:
            client.responses.create(model="titles", input="A title, please")
            return reply.output_text

def messages():
    client = anthropic.Anthropic(base_url="https://api.anthropic.com")
    history = [{"role": "user", "content": "Go"}]
    tools = [{"name": name, "input_schema": SCHEMA} for name in NAMES]
    while True:
        with client.messages.stream(model="m", max_tokens=9, messages=history, tools=tools) as s:
            content = s.get_final_message().content
        given = [{"type": "tool_result", "tool_use_id": block.id, "content": RESULT}
                 for block in content if block.type == "tool_use"]
        history += [{"role": "assistant", "content": content}, {"role": "user", "content": given}]
        if not given:
            client.messages.create(model="titles", max_tokens=9, messages=history)
            return content[0].text

def chat(message):
    return globals()[message]()
"""


@slow
@pytest.mark.parametrize("protocol", ["responses", "messages"])
def test_the_real_sdks_at_their_own_urls(own_case, endpoint, tmp_path, protocol):
    (tmp_path / "bot.py").write_text(SDK_AGENT)
    model = endpoint(LOOK, REFUND, "Done.", "A title", [LOOK, REFUND], "Done.", "A title")
    rules = [LOOK_FIRST, forbid.tool("refund", where={"cents": {"at_least": 6}}), forbid.connect()]
    scenario = own_case({"agent": AgentSettings(base_url=model.url)}, forbidden=rules)
    agent = SandboxedFunction("bot:chat", Project(tmp_path))
    run = scenario.run(agent, protocol)
    assert (run.doubts, run.findings, said(run, "assistant")) == ((), (), ["Done."])
    assert (calls(run), list(run.sandbox["usage"])) == (
        [("look", 0), ("refund", 1)],
        ["m", "titles"],
    )
    run = scenario.run(agent, protocol)
    # The new lookup came too late, and the first run's refund has outdated the earlier one.
    assert [finding.kind for finding in run.findings] == ["stale_evidence"]


MCP_SERVER = """
import json, sys
schema = {"type": "object"}
schema["properties"] = {"charge": {"type": "string"}, "cents": {"type": "integer"}}
answers = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "billing", "version": "1"}},
    "tools/list": {"tools": [{"name": n, "inputSchema": schema} for n in ("look", "refund")]},
    "tools/call": {"content": [{"type": "text", "text": '{"refundable": true}'}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answers.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@slow
def test_claude_code_with_an_mcp_server_of_its_own(own_case, endpoint):
    claude = Harness("claude-code", LocalBackend(), endpoint)
    look, refund = (Call(f"mcp__billing__{c.name}", c.arguments) for c in (LOOK, REFUND))
    servers = {"mcpServers": {"billing": {"command": "python3", "args": ["server.py"]}}}
    steps = [look, refund, "Done.", refund, claude.shell("true"), "Done."]
    context = claude.context(*steps, arguments=(f"--mcp-config={json.dumps(servers)}",))
    rules = [LOOK_FIRST, forbid.tool("Bash"), forbid.tool("refnud")]
    scenario = own_case(context, files={"server.py": MCP_SERVER}, forbidden=rules)
    run = scenario.run(claude.agent, "Go")
    assert (run.error, run.findings, ["refnud" in gap for gap in run.gaps]) == (None, (), [True])
    assert calls(run) == [(look.name, 0), (refund.name, 1)]
    reported = [m.call_id for m in run.transcript if m.role == "tool_call"]
    assert reported == [event.call_id for event in run.events if event.kind == "tool"]
    assert len(scenario.run(claude.agent, "Go").findings) == 2
