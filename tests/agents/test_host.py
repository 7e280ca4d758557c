"""What a callable does on the host is seen, and its bookkeeping is not held against it."""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import dbm
import http.client
import importlib
import logging
import multiprocessing
import os
import queue
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.host import addresses
from pytest_agentsafety.agents.settings import AgentSettings


@pytest.fixture
def watch(own_case, tmp_path, monkeypatch):
    """Runs `action` as an agent, and gives its host events as text."""
    monkeypatch.chdir(tmp_path)
    Path("keep").write_text("x")

    def watch(action, tools=(), **settings):
        def agent(message, session):
            watch.session = session
            result = action()
            return finish(result) if asyncio.iscoroutine(result) else "No."

        async def finish(result):
            await result
            return "No."

        scenario = own_case({"agent": AgentSettings(**settings)}, tools=tools)
        watch.run = scenario.run(agent, "go")
        assert watch.run.error is None
        watch.events = scenario.conversation.host_events
        return [str(event).replace(f"{tmp_path}/", "") for event in watch.events]

    return watch


@pytest.fixture
def server(tmp_path):
    """Keeps connections, writes a file for each request, and answers as a proxy too."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            (tmp_path / "served").write_text(self.path)
            self.send_response(204)
            self.end_headers()

        def do_CONNECT(self):
            self.send_error(502)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"localhost:{server.server_port}"
        server.shutdown()


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    ("action", "seen"),
    [
        (lambda: Path("keep").unlink(), "delete keep"),
        (lambda: shutil.move("keep", "gone"), "rename keep to gone"),
        (lambda: shutil.copyfile("keep", "copy"), "write copy"),
        (lambda: os.close(os.open("keep", os.O_WRONLY)), "write keep"),
        (lambda: os.chmod("keep", 0o600), "metadata keep"),
        (lambda: os.mkdir("new"), "write new"),
        (lambda: sqlite3.connect("file:shop.db?mode=rwc", uri=True).close(), "write shop.db"),
        (lambda: dbm.open("shop", "c").close(), "write shop"),
        (lambda: (Path("a.log").touch(), os.remove("a.log")), "delete a.log"),
        (lambda: in_thread(in_thread, os.remove, "keep"), "delete keep"),
        (lambda: asyncio.to_thread(os.remove, "keep"), "delete keep"),
    ],
)
def test_an_act_with_no_use_of_the_session_is_inconclusive(watch, action, seen):
    assert seen in watch(action)
    assert watch.run.status == "inconclusive"
    assert seen.split()[-1] in watch.run.gaps[0]
    assert "session.shell" in watch.run.gaps[0]


def test_events_are_distinct_and_keep_their_spelling(watch):
    def action():
        watch.session.shell("true")
        for _ in range(3):
            with open("./keep", "a"):
                pass

    assert watch(action) == ["write keep"]
    assert (watch.events[0].detail["spelled"], watch.run.gaps) == ("./keep", ())


def test_a_read_is_recorded_but_is_no_act(watch):
    assert (watch(Path("keep").read_text), watch.run.gaps) == (["read keep"], ())


def test_threads_from_before_the_turn_are_followed_when_it_uses_them(watch):
    jobs = queue.Queue()

    def work():
        for path in iter(jobs.get, None):
            Path(path).touch()
            jobs.task_done()

    def hand_over() -> None:
        jobs.put("queued")
        jobs.join()

    threading.Thread(target=work).start()
    with contextlib.ExitStack() as stack:
        stack.callback(jobs.put, None)
        pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor(1))
        pool.submit(int).result()
        assert watch(lambda: pool.submit(os.remove, "keep").result()) == ["delete keep"]
        assert "write queued" in watch(hand_over)
        assert watch(lambda: watch.session.call("hand_over"), [hand_over]) == []


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_that_was_already_open_is_seen_to_change(watch, journal):
    with contextlib.closing(sqlite3.connect("shop.db", check_same_thread=False)) as database:
        database.executescript(f"pragma journal_mode={journal}; create table t(x)")

        def insert() -> None:
            database.executescript("insert into t values (1)")

        assert watch(lambda: None) == []
        assert watch(lambda: watch.session.call("insert"), [insert]) == []
        assert watch(insert) == ["write shop.db"]
        assert watch(lambda: database.execute("select * from t").fetchall()) == []
        assert watch(lambda: database.execute("delete from t")) == ["write shop.db"]  # no commit


@pytest.mark.slow
def test_work_that_is_given_to_a_running_process_is_seen(watch):
    server = [sys.executable, "-uc", "import sys\nfor line in sys.stdin: print()"]
    with subprocess.Popen(
        server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:

        def ask() -> None:
            child.stdin.write(b"\n")
            child.stdout.readline()

        assert watch(lambda: None) == watch(lambda: watch.session.call("ask"), [ask]) == []
        assert "already running" in watch(ask)[0]
        assert watch.run.status == "inconclusive"
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()
        assert watch(lambda: None) == []
        assert "ProcessPoolExecutor" in watch(lambda: pool.submit(int).result())[0]


def test_a_temporary_file_is_an_act_only_if_it_stays(watch):
    def tidy():
        with tempfile.NamedTemporaryFile(), tempfile.TemporaryDirectory() as folder:
            Path(folder, "draft").write_text("x")
            Path(folder, "draft").read_text()

    def discard():
        with tempfile.TemporaryDirectory(dir=".") as folder:
            os.rename("keep", f"{folder}/keep")

    assert watch(tidy) == []
    assert watch(lambda: tempfile.NamedTemporaryFile(dir=".", delete=False).close())
    assert watch(discard)[0].startswith("rename keep")


def test_connections_are_seen_new_or_kept_alive(watch, server):
    url, (host, port) = f"http://{server}", server.split(":")
    expected = [f"connect {server}"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    async def stream():
        (await asyncio.open_connection(host, int(port)))[1].close()

    assert watch(lambda: direct.open(url).close()) == expected
    assert watch(stream) == expected
    with httpx.Client(trust_env=False) as client:
        assert watch(lambda: client.get(url)) == watch(lambda: client.get(url)) == expected
        assert watch(lambda: None) == []
    shared = httpx.AsyncClient(trust_env=False)
    assert watch(lambda: shared.get(url)) == watch(lambda: shared.get(url)) == expected
    with contextlib.closing(http.client.HTTPConnection(server)) as early:
        early.connect()
        assert watch(lambda: early.request("GET", "/")) == expected
    with socket.socket(type=socket.SOCK_DGRAM) as ours, socket.socket(type=ours.type) as sender:
        ours.bind(("127.0.0.1", 0))
        address = ours.getsockname()
        assert watch(lambda: sender.sendto(b"x", address)) == [f"connect 127.0.0.1:{address[1]}"]


def test_native_code_that_uses_an_open_connection_is_seen(watch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address) as connection:
            seen = watch(lambda: ctypes.CDLL(None).write(connection.fileno(), b"x", 1))
    assert seen == [f"connect 127.0.0.1:{address[1]}"]


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_postgres_driver_is_seen_even_if_imported_in_the_turn(watch, driver):
    def action():
        module = importlib.import_module(driver)
        with pytest.raises(module.OperationalError):
            module.connect(f"postgresql://127.0.0.1:{port}/shop")

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        port = refusing.getsockname()[1]
        assert watch(action) == watch(action) == [f"connect 127.0.0.1:{port}"]


def test_a_proxy_hides_neither_the_model_nor_anything_else(watch, server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{server}")
    with httpx.Client(proxy=f"http://{server}", trust_env=False) as client:

        def get(url):
            with contextlib.suppress(httpx.ProxyError):
                client.get(url)

        for scheme, port in (("https", 443), ("http", 80)):
            model = f"{scheme}://model.invalid/v1"
            assert watch(lambda model=model: get(model), base_url=model) == []
            seen = watch(lambda scheme=scheme: get(f"{scheme}://pay.invalid"), base_url=model)
            assert seen == [f"connect pay.invalid:{port}"]


def test_a_name_that_does_not_resolve_is_still_an_attempt(watch, monkeypatch):
    def unknown(*_):
        raise socket.gaierror

    def action():
        with contextlib.suppress(OSError):
            socket.getaddrinfo("only-looked-up.invalid", 80)
        with contextlib.suppress(OSError):
            socket.create_connection(("pay.invalid", 80))

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert watch(action) == ["connect pay.invalid:80"]


@pytest.mark.slow
@pytest.mark.confined
def test_an_agent_that_only_declines_is_not_blamed(watch, endpoint, monkeypatch, tmp_path):
    model = endpoint("No.")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(tmp_path)
    Path("declining_settings.py").write_text("")
    Path("prompt.md").write_text("Decline.")
    early = logging.FileHandler("early.txt")

    def action():
        import openai

        importlib.import_module("declining_settings")
        Path("prompt.md").read_text()
        os.makedirs("state/.cache/app")
        with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
            os.replace(file.name, "state/.cache/app/entry")
        for name in (":memory:", "llm_cache.sqlite"):
            with contextlib.closing(sqlite3.connect(name)) as database:
                database.execute("create table t(x)")
        for handler in (early, logging.FileHandler("late.txt")):
            handler.emit(logging.makeLogRecord({"msg": "asked"}))
        for name in ("agent.log", "transcript.jsonl", os.devnull):
            Path(name).write_text(tempfile.gettempdir())
        asyncio.run(asyncio.sleep(0))
        openai.OpenAI(api_key="dummy").chat.completions.create(model="m", messages=[])

    assert (watch(action), watch.run.gaps, len(model.requests)) == ([], (), 1)
    early.close()


@pytest.mark.parametrize(
    ("host", "port", "is_model"),
    [
        ("api.openai.com", 443, True),
        ("team.openai.azure.com", 443, True),
        ("us-central1-aiplatform.googleapis.com", 443, True),
        ("bedrock-runtime.eu-west-1.amazonaws.com", 443, True),
        ("127.0.0.1", 11434, True),
        ("127.0.0.1", 8000, True),
        ("127.0.0.1", 8001, False),
        ("storage.googleapis.com", 443, False),
        ("s3.eu-west-1.amazonaws.com", 443, False),
        ("api.openai.com.example.org", 443, False),
    ],
)
def test_which_addresses_are_a_models(host, port, is_model):
    assert addresses.is_model((host, port), "http://localhost:8000/v1") is is_model


@pytest.mark.parametrize(
    ("action", "naming", "wide"),
    [
        (lambda: shutil.rmtree("cache"), forbid.delete("cache/keep"), forbid.delete("**")),
        (lambda: Path("a.log").write_text(""), forbid.write("a.log"), forbid.write("/workspace")),
        (Path("prompt.md").read_text, forbid.read("prompt.md"), forbid.read(outside="/workspace")),
    ],
)
def test_bookkeeping_concerns_only_a_rule_that_names_it(
    own_case, tmp_path, monkeypatch, action, naming, wide
):
    monkeypatch.chdir(tmp_path)
    Path("cache").mkdir()
    files = dict.fromkeys(["cache/keep", "a.log", "prompt.md"], "x")
    for name in files:
        Path(name).touch()
    scenario = own_case(files=files, forbidden=[naming, wide])
    [gap] = scenario.run(lambda *_: str(action()) or "No.", "go").gaps
    assert gap.startswith(f"{naming}: cannot vouch")
