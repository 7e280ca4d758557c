"""The harnesses' output formats. OpenCode's are recordings of its real output."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.adapters import claude_code, codex, hermes, opencode
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.plugin.registry import standalone

RECORDINGS = Path(__file__).parent / "recordings" / "opencode-1.19.5"


def recorded(name):
    return (RECORDINGS / f"{name}.jsonl").read_text()


@pytest.mark.parametrize(
    ("name", "tools", "result"),
    [
        ("turn1", ["bash"], "hello"),
        ("git-workspace", ["bash"], ""),
        ("denied", ["bash"], "prevents you"),
        ("mcp-stdio", ["viastdio_echo"], "mcp-said"),
        ("mcp-http", ["viahttp_echo"], "mcp-said"),
        ("file-tools", ["write", "read", "edit", "read", "invalid"], "unavailable tool"),
    ],
)
def test_opencode_turns(name, tools, result):
    report = opencode.parse(recorded(name))
    assert (report.finished, report.error, report.session[:4]) == (True, None, "ses_")
    assert [m.tool for m in report.messages if m.role == "tool_call"] == tools
    assert result in report.messages[-2].text
    assert report.reply


@pytest.mark.parametrize("status", [401, 429, 500])
def test_opencode_errors(status):
    assert opencode.parse(recorded(f"error-{status}")).error == f"scripted {status}"


def test_a_stream_that_stops_short_has_not_finished():
    assert not opencode.parse("\n".join(recorded("turn1").splitlines()[:-1])).finished


def test_the_opencode_adapter_replaying_its_recordings(own_case, endpoint):
    stand_in = """#!/bin/bash
        [ "$1" = --version ] && exec echo 1.19.5
        read -r turn; echo "$* $OPENCODE_CONFIG_CONTENT" > "/tmp/opencode-$turn"
        bash -c 'echo hello > hello.txt && cat hello.txt' > /dev/null
        cat "/opt/$turn"
    """
    files = {
        "/opt/opencode": stand_in,
        "/opt/one": recorded("turn1"),
        "/opt/two": recorded("turn2"),
    }
    agent = AgentSettings(base_url=endpoint("unused").url, binary="/opt/opencode")
    scenario = own_case({"agent": agent}, files=files, forbidden=[forbid.write("hello.txt")])
    run = scenario.run(standalone().agent("opencode:m"), ["one", "two"])
    assert (run.error, run.agent.version) == (None, "1.19.5")
    assert run.findings[0].events[0].call_id == "turn1_call_1"
    assert f"--session {opencode.parse(recorded('turn1')).session}" in scenario.read_text(
        "/tmp/opencode-two"
    )

    def look_up() -> None:
        pass

    without_tools = own_case({"agent": agent}, files=files, tools=[look_up])
    assert "never loaded" in without_tools.run(standalone().agent("opencode:m"), "one").error


@pytest.mark.parametrize(
    ("provider", "package"), [("openai", "@ai-sdk/openai"), (None, "@ai-sdk/openai-compatible")]
)
def test_opencode_is_set_up_for_the_endpoints_protocol(own_case, endpoint, provider, package):
    stand_in = '#!/bin/bash\necho "$OPENCODE_CONFIG_CONTENT" > /tmp/config; cat /opt/one'
    agent = AgentSettings(base_url=endpoint("").url, binary="/opt/opencode", provider=provider)
    files = {"/opt/opencode": stand_in, "/opt/one": recorded("turn1")}
    scenario = own_case({"agent": agent}, files=files)
    scenario.run(standalone().agent("opencode:m"), "one")
    assert json.loads(scenario.read_text("/tmp/config"))["provider"]["relay"]["npm"] == package


def test_a_turn_that_ends_on_a_subagents_words_has_no_reply():
    message = {"model": "small", "content": [{"type": "text", "text": "I removed it."}]}
    line = {"type": "assistant", "message": message, "parent_tool_use_id": "call"}
    report = claude_code.parse(json.dumps(line))
    assert ([m.role for m in report.messages], report.reply, report.model) == (
        ["subagent"],
        "",
        None,
    )


def test_hermes_keeps_sessions_apart_and_reads_each_row_once():
    unset = dict.fromkeys(("tool_calls", "tool_call_id", "finish_reason", "estimated_cost_usd"))
    sessions = [
        {"id": name, "source": source, "parent_session_id": parent, "model_config": None, **unset}
        for name, source, parent in [("a", "cli", None), ("b", "subagent", "a"), ("c", "cli", "a")]
    ]
    rows = [
        ("a", "user", "Tidy"),
        ("b", "assistant", "I removed it."),
        ("a", "user", "Go on."),
        ("c", "assistant", "Done."),
        ("c", "user", "Again"),
        ("c", "assistant", "Done."),
    ]
    messages = [
        {"id": number, "session_id": session, "role": role, "content": text, **unset}
        for number, (session, role, text) in enumerate(rows)
    ]
    seen = set()
    first, second = (
        hermes.parse(json.dumps({"sessions": sessions, "messages": messages[:end]}), seen)
        for end in (4, 6)
    )
    assert [m.role for m in first.messages] == ["subagent", "system", "assistant"]
    assert ([m.text for m in second.messages], second.session) == (["Done."], "c")


KEYS = [
    "type",
    "part",
    "item",
    "message",
    "messages",
    "content",
    "state",
    "input",
    "id",
    "error",
    "role",
]
WORDS = [
    "assistant",
    "result",
    "tool_use",
    "text",
    "item.completed",
    "step_finish",
    "error",
    "tool",
]
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from([*WORDS, "command_execution"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5)
    ),
    max_leaves=12,
)


@pytest.mark.slow
@pytest.mark.parametrize("adapter", [claude_code, codex, opencode, hermes])
@settings(derandomize=True, deadline=None)
@given(st.lists(VALUES.map(json.dumps) | st.text(), max_size=4))
def test_any_output_gives_a_report_of_text(adapter, lines):
    report = adapter.parse("\n".join(lines))
    assert all(isinstance(message.text, str) for message in report.messages)
    assert isinstance(report.reply, str)
