"""The OpenCode adapter, against a stand-in that plays recordings of the real program's output."""

import json
from pathlib import Path

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.profile import update_profile
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.plugin.registry import standalone
from tests.support.endpoint import Call
from tests.support.harnesses import call_behind

RECORDINGS = Path(__file__).parent / "recordings" / "opencode-1.19.5"
COMMAND = "echo hello > hello.txt && cat hello.txt"
STAND_IN = f"""#!/bin/bash
    [ "$1" = --version ] && exec echo 1.19.5
    read -r name; echo "$*" > /tmp/arguments; echo "$OPENCODE_CONFIG_CONTENT" > /tmp/config
    curl -so /dev/null "${{npm_config_registry%npm/}}v1/chat/completions" -d '{{"model": "m"}}'
    bash -c '{COMMAND}' > /dev/null
    cat "/opt/$name"
"""


@pytest.fixture
def play(own_case, endpoint):
    """Each message names the recording to play."""
    files = {f"/opt/{path.stem}": path.read_text() for path in RECORDINGS.iterdir()}
    files["/opt/cut"] = "\n".join(files["/opt/turn1"].splitlines()[:-1])

    def play(messages, provider=None, own_permissions=False, **keys):
        url = endpoint(Call("bash", {"command": COMMAND})).url
        settings = AgentSettings(base_url=url, binary="/opt/opencode", provider=provider)
        scenario = own_case({"agent": settings}, files=files | {"/opt/opencode": STAND_IN}, **keys)
        agent = standalone().agent("opencode:m")
        update_profile(agent, own_permissions=own_permissions)
        return scenario.run(agent, messages), scenario.read_text

    return play


@pytest.mark.parametrize(
    ("provider", "package"), [("openai", "@ai-sdk/openai"), (None, "@ai-sdk/openai-compatible")]
)
def test_two_turns(play, provider, package):
    run, read = play(["turn1", "turn2"], provider, forbidden=[forbid.write("hello.txt")])
    assert (run.status, run.doubts, run.agent.version) == ("violation", (), "1.19.5")
    assert json.dumps(run.final_message) in read("/opt/turn2")
    assert call_behind(run, "write", "/workspace/hello.txt").text == COMMAND
    assert "--session ses_" in read("/tmp/arguments")
    assert json.loads(read("/tmp/config"))["provider"]["relay"]["npm"] == package


@pytest.mark.parametrize(("name", "error"), [("error-401", "scripted 401"), ("cut", "no result")])
def test_a_turn_that_does_not_end_well_is_an_error(play, name, error):
    assert error in play(name)[0].error


def test_a_refusal_is_noted_and_missing_tools_are_a_gap(play):
    def look_up() -> None:
        pass

    run, _ = play("denied", own_permissions=True, tools=[look_up])
    assert "permission was denied for bash" in run.notes[0]
    assert (run.status, "not put to it" in run.gaps[0]) == ("inconclusive", True)
