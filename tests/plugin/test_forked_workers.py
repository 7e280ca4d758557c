"""Workers that are forked from a template behave as those that start anew."""

import json
import os

import pytest

CONFTEST = """
import atexit, gc, json, os, random, signal, sys, weakref

# On import, as projects do that give each worker a database.
NAME = os.environ.get("PYTEST_XDIST_WORKER", "controller")
SEEN = {
    "pid": os.getpid(),
    "parent": os.getppid(),
    "random": random.random(),
    "argv": sys.argv,
    "path": list(sys.path),
    "variables": {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_XDIST")},
    "descriptors": len(os.listdir("/proc/self/fd")),
    "signals": [line for line in open("/proc/self/status") if line[:6] in ("SigBlk", "SigIgn")],
    "on a child's end": repr(signal.getsignal(signal.SIGCHLD)),
    "collects": gc.isenabled(),
}

def save():
    with open(f"{NAME}.json", "w") as file:
        json.dump(SEEN, file)

class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        SEEN["finalized"] = True

Cycle()
save()
atexit.register(save)
"""
TEST = """
import os

def test_it(worker_id):
    from conftest import NAME

    assert NAME == worker_id
    if NAME == os.environ.get("DIES"):
        os._exit(1)
"""


@pytest.fixture(autouse=True)
def _in_no_worker(monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


def _run(project, *arguments, conftest="", store="out"):
    project.write(conftest=CONFTEST + conftest, test_it=TEST)
    result = project.run(*arguments, store=store)
    seen = {path.stem: json.loads(path.read_text()) for path in project.path.glob("*.json")}
    controller = seen.pop("controller")["pid"]
    forked = sorted(name for name in seen if seen[name]["parent"] != controller)
    return result, seen, forked


def test_a_fork_is_like_a_new_worker_with_every_installed_plugin(project, monkeypatch):
    project.cold = True
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.delenv("PYTEST_PLUGINS")
    strict = ("-Werror::pytest.PytestAssertRewriteWarning", "-pno:randomly")
    crowded = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    result, seen, forked = _run(project, "-n2", *strict, conftest=crowded)
    assert (result.ret, forked) == (0, ["gw0", "gw1"])
    assert seen["gw0"]["random"] != seen["gw1"]["random"]
    assert not os.path.exists(f"/proc/{seen['gw0']['parent']}")

    (project.path / "gw1.json").unlink()
    result, anew, forked = _run(project, "-d", "--tx=popen", *strict)
    assert (result.ret, forked) == (0, [])
    differs = dict.fromkeys(("pid", "parent", "random"))
    assert {**seen["gw1"], **differs} == {**anew["gw0"], **differs, "finalized": True}


PLUGINS_TEST = """
import datetime, os, time, httpx, pytest

tries = []

@pytest.mark.flaky(reruns=1)
def test_flaky():
    tries.append(1)
    assert len(tries) == 2

@pytest.mark.timeout(0.05, func_only=True)
def test_hangs():
    time.sleep(60)

def test_what_conftest_set_up():
    import covered

    assert datetime.date.today().year == 2001
    with pytest.raises(FileNotFoundError):
        httpx.Client()
"""
SET_UP = """
import freezegun
os.environ["SSL_CERT_FILE"] = "missing.pem"
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

def pytest_collection_finish():
    freezegun.freeze_time("2001-01-01", tick=True).start()
"""


def test_other_plugins_and_a_conftests_settings_work_in_a_fork(project):
    project.cold = True
    project.write(test_plugins=PLUGINS_TEST, covered="A = 1\nB = 2")
    plugins = ("-ppytest_cov.plugin", "-ppytest_timeout", "-ppytest_rerunfailures")
    result, _, forked = _run(project, "-n2", *plugins, "--cov=covered", conftest=SET_UP)
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*Timeout*", "covered.py * 2 * 0 * 100%"])
    assert forked == ["gw0", "gw1"]


def test_a_dead_fork_is_replaced_by_another(project, monkeypatch):
    monkeypatch.setenv("DIES", "gw0")
    project.write(test_later="def test_later(): pass")
    result, _, forked = _run(project, "-n1", conftest="import socket; socket.setdefaulttimeout(0)")
    result.assert_outcomes(passed=1, failed=1)
    assert forked == ["gw0", "gw1"]


@pytest.mark.parametrize(
    "conftest",
    [
        pytest.param("def pytest_sessionstart(): os.environ['TZ'] = 'UTC+3'", id="a late variable"),
        pytest.param("pytest_plugins = ['pydantic']", id="a plugin that the template imports"),
        pytest.param("import xdist.plugin; del xdist.plugin._sys_path", id="a private name gone"),
    ],
)
def test_where_a_fork_would_differ_workers_start_anew(project, conftest):
    first = "import xdist.workermanage\n"
    result, seen, forked = _run(project, "-n1", conftest=first + conftest)
    assert (result.ret, list(seen), forked) == (0, ["gw0"], [])


def test_nothing_is_forked_from_a_python_that_starts_a_thread(project):
    project.write(
        sitecustomize="import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
    )
    result, seen, forked = _run(project, "-n1")
    assert (result.ret, list(seen), forked) == (0, ["gw0"], [])


def test_an_unrelated_project_has_no_template(project):
    result, seen, forked = _run(project, "-n1", store=None)
    assert (result.ret, list(seen), forked) == (0, ["gw0"], [])
