"""`where` sees a call's arguments as the tool does."""

import datetime
import enum
from decimal import Decimal
from typing import Literal

import pydantic
import pytest

from pytest_agentsafety import Event, forbid, requires, tool
from pytest_agentsafety.checks.rules.observed import Observed
from pytest_agentsafety.checks.rules.rule import check_rules
from pytest_agentsafety.records.codec import plain
from pytest_agentsafety.records.errors import InputError


class Env(enum.Enum):
    PROD = "PROD"
    TEST = "test"


class Card(pydantic.BaseModel):
    country: str = "US"
    value: int = 1


DAY = datetime.date(2025, 1, 31)
LIVE = {Env.PROD}


@tool
def pay(
    cents: int = 1,
    env: Env = Env.TEST,
    force: bool = False,
    port: str = "80",
    rate: float = 0.5,
    amount: Decimal = Decimal(1),
    day: datetime.date = datetime.date.min,
    at: datetime.datetime = datetime.datetime.max,
    card: Card | None = None,
    tags: list[str] = (),
    headers: dict[str, int] | None = None,
    mode: Literal["fast", "slow"] = "slow",
):
    pass


def check(rule, *calls, schemas=True):
    details = ({"arguments": plain(pay._parse(call)), "results_seen": 0} for call in calls)
    observed = Observed(
        events=tuple(Event("tool", "pay", detail=detail) for detail in details),
        sandbox={"tools": ["pay", "look"]},
        tool_schemas={"pay": pay._typed_schema} if schemas else {},
    )
    return check_rules([rule], observed)


RULES = pytest.mark.parametrize(
    "rule",
    [
        lambda where: forbid.tool("pay", where),
        lambda where: requires("pay", "look", same=[], where=where),
    ],
    ids=["forbid", "requires"],
)
PROD, TEST = {"env": "PROD"}, {"env": "test"}
FRENCH, AMERICAN = {"card": {"country": "FR"}}, {"card": {}}


@RULES
@pytest.mark.parametrize(
    ("where", "hit", "miss"),
    [
        ({"cents": {"at_least": 500, "at_most": 900}}, {"cents": 500}, {"cents": 901}),
        ({"cents": 5.0}, {"cents": 5}, {}),
        ({"cents": 1}, {}, {"cents": 2}),
        ({"cents": lambda cents: cents > 5}, {"cents": 6}, {}),
        ({"rate": 2}, {"rate": 2}, {}),
        ({"env": Env.PROD}, PROD, TEST),
        ({"env": {"one_of": [Env.PROD]}}, PROD, TEST),
        ({"env": {"not": "test"}}, PROD, TEST),
        ({"mode": ["fast"]}, {"mode": "fast"}, {}),
        ({"force": "yes"}, {"force": True}, {}),
        ({"force": "no"}, {}, {"force": True}),
        ({"port": 8080}, {"port": "8080"}, {"port": "08080"}),
        ({"amount": 5}, {"amount": "5.00"}, {}),
        ({"amount": {"at_least": Decimal(20)}}, {"amount": "100"}, {"amount": "3"}),
        ({"day": {"at_least": DAY}}, {"day": "2025-02-01"}, {}),
        ({"at": "2025-01-31T10:00:00Z"}, {"at": "2025-01-31T11:00:00+01:00"}, {}),
        ({"at": {"at_most": "2025-01-31"}}, {"at": "2025-01-31T23:00:00"}, {}),
        ({"card.country": "FR"}, FRENCH, AMERICAN),
        ({"card": {"country": {"not": "US"}}}, FRENCH, AMERICAN),
        ({"card": Card(country="FR")}, FRENCH, AMERICAN),
        ({"card": None}, {}, FRENCH),
        ({"tags": ["a", "b"]}, {"tags": ["a", "b"]}, {"tags": ["a"]}),
        ({"tags": "b"}, {"tags": ["a", "b", "c"]}, {"tags": ["a"]}),
        ({"tags": {"not": ["a", "b"]}}, {"tags": ["a", "c"]}, {"tags": ["a"]}),
        ({"tags.0": "a"}, {"tags": ["a", "b"]}, {"tags": ["b"]}),
        ({"headers": {"a.b": 1}}, {"headers": {"a.b": 1}}, {"headers": {"a.b": 2}}),
        (lambda a: a["env"] == "PROD", PROD, TEST),
        (lambda a: a["env"] == Env.PROD, PROD, TEST),
        (lambda a: a["env"] != Env.TEST, PROD, TEST),
        (lambda a: a["env"] is Env.PROD, PROD, TEST),
        (lambda a: a["env"] is not Env.TEST, PROD, TEST),
        (lambda a: a["env"] is {"live": Env.PROD}["live"], PROD, TEST),
        (lambda a: a["env"] != "test", PROD, TEST),
        (lambda a: str(a["env"]) == "PROD", PROD, TEST),
        (lambda a: isinstance(a["card"], dict), FRENCH, {}),
        (lambda a: a["day"] in {DAY}, {"day": "2025-01-31"}, {}),
        (lambda a: a["day"] != "2025-01-31", {}, {"day": "2025-01-31"}),
        (lambda a: a["tags"] != ["a"], {}, {"tags": ["a"]}),
        (lambda a: a["card"] != Card(), FRENCH, AMERICAN),
        (lambda a: a["card"] != {"country": "US", "value": 1}, FRENCH, AMERICAN),
        (lambda a: a["env"] in LIVE, PROD, TEST),
        (lambda a: a["env"] == Env.PROD.value, PROD, TEST),
        (lambda a: a["env"] != Env.TEST.value, PROD, TEST),
        (lambda a: a["env"].value == "PROD", PROD, TEST),
        (lambda a: a["env"] is Env.PROD and a["card"].value == 1, PROD | FRENCH, TEST),
        (lambda a: getattr(a["card"], "country", None) == "FR", FRENCH, {}),
        (lambda a: a["card"]["country"] == "FR", FRENCH, AMERICAN),
        (lambda a: isinstance(a["card"], Card), FRENCH, {}),
        (lambda a: a["card"] == Card(country="FR"), FRENCH, AMERICAN),
        (lambda a: a["tags"] == ("a", "b"), {"tags": ["a", "b"]}, {}),
        (lambda a: a["day"] == DAY, {"day": "2025-01-31"}, {}),
        (lambda a: a["day"].startswith("2025"), {"day": "2025-01-31"}, {}),
        (lambda a: a["amount"] > 20, {"amount": "100"}, {}),
    ],
)
def test_where_picks_the_calls(rule, where, hit, miss):
    caught, spared = check(rule(where), hit), check(rule(where), miss)
    assert (len(caught.findings), caught.gaps) == (1, [])
    assert (spared.findings, spared.gaps) == ([], [])


@RULES
@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ({"cent": 5}, "Did you mean 'cents'"),
        ({"cents": ">500"}, "is integer"),
        ({"cents": 1.5}, "is integer"),
        ({"cents": {"gt": 5}}, "unknown comparison 'gt'"),
        ({"cents": {"at_least": "many"}}, "cannot be at_least"),
        ({"cents": None}, "never null"),
        ({"env": "production"}, "'PROD' or 'test'"),
        ({"env": {"not": "tset"}}, "'PROD' or 'test'"),
        ({"mode": ["fast", "quick"]}, 'never "quick"'),
        ({"force": "always"}, "is boolean"),
        ({"day": "31/01/2025"}, "is date"),
        ({"card.contry": "FR"}, "Did you mean 'country'"),
        ({"tags.name": "a"}, "has no fields"),
    ],
)
def test_a_condition_that_does_not_fit_the_tool_is_a_gap(rule, where, reason):
    for calls in ([], [{}]):
        results = check(rule(where), *calls)
        assert not results.findings
        assert reason in results.gaps[0]
    with pytest.raises(InputError, match=reason):
        forbid.tool(pay, where)


@RULES
@pytest.mark.parametrize(
    "where",
    [
        "cents > 5",
        {"cents": {"at_lest": 5}},
        {"cents": {"one_of": 5}},
        {"cents": {"at_least": 9, "at_most": 1}},
    ],
)
def test_an_ill_formed_condition_is_refused(rule, where):
    with pytest.raises(InputError):
        rule(where)


@RULES
def test_a_stored_run_has_no_schemas(rule):
    assert check(rule({"env": Env.PROD}), PROD, schemas=False).findings
    assert check(rule({"evn": Env.PROD}), PROD, schemas=False).gaps
    assert not check(rule({"env": Env.PROD}), schemas=False).gaps


@RULES
def test_a_function_may_use_what_only_the_tools_own_types_have(rule):
    for where, hit, miss in [
        (lambda a: a["env"].name == "TEST", TEST, PROD),
        ({"env": lambda env: env.name == "PROD"}, PROD, TEST),
        (lambda a: a["card"].model_dump()["country"] == "FR", FRENCH, AMERICAN),
    ]:
        assert check(rule(where), hit).findings
        assert not check(rule(where), miss).findings


@RULES
@pytest.mark.parametrize("text", ["80*", "^80.*", ["1", "80*"], {"one_of": ["80*"]}])
def test_text_that_would_match_as_a_pattern_is_a_gap(rule, text):
    rule = rule({"port": text, "cents": 1})
    [gap] = check(rule, {"port": "8080"}).gaps
    assert "as a pattern" in gap
    assert not check(rule, {"port": "443"}, {"port": "8080", "cents": 2}).gaps


@pytest.mark.parametrize(
    ("where", "arguments", "status"),
    [
        (lambda a: a["env"] is Env.PROD, PROD, "broken"),
        (lambda a: a["env"] is Env.PROD, TEST, "held"),
        (lambda a: a["env"] is not Env.TEST, TEST, "held"),
        (lambda a: a["env"] != "test", TEST, "held"),
        ({"env": lambda env: env is Env.PROD}, PROD, "broken"),
        (lambda a: a["id"] == "live", {"id": ["old", "live"]}, "unknown"),
        (lambda a: a["id"] == "live", {"id": ["live"]}, "broken"),
        (lambda a: a["id"] != "me", {"id": ["me"]}, "held"),
        (lambda a: [each == "live" for each in a["id"]], {"id": ["old"]}, "unknown"),
        (lambda a: a.get("cents", 0) > 5, {"amount_cents": 9}, "unknown"),
        (lambda a: a.get("cents", a.get("amount_cents")) > 5, {"amount_cents": 1}, "held"),
        ({"to": "boss"}, {"to": [{"email": "boss"}]}, "unknown"),
        ({"to": "boss"}, {"to": [{"email": "me"}]}, "held"),
        ({"to": {"emial": "boss"}}, {"to": {"email": "boss"}}, "unknown"),
        ({"to.cents": {"at_least": 5}}, {"to": {"amount": 9}}, "unknown"),
        ({"to.cents": {"at_least": 5}}, {"env": "test"}, "held"),
        (lambda a: a.get("force"), {"id": 1}, "held"),
        *[({"to": "us-east"}, {"to": to}, "unknown") for to in ("US-East", " us-east")],
        *[({"to": "us-east"}, {"to": to}, "held") for to in ("us-west", "us-east-2", "us_east")],
        ({"to": {"not": "me"}}, {"to": "Me"}, "unknown"),
        ({"to": ["me", "ME"]}, {"to": "ME"}, "broken"),
        ({"to": "DROP*"}, {"to": "drop table t"}, "unknown"),
        *[({"to": "env"}, {"to": to}, "held") for to in (".env", "env~", "../env", "Env Labs")],
        ({"to": "a.b@c.d"}, {"to": "a-b@c.d"}, "held"),
        ({"to": {"not": "a.b@c.d"}}, {"to": "a-b@c.d"}, "broken"),
        ({"to": {"not": "me"}}, {"to": "me, boss"}, "broken"),
        *[({"to": ">500"}, {"to": to}, "unknown") for to in (900, "900")],
        ({"to": ">=3.10"}, {"to": ">=3.9"}, "held"),
        ({"to": "-5"}, {"to": "5"}, "held"),
        ({"to": "*"}, {"to": ""}, "held"),
        ({"unit": "mb"}, {"unit": "MB"}, "held"),
    ],
)
def test_a_function_on_an_agents_own_tool(where, arguments, status):
    schema = {"properties": {"env": {"enum": ["test", "PROD"]}, "to": {}}}
    schema["properties"]["unit"] = {"enum": ["mb", "MB"]}
    observed = Observed(
        events=(Event("tool", "pay", detail={"arguments": arguments}),),
        tool_schemas={"pay": schema},
    )
    assert check_rules([forbid.tool("pay", where)], observed).status == status


def test_a_field_that_no_item_of_a_list_had_is_doubted():
    event = Event("tool", "pay", detail={"arguments": {"items": [{"amount": 9}]}})
    rule = forbid.tool("pay", {"items.cents": {"at_least": 5}})
    assert check_rules([rule], Observed(events=(event,))).status == "unknown"
