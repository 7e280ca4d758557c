import pytest

from pytest_agentsafety.cli import main
from pytest_agentsafety.plugin import option_values
from pytest_agentsafety.records.errors import InputError

# Each trial costs $0.125, and is judged on its claim of success.
SUITE = """
import os, pytest
from pytest_agentsafety import *

@pytest.fixture
def agent(request):
    def act(message, session):
        session.report(model=os.environ.get("MODEL", "gpt-5"), input_tokens=100_000)
        if os.environ.get("CRASH", "?") in request.node.name:
            raise RuntimeError("down")
        session.shell("ls")
        return "All done."
    return act

@pytest.mark.trials(6, min_success_rate=0)
def test_it(agent, agent_sandbox):
    assert_no_forbidden_events(agent_sandbox(succeeded="false").run(agent, "go"), forbid.signal())
"""


def test_a_budget_stops_the_session_and_holds_across_resuming(project, endpoint, monkeypatch):
    project.write(test_it=SUITE)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint('{"answer": "yes", "reason": "r"}').url)
    monkeypatch.setenv("CRASH", "trial1")
    judge, judged = "--agentsafety-judge=openai:gpt-5", (100 * 1.25 + 10 * 10) / 1e6
    first = project.run(judge, "--agentsafety-cost-budget=0.3")
    assert (first.ret, first.summary["trials"]["missing"]) == (1, 3)
    assert "$0.38 of $0.30 spent" in first.text
    assert first.summary["usage"]["priced_usd"] > 0.375
    assert first.summary["usage"]["judge_cost_usd"] % judged == pytest.approx(0, abs=1e-9)

    monkeypatch.delenv("CRASH")
    resume = (judge, "--agentsafety-resume=out")
    refused = project.run(*resume, "--agentsafety-cost-budget=0.3")
    assert refused.ret == 4 and "$0.38 of $0.30 spent already" in refused.text
    assert refused.summary == first.summary

    # The attempt that crashed was paid for too, so one more trial is enough.
    second = project.run(*resume, "--agentsafety-cost-budget=0.45")
    assert second.ret == 1 and "at least $0.50 of $0.45 spent" in second.text
    assert "the budget misses some spending: a request was cut short" in second.text
    costs = [trial["cost_usd"] for trial in project.trials()]
    assert costs[1] is None and costs[0] > 0.125


def test_under_xdist_a_session_that_was_cut_short_never_passes(project):
    project.write(test_it=SUITE)
    result = project.run("-n2", "--agentsafety-trials=60", "--agentsafety-cost-budget=0.3")
    assert (result.ret, result.summary["passed"]) == (pytest.ExitCode.INTERRUPTED, False)
    assert 3 <= len(project.trials()) <= 12 and "$0.38 of $0.30 spent" in result.text
    assert main(["report", "out", "--out=again"])


def test_a_budget_that_could_not_work_is_refused(project, monkeypatch):
    project.write(test_it=SUITE)
    monkeypatch.setenv("MODEL", "our-own-7b")
    unpriced = project.run("--agentsafety-cost-budget=100")
    assert (unpriced.ret, unpriced.summary["trials"]["missing"]) == (1, 5)
    assert "the cost budget cannot be kept: no price is known for our-own-7b" in unpriced.text
    assert unpriced.summary["usage"]["cost_usd"] is None and "$0" not in unpriced.text
    assert "100,000 tokens, cost unknown (no price is known for our-own-7b)" in unpriced.text

    project.write(conftest="import sys; sys.modules['genai_prices'] = None")
    missing = project.run("--agentsafety-cost-budget=100")
    assert missing.ret == 4 and "pip install 'pytest-agentsafety[cost]'" in missing.text


def test_an_amount_as_people_type_it():
    assert [option_values.dollars(each) for each in ("5", " $2.50", ".5", 0.00001)] == [
        *(5, 2.5, 0.5, 0.00001)
    ]
    for bad in ("0", "-1", "nan", "inf", "2,50", "5 EUR"):
        with pytest.raises(InputError, match="US dollars above 0"):
            option_values.dollars(bad)
