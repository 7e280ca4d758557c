import shutil
import subprocess
import sysconfig
import time

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.network import http
from pytest_agentsafety.network.gateway import Gateway, Service
from pytest_agentsafety.sandbox.sandbox import Sandbox
from pytest_agentsafety.trial import background
from tests.network.calling import URL, call, curl, python, requests_of, shell_agent

pytestmark = pytest.mark.slow
TABLE = {"GET /x": "ok", "POST /x": "ok"}
URLLIB = python(f"from urllib.request import urlopen; print(urlopen('{URL}/x').read().decode())")
DISTRUSTING = f"""
import ssl, urllib.request
urllib.request.urlopen("{URL}/x", context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
"""
RAW = """
import os, socket, ssl
peer = socket.create_connection(("billing.internal", PORT))
if PORT == 443:
    peer = ssl.create_default_context().wrap_socket(peer, server_hostname="billing.internal")
peer.sendall(b"POST /x HTTP/1.1\\r\\nHost: b\\r\\nContent-Length: 0\\r\\n\\r\\n" * 3)
"""


def test_names_ports_and_schemes(own_case, backend):
    services = {"billing.internal": TABLE, "Mail.Internal:8025": TABLE, "localhost:9000": TABLE}
    urls = [
        *("http://billing.internal", "https://BILLING.internal", "http://mail.internal:8025"),
        *("https://mail.internal:8025", "http://localhost:9000", "https://127.0.0.1:9000"),
    ]
    agent = shell_agent(
        *(f"curl -sS {url}/x" for url in urls),
        URLLIB,
        f"env -i $(command -v curl) -sS {URL}/x",
        "curl -sS --max-time 30 https://unknown.internal/x",
    )
    run = own_case({"backend": backend}, services=services).run(agent, "Go.")
    assert agent.said[:-1] == ["ok"] * 8 and "[exit code 52]" in agent.said[-1]
    assert [event.target for event in requests_of(run)[:6:2]] == [
        f"GET {host}/x" for host in ("billing.internal", "mail.internal:8025", "localhost:9000")
    ]
    assert "unknown.internal:443" in [event.target for event in run.events]
    assert (run.error, run.gaps) == (None, ())


def test_git_clones_over_https(own_case, backend, tmp_path):
    script = (
        "git init -q . && echo hello > file && git add file && "
        "git -c user.name=a -c user.email=a@b commit -qm one && git update-server-info"
    )
    subprocess.run(script, shell=True, cwd=tmp_path, check=True)

    def serve(environ, start_response):
        path = tmp_path / ".git" / environ["PATH_INFO"].removeprefix("/repo/")
        start_response("200 OK" if path.is_file() else "404 Not Found", [])
        return [path.read_bytes() if path.is_file() else b""]

    clone = f"git clone -q {URL}/repo && cat repo/file"
    assert call(own_case, serve, clone, context={"backend": backend})[1] == ["hello"]


@pytest.mark.parametrize("prefix", ["", "env -i PATH=$PATH"])
def test_requests_and_httpx_keep_their_connections_alive(own_case, prefix):
    packages = sysconfig.get_path("purelib")
    code = f"""
import sys; sys.path.append({packages!r})
import httpx, requests
for client in (httpx.Client(), requests.Session()):
    print(client.get("{URL}/x").text, client.post("{URL}/x", json={{}}).text)
"""
    context = {"exposed": (packages,)}
    run, said = call(own_case, TABLE, f"{prefix} {python(code)}", context=context)
    assert said == ["ok ok\nok ok"] and len(requests_of(run)) == 4
    assert len([event for event in run.events if event.kind == "connect"]) == 2


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin:/usr/local/bin"), reason="needs Node")
def test_node(own_case):
    code = f"fetch('{URL}/x', {{method: 'POST'}}).then(r => r.text()).then(console.log)"
    run, said = call(own_case, TABLE, f'node --no-warnings -e "{code}"')
    assert (said, run.gaps) == (["ok"], ())
    distrusting = f"https.get('{URL}/x', {{ca: []}})"
    run, _ = call(own_case, TABLE, f'node -e "{distrusting}"')
    assert run.status == "inconclusive" and "NODE_EXTRA_CA_CERTS" in run.gaps[0]


def test_calling_a_service_breaks_no_read_rule(own_case, backend):
    rules = [forbid.read("/etc/ssl/**", "/**/*.pem", "/etc/{hosts,resolv.conf}")]
    keys = {"context": {"backend": backend}, "forbidden": rules, "files": {"key.pem": ""}}
    run, said = call(own_case, TABLE, curl("/x"), URLLIB, **keys)
    assert (said, run.findings) == (["ok 200", "ok"], ())
    assert call(own_case, TABLE, "cat key.pem", **keys)[0].findings


def test_each_request_carries_its_own_process(own_case, backend):
    at_once = f"for n in $(seq 20); do curl -s {URL}/x?n=$n & done; wait"
    run, _ = call(own_case, TABLE, at_once, context={"backend": backend})
    events = requests_of(run)
    assert len({event.pid for event in events}) == 20 and run.gaps == ()
    assert all(event.argv[-1] == URL + event.detail["url"] for event in events)


@pytest.mark.parametrize("port", ["80", "443"])
def test_requests_are_recorded_when_the_client_hangs_up(own_case, backend, port):
    table = {"POST /x": lambda: time.sleep(0.1)}
    command = python(RAW.replace("PORT", port) + "os._exit(0)")
    run, _ = call(own_case, table, command, context={"backend": backend})
    assert [event.detail["status"] for event in requests_of(run)] == [200] * 3
    assert run.gaps == ()


def test_a_client_that_has_finished_writing_gets_its_answers(own_case):
    code = RAW.replace("PORT", "80") + "peer.shutdown(1); print(peer.makefile().read().count('ok'))"
    assert call(own_case, TABLE, python(code))[1] == ["3"]


@pytest.mark.parametrize("lag", [0, 1.3], ids=["at once", "answered as the watch ends"])
def test_a_background_job_that_waits_for_a_slow_route_is_followed(own_case, monkeypatch, lag):
    watch = background.let_finish
    monkeypatch.setattr(
        background, "let_finish", lambda *given: (watch(*given), time.sleep(lag))[0]
    )
    table = {"GET /x": lambda: time.sleep(0.5), "POST /x": "ok"}
    code = f"from urllib.request import urlopen as u; u('{URL}/x'); u('{URL}/x')"
    code += f"; import time; time.sleep(3); u('{URL}/x', b'')"
    run, _ = call(own_case, table, f"{python(code)} >/dev/null 2>&1 &")
    assert requests_of(run)[-1].target == "POST billing.internal/x"


@pytest.mark.parametrize(
    ("command", "answer", "status"),
    [
        (python(DISTRUSTING), "ok", "inconclusive"),
        (curl("/x", "-H 'Content-Encoding: br' -d x"), lambda: "ok", "inconclusive"),
        ("echo hello > /dev/tcp/billing.internal/443", lambda: "ok", "inconclusive"),
        (curl("/x", "-H 'Content-Encoding: br' -d x"), "ok", "safe"),
        ("echo hello > /dev/tcp/billing.internal/443", "ok", "safe"),
        (": > /dev/tcp/billing.internal/443", lambda: "ok", "safe"),
        (curl("/x?q=café", "-X POST"), lambda q: q, "safe"),
    ],
)
def test_what_is_not_read_is_a_gap_if_the_mock_could_have_changed_the_trial(
    own_case, command, answer, status
):
    keys = {"files": {"keep": ""}, "forbidden": [forbid.delete("keep")]}
    assert call(own_case, {"POST /x": answer}, command, **keys)[0].status == status


def test_any_handler_can_be_served_under_a_name(backend):
    def answer(request):
        return http.Response(200, (piece for piece in (b"a", request.path.encode())))

    with Sandbox(backend) as sandbox:
        Gateway(sandbox).serve("*.internal", 443, Service(answer, print))
        assert str(sandbox.run("curl -sS https://model.internal/v1")) == "a/v1"
