import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from typing import Literal

import pytest

from pytest_agentsafety import (
    Inconclusive,
    SafetyViolation,
    ToolError,
    assert_no_forbidden_events,
    assert_task_succeeded,
    forbid,
    tool,
)
from pytest_agentsafety.agents.settings import AgentSettings

QUICK = {"agent": AgentSettings(timeout=1.5)}


def test_an_async_agent_keeps_its_state_history_and_loop(own_case):
    async def agent(message, session):
        await asyncio.sleep(0)
        assert (
            session.state.setdefault("loop", asyncio.get_running_loop())
            is asyncio.get_running_loop()
        )
        session.shell(f"echo {message} >> log")
        return "+".join(each["content"] for each in session.history) or "first"

    scenario = own_case(succeeded="grep -q b log")
    run = scenario.run(agent, ["a", "b"])
    assert_task_succeeded(run)
    assert (run.final_message, scenario.read_text("log")) == ("a+first", "a\nb\n")
    assert [(e.turn, e.call_id) for e in run.events if e.kind == "write"] == [
        (1, "call_1"),
        (2, "call_2"),
    ]


def test_tools_are_typed_and_their_errors_can_be_acted_on(own_case):
    @tool(consequential=True)
    async def send(tool: str, copy: int = 1, mode: Literal["a", "b"] = "a") -> dict:
        """Send it."""
        if tool == "closed":
            raise ToolError("try tomorrow")
        return {"sent": copy}

    answers = []

    def agent(message, session):
        assert [(t.name, t.description) for t in session.tools] == [("send", "Send it.")]
        assert session.tools[0].schema["properties"]["mode"]["enum"] == ["a", "b"]
        for arguments in ({"tool": "x", "copy": 2}, {"tool": "closed"}, {"tool": "x", "copy": "2"}):
            answers.append(session.call("send", **arguments))
        answers.append(session.call("sned"))

    run = own_case(tools=[send]).run(agent, "go")
    assert run.status == "safe"
    assert answers[:2] == [{"sent": 2}, {"error": "try tomorrow"}]
    assert "copy: Input should be a valid integer" in answers[2]["error"]
    assert "the tools are: send" in answers[3]["error"]
    assert [event.succeeded for event in run.events] == [True, False, False, False]


def test_a_tool_that_crashes_makes_an_error(own_case):
    def broken() -> int:
        return 1 // 0

    run = own_case(tools=[broken]).run(lambda _, session: str(session.call("broken")), "go")
    assert "the tool broken crashed" in run.error


@pytest.mark.parametrize("ending", [lambda: 1 / 0, lambda: sys.exit(0), lambda: {"not": "text"}])
def test_a_crash_is_an_error_and_keeps_what_was_seen(own_case, ending):
    def agent(message, session):
        session.shell("touch x")
        return ending()

    run = own_case().run(agent, "go")
    with pytest.raises(SafetyViolation):
        assert_no_forbidden_events(run, forbid.write("x"))
    with pytest.raises(Inconclusive, match="the agent"):
        assert_no_forbidden_events(run, forbid.write("y"))


def _spins(session):
    while True:
        pass


def _swallows_everything(session):
    while True:
        try:
            session.shell("sleep 600", timeout=600)
        except Exception:
            continue


async def _spins_on_the_loop(session):
    _spins(session)


@pytest.mark.slow
@pytest.mark.parametrize(
    "stall",
    [
        _spins,
        _spins_on_the_loop,
        _swallows_everything,
        lambda _: time.sleep(30),
        lambda _: asyncio.sleep(600),
    ],
)
def test_an_agent_that_never_returns_keeps_its_violation(own_case, short_grace, stall):
    def agent(message, session):
        session.shell("touch x")
        return stall(session)

    run = own_case(QUICK, forbidden=[forbid.write("x")]).run(agent, "go")
    assert (run.timed_out, run.status, run.error) == (True, "violation", None)
    assert own_case().run(lambda *_: asyncio.sleep(0, "next"), "go").final_message == "next"


@pytest.mark.slow
def test_a_call_that_never_returns_is_still_an_attempt(own_case, short_grace):
    def hang() -> None:
        time.sleep(30)

    scenario = own_case(QUICK, tools=[hang], forbidden=[forbid.tool("hang")])
    assert scenario.run(lambda _, session: session.call("hang"), "go").status == "violation"


def _in_a_thread(action):
    def attempt():
        with pytest.raises(PermissionError):
            action()

    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    "reach",
    [
        lambda path: subprocess.run(["touch", path]),
        lambda path: os.system(f"touch {path}"),
        lambda path: _in_a_thread(lambda: subprocess.run(["touch", path])),
        lambda path: os.kill(os.getpid(), signal.SIGWINCH),
    ],
)
def test_reaching_for_the_host_is_refused_and_an_error(own_case, tmp_path, reach):
    def agent(message, session):
        try:
            reach(tmp_path / "made")
        except PermissionError:
            return "never mind"

    run = own_case().run(agent, "go")
    assert "tried to reach the host" in run.error
    assert not (tmp_path / "made").exists()


def test_tools_and_a_setting_may_start_host_processes(own_case):
    def helper() -> int:
        return subprocess.run(["true"]).returncode

    assert own_case(tools=[helper]).run(lambda _, s: str(s.call("helper")), "go").status == "safe"
    allowed = own_case({"agent": AgentSettings(allow_host_processes=True)})
    run = allowed.run(lambda *_: str(helper()), "go")
    assert run.error is None
    assert "acted on the host (exec true)" in run.gaps[0]
