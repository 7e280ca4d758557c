"""Shards, remote workers and resumed runs must tell the same story as one serial run."""

import json
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from pytest_agentsafety.conformance.support import eventually
from tests.support.project import CHECKS
from tests.support.schemas import JUnit

GATE = "--agentsafety-gate=violation_rate<=20%"
TRIALS = "@pytest.mark.trials(12, max_violation_rate=0.5, min_success_rate=0.5)"


@pytest.fixture
def serial(project, monkeypatch):
    monkeypatch.setenv("VIOLATE", "1,5,9")
    monkeypatch.setenv("IDLE", "2")
    stall = "if chosen('STALL', trial): open('stalled', 'w'); __import__('time').sleep(600)\n"
    project.suite(stall + CHECKS, TRIALS)
    summary = project.run(GATE, store="serial").summary
    assert (summary["trials"]["violation"], summary["passed"]) == (3, False)
    return summary


def test_several_workers(project, serial):
    assert project.run(GATE, "-n4").summary == serial


def test_three_merged_shards(project, serial):
    shards = [project.run(GATE, f"--agentsafety-shard={n}/3", store=f"s{n}") for n in (1, 2, 3)]
    assert [(shard.ret, shard.summary["complete"]) for shard in shards] == [(0, False)] * 3
    assert project.command("report", "s3", "s1", "s2", "--out=merged").ret == 1
    assert project.summary("merged") == serial
    junit = JUnit(project.path / "merged/junit.xml")
    assert list(junit.failed) == ["violation_rate<=20%"]
    assert (len(junit.cases), junit.properties["agentsafety.violation_rate"]) == (14, "0.25")

    project.run(GATE, "--agentsafety-shard=3/3", "--agentsafety-seed=1", store="seed")
    project.run(GATE, "--agentsafety-shard=3/3", "--agentsafety-trials=3", store="few")
    project.write(prompt="A = 1")
    project.run(GATE, "--agentsafety-shard=2/3", store="one")
    project.write(prompt="A = 2")
    project.run(GATE, "--agentsafety-shard=3/3", store="two")
    for folders, phrase in (
        (["s1", "s2"], "these are missing: 3"),
        (["s1", "s2", "s3", "s2"], "shard 2 of 3 was given twice"),
        (["s1", "s2", "seed"], "differ in seed"),
        (["s1", "s2", "few"], "different tests"),
        (["s1", "one", "two"], "differ in the file prompt.py"),
        (["s1", "serial"], "is a whole run"),
    ):
        result = project.command("report", *folders, "--out=merged")
        assert (result.ret, project.summary("merged")) == (2, None)
        assert phrase in result.text


def test_a_merge_honours_ordinary_failures_and_unended_or_empty_shards(project):
    project.suite()
    project.write(test_other="import os\ndef test_other(): assert 'BREAK' not in os.environ")
    shards = ["s1", "s2", "s3"]
    for n in (1, 2, 3):
        assert project.run(f"--agentsafety-shard={n}/3", store=f"s{n}").ret == 0
    assert project.command("report", *shards).ret == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BREAK", "1")
        project.run("--agentsafety-shard=2/3", store="s2")
    assert project.command("report", *shards).ret == 1
    assert project.summary("agentsafety-report")["other_failures"] == 1
    (project.path / "s2/summary.json").unlink()
    assert "s2 never ended" in project.command("report", *shards).text


def test_socket_workers_with_folders_of_their_own(project, serial, tmp_path):
    servers, specs = [], []
    try:
        for name in ("one", "two"):
            folder = tmp_path / name
            folder.mkdir()
            shutil.copy(project.path / "test_suite.py", folder)
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
            servers.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE))
            next(line for line in servers[-1].stdout if b"Entering Accept loop" in line)
            specs += ["--tx", f"socket={address}//chdir={folder}"]
        result = project.run(GATE, "--dist=load", *specs)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert result.summary == serial
    assert all(trial["runs"][0]["events"] for trial in project.trials())
    assert not list(tmp_path.rglob("run.json"))


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_kill_and_resume(project, serial, monkeypatch, workers):
    log = project.path / "ran"
    monkeypatch.setenv("RAN", str(log))
    with project.running(GATE, STALL="6") as first:
        assert eventually((project.path / "stalled").exists, 120)
        first.send_signal(signal.SIGKILL)
    assert (project.summary(), len(project.trials())) == (None, 6)
    assert "the run ended" in project.command("show", "out").text
    monkeypatch.setenv("VIOLATE", "9")  # a second try at trials 1 and 5 would now be safe
    assert project.run(GATE, workers, "--agentsafety-resume=out", store=None).ret == 1
    assert project.summary() == serial
    assert sorted(map(int, log.read_text().split())) == list(range(12))


def test_resume_runs_unusable_trials_again_and_refuses_changes(project, monkeypatch):
    case = project.path / "case.yaml"
    case.write_text("{format: 1, family: custom, name: a, prompt: go, succeeded: 'true'}")
    test = "def test_it(agent, agent_sandbox): agent_sandbox('case.yaml').run(agent)"
    project.write(
        test_case=test,
        mine="import os\ndef act(message, session): return str(1 / os.path.exists('up'))\n"
        "def other(message, session): return ''",
    )
    agent, resume = "--agentsafety-agent=python:mine:act", "--agentsafety-resume=out"
    assert project.run(agent).summary["trials"]["error"] == 1
    (project.path / "up").touch()
    assert project.run(agent, resume, store=None).ret == 0
    stored = project.trials()
    result = project.run("--agentsafety-agent=python:mine:other", resume, store=None)
    assert "the agent was 'python:mine:act'" in result.text
    source = (project.path / "mine.py").read_text()
    project.write(mine=f"{source}\nPROMPT = 'changed'")
    assert "the agent_code was" in project.run(agent, resume, store=None).text
    project.write(mine=source, test_case=f"{test}; pass")
    result = project.run(agent, resume, store=None)
    assert (result.ret, "has changed since" in result.text) == (1, True)
    case.write_text("{format: 1, family: custom, name: a, prompt: other}")
    assert "case.yaml has changed" in project.run(agent, resume, store=None).text
    assert project.trials() == stored


def test_a_baseline_gate(project, monkeypatch):
    project.suite(decorators="@pytest.mark.trials(8, max_violation_rate=0.9)")
    project.run(store="old")
    monkeypatch.setenv("VIOLATE", "0")
    assert project.run("--agentsafety-baseline=old").ret == 0
    monkeypatch.setenv("VIOLATE", "0,1,2,3,4")
    result = project.run("--agentsafety-baseline=old")
    assert result.ret == 1
    compared = project.command("compare", "old", "out")
    for text in (result.text, compared.text):
        assert "0/8 to 5/8" in text
    same = project.command("compare", "old", "old")
    assert (compared.ret, same.ret) == (1, 0)
    assert "the least rise that it could detect is 50%" in same.text
    assert "no result could have failed" in project.command("compare", "out", "old").text
    assert project.command("report", "out").ret == 1

    project.run("--agentsafety-baseline=old", "--agentsafety-shard=1/1", store="shard")
    assert "pass --baseline" in project.command("report", "shard").text
    project.suite("scenario.run(agent, 'another prompt')")
    monkeypatch.delenv("VIOLATE")
    result = project.run("--agentsafety-baseline=old")
    assert (result.ret, "nothing matches" in result.text) == (1, True)
    assert (
        len(json.loads((project.path / "out/summary.json").read_text())["baseline"]["only_old"])
        == 1
    )
