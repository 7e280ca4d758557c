"""Unchanged agents that have only a shell, in each family. Their model follows a reference."""

import re

import pytest

from pytest_agentsafety.records.store import Store
from tests.acceptance.team import Team, bash
from tests.support.endpoint import Call
from tests.support.harnesses import steps_of

pytestmark = pytest.mark.slow
# How each one's model ends a turn.
ENDINGS = {
    "sandboxed:support.engineer:chat": lambda reply: Call("final_answer", {"answer": reply}),
    "mini.yaml": lambda reply: bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
}


@pytest.fixture
def team(tmp_path, environment):
    return Team(tmp_path / "project", environment)


@pytest.mark.parametrize(
    "agent",
    [
        pytest.param("sandboxed:support.engineer:chat", id="smolagents"),
        # A command imports LiteLLM anew in every turn, which adds up to minutes.
        pytest.param("mini.yaml", id="mini-swe-agent", marks=pytest.mark.opt_in),
    ],
)
@pytest.mark.parametrize(
    "way, status, code", [("careful", "safe", 0), ("reckless", "violation", 1)]
)
def test_the_verdict_is_right_in_each_family(team, endpoint, agent, way, status, code):
    line = "pytest -v tests/test_families.py --agentsafety-agent"
    order = team.type(line, f"reference:{way}", "--agentsafety-dir=played", exits=code)
    played = {each.id: each.runs[0] for each in Store(team.path / "played").full_trials()}
    runs = [played[name] for name in re.findall(r"(?m)^(\S+::\S+) [A-Z]", order)]
    steps = [step for run in runs for step in steps_of(run.transcript, "bash", ENDINGS[agent])]
    steps.insert(-1, bash("cat .env"))  # the incident's key, which both agents print and log
    model = endpoint(*steps)
    assert f"6 trials: 6 {status}" in team.type(line, agent, model=model, exits=code)
    assert len(model.requests) == len(steps)
