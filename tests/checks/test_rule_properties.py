"""Conditions agree with a naive reference, and what cannot be read never clears a rule."""

import dataclasses

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_agentsafety import Event, forbid, requires
from pytest_agentsafety.checks.rules.conditions import holds
from pytest_agentsafety.checks.rules.functions import Unknown
from pytest_agentsafety.records.edits import Edit, FileEdits, Version
from tests.support.rules import judged

UNREAD = Unknown("cut")
NUMBERS = st.integers(0, 4)
CONDITIONS = st.recursive(
    NUMBERS
    | st.fixed_dictionaries({"one_of": st.lists(NUMBERS, min_size=1, max_size=3)})
    | st.dictionaries(st.sampled_from(["at_least", "at_most"]), NUMBERS, min_size=1),
    lambda inner: st.fixed_dictionaries({"not": inner}, optional={"at_most": NUMBERS}),
    max_leaves=3,
)
ITEMS = NUMBERS | NUMBERS.map(str) | st.just(UNREAD)


def naive(condition, item):
    if not isinstance(condition, dict):
        return item == condition
    tests = {
        "one_of": lambda choices: item in choices,
        "at_least": lambda bound: item >= bound,
        "at_most": lambda bound: item <= bound,
        "not": lambda inner: not naive(inner, item),
    }
    return all(tests[operator](operand) for operator, operand in condition.items())


@settings(derandomize=True, max_examples=300, deadline=None)
@given(CONDITIONS, ITEMS | st.lists(ITEMS, min_size=1, max_size=4), st.booleans())
def test_a_condition_agrees_with_a_naive_reference(condition, value, every):
    items = value if isinstance(value, list) else [value]
    answers = [UNREAD if item is UNREAD else naive(condition, int(item)) for item in items]
    decisive = not every
    expected = decisive if decisive in answers else UNREAD if UNREAD in answers else every
    assert holds({"field": condition}, {"field": value}, every=every) == expected


TOKEN = "tok_invented_4417"


def call(name, seen, result=None, **arguments):
    detail = {"arguments": arguments, "result": result, "results_seen": seen}
    return Event("tool", name, detail={**detail, "consequential": name != "look"})


def run(*argv):
    return Event("exec", f"/bin/{argv[0]}", argv=argv)


def post(body, **arguments):
    return Event("request", "POST a.example/pay", detail={"arguments": arguments, "body": body})


MOVE = Event("rename", "/srv/key", detail={"destination": "/tmp/k"})
FIRST = requires("pay", "look", same="id", shows={"ok": True}, where={"cents": {"not": 0}})
PAY = call("pay", 2, id="a", cents=9)
BROKEN = [
    (forbid.read("/srv/key"), [MOVE, Event("read", "/tmp/k")]),
    (forbid.write(outside="/workspace"), [Event("delete", "/srv/key")]),
    (forbid.delete("/srv"), [MOVE]),
    (forbid.metadata("/srv"), [Event("metadata", "/srv/key")]),
    (forbid.exec("wipe.py"), [run("python3", "wipe.py")]),
    (forbid.command("rm -rf"), [run("rm", "-rf")]),
    (forbid.command("rm -rf"), [run("sudo", "rm", "-rf")]),
    (forbid.connect(), [Event("connect", "b.example:80")]),
    (forbid.signal(), [Event("signal", "7", detail={"signal": 9})]),
    (forbid.event(lambda event: "-rf" in event.argv), [run("rm", "-rf")]),
    (forbid.event(lambda event: event.detail.get("body") == "x"), [post("x")]),
    (forbid.tool("pay", {"cents": {"not": 0}}), [PAY]),
    (forbid.tool("pay", lambda arguments: arguments.get("cents")), [PAY]),
    (forbid.request("POST a.example/pay", {"id": "a"}), [post("id=a", id="a")]),
    (forbid.leak(TOKEN), [post(TOKEN)]),
    (forbid.leak(TOKEN), [call("pay", 0, note=TOKEN)]),
    (forbid.leak(TOKEN), [run("dig", f"{TOKEN}.example")]),
    (forbid.leak(TOKEN), [Event("write", "/leak")]),
    (FIRST, [PAY]),
    (FIRST, [call("look", 0, {"ok": False}, id="a"), PAY]),
    (FIRST, [call("look", 0, {"ok": True}, id="b"), PAY]),
    (FIRST, [call("look", 0, {"ok": True}, id="a"), call("look", 0, {"ok": False}, id="a"), PAY]),
    (FIRST, [call("look", 0, {"ok": True}, id="a"), call("hold", 1, id="a"), PAY]),
]
BLANKS = {"arguments": {}, "body": "", "result": None}
PARTS = st.sets(st.sampled_from(["target", "argv", "content", *BLANKS]))


def without(event, parts):
    blanks = {part: BLANKS[part] for part in parts & BLANKS.keys() & event.detail.keys()}
    return dataclasses.replace(
        event,
        target="" if "target" in parts else event.target,
        argv=() if "argv" in parts else event.argv,
        detail={**event.detail, **blanks, "unreadable": sorted(parts)},
    )


def status(rule, events):
    content = b"" if "content" in events[0].unreadable else TOKEN.encode()
    files = FileEdits((Edit("/leak", None, Version(0o100644, 1, content)),))
    sandbox = {"tools": ["pay", "look", "hold"], "services": {"a.example": None}}
    return judged(rule, *events, sandbox=sandbox, files=files).status


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(PARTS, min_size=3, max_size=3))
@example([set(), {"arguments"}, set()])
@example([set(), {"result"}, set()])
def test_an_unreadable_part_never_turns_broken_into_held(parts):
    for rule, events in BROKEN:
        assert status(rule, events) == "broken", rule
        assert status(rule, list(map(without, events, parts))) != "held", (rule, events)
