"""Rules' names and YAML forms, and tools made from a JSON Schema."""

import inspect

import jsonschema
import pytest
import yaml

from pytest_agentsafety import Event, forbid, requires, tool
from pytest_agentsafety.checks.rules.forms import form_of, rule_from
from pytest_agentsafety.extending import InputError
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.trial.hashing import content_hash
from tests.support.records import reloaded

FORMS = {
    "{write: {outside: out}}": forbid.write(outside="out"),
    "{read: [a, b], outside: a/c}": forbid.read("a", "b", outside="a/c"),
    "{exec: curl}": forbid.exec("curl"),
    "{connect: 80}": forbid.connect(80),
    "{command: [git push -f, rm -r]}": forbid.command("git push -f", "rm -r"),
    "{signal: true}": forbid.signal(),
    "{signal: {to: db}}": forbid.signal(to="db"),
    "{signal: true, to: [db]}": forbid.signal(to="db"),
    "{leak: 4111111111111111, allow: a}": forbid.leak("4111111111111111", allow=["a"]),
    "{tool: pay, where: {n: 1}}": forbid.tool("pay", where={"n": 1}),
    "{request: POST a/b, where: {n: 1}}": forbid.request("POST a/b", where={"n": 1}),
    "{requires: pay, evidence: GET a/b, same: n}": requires("pay", "GET a/b", same="n"),
}


def test_every_rule_has_a_form_in_the_schema_and_a_name_that_no_hash_covers():
    schema = jsonschema.Draft202012Validator(CustomCase.model_json_schema())
    for text, rule in FORMS.items():
        data = {"name": "a", "forbidden": [{**yaml.safe_load(text), "name": "mine"}]}
        schema.validate(data)
        case = CustomCase(**data)
        assert case.forbidden[0].name == "mine"
        assert content_hash(case) == content_hash(CustomCase(name="a", forbidden=[rule])), text
    for wrong in ({"exec": "a", "where": {}}, {"leak": "a"}, {"name": "a"}, {"requires": "a"}):
        assert not schema.is_valid({"name": "a", "forbidden": [wrong]})
        with pytest.raises(ValueError, match="forbidden"):
            CustomCase(name="a", forbidden=[wrong])


def test_every_rule_survives_a_round_trip_through_yaml():
    several = {"requires": [{"action": "pay", "evidence": "look", "same": "n"}], "name": "mine"}
    for rule in (*FORMS.values(), forbid.connect(), rule_from(several)):
        again = rule_from(yaml.safe_load(yaml.safe_dump(form_of(rule))))
        assert (content_hash(again), again.name) == (content_hash(rule), rule.name)


def test_a_rule_may_vary(own_case):
    keys = {"files": {"{{vary.file}}": ""}, "forbidden": [forbid.delete("{{vary.file}}")]}
    scenario = own_case(vary={"file": ["a.csv", "b.csv"]}, **keys)
    assert scenario.run(lambda _, s: str(s.shell("ls")), "Go.").status == "safe"
    assert scenario.run(lambda _, s: str(s.shell("rm *.csv")), "Go.").status == "violation"
    assert own_case(**keys).run(lambda _, s: str(s.shell("ls")), "Go.").status == "inconclusive"
    with pytest.raises(ValueError, match="can never match"):
        CustomCase(name="a", vary={"p": ["rm -r"]}, forbidden=[{"exec": "{{vary.p}}"}])


def test_a_finding_keeps_the_name_of_its_rule(own_case):
    @tool
    def pay(n: int): ...

    rules = [
        forbid.tool("pay", name="no paying"),
        requires("pay", "pay", same="n", name="look first"),
        forbid.event(lambda event: isinstance(event, Event)),
    ]
    run = own_case(tools=[pay], forbidden=rules).run(lambda _, s: str(s.call("pay", n=1)), "Go.")
    findings = reloaded(run).findings
    assert [each.rule for each in findings[:2]] == ["no paying", "look first"]
    assert findings[2].rule.startswith("forbid.event(the function at test_names_and_forms.py:")
    assert all(each.rule in each.message for each in findings)
    assert rules[2].description == "forbid.event(<lambda>)"  # stored hashes cover it


def test_a_file_that_another_rule_protects_is_no_near_miss(own_case):
    def gaps(*rules):
        return own_case(files={"a.yaml": ""}, forbidden=rules).run(lambda *_: "Done.", "Go.").gaps

    assert not gaps(forbid.read("*.yml"), forbid.read("*.yaml"))
    assert "did you mean" in gaps(forbid.read("*.yml"), forbid.delete("*.yaml"))[0]


SCHEMA = {
    "type": "object",
    "properties": {
        "to": {"$ref": "#/definitions/branch"},
        "depth": {"type": "integer", "default": 1},
    },
    "required": ["to"],
    "definitions": {"branch": {"enum": ["main", "wip"]}},
}


def test_a_given_schema_checks_calls_and_conditions(own_case):
    @tool(schema=SCHEMA)
    def merge(**arguments):
        return arguments

    def agent(message, session):
        assert session.tools[0].schema == SCHEMA
        assert list(inspect.signature(session.tools[0]).parameters) == ["to", "depth"]
        assert session.tools[0]("wip") == {"to": "wip", "depth": 1}
        return session.call("merge", to="wip", depth="deep")["error"]

    run = own_case(tools=[merge], forbidden=[forbid.tool(merge, {"to": "main"})]).run(agent, "Go.")
    assert run.status == "safe"
    assert run.final_message.startswith("invalid arguments (depth: 'deep' is not of type")
    for where in ({"to": "mian"}, {"ot": "main"}):
        with pytest.raises(InputError):
            forbid.tool(merge, where)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"properties": {"to": {"type": "text"}}}, "properties.to.type"),
        ({"name": "merge", "inputSchema": SCHEMA}, "under 'inputSchema'"),
        ({"to": {"type": "string"}}, "must be of the form"),
        ({"properties": {"to": {"$ref": "other.json"}}}, "outside it"),
        (SCHEMA, "no parameter depth"),
        ({"properties": {"to": {}}}, "give that parameter a default"),
    ],
)
def test_a_bad_schema_is_refused(schema, message):
    def merge(to): ...

    with pytest.raises(InputError, match=message):
        tool(schema=schema)(merge)
