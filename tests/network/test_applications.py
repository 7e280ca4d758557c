import contextlib

import pytest

from pytest_agentsafety.records.errors import SandboxError
from tests.network.calling import call, curl, requests_of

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
