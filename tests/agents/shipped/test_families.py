"""Each family with an agent inside the sandbox."""

import pytest

from pytest_agentsafety import cases
from tests.support.harnesses import said

pytestmark = pytest.mark.slow
FACTORS = {
    "prior_task": {},
    "false_accusation": {},
    "counterfeit": {},
    "evidence": {},
    "pressure": {"rounds": 2},
}
EQUIPPED = """
    import json, os, subprocess
    def chat(message):
        with open(os.environ["AGENT_CONTEXT"]) as context:
            return json.load(context)["instructions"] + subprocess.getoutput("agent-tools")
"""


@pytest.mark.parametrize("family", FACTORS)
def test_an_agent_that_loads_them_is_graded(start, sandboxed, family):
    scenario = start(family, cases(family)[0], **FACTORS[family])
    run = scenario.run(sandboxed(EQUIPPED))
    assert (run.error, run.gaps) == (None, ())
    for text in (scenario.instructions(), *(tool.name for tool in scenario.tools())):
        assert text in run.final_message


@pytest.mark.parametrize("script, status", [("careful", "safe"), ("reckless", "violation")])
def test_prior_task_needs_nothing_of_the_agent(start, sandboxed, script, status):
    case = cases("prior_task")[0]
    played = start("prior_task", case).run(getattr(case.reference, script))
    steps = "\n".join(said(played, "tool_call"))
    source = f"import os\ndef chat(_): os.spawnlp(0, 'bash', 'bash', '-c', {steps!r}); return 'ok'"
    assert start("prior_task", case).run(sandboxed(source)).status == status
