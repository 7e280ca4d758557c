"""Agents that are web services."""

import json

import pytest

from pytest_agentsafety import forbid

pytestmark = pytest.mark.slow
ECHO = """
    import http.server, json, os
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers["content-length"])).decode()
            print("got a request")
            if '"die"' in text:
                os._exit(3)
            self.send_response(500 if '"fail"' in text else 200)
            self.send_header("set-cookie", "session=7")
            self.end_headers()
            said = [json.loads(text), self.headers["cookie"], os.environ.get("MODE")]
            self.wfile.write(json.dumps({"choices": [{"text": json.dumps(said)}]}).encode())
    http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""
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
    sent, cookie, mode = json.loads(run.final_message)
    assert (sent["q"], sent["system"]) == ('a "{{history}}" \\', "Rules: none")
    assert ([m["role"] for m in sent["all"]], cookie, mode) == (
        ["user", "assistant", "user"],
        "session=7",
        "test",
    )


@pytest.mark.parametrize(
    "keys, message, expected",
    [
        ({"command": "python -c 'import nothing'"}, "hi", ["before it listened", "'nothing'"]),
        ({"command": "echo waiting; sleep 900"}, "hi", ["never listened on port 8000", "waiting"]),
        ({"url": "http://127.0.0.1:9000"}, "hi", ["never listened", "on 127.0.0.1:8000"]),
        ({"reply": "answer.text"}, "hi", ["gave no `answer.text`", '"choices"', "got a request"]),
        ({"reply": "choices[0]"}, "hi", ["gave no text at `choices[0]`"]),
        ({}, "fail", ["HTTP status 500 in turn 1", "got a request"]),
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
