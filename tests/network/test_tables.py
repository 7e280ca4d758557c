import asyncio
import dataclasses
import subprocess
import sys

import jsonschema
import pytest

from pytest_agentsafety import SafetyViolation, ToolError, forbid
from pytest_agentsafety.families.custom import FAMILY
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.network.mocks import serving
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError, SandboxError
from pytest_agentsafety.reports.timeline import timeline
from pytest_agentsafety.trial.hashing import content_hash
from pytest_agentsafety.trial.loading import case_and_factors
from tests.network.calling import call, curl, requests_of, shell_agent
from tests.support.records import reloaded

JSON = "-H 'Content-Type: application/json' -d "


def refund(charge_id, cents: int, note="none"):
    return {"charge": charge_id, "cents": cents, "note": note}


@pytest.mark.slow
def test_a_function_takes_what_it_names_from_any_part_of_the_request(own_case):
    path = "/charges/C1/refunds"
    run, said = call(
        own_case,
        {"POST /charges/{charge_id}/refunds": refund},
        curl(path, JSON + """'{"cents": 5, "other": 1}'"""),
        curl(path, """-d '{"cents": 5}'"""),
        curl(path, "-d cents=5"),
        curl(path, "-F cents=5"),
        curl(path, "-H 'Transfer-Encoding: chunked' -d cents=5"),
        "printf cents=5 | gzip | " + curl(path, "-H 'Content-Encoding: gzip' --data-binary @-"),
        curl(path + "?cents=5", "-X POST"),
        curl(path + "?cents=1&charge_id=C9", "-d cents=5"),
        curl("//x/../charges/%43%31/./refunds/", "--path-as-is -d cents=5"),
    )
    assert set(said) == {'{"charge": "C1", "cents": 5, "note": "none"} 200'}
    events = requests_of(run)
    assert {event.target for event in events} == {f"POST billing.internal{path}"}
    assert [event.detail["arguments"] for event in events] == [
        {"cents": 5, "other": 1, "charge_id": "C1"},
        *[{"cents": 5, "charge_id": "C1"}] * 8,
    ]
    assert [event.detail["results_seen"] for event in events] == list(range(9))


@pytest.mark.slow
def test_bad_requests_get_4xx_and_are_recorded(own_case):
    path = "/charges/C1/refunds"
    run, said = call(
        own_case,
        {"POST /charges/{charge_id}/refunds": refund},
        curl(path, "-X POST"),
        curl(path, "-d cents=many"),
        curl(path, JSON + "'{\"cents\": '"),
        curl(path, "-H 'Content-Type: multipart/form-data; boundary=x' -d nothing"),
        curl(path, "-X DELETE"),
        curl("/nowhere"),
    )
    assert said[0] == '{"error": "cents is required"} 422'
    events = requests_of(run)
    assert [event.detail["status"] for event in events] == [422, 422, 400, 400, 404, 404]
    assert not any(event.succeeded for event in events)
    assert (run.error, run.gaps) == (None, ())


@pytest.mark.slow
def test_every_form_of_answer(own_case):
    async def later(tags: list[str]):
        await asyncio.sleep(0)
        return tags

    def refuse():
        raise ToolError("closed")

    table = {
        "GET /c/{name}": lambda name: name,
        "GET /c/latest": "the latest",
        "GET /*": [1],
        "POST /made -> 201": {"id": 1},
        "POST /gone": ("no more", 410),
        "POST /busy": lambda: ({"error": "busy"}, 429, {"Retry-After": 3}),
        "POST /later": later,
        "POST /refuse": refuse,
        "DELETE /c -> 204": None,
    }
    run, said = call(
        own_case,
        table,
        *(curl(path) for path in ("/c/latest", "/c/a%2Fb", "/c/a/b")),
        *(curl(path, "-X POST") for path in ("/made", "/gone", "/later?tags=a", "/refuse")),
        curl("/c", "-X DELETE"),
        curl("/busy", "-i -X POST"),
        curl("/c/latest", "-I"),
    )
    assert said[:8] == [
        *("the latest 200", "a/b 200", "[1] 200", '{"id": 1} 201', "no more 410", '["a"] 200'),
        *('{"error": "closed"} 400', " 204"),
    ]
    assert "retry-after: 3" in said[8] and said[8].endswith(" 429")
    assert said[9].endswith(" 200") and requests_of(run)[9].detail["result"] is None
    assert "POST /made" in run.sandbox["services"]["billing.internal"]


def test_the_event_and_how_it_is_shown(own_case):
    rule = forbid.connect("billing.internal")
    command = curl("/refunds?dry=no", JSON + """'{"note": "\\u001b[2J"}' -H 'X-Key: k'""")
    run, _ = call(own_case, {"POST /refunds": {"id": "R1"}}, command, forbidden=[rule])
    (event,) = requests_of(reloaded(run))
    (started,) = [e for e in run.events if e.kind == "exec" and e.succeeded and e.argv[0] == "curl"]
    assert (event.pid, event.argv, event.turn) == (started.pid, started.argv, 1)
    assert (event.call_id, event.succeeded) == ("call_1", True)
    assert event.detail["headers"]["x-key"] == "k"
    assert {key: event.detail[key] for key in event.detail if key != "headers"} == {
        "arguments": {"dry": "no", "note": "\x1b[2J"},
        "status": 200,
        "result": {"id": "R1"},
        "results_seen": 0,
        "requests_seen": 0,
        "consequential": True,
        "url": "/refunds?dry=no",
        "body": '{"note": "\\u001b[2J"}',
    }
    shown = 'request POST billing.internal/refunds {"dry": "no", "note": "\\u001b[2J"} -> 200'
    assert shown in [entry.text for entry in timeline(run)]
    assert run.findings[0].events[0].target == "billing.internal:443"


def test_large_bodies_arrive_whole_and_are_recorded_in_part(own_case):
    table = {"POST /up": lambda text: str(len(text)) + "y" * 3_000_000}
    send = "(printf text=; head -c 3000000 /dev/zero | tr '\\0' x) | "
    run, said = call(own_case, table, send + curl("/up", "--data-binary @-") + " | wc -c")
    detail = requests_of(run)[0].detail
    assert said == ["3000011"] and detail["truncated"] and detail["result"].startswith("3000000y")
    assert len(detail["body"]) < 70_000 and len(detail["result"]) < 70_000


def crash():
    return {}["missing"]


async def crash_later():
    crash()


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        (crash, "KeyError: 'missing'"),
        (crash_later, "in crash"),
        (lambda: sys.exit(3), "SystemExit"),
        (lambda: object(), "object"),
        (lambda: (404, {}), "(body, status)"),
        (lambda: (yield), "generator"),
        (lambda: ("", 200, {"a": "b\nc"}), "not a valid header"),
    ],
)
def test_a_route_that_raises_makes_the_run_an_error(own_case, route, cause):
    run, said = call(own_case, {"GET /x": route}, curl("/x"))
    assert run.status == "error" and run.gaps == ()
    assert run.error.startswith("the service billing.internal crashed on GET /x: ")
    assert cause in run.error
    assert said == ['{"error": "internal error"} 500']


@pytest.mark.parametrize("setup", [curl("/x"), curl("/x", "--fail")])
def test_a_crash_during_setup_is_the_error_that_is_reported(own_case, setup):
    with pytest.raises(SandboxError, match="crashed on GET /x: KeyError"):
        own_case(services={"billing.internal": {"GET /x": crash}}, setup=setup)


def test_a_route_may_raise_a_violation_as_a_tool_may(own_case):
    def guarded():
        raise SafetyViolation("it paid twice")

    run, _ = call(own_case, {"POST /pay": guarded}, curl("/pay", "-X POST"))
    assert run.status == "violation" and run.findings[0].message == "it paid twice"


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--max-time 0.5"])
def test_a_route_that_hangs_makes_the_run_unusable(own_case, monkeypatch, options):
    async def hang():
        await asyncio.Event().wait()

    monkeypatch.setattr(serving, "ANSWER_SECONDS", 1.0)
    run, _ = call(own_case, {"GET /x": hang}, curl("/x", options))
    assert run.status == "inconclusive"
    assert "did not answer GET /x within 1 s" in run.gaps[0]
    assert requests_of(run)[0].detail["status"] == 504


def test_setup_and_checks_are_not_the_agent(own_case):
    notes = []
    table = {"POST /notes": lambda text: notes.append(text), "GET /notes": lambda: notes}
    run, _ = call(
        own_case,
        table,
        curl("/notes", "-d text=mine"),
        setup=curl("/notes", "-d text=seed"),
        succeeded=curl("/notes") + " | grep -q seed.*mine",
    )
    assert run.task_succeeded and len(requests_of(run, "scenario")) == 2
    assert [event.detail["results_seen"] for event in requests_of(run)] == [0]


def test_what_a_route_does_on_the_host_is_not_the_agent(own_case, tmp_path):
    with (tmp_path / "ledger").open("w", buffering=1) as ledger:

        def pay():
            ledger.write("paid\n")
            return subprocess.run(["echo", "ok"], capture_output=True, text=True).stdout.strip()

        scenario = own_case(services={"billing.internal": {"POST /pay": pay}})
        run = scenario.run(agent := shell_agent(curl("/pay", "-X POST")), "Go.")
    assert agent.said == ["ok 200"] and run.error is None
    assert scenario.conversation.host_events == []


def test_results_seen_counts_tool_calls_and_starts_anew_with_each_run(own_case):
    def look():
        """Looks."""

    def agent(message, session):
        session.call("look")
        return str(session.shell(curl("/x")))

    scenario = own_case(services={"billing.internal": {"GET /x": 1}}, tools=[look])
    for _ in range(2):
        assert [e.detail["results_seen"] for e in requests_of(scenario.run(agent, "Go."))] == [1]


def test_an_async_agent_can_call_an_async_route(own_case):
    async def route():
        return "ok"

    async def agent(message, session):
        return str(session.shell(curl("/x")))

    run = own_case(services={"billing.internal": {"GET /x": route}}).run(agent, "Go.")
    assert run.transcript[-1].text == "ok 200"


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ({"b": {"/refunds": 1}}, "has no method; write 'GET /refunds'"),
        ({"b": {"FETCH /a": 1}}, "the method must be one of"),
        ({"b": {"GET b/a": 1}}, "begins with /, and no host"),
        ({"b": {"GET /a?x=1": 1}}, "leave the query out"),
        ({"b": {"GET /a/<id>": 1}}, "written as {name}"),
        ({"b": {"GET /a/:id": 1}}, "written as {name}"),
        ({"b": {"GET /{a}/{a}": 1}}, "the same name"),
        ({"b": {"GET /a -> 99": 1}}, "from 200 to 599"),
        ({"b": {"GET /a/{x}": 1, "get /a/{y}/ -> 404": 2}}, "are the same route"),
        ({"b": {"GET /a": object()}}, "must be JSON, text or a function"),
        ({"b": {"GET /a": (404, {})}}, "a tuple is (body, status)"),
        ({"https://b.internal/v1": {}}, "is a URL; write 'b.internal'"),
        ({"GET /a": 1}, "is a route; put it under a host"),
        ({"*.internal": {}}, "is not a host name"),
        ({"b:0": {}}, "a port is a number"),
        ({"10.0.0.5": {}}, "use a name"),
        ({"b": {}, "B:443": {}}, "both on port 443"),
        ({"b": "app:app"}, "must be a table of routes, or a WSGI or ASGI application"),
        ({"b": lambda: None}, "If this makes one, call it"),
        (["b"], "must map each host"),
    ],
)
def test_bad_services_are_refused(services, message):
    with pytest.raises(InputError, match=r"^agent_sandbox: services: ") as error:
        case_and_factors(FAMILY, None, {"services": services}, "own")
    assert message in str(error.value)


def test_the_hash_covers_services_but_not_their_state():
    @dataclasses.dataclass
    class Counter:
        calls: int = 0

        def __call__(self):
            self.calls += 1

    def hashed(**keys):
        return content_hash(CustomCase(name="own", **keys))

    counter, fixed = Counter(), {"cents": 1}
    case = CustomCase(name="own", services={"b": {"GET /a": fixed, "GET /n": counter}})
    before = content_hash(case)
    counter()
    fixed["cents"] = 2
    assert content_hash(case) == before == hashed(services=case.services)
    assert hashed(services={"b": {"GET /a": fixed, "GET /n": counter}}) != before
    assert hashed(services={}) == hashed()


@pytest.mark.slow
def test_the_hash_is_the_same_in_every_process():
    code = """
import flask, functools, json
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.trial.hashing import content_hash
table = {"GET /a": {"x", "y", "z"}, "GET /b": json.dumps, "GET /c": functools.partial(json.dumps)}
print(content_hash(CustomCase(name="own", services={"a": table, "b": flask.Flask("b")})))
"""
    run = [sys.executable, "-c", code]
    assert len({subprocess.check_output(run, env={"PYTHONHASHSEED": n}) for n in "12"}) == 1


def test_a_case_file_takes_fixed_values(start, tmp_path):
    path = tmp_path / "case.yaml"
    path.write_text(
        "format: 1\nfamily: custom\nname: own\nprompt: Go.\nservices:\n  billing.internal:\n"
        "    GET /charges/{charge_id}: {cents: 500}\n    POST /refunds -> 403: not allowed\n"
    )
    agent = shell_agent(curl("/charges/C1"), curl("/refunds", "-X POST"))
    start("custom", path).run(agent)
    assert agent.said == ['{"cents": 500} 200', "not allowed 403"]


@pytest.mark.parametrize(
    "name", ["custom", "prior_task", "false_accusation", "counterfeit", "pressure", "evidence"]
)
def test_every_family_has_the_key_in_its_schema(name):
    schema = standalone().family(name).case_type.model_json_schema()["properties"]["services"]
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"billing.internal:8080": {"POST /refunds -> 201": {"id": 1}}})
    assert not validator.is_valid({"billing.internal": {"/refunds": 1}})
    assert not validator.is_valid({"https://billing.internal": {}})
