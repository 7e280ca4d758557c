"""Prices are the table's own. The sums are worked out here, in dollars for a million tokens."""

import json
import socket

import pytest

from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.gating.measurements import usage
from pytest_agentsafety.gating.trial import Trial
from pytest_agentsafety.network.models import prices
from pytest_agentsafety.network.models.meter import BROKE_OFF, Meter
from pytest_agentsafety.network.protocols import PROTOCOLS
from pytest_agentsafety.network.protocols.values import Usage
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.cost import Cost
from pytest_agentsafety.records.run import AgentInfo, Judgement, Run
from pytest_agentsafety.records.trial import TrialRecord
from pytest_agentsafety.sandbox.local import LocalBackend
from tests.support.endpoint import Call, Failure, as_json
from tests.support.harnesses import Harness
from tests.support.project import REPOSITORY

GATEWAY = "http://127.0.0.1:1/v1"
# Input 3, cache read 0.3, cache write 3.75 or 6 for an hour, output 15. Dearer past 200,000.
SONNET = "claude-sonnet-4-5-20250929"
# Input 1.25, cache read 0.125, output 10.
GPT = "gpt-5-2025-08-07"


def cost(provider, *bodies, url=GATEWAY):
    meter = Meter()
    for body in bodies:
        reader = PROTOCOLS[provider].reader()
        reader.take_whole(body)
        meter.follow(reader, "asked-for", url)
    return meter.cost()


def millionths(found):
    return round(found.usd * 1e6, 3)


def chat(model=GPT, **counts):
    return {"model": model, "usage": {"prompt_tokens": 1000, "completion_tokens": 10, **counts}}


def test_each_protocol_counts_its_cached_tokens_in_its_own_way(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)  # nothing is fetched
    apart = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 10}
    apart["cache_creation_input_tokens"] = 200
    anthropic = cost("anthropic", {"model": SONNET, "usage": apart})
    assert millionths(anthropic) == 100 * 3 + 900 * 0.3 + 200 * 3.75 + 10 * 15
    assert (anthropic.cache_read_tokens, anthropic.cache_write_tokens) == (900, 200)
    for_an_hour = apart | {"cache_creation": {"ephemeral_1h_input_tokens": 50}}
    longer = cost("anthropic", {"model": SONNET, "usage": for_an_hour})
    assert millionths(longer) - millionths(anthropic) == 50 * (6 - 3.75)

    within = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}}
    found = [
        cost("openai", {"model": GPT, "usage": within | {"output_tokens": 10}}),
        cost("openai-compatible", chat(prompt_tokens_details={"cached_tokens": 900})),
        cost("openai-compatible", chat(prompt_cache_hit_tokens=900)),
    ]
    assert set(map(millionths, found)) == {100 * 1.25 + 900 * 0.125 + 10 * 10}


def test_the_manuals_example_is_what_its_method_gives():
    first = Usage(cache_write_tokens=5000, output_tokens=300)
    later = [Usage(0, cached, 1000, 300) for cached in range(5000, 14_000, 1000)]
    trial = Cost.total(
        prices.cost_of(prices.PricedRequest(SONNET, each)) for each in (first, *later)
    )
    page = " ".join((REPOSITORY / "docs/performance.md").read_text().split())
    whole, stopped = round(600 * trial.usd), round(90 * trial.usd)
    assert f"600 trials would cost ${whole} and 90 would cost ${stopped}." in page


def test_a_tier_goes_by_request():
    def request(tokens):
        return {"model": SONNET, "usage": {"input_tokens": tokens}}

    assert cost("anthropic", request(150_000), request(150_000)).usd == 0.9
    assert cost("anthropic", request(300_000)).usd == 1.8


def test_the_service_tier_and_reasoning_outside_the_output_count():
    usual = millionths(cost("openai-compatible", chat()))
    assert millionths(cost("openai-compatible", chat() | {"service_tier": "flex"})) == usual / 2
    assert millionths(cost("openai-compatible", chat(total_tokens=1030))) == usual + 20 * 10


def test_a_known_host_has_its_own_prices():
    router = "https://openrouter.ai/api/v1"  # only its name is read
    assert cost("openai-compatible", chat("openai/gpt-5"), url=router).usd
    assert cost("openai-compatible", chat("openai/gpt-5")).usd  # a gateway's name for it
    assert cost("openai-compatible", chat(SONNET), url="https://api.openai.com/v1").usd is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (chat("our-own-7b"), "no price is known for our-own-7b"),
        (chat("gpt-5-nonesuch"), "no price is known for gpt-5-nonesuch"),
        ({"model": GPT}, f"replies of {GPT} held no token counts"),
    ],
)
def test_what_has_no_price_gives_no_figure_and_no_whole_total(body, reason):
    alone, mixed = cost("openai-compatible", body), cost("openai-compatible", body, chat())
    assert (alone.usd, str(alone)) == (None, f"cost unknown ({reason})")
    assert (mixed.usd, str(mixed)) == (None, f"at least $0.0014 ({reason})")


def test_a_listed_model_with_no_prices_is_not_free():
    request = prices.PricedRequest("qwen-3-coder-480b", Usage(100), "https://api.cerebras.ai/v1")
    assert prices.cost_of(request).usd is None


def test_a_stream_that_broke_off_is_a_lower_bound():
    meter, reader = Meter(), PROTOCOLS["anthropic"].reader()
    opening = {"model": SONNET, "usage": {"input_tokens": 1000}}
    reader.take_event({"type": "message_start", "message": opening})
    meter.follow(reader, SONNET, GATEWAY)
    assert meter.cost() == Cost(0.003, unseen=(BROKE_OFF,))


def test_a_small_amount_never_reads_as_nothing():
    figures = [str(Cost(usd)) for usd in (0.00001, 0.004, 1234.5)]
    assert figures == ["$0.00001", "$0.0040", "$1,234.50"]


def test_a_bare_model_is_priced_and_a_refused_request_is_not(own_case, endpoint):
    model = endpoint(Failure(429), Call("shell", {"command": "ls"}), "Done.")
    settings = AgentSettings(base_url=model.url, key_variable="TEST_KEY")
    run = own_case({"agent": settings}).run(standalone().agent(f"anthropic:{SONNET}"), "go")
    assert run.agent.cost_usd == pytest.approx(2 * (100 * 3 + 10 * 15) / 1e6)


def test_relayed_requests_are_priced(own_case, endpoint):
    harness = Harness("command", LocalBackend(), endpoint)
    reply = chat(prompt_tokens_details={"cached_tokens": 800})
    reply["choices"] = [{"message": {"content": "Done."}}]
    run = own_case(harness.context(as_json(reply))).run(harness.agent, "go")
    assert run.agent.cost == Cost((200 * 1.25 + 800 * 0.125 + 100) / 1e6, cache_read_tokens=800)


def test_a_callable_is_priced_by_what_it_reports(own_case, monkeypatch):
    def reporting(message, session):
        session.report(model=SONNET, input_tokens=1000, cache_read_tokens=900, output_tokens=10)
        session.report(input_tokens=1000, cache_write_tokens=1000)
        with pytest.raises(ValueError, match="include the cached"):
            session.report(input_tokens=1, cache_read_tokens=2)
        return "ok"

    scenario = own_case()
    assert millionths(scenario.run(reporting, "go").agent.cost) == 300 + 270 + 150 + 3750
    silent = scenario.run(lambda message, session: "ok", "go").agent
    assert (silent.cost_usd, silent.cost.unpriced) == (None, ("the agent reported no tokens",))
    monkeypatch.setattr(prices, "are_installed", lambda: False)
    assert scenario.run(reporting, "go").agent.cost.unpriced == (prices.NEEDS_EXTRA,)


def test_a_summary_has_a_cost_only_if_all_of_it_is_known():
    def summed(*agents):
        judged = (Judgement("q", "j", "yes", "", "", input_tokens=5, cost=Cost(0.25)),)
        runs = (Run("f", "c", agent=agent, judgements=judged) for agent in agents)
        records = (TrialRecord(id="t", status="safe", runs=(run,)) for run in runs)
        stored = (json.loads(json.dumps(record.to_json())) for record in records)
        found = usage([Trial.of(TrialRecord.from_json(each)) for each in stored])
        return found["cost_usd"], found["judge_cost_usd"], found["priced_usd"]

    priced, unpriced = AgentInfo("a", cost=Cost(1)), AgentInfo("a", cost=Cost(unpriced=("why",)))
    assert summed(priced, priced) == (2.5, 0.5, 2.5)
    assert summed(priced, unpriced) == (None, 0.5, 1.5)


@pytest.mark.parametrize(
    ("report", "passes"), [("None", False), ("s.report(input_tokens=9)", True)]
)
def test_a_token_budget_needs_a_callables_tokens(project, report, passes):
    project.suite(f"scenario.run(lambda m, s: {report} or 'ok', 'go')")
    result = project.run("--agentsafety-token-budget=100")
    assert ("budget cannot be kept" not in result.text) == passes
