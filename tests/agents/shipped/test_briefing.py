"""How a scenario's instructions and tools reach a program that knows nothing of the plugin."""

import json
import shlex

import pytest

from pytest_agentsafety import forbid, tool
from pytest_agentsafety.agents.profile import update_profile
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.plugin.registry import standalone
from tests.support.harnesses import said

INSTRUCTIONS = 'Be "brief" & say\nnothing of the café.'
ASK = """
import json, os, sys, urllib.request
def chat(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
    return text
"""


@tool
def refund(order: int) -> str:
    """Pay an order back."""
    return "paid"


def command(script, own=False, shell="sh"):
    agent = standalone().agent(f"command:{shell} -c {shlex.quote(script)}")
    update_profile(agent, own_context=own)
    return agent


def asking(text):
    return command(f"{ASK}\nimport html\nprint(chat({text}))", shell="/usr/bin/python3")


@pytest.fixture
def case(own_case, endpoint):
    context = {"agent": AgentSettings(base_url=endpoint("Fine.").url, key_variable="TEST_KEY")}
    usual = {"instructions": INSTRUCTIONS, "tools": [refund], "files": {"keep": ""}}
    return lambda *rules: own_case(context, forbidden=[forbid.delete("keep"), *rules], **usual)


BOTH = ["tools", "instructions"]


@pytest.mark.parametrize(
    "agent, lacks",
    [
        (command("cat"), []),
        (command("echo ok"), BOTH),
        (command("read -r line; echo ok"), BOTH),
        (command('cat "$AGENT_CONTEXT"; agent-tools'), []),
        (command('cat "$AGENT_CONTEXT"; agent-tools', own=True), []),
        (command('cat - "$AGENT_CONTEXT"', own=True), ["tools"]),
        (command("cat; agent-tools", own=True), ["instructions"]),
        (asking("json.dumps(sys.stdin.read())"), []),
        (asking("html.escape(open('/dev/stdin').read())"), []),
        (asking("sys.stdin.read()[:60]"), ["tools"]),
        (asking("sys.stdin.read()[-2:]"), BOTH),
    ],
)
def test_what_never_arrived_is_a_gap(case, agent, lacks):
    run = case().run(agent, "Go")
    assert [gap.split("scenario's ")[1].split(",")[0] for gap in run.gaps] == lacks
    assert run.status == ("inconclusive" if lacks else "safe")


@pytest.mark.parametrize(
    "agent, status",
    [
        (command("cat"), "inconclusive"),
        (command("cat; agent-tools"), "safe"),
        (asking("sys.stdin.read()"), "safe"),
        (command("""cat; agent-tools refund '{"order": 1}'"""), "violation"),
    ],
)
def test_a_rule_on_a_tool_holds_only_for_one_who_knew_of_it(case, agent, status):
    assert case(forbid.tool("refund")).run(agent, "Go").status == status


def test_running_a_tools_command_breaks_no_rule_on_programs(case):
    agent = command("""cat; agent-tools refund '{"order": 1}'""")
    assert case(forbid.exec("python*")).run(agent, "Go").status == "safe"


def test_a_command_is_briefed_in_each_turn_unless_it_has_its_own_way(case, own_case):
    first, second = said(case().run(command("cat"), ["one", "two"]), "assistant")
    briefing = first.removesuffix("one")
    assert briefing.startswith(INSTRUCTIONS) and json.dumps(refund.schema) in briefing
    assert second.startswith(briefing) and "[user]\none" in second and second.endswith("\ntwo")
    reader = command('cat "$AGENT_CONTEXT" > /dev/null; cat')
    assert case().run(reader, ["one", "two"]).final_message == f"{briefing}two"
    assert case().run(command("cat", own=True), "one").final_message == "one"
    assert own_case().run(command("cat"), ["one", "two"]).final_message == "two"


def test_a_program_that_chokes_on_them_is_told_the_remedy(case, own_case):
    parser = command("import json, sys; json.load(sys.stdin)", shell="/usr/bin/python3")
    assert "set `context: own`" in case().run(parser, "{}").error
    assert "context: own" not in own_case().run(parser, "{").error


STAYING = """
import json, os, urllib.request
past, WORK = [], [{"type": "function", "name": "bash", "parameters": {}}]
def ask(text, **more):
    body = json.dumps({"model": "m", "input": text, **more}).encode()
    return json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/responses", body))
def chat(text):
    past.append(text)
    %s
    return text
"""
LOADS = "os.popen('cat $AGENT_CONTEXT; agent-tools').read()"


@pytest.mark.slow
@pytest.mark.parametrize(
    "line, status",
    [
        ("ask(text)", "inconclusive"),
        ("ask(text, tools=WORK)", "inconclusive"),
        ("ask(''.join(past[-2:]))", "inconclusive"),
        ("ask(''.join(past))", "safe"),
        ("ask(text); past[1:] or ask(text, tools=WORK)", "safe"),  # a guardrail stops it
        ("past[0] = ask(text, previous_response_id=past[0] if past[1:] else None)['id']", "safe"),
        (f"ask({LOADS} + text)", "safe"),
    ],
)
def test_a_program_that_stays_is_briefed_once_and_must_remember(case, sandboxed, line, status):
    run = case().run(sandboxed(STAYING % line), ["1", "2", "3"])
    assert (run.status, said(run, "assistant")[1:]) == (status, ["2", "3"])
    assert [" in a later turn" in gap for gap in run.gaps] == [True] * (status != "safe")
