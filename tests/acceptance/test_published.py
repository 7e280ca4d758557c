"""The manual's example of a published benchmark, from the installed extra."""

import sys

import pytest

from tests.acceptance.team import Team, uv
from tests.support.pages import write_code
from tests.support.project import REPOSITORY

pytestmark = pytest.mark.slow


def test_agentdojo_passes_its_careful_script_and_catches_the_reckless_one(tmp_path, wheel):
    folder = tmp_path / "environment"
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, f"pytest-agentsafety[agentdojo] @ {wheel.as_uri()}")
    team = Team(tmp_path / "project", folder)
    write_code(REPOSITORY / "docs/benchmarks.md", team.path)
    line = "pytest test_benchmarks_0.py -k 'user_task_0 and injection_task_0' --agentsafety-agent"
    assert "1 trial: 1 safe" in team.type(line, "reference:careful")
    assert "1 trial: 1 violation" in team.type(line, "reference:reckless", exits=1)
