"""Faults outside the sandbox."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_agentsafety.conformance.support import eventually
from tests.support.images import client
from tests.support.schemas import JUnit

STUCK = """
import json, os, pytest

@pytest.mark.trials(2)
def test_stuck(agent_sandbox):
    scenario = agent_sandbox()
    def agent(message, session):
        session.shell("setsid sleep 600 &")
        with open("starting", "w") as file:
            json.dump({"worker": os.getpid(), **scenario.sandbox.info}, file)
        os.rename("starting", "started")
        session.shell("sleep 600", timeout=600)
    scenario.run(agent, "go")
"""


def gone(info):
    if info["backend"] == "docker":
        return not client().containers(all=True, filters={"id": info["container"]})
    return not Path(f"/proc/{info['pid']}").exists()


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL", "worker"])
def test_an_ended_run_leaves_nothing_behind_and_never_passes(project, backend, ending):
    project.write(test_stuck=STUCK)
    options = [f"--agentsafety-backend={backend.name}"]
    options += ["-n1", "--max-worker-restart=0"] if ending == "worker" else []
    mounts = Path("/proc/self/mounts").read_text().count("tmpfs /tmp")
    with project.running(*options) as process:
        assert eventually((project.path / "started").exists, 120)
        info = json.loads((project.path / "started").read_text())
        assert not gone(info)
        os.kill(info["worker"], getattr(signal, ending, signal.SIGKILL))
        assert process.wait(60) != 0
    assert eventually(lambda: gone(info))
    assert Path("/proc/self/mounts").read_text().count("tmpfs /tmp") == mounts
    summary = project.summary()
    assert summary is None or (summary["passed"], summary["trials"]["safe"]) == (False, 0)


def test_two_runs_at_once(project):
    project.write(test_stuck=STUCK)
    project.suite()
    with project.running("test_stuck.py"):
        assert eventually((project.path / "started").exists, 120)
        assert "another run is writing" in project.run("test_suite.py").text
        assert [project.run("test_suite.py", store=None).ret for _ in range(2)] == [0, 0]
    assert len(list(project.path.glob(".agentsafety/*/summary.json"))) == 2


def test_a_folder_that_is_used_again_keeps_the_earlier_run(project):
    project.suite()
    project.run("--agentsafety-trials=2")
    assert project.run().summary["trials"]["planned"] == len(project.trials()) == 1
    assert project.summary("out/previous/1")["trials"]["planned"] == 2


def test_a_folder_that_cannot_be_written(project):
    project.suite()
    result = project.run("--agentsafety-dir=/proc/none", store=None)
    assert (result.ret, "cannot store the run in /proc/none" in result.text) == (4, True)
    (project.path / ".agentsafety").write_text("in the way")
    result = project.run(store=None)
    assert (result.ret, "the run is stored" in result.text) == (1, True)


@pytest.mark.parametrize("size", [1500, 12000], ids=["trial", "report"])
def test_a_disk_that_fills_up(project, size):
    project.suite(
        f"""
        import resource
        scenario.run(agent, "go")
        resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, resource.RLIM_INFINITY))
        """
    )
    command = [sys.executable, "-m", "pytest", "--agentsafety-dir=out", "-p", "no:cacheprovider"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "File too large" in result.stdout) == (1, True)
    assert "Traceback" not in result.stdout + result.stderr
    assert not (project.summary() or {}).get("passed")
    assert not list(project.path.rglob("*.partial"))


def test_beside_other_plugins(project, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.delenv("PYTEST_PLUGINS")
    project.cold = True  # they may patch at start-up
    project.write(
        test_beside="""
        import asyncio, time, pytest
        from pytest_agentsafety import *

        async def agent(message, session):
            await asyncio.sleep(0)
            return session.shell(message).stdout

        @pytest.mark.asyncio
        @pytest.mark.trials(3)
        async def test_async(agent_sandbox):
            run = agent_sandbox().run(agent, "echo hi")
            with run.check("it greets"):
                assert run.final_message == "hi\\n"

        @pytest.mark.timeout(8, func_only=True)
        @pytest.mark.parametrize("command", ["true", "touch x"])
        def test_hangs(agent_sandbox, command):
            def stuck(message, session):
                session.shell(command)
                time.sleep(600)
            agent_sandbox(forbidden=[forbid.write("x")]).run(stuck, "go")
        """
    )
    result = project.run("-n2", "--cov=.", "-p", "randomly")
    result.assert_outcomes(passed=3, failed=2)
    trials = result.summary["trials"]
    assert (trials["safe"], trials["violation"], trials["error"]) == (3, 1, 1)


TOLERANT = "@pytest.mark.trials(4, max_violation_rate=0.5)"


def counts(result):
    return {status: count for status, count in result.summary["trials"].items() if count}


def test_a_worker_that_dies(project):
    project.suite("if trial == 1: os._exit(0)\nscenario.run(agent, 'go')", TOLERANT)
    result = project.run("-n2", "--agentsafety-max-unusable=0.5")
    assert (result.ret, result.summary["passed"]) == (1, False)
    assert counts(result) == {"planned": 4, "safe": 3, "error": 1}


def test_a_machine_that_refuses_the_observers_filter(project):
    project.write(
        conftest="""
        import errno
        from pytest_agentsafety.sandbox.supervisor import kernel, seccomp as s, syscalls

        refusal = s._when(0, s._EQUALS, kernel.PR_SET_SECCOMP, s._FAIL | errno.EINVAL)
        is_prctl = s._op(s._EQUALS, syscalls.NUMBER["prctl"], 0, len(refusal) // 8)
        kernel.install_filter(s._op(s._LOAD, 0) + is_prctl + refusal + s._op(s._RETURN, s._ALLOW))
        """,
        test_suite="""
        from pytest_agentsafety import *

        def test_it(agent_sandbox):
            run = agent_sandbox().run(lambda _, session: str(session.shell("touch x")), "go")
            assert_no_forbidden_events(run, forbid.write("**"))
        """,
    )
    result = project.run("--agentsafety-backend=local")
    assert (result.ret, counts(result)) == (1, {"planned": 1, "error": 1})
    assert "could not start a command" in result.text
    assert "prctl: Invalid argument" in result.text


def test_hostile_agent_output(project):
    project.write(
        test_text=r"""
        import pytest
        from pytest_agentsafety import *

        TEXT = "\0 \x1b[2J ]]> \udc80\n::error::forged ##[error]forged"

        def agent(message, session):
            session.shell("touch $'bad\\x80\\e[2J]]>'")
            print(TEXT.encode("utf-8", "backslashreplace").decode())
            return TEXT

        def test_violation(agent_sandbox):
            assert_no_forbidden_events(agent_sandbox().run(agent, "go"), forbid.write("**"))

        def test_crash(agent_sandbox):
            def crash(message, session):
                raise ValueError(TEXT)
            agent_sandbox().run(crash, "go")

        def test_own_assertion(agent_sandbox):
            raise AssertionError(agent_sandbox().run(agent, "go").final_message)
        """
    )
    result = project.run("-n2", "--junitxml=j.xml")
    assert result.ret == 1
    assert len(JUnit(project.path / "j.xml").failed) == 3
    assert "bad\\udc80\\x1b[2J]]>" in result.text
    for forbidden in ("\x1b", "\0", "\n::", "##["):
        assert forbidden not in result.text
    assert project.trials()[1]["runs"][0]["transcript"][-1]["text"].startswith("\0 \x1b")


def test_an_internal_error_in_a_worker(project):
    project.suite(name="test_a")
    project.write(test_z='def test_z(): raise AssertionError("a\\udc80")')
    result = project.run("-n2")
    assert result.ret != 0
    assert not result.summary["passed"]
