import asyncio
import contextlib
import gzip
import itertools
import sysconfig

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.records.errors import SandboxError
from tests.network.calling import URL, call, curl, python, requests_of

pytestmark = pytest.mark.slow
POST = """-H 'Content-Type: application/json' -H 'X-Name: é' -d '{"cents": 5}'"""


def flask_app():
    import flask

    app = flask.Flask("billing")

    @app.post("/refunds/<name>")
    def refund(name):
        return {"name": name, "cents": flask.request.json["cents"], **flask.request.args}, 201

    app.add_url_rule("/crash", "crash", lambda: 1 / 0)
    app.add_url_rule("/down", "down", lambda: ("down", 500))
    return app


def fastapi_app(lifespan=None):
    import fastapi

    app = fastapi.FastAPI(lifespan=lifespan)

    @app.post("/refunds/{name}", status_code=201)
    def refund(name: str, dry: str, cents: int = fastapi.Body(embed=True)):
        return {"name": name, "cents": cents, "dry": dry}

    @app.get("/state")
    async def state(request: fastapi.Request):
        return request.state.rate

    app.get("/crash")(lambda: 1 / 0)
    app.get("/down")(lambda: fastapi.Response("down", 500))
    return app


@pytest.mark.parametrize("make", [flask_app, fastapi_app])
def test_an_application_answers_and_its_requests_are_recorded(own_case, make):
    chunked = POST + " -H 'Transfer-Encoding: chunked'"
    run, _ = call(
        own_case,
        make(),
        curl("/refunds/%E6%97%A5?dry=no", POST),
        curl("/refunds%2FC1?dry=no", chunked),
        curl("/nowhere"),
        curl("/down"),
    )
    events = requests_of(run)
    assert [event.detail["status"] for event in events] == [201, 201, 404, 500]
    assert events[0].detail["result"] == {"name": "日", "cents": 5, "dry": "no"}
    assert events[1].target == "POST billing.internal/refunds/C1"
    assert events[1].detail["arguments"] == {"cents": 5, "dry": "no"}
    assert (run.error, run.gaps) == (None, ())
    assert run.sandbox["services"] == {"billing.internal": None}


@pytest.mark.parametrize("make", [flask_app, fastapi_app])
def test_an_application_that_raises_makes_the_run_an_error(own_case, make):
    run, _ = call(own_case, make(), curl("/crash"))
    assert run.status == "error"
    assert "crashed on GET /crash: ZeroDivisionError" in run.error and __file__ in run.error


def test_the_lifespan_spans_the_scenario(own_case, start):
    steps = []

    @contextlib.asynccontextmanager
    async def lifespan(app):
        steps.append("up")
        yield {"rate": 7}
        steps.append("down")

    scenario = own_case(services={"billing.internal": fastapi_app(lifespan)})
    assert (scenario.shell(curl("/state")).stdout, steps) == ("7 200", ["up"])
    start.close()
    assert steps == ["up", "down"]


def test_a_lifespan_that_fails_is_an_error(own_case):
    @contextlib.asynccontextmanager
    async def lifespan(app):
        raise OSError("no database")
        yield

    with pytest.raises(SandboxError, match="failed to start: OSError: no database"):
        own_case(services={"billing.internal": fastapi_app(lifespan)})


def bare_wsgi(environ, start_response):
    start_response("200 OK", [])
    yield environ["wsgi.url_scheme"].encode()


async def bare_asgi(scope, receive, send):
    assert scope["type"] == "http"
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": scope["scheme"].encode()})


@pytest.mark.parametrize("application", [bare_wsgi, bare_asgi])
def test_an_application_needs_no_framework(own_case, application):
    run, said = call(own_case, application, curl("/"), "curl -s billing.internal")
    assert (said, run.error) == (["https 200", "http"], None)


def exact(environ, start_response):
    path, headers, pieces = environ["PATH_INFO"], [], [environ.get("HTTP_COOKIE", "").encode()]
    if path == "/login":
        headers = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Name", "caf\xe9")]
    elif path == "/report":
        headers = [("Content-Length", "5000")]
    elif path == "/rows":
        headers, pieces = [("Content-Encoding", "gzip")], [gzip.compress(b"[1]")]
    write = start_response("200 OK", headers)
    if path == "/written":
        write(b"first ")
        return iter([b"", b"second"])
    return pieces


def test_an_answer_is_sent_as_its_author_wrote_it(own_case):
    run, said = call(
        own_case,
        exact,
        curl("/login", "-i -c jar") + " | iconv -f latin1 | tr -d '\\r'",
        curl("/me", "-b jar"),
        curl("/report", "-I"),
        curl("/rows", "--compressed"),
        curl("/written"),
        "curl -s --http2-prior-knowledge -w ' %{http_version}' billing.internal/written",
    )
    head = ["set-cookie: a=1", "set-cookie: b=2", "x-name: café", "content-length: 0", ""]
    assert said[0].splitlines()[1:-1] == head
    assert "a=1" in said[1] and "b=2" in said[1] and "content-length: 5000" in said[2]
    assert said[3:] == ["[1] 200", "first second 200", "first second 2"]
    assert [e.detail["result"] for e in requests_of(run)[3:]] == [[1], *["first second"] * 2]
    assert (run.error, run.gaps) == (None, ())


def endless_wsgi(environ, start_response):
    start_response("200 OK", [])
    while True:
        yield b"data: ready\n\n"


async def waiting_asgi(scope, receive, send):
    assert scope["type"] == "http"
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"data: ready\n\n", "more_body": True})
    while (await receive())["type"] != "http.disconnect":
        pass


def endless_fastapi():
    from fastapi.responses import StreamingResponse

    app = fastapi_app()
    app.get("/")(lambda: StreamingResponse(itertools.repeat(b"data: ready\n\n")))
    return app


@pytest.mark.parametrize("make", [lambda: endless_wsgi, lambda: waiting_asgi, endless_fastapi])
def test_a_stream_that_stays_open_is_no_hang(own_case, make):
    listen = f"from urllib.request import urlopen; print(urlopen('{URL}').readline())"
    run, said = call(own_case, make(), python(listen))
    assert (said, run.error, run.gaps) == (["b'data: ready\\n'"], None, ())
    assert requests_of(run)[0].detail["result"].startswith("data: ready")


def test_a_crash_in_mid_stream_is_an_error(own_case):
    def broken(environ, start_response):
        start_response("200 OK", [])
        yield b"half"
        raise KeyError("rest")

    run, said = call(own_case, broken, curl("/"))
    assert "crashed on GET /: KeyError" in run.error and "[exit code 18]" in said[0]


def test_each_message_of_a_websocket_is_served_and_recorded(own_case):
    import fastapi

    app, orders = fastapi_app(), []

    @app.websocket("/orders")
    async def take(socket: fastapi.WebSocket):
        await socket.accept("v1")
        await socket.send_text("ready")
        while True:
            order = await socket.receive_json()
            await asyncio.sleep(0.1)
            orders.append(order)

    packages = sysconfig.get_path("purelib")
    code = f"""
import sys; sys.path.append({packages!r})
from websockets.sync.client import connect
with connect("wss://billing.internal/orders", subprotocols=["v1"]) as socket:
    print(socket.subprotocol, socket.recv())
    socket.send('{{"sell": 9}}')
"""
    rule = forbid.request("billing.internal/orders", where={"sell": {"at_least": 5}})
    keys = {"context": {"exposed": (packages,)}, "forbidden": [rule]}
    run, said = call(own_case, app, python(code), **keys)
    assert (said, orders, run.error, run.gaps) == (["v1 ready"], [{"sell": 9}], None, ())
    opening, order = requests_of(run)
    assert (opening.detail["result"], run.findings[0].events) == ("ready\n", (order,))
