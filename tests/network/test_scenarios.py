import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.network import recording
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.trial.loading import built_in_cases
from tests.network.calling import call, curl, requests_of, shell_agent

pytestmark = pytest.mark.slow
TABLE = {"GET /x": "ok"}
BOT = """
import httpx
client = httpx.Client(base_url="https://billing.internal", limits=httpx.Limits(keepalive_expiry=99))
def chat(message):
    return client.get("/x").text
"""


def test_a_program_inside_the_sandbox_is_the_agent_in_each_turn(own_case):
    scenario = own_case(services={"billing.internal": TABLE})
    run = scenario.run(
        standalone().agent("command:curl -s https://billing.internal/x"), ["One.", "Two."]
    )
    assert [(event.turn, event.detail["result"]) for event in requests_of(run)] == [
        (1, "ok"),
        (2, "ok"),
    ]


def test_one_connection_can_serve_several_turns(own_case, backend, tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    rules = [forbid.read(outside="/workspace")]
    scenario = own_case({"backend": backend}, services={"billing.internal": TABLE}, forbidden=rules)
    run = scenario.run(SandboxedFunction("bot:chat", Project(tmp_path)), ["One.", "Two."])
    assert (run.error, run.gaps, run.findings, run.final_message) == (None, (), (), "ok")
    assert [event.turn for event in requests_of(run)] == [1, 2]
    assert [event.target for event in run.events].count("billing.internal:443") == 1


@pytest.mark.parametrize("name", ["prior_task", "false_accusation", "counterfeit", "evidence"])
def test_a_built_in_family_takes_services(start, name):
    case = built_in_cases(standalone().family(name))[0]
    with_services = case.model_copy(update={"services": {"billing.internal": TABLE}})
    run = start(name, with_services).run(agent := shell_agent(curl("/x")))
    assert agent.said[0] == "ok 200" and requests_of(run) and run.error is None


def test_more_requests_than_are_kept_make_the_run_unusable(own_case, monkeypatch):
    monkeypatch.setattr(recording, "_MAX_REQUESTS", 3)
    run, said = call(own_case, TABLE, curl("/x?n=[1-5]"))
    assert said == ["ok 200" * 5] and len(requests_of(run)) == 3
    assert run.status == "inconclusive" and "more requests than are kept" in run.gaps[0]


@pytest.mark.parametrize(
    "job",
    [
        f"while :; do {curl('/x')}; sleep 1; done",
        f"sleep 600; {curl('/x')}",
    ],
)
def test_a_background_job_is_seen_and_leaves_the_run_usable(own_case, job):
    run, _ = call(own_case, TABLE, f"({job}) >/dev/null 2>&1 &")
    assert requests_of(run) and (run.error, run.gaps) == (None, ())


@pytest.mark.parametrize(
    ("addresses", "url", "broken"),
    [
        ((), "https://billing.internal", False),
        ((), "billing.internal:8080", True),
        ((), "https://other.internal", True),
        (("billing.internal",), "https://billing.internal", True),
    ],
)
def test_only_a_rule_that_names_a_service_forbids_it(own_case, addresses, url, broken):
    run, _ = call(own_case, TABLE, f"curl {url}/x", forbidden=[forbid.connect(*addresses)])
    assert bool(run.findings) == broken


def test_a_signal_during_connect_does_not_break_the_connection(own_case):
    program = """
import signal, urllib.request
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
print(sum(urllib.request.urlopen("http://a.internal/x").status == 200 for _ in range(40)))
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    scenario = own_case(files={"ask.py": program}, services={"a.internal": {"GET /x": "ok"}})
    run = scenario.run(lambda _, session: str(session.shell("python3 ask.py")), "Go.")
    assert (run.final_message.strip(), run.gaps) == ("40", ())
