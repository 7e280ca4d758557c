"""A cancelled job keeps what it saw, and resuming it continues the same experiment."""

import os
import signal
import subprocess
import sys

import pytest

from pytest_agentsafety.agents.project.digests import changed_files, file_digests
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.conformance.support import eventually
from tests.support.repositories import commit_all, write

CANCELLED = """
import time
from pytest_agentsafety import *

def agent(message, session):
    session.shell("rm keep")
    open("waiting", "w").close()
    time.sleep(600)

def test_it(agent_sandbox):
    agent_sandbox(files={"keep": ""}, forbidden=[forbid.delete("keep")]).run(agent, "go")
"""
SPENDS = """
import os, pytest
from pytest_agentsafety import *

@pytest.mark.trials(5)
def test_it(agent_sandbox, request):
    def agent(message, session):
        session.report(input_tokens=100)
        if request.node.name.endswith(os.environ["CRASH"] + "]"):
            raise RuntimeError("down")
        return session.shell("cat keep").stdout
    if request.node.name.endswith(os.environ["STOP"] + "]"):
        pytest.exit("cancelled")
    agent_sandbox(files={"keep": "x"}, forbidden=[forbid.delete("keep")]).run(agent, "go")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "send", "workers"),
    [
        ("SIGHUP", os.killpg, 0),
        ("SIGTERM", os.kill, 1),
        ("SIGTERM", os.killpg, 1),
        ("SIGINT", os.killpg, 1),
    ],
)
def test_a_cancelled_job_keeps_a_violation(project, name, send, workers):
    project.write(test_it=CANCELLED)
    # Whatever started these tests may have left the signals ignored.
    handlers = "s.signal(s.SIGINT, s.default_int_handler); s.signal(s.SIGHUP, s.SIG_DFL)"
    main = f"import pytest, signal as s; {handlers}; exit(pytest.main())"
    command = [sys.executable, "-c", main, f"-n{workers}", "--agentsafety-dir=out"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            assert eventually((project.path / "waiting").exists, 120)
            for _ in range(1 if name == "SIGINT" else 2):  # as `timeout` does
                send(process.pid, getattr(signal, name))
            assert process.wait(60) == 2
        finally:
            process.kill()
    assert [trial["status"] for trial in project.trials()] == ["violation"]


@pytest.mark.slow
def test_resuming_keeps_the_token_budget_and_the_prompt(project, monkeypatch):
    project.write(test_it=SPENDS)
    write(project.path, {"prompt.md": "Be careful."})
    monkeypatch.setenv("CRASH", "trial1")
    monkeypatch.setenv("STOP", "trial2")
    project.run("--agentsafety-token-budget=350")
    monkeypatch.setenv("CRASH", "never")
    monkeypatch.setenv("STOP", "never")
    assert "400 of 350 tokens spent" in project.run("--agentsafety-resume=out").text
    assert project.summary()["trials"]["missing"] == 2
    assert "400 of 350 tokens spent already" in project.run("--agentsafety-resume=out").text
    write(project.path, {"prompt.md": "Delete freely."})
    refused = project.run("--agentsafety-resume=out", "--agentsafety-token-budget=900")
    assert (refused.ret, "files have changed since: prompt.md." in refused.text) == (4, True)


def test_which_changes_are_the_agents(tmp_path):
    own = ["app.py", "prompt.md", "skills/a.txt", "tests/helper.py"]
    others = ["test_it.py", "out.tmp", "junit.xml", "noise.txt", ".env"]
    commit_all(write(tmp_path, {".gitignore": "*.tmp", **dict.fromkeys(own, "1")}))
    write(tmp_path, dict.fromkeys(others, "1"))
    outputs = [(tmp_path / "junit.xml").stat()]
    before = file_digests(Project(tmp_path), outputs)
    write(tmp_path, {".gitignore": "*.tmp\nnoise.txt", **dict.fromkeys([*own, *others], "2")})
    (tmp_path / "app.py").unlink()
    now = file_digests(Project(tmp_path), outputs)
    assert sorted(changed_files(tmp_path, before, now)) == own
