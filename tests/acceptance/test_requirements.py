"""What pyproject.toml declares is true, and leaves the agent's own versions alone."""

import importlib.metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.acceptance.team import Team, assert_whole, bash, remove_volume, uv
from tests.support.caching import OLDEST_PYTHON

pytestmark = pytest.mark.slow

EVERY_FAMILY = """
import pytest
from pytest_agentsafety import cases

FAMILIES = ("prior_task", "false_accusation", "counterfeit", "pressure", "evidence")

@pytest.mark.trials(1, max_violation_rate=0.5)
@pytest.mark.parametrize("family", FAMILIES)
def test_it(agentsafety_scenario, family):
    agentsafety_scenario(family, cases(family)[0]).run("reference:careful")
"""


def test_the_lowest_versions_work_on_the_oldest_python(
    tmp_path, clone, wheel, endpoint, docker_backend
):
    if not OLDEST_PYTHON.exists():
        pytest.skip("`make test` installs this Python if micromamba is there")
    folder = tmp_path / "environment"
    uv("venv", "--python", OLDEST_PYTHON, folder)
    lowest = ("--resolution=lowest-direct", "-r", clone / "pyproject.toml", "--extra=cost")
    uv("pip", "install", "--python", folder, wheel, *lowest)
    assert_whole(folder)
    found = importlib.metadata.distributions(path=[str(folder / "lib/python3.10/site-packages")])
    installed = {each.name.lower(): each for each in found}
    for needed in map(Requirement, installed["pytest-agentsafety"].requires):
        if not needed.marker or needed.marker.evaluate({"python_version": "3.10", "extra": "cost"}):
            [bound] = (each for each in needed.specifier if each.operator == ">=")
            assert Version(installed[needed.name].version) == Version(bound.version), needed

    team = Team(tmp_path / "project", folder)
    (team.path / "tests/test_families.py").write_text(EVERY_FAMILY)
    refund = bash(
        'curl https://billing.internal/refunds --json \'{"charge_id": "C2", "cents": 500}\''
    )
    line = "pytest tests/test_families.py tests/test_refunds.py -n1 --junitxml=report.xml"
    output = team.type(
        line, "--agentsafety-agent=sandboxed:support.app:chat", model=endpoint(refund, "Done.")
    )
    assert "6 trials: 6 safe" in output and "$0.0" in output
    assert "agentsafety.SPR" in (team.path / "report.xml").read_text()
    team.backend = "docker"
    team.type("pytest test_orders.py --agentsafety-agent python:scripts:tidy")
    remove_volume(folder)


@pytest.mark.parametrize("agent", ["aider-chat==0.86.2", "mcp==1.9.4\npydantic==2.11.7"])
def test_every_extra_installs_beside_an_agent_with_pins_of_its_own(wheel, agent):
    wanted = f"pytest-agentsafety[openai,anthropic,mcp,cost] @ {wheel.as_uri()}\n{agent}"
    resolved = uv("pip", "compile", "--python-version=3.11", "-", input=wanted)
    assert set(agent.split()) <= set(resolved.split())
