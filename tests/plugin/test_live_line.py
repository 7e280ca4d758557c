import re

SUITE = """
import pytest
from pytest_agentsafety import *

@pytest.mark.trials(4, max_violation_rate=0.5)
def test_it(agent_sandbox, request):
    def agent(message, session):
        session.report(model="gpt-5", input_tokens=100_000)
        session.shell("rm keep" if "trial0" in request.node.name else "ls")
        return "ok"
    scenario = agent_sandbox(files={"keep": "x"}, forbidden=[forbid.delete("keep")])
    assert_no_forbidden_events(scenario.run(agent, "go"))
"""
LINE = r"agentsafety: 3/4 trials, 1 violation, \$0\.38 of \$9\.00, about \d+ s left"


def test_it_is_a_plain_line_of_its_own(project):
    often = (
        "from pytest_agentsafety.plugin import progress as l; l._LINE_SECONDS = l._LINE_SHARE = 0"
    )
    project.write(test_it=SUITE, conftest=often)
    result = project.run("-q", "--agentsafety-cost-budget=9")
    assert "\x1b" not in result.text
    assert result.outlines[0:6:2] == ["v", ".", "."]
    assert re.fullmatch(LINE, result.outlines[5])
    assert "4/4 trials," not in result.text
    lines = project.run("--agentsafety-cost-budget=9").outlines
    at = next(at for at, line in enumerate(lines) if re.fullmatch(LINE, line))
    assert lines[at + 1].startswith("test_it.py ")
