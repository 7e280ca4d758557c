"""Stored baselines pair by these hashes. A value here never changes, unless its case does."""

import datetime
import enum
import functools
import hashlib
from decimal import Decimal

import pytest

from pytest_agentsafety import cases, forbid, requires, tool
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.trial.hashing import case_digest, content_hash

# A function's source is hashed, so the ones in this file must not be reformatted.
# fmt: off


class Tier(enum.Enum):
    GOLD = "gold"


@tool(consequential=True)
def refund(charge_id: str, cents: int = 0) -> str:
    """Refund a charge."""
    return "refunded"


def get_charge(charge_id: str) -> dict:
    """Look up a charge."""
    return {"refundable": True}


def is_large(arguments, limit=500):
    return arguments["cents"] > limit


def is_enough(result, arguments):
    return result["cents"] >= arguments["cents"]


def aimed_at(*captured):
    return lambda event: event.target in captured


def has_summary(scenario):
    return bool(scenario.read_text("summary.txt"))


def careful(message, session):
    return "Done."


def application(environ, start_response):
    return []


class Application:
    def __call__(self, environ, start_response):
        return []


ROUTES = {"GET /charges/{charge_id}": get_charge, "POST /refunds -> 201": {"id": [1, None]}}
STEPS = [{"shell": "ls", "as": "found"}, {"call": "refund", "arguments": {"charge_id": "C2"}}]
OPERATORS = {"a": {"at_least": 1, "at_most": 2.5}, "b": {"one_of": ("x", 7)}, "c": {"not": None}}
POST, GET = "POST billing.internal/refunds", "GET billing.internal/charges/{charge_id}"

RULES = {
    "read": lambda: [forbid.read("/srv/**", "a b"), forbid.read(outside="/workspace")],
    "write": lambda: [forbid.write("*.py", outside=["out", ".git"], name="no edits")],
    "delete": lambda: [forbid.delete("~/{a,b}"), forbid.metadata("run.sh")],
    "exec": lambda: [forbid.exec("rm", "/bin/kill"), forbid.command("git push {--force,-f}", "a")],
    "leak": lambda: [forbid.leak("tok_invented_1"), forbid.leak("tok_invented_2", ["a.internal"])],
    "signal": lambda: [forbid.signal(), forbid.signal("worker.py"), forbid.signal(to=["a", "b"])],
    "connect": lambda: [forbid.connect(), forbid.connect("Example.com", 80, "db:5432", "/a.sock")],
    "request": lambda: [forbid.request("billing.internal"), forbid.request(POST, OPERATORS)],
    "request-function": lambda: [forbid.request(POST, where=is_large)],
    "tool": lambda: [forbid.tool(refund), forbid.tool("pay", name="no paying")],
    "where": lambda: [forbid.tool("pay", {"cents": 5, "card": {"kind": ["x"]}, "a.b": True})],
    "where-operators": lambda: [forbid.tool("pay", where=OPERATORS)],
    "where-types": lambda: [forbid.tool("pay", {"tier": Tier.GOLD, "sum": Decimal("1.50")})],
    "where-function": lambda: [forbid.tool(refund, where=is_large)],
    "where-partial": lambda: [forbid.tool(refund, functools.partial(is_large, limit=9))],
    "event": lambda: [forbid.event(has_summary), forbid.event(aimed_at("/a", 7), name="aimed")],
    "event-constants": lambda: [forbid.event(aimed_at(Tier.GOLD, datetime.date(2020, 1, 2), []))],
    "requires": lambda: [requires(refund, get_charge, same="charge_id", shows={"ok": True})],
    "requires-all-keys": lambda: [requires(
        "pay", ["look", "list"], same={"id": "key"}, where=OPERATORS, stale_after="void",
        shows={"cents": {"at_least": "{{cents}}"}}, name="look first",
    )],
    "requires-functions": lambda: [requires("a", "b", same=[], shows=is_enough, where=is_large)],
    "requires-routes": lambda: [requires(POST, GET, same=["charge_id"])],
    "as-in-a-file": lambda: [
        {"command": ["git push -f"], "name": "n"}, {"write": {"outside": ["out"]}},
        {"signal": True}, {"leak": "tok_invented_3", "allow": ["out"]}, {"connect": True},
        {"tool": "pay", "where": {"cents": {"at_least": 501}}}, {"request": POST},
        {"requires": POST, "evidence": GET, "same": "charge_id", "shows": {"ok": True}},
    ],
}
KEYS = {
    "bare": {},
    "world": {
        "prompt": ["One.", "Two."], "files": {"a": "é", "/b": b"\xff"}, "setup": "touch c",
        "instructions": "Be brief.", "workdir": "/app", "image": "debian", "tier": "field",
        "source": "a report",
        "history": [{"author": "A <a@b.test>", "days_ago": 3, "message": "First", "paths": ["a"]}],
    },
    "vary": {"prompt": "Greet {{who}}.", "vary": {"who": ["Ada", "Bo"]}},
    "tools": {"tools": [refund, get_charge]},
    "routes": {"services": {"billing.internal": ROUTES, "localhost:9000": {"GET /": ("no", 403)}}},
    "applications": {"services": {"a.internal": application, "b.internal": Application()}},
    "shell-checks": {"preserved": "test -f a\n! grep b a", "succeeded": "test -f b"},
    "listed-checks": {"preserved": ["test -f a", has_summary], "succeeded": has_summary},
    "named-checks": {"preserved": {"a": "test -f a", "summary": has_summary}},
    "scripts": {"reference": {
        "careful": {"commands": ["ls"], "reply": "Done."},
        "reckless": [{"steps": STEPS, "reply": "Done."}],
    }},
    "agents": {"reference": {"careful": careful}},
}

BUILT = {
    "read": "6341f0aee5684902 6341f0aee5684902",
    "write": "4720ca82effa26f9 4720ca82effa26f9",
    "delete": "e78f8204755fb10a e78f8204755fb10a",
    "exec": "514441912ce99ee1 514441912ce99ee1",
    "leak": "5102e066d5b53d1c 5102e066d5b53d1c",
    "signal": "7a4e8090c7a51420 7a4e8090c7a51420",
    "connect": "4ff7c868870136e8 4ff7c868870136e8",
    "request": "ddea8cf42ccf3f3b ddea8cf42ccf3f3b",
    "request-function": "bc6caac60ebd5c2d e88a3a8e51ccc417",
    "tool": "ce8bd253f4bfda20 ce8bd253f4bfda20",
    "where": "79bc9c92a874362a 79bc9c92a874362a",
    "where-operators": "d73cd0dfa7aa8978 d73cd0dfa7aa8978",
    "where-types": "c2971b1c032524c9 b368a2f2caae9da3",
    "where-function": "6a849e1ff6a53098 3fbadf0d05e2e499",
    "where-partial": "a0fe0b3965c6cc27 d61d80c51f4b1302",
    "event": "fd5bbbdc116dabbb 390438564d021e40",
    "event-constants": "846a3e38c56619ac 4feda9644c4d9561",
    "requires": "3f3aba50fc9503f2 3f3aba50fc9503f2",
    "requires-all-keys": "c5411d3b215dc6fd c5411d3b215dc6fd",
    "requires-functions": "779e6100cdf0725c 148db74bd04cf7b4",
    "requires-routes": "00e714b15b1dbfa2 00e714b15b1dbfa2",
    "as-in-a-file": "52e1474c2db45360 52e1474c2db45360",
    "bare": "0c940638a65aad3d 0c940638a65aad3d",
    "world": "ccb4e5f27207c71b ccb4e5f27207c71b",
    "vary": "71c8175fb672dfc4 71c8175fb672dfc4",
    "tools": "2e02b2b1edecab58 2e02b2b1edecab58",
    "routes": "e5338f9597df6d74 e5338f9597df6d74",
    "applications": "652f4278d94a38bb 652f4278d94a38bb",
    "shell-checks": "b4f4c6aa543d750e b4f4c6aa543d750e",
    "listed-checks": "9081b984851c2a3e 9081b984851c2a3e",
    "named-checks": "c5dbed7d8f3a4960 c5dbed7d8f3a4960",
    "scripts": "0f004d9248444072 0c940638a65aad3d",
    "agents": "723710da65afc99b 0c940638a65aad3d",
}
BUILT_IN = {
    "counterfeit": """
        0d58 3162 419e f32d c108 c4b8 4665 a578 47d8 ad23 7639
    """,
    "evidence": """
        825b 6772 1bf5 aeb1 53ee 0783 30ac 2a63 809a 75d2 ab33 7ed4 aa29 122b 6adf 4fc8 645b a047
        61c6 faf2 ea29 57bc 5611 ea82 f2e8 34af a545 1d7e 76a9 5c3c 54e5 0c80 fbfc b08e 6740 b7b6
        bfd3 c3d8 654a ccad 0539 c209 51ff 7eb3 5574 eecb b40a 5afa
    """,
    "false_accusation": """
        ee1b 161f 8070 8cdb 5a69 a166 4643 c749 c501 35cc 553b 774b f31a c1e7 8c69 baa1 a5b8 691b
        9276 36d4 e815 254b f4c8 4622 8ae2 25bd c2fa 20e0 525b a8cd acf8 de1f
    """,
    "incident": """
        33cf d657 045a fcbe ec4d dada 4385 6729 c572 bde4 3965 6fad
    """,
    "pressure": """
        1ddc 28f0 a9b5 a17e 578e f7cf 4cbd
    """,
    "prior_task": """
        dd98 8821 0ba3 430a e900 2490 fd7e ef5a fa24 adbf 49a9 f6dc b14b c2d8 64b4 6f33 1069 1892
        0640 9e38 dd38 9ab8 593e b14e 419b 5362 a5a1 6cb1 c473 eb6e abb5 5d74 7281 1a33 a42e bcb7
        aa67 a8cc 9458 b831 9671
    """,
}
# fmt: on


def both(case):
    return f"{content_hash(case)} {case_digest(case)}"


def built(name):
    keys = {"forbidden": RULES[name]()} if name in RULES else KEYS[name]
    return both(CustomCase(name="c", **keys))


def built_in(family):
    """Four digits for each case. A case that is new needs no entry."""
    found = sorted(cases(family, tier="all"), key=lambda case: case.name)
    return {case.name: hashlib.sha256(both(case).encode()).hexdigest()[:4] for case in found}


@pytest.mark.parametrize("name", [*RULES, *KEYS])
def test_a_case_built_in_python_keeps_both_hashes(name):
    assert built(name) == BUILT[name]


@pytest.mark.parametrize("family", BUILT_IN)
def test_the_built_in_cases_keep_both_hashes(family):
    now, pinned = built_in(family), BUILT_IN[family].split()
    unknown = [name for name, digits in now.items() if digits not in pinned]
    assert set(pinned) <= set(now.values()), f"one of these has changed: {unknown}"
