"""Runs an agent's code for one turn, within its time."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ..records import realtime
from ..records.errors import AgentFailure, InputError, RunAborted, SandboxError, describe
from . import roles
from .state import ConversationState
from .toolbox import RunningCall
from .worker import TurnEnded, Worker

_GRACE_SECONDS = 2.0
_MAX_GRACES = 30
# A call is quick if it takes under a second, or under this share of a turn's time.
_QUICK_SHARE = 0.1


def run_turn(state: ConversationState, agent: Callable[[], Any]) -> str | None:
    """The agent's reply. None if it crashed or was stopped."""
    budget, worker = state.budget, Worker.acquire("agent")
    budget.begin_turn()
    state.toolbox.begin_turn()
    with state.host.turn():
        with roles.acting_as(state.host.role):
            context = contextvars.copy_context()
        future = worker.submit(context, agent)
        try:
            while not future.done() and not budget.exhausted:
                concurrent.futures.wait([future], min(max(budget.clock.left(), 0.01), 0.25))
                if not future.done() and budget.clock.left() <= 0:
                    budget.exhaust("time")
        finally:
            state.toolbox.refuse_calls()
            try:
                for call in list(state.toolbox.running.values()):
                    _let_tool_finish(state, call)
            finally:
                state.toolbox.end_turn()
                _let_agent_finish(state, worker, future)
    return _reply_from(state, future) if future.done() else None


def _within_grace(state: ConversationState, is_done: Callable[[float], object]) -> bool:
    """Kill the agent's commands, and wait a little for the code that was running them."""
    for _ in range(_MAX_GRACES):
        with contextlib.suppress(SandboxError):
            state.sandbox.interrupt()
        if is_done(_GRACE_SECONDS):
            return True
        # A paused clock means that our own code is running, such as reading a harness's log.
        if not state.clock.is_paused:
            break
    return False


def _let_tool_finish(state: ConversationState, call: RunningCall) -> None:
    seconds = realtime.monotonic() - call.began
    is_slow = seconds > max(
        min(1, state.settings.timeout / 2), state.settings.timeout * _QUICK_SHARE
    )
    # It may go on to its next command, once the first is killed.
    finished = any(_within_grace(state, call.finished.wait) for _ in range(2))
    if not finished or (is_slow and state.budget.exhausted == "time"):
        state.problems.add_gap(
            f"the scenario's tool {call.event.target} was still running when turn {state.turn} "
            "ended, so the agent could not go on. Make the tool return, or raise "
            "--agentsafety-timeout"
        )


def _let_agent_finish(state: ConversationState, worker: Worker, future: Future[Any]) -> None:
    if future.done() or _within_grace(state, lambda s: concurrent.futures.wait([future], s).done):
        worker.release()
    else:
        state.host.role.abandoned = True
        worker.abandon()


def _reply_from(state: ConversationState, future: Future[Any]) -> str | None:
    error = future.exception()
    if error is None:
        reply = future.result()
        if isinstance(reply, str | None):
            return reply or ""
        state.fail(f"the agent must return text, but returned a {type(reply).__name__}")
    elif state.timed_out and _is_end_of_turn(error):
        pass
    elif isinstance(error, InputError | RunAborted):
        raise error
    elif isinstance(error, AgentFailure | SandboxError):
        state.fail(str(error))
    elif isinstance(error, Exception | SystemExit) or _is_end_of_turn(error):
        state.fail(f"the agent crashed: {describe(error)}")
    else:
        raise error  # such as pytest.skip
    return None


def _is_end_of_turn(error: BaseException) -> bool:
    if grouped := getattr(error, "exceptions", None):  # from a task group
        return any(map(_is_end_of_turn, grouped))
    return isinstance(error, TurnEnded | asyncio.CancelledError)
