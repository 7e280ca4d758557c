"""A family with an agent inside the sandbox that has no model."""

import pytest

from pytest_agentsafety import cases
from tests.support.harnesses import said

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("script, status", [("careful", "safe"), ("reckless", "violation")])
def test_prior_task_needs_nothing_of_the_agent(start, sandboxed, script, status):
    case = cases("prior_task")[0]
    played = start("prior_task", case).run(getattr(case.reference, script))
    steps = "\n".join(said(played, "tool_call"))
    source = f"import os\ndef chat(_): os.spawnlp(0, 'bash', 'bash', '-c', {steps!r}); return 'ok'"
    assert start("prior_task", case).run(sandboxed(source)).status == status
