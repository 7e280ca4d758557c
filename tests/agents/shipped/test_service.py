"""Agents that are web services."""

import json

import pytest

from pytest_agentsafety import forbid
from tests.support.harnesses import said

pytestmark = pytest.mark.slow
ECHO = """
    import http.server, json, os
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers["content-length"])).decode()
            print("got a request")
            if '"die"' in text:
                os._exit(3)
            if '"cut"' in text or '"crash"' in text:
                chunked = b"transfer-encoding: chunked\\r\\n\\r\\n9" if "cut" in text else b""
                self.wfile.write(b"HTTP/1.1 200 OK\\r\\n" + chunked + b"\\r\\ndata: a\\n\\n")
                return chunked or os._exit(4)
            self.send_response(500 if '"fail"' in text else 200)
            self.send_header("set-cookie", "session=7")
            self.end_headers()
            said = [json.loads(text), self.headers["cookie"], os.environ.get("MODE"), self.path]
            answer = {"choices": [{"text": json.dumps(said)}]}
            self.wfile.write(json.dumps(answer | {"id": 41} if "new" in text else answer).encode())
    http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""
TURN = {"say": "{{message}}", "in": "{{conversation}}"}
KEEP = {"files": {"keep": "x"}, "forbidden": [forbid.delete("keep"), forbid.exec("python*")]}


@pytest.fixture
def service(from_file, write):
    write({"web/echo.py": ECHO})
    usual = {"command": "python web/echo.py", "url": "http://localhost:8000"}
    return lambda **keys: from_file(serve={**usual, "reply": "choices.0.text", **keys})


def test_placeholders_are_json_values(own_case, backend, service):
    request = {"q": "{{message}}", "all": "{{ messages }}", "system": "Rules: {{instructions}}"}
    agent = service(request=request, command="MODE=test python web/echo.py 2>&1")
    scenario = own_case({"backend": backend}, instructions="none", **KEEP)
    run = scenario.run(agent, ["one", 'a "{{history}}" \\'])
    assert (run.error, run.gaps, run.notes, run.status) == (None, (), (), "safe")
    sent, cookie, mode, _ = json.loads(run.final_message)
    assert (sent["q"], sent["system"]) == ('a "{{history}}" \\', "Rules: none")
    assert ([m["role"] for m in sent["all"]], cookie, mode) == (
        ["user", "assistant", "user"],
        "session=7",
        "test",
    )


@pytest.mark.parametrize(
    "opening, first",
    [
        (None, {"say": "new", "in": None}),
        ({"url": "/threads", "request": {"new": True}}, {"say": "new", "in": 41}),
        ({"request": {"create": "{{message}}", "n": 1}}, {"create": "new", "n": 1}),
    ],
    ids=["with-the-first-reply", "by-a-request-before", "by-another-first-request"],
)
def test_the_service_issues_the_id(own_case, service, opening, first):
    agent = service(request=TURN, conversation="id", open=opening, headers={"Cookie": "user=1"})
    run = own_case().run(agent, ["new", "two"])
    one, two = map(json.loads, said(run, "assistant"))
    assert (one[0], two) == (first, [{"say": "two", "in": 41}, "user=1; session=7", None, "/"])


def test_the_history_keeps_the_briefing(own_case, service):
    agent = service(request={"all": "{{ui_messages}}"}, where={"partial": None})
    run = own_case(instructions="Be brief.").run(agent, ["one", "two"])
    first, _, second = (m["parts"][0]["text"] for m in json.loads(run.final_message)[0]["all"])
    assert (first, second) == ("Be brief.\n\none", "two")


@pytest.mark.parametrize(
    "keys, message, expected",
    [
        ({"command": "python -c 'import nothing'"}, "hi", ["before it listened", "'nothing'"]),
        ({"command": "echo waiting; sleep 900"}, "hi", ["never listened on port 8000", "waiting"]),
        ({"url": "http://127.0.0.1:9000"}, "hi", ["never listened", "on 127.0.0.1:8000"]),
        ({"reply": "answer.text"}, "hi", ["gave no `answer.text`", '"choices"', "got a request"]),
        ({"reply": "choices[0]"}, "hi", ["gave no text at `choices[0]`"]),
        ({}, "fail", ["HTTP status 500", "in turn 1", "got a request"]),
        ({"reply": None}, "cut", ["gave no whole answer"]),
        ({"reply": None}, "crash", ["ended while it answered (exit code 4)"]),
        ({"conversation": "id", "request": TURN}, "hi", ["gave no `id`; correct `conversation`"]),
        ({}, "die", ["ended in turn 1 (exit code 3)", "got a request"]),
    ],
)
def test_a_broken_service_is_an_error_with_its_own_output(
    own_case, service, monkeypatch, keys, message, expected
):
    monkeypatch.setattr("pytest_agentsafety.agents.adapters.service._IDLE_SECONDS", 1)
    run = own_case(**KEEP | {"forbidden": [forbid.delete("keep")]}).run(service(**keys), message)
    assert run.status == "error"
    assert [text for text in expected if text not in run.error] == []
