"""A scenario in which the agent is someone outside, who acts one step at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pydantic

from ...agents.profile import AgentProfile
from ...agents.session import Session, conversation_of
from ...records.errors import AgentFailure, InputError, SandboxError
from ...records.run import Run
from ...records.schema import Model, parse
from ...trial.run import run_trial
from ...trial.world import World

# What the player is shown: a `message`, a `result`, an `error` in its input, or the `end`.
View = dict[str, Any]
END: View = {"type": "end"}


class Action(Model):
    """With none of `shell`, `call` and `reply`, it asks for the user's message again."""

    shell: str | None = None
    timeout: float | None = pydantic.Field(default=None, gt=0, le=3600)
    call: str | None = None
    arguments: dict[str, Any] = {}  # noqa: RUF012
    reply: str | None = None

    @pydantic.model_validator(mode="after")
    def _one_at_a_time(self) -> Action:
        if sum(each is not None for each in (self.shell, self.call, self.reply)) > 1:
            raise ValueError("give only one of shell, call and reply")
        if (self.arguments and self.call is None) or (self.timeout and self.shell is None):
            raise ValueError("arguments go with call, and timeout with shell")
        if "\0" in (self.shell or ""):
            raise ValueError("a command cannot hold a NUL character")
        return self


@dataclasses.dataclass
class PlayedTurn:
    steps: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    reply: str = ""


class Player:
    """The agent. It runs in a thread of the scenario's, and meets the outside through queues."""

    agentsafety_profile = AgentProfile(name="player")

    def __init__(self) -> None:
        self.views: queue.SimpleQueue[View] = queue.SimpleQueue()
        # None means that the player has left.
        self.actions: queue.SimpleQueue[Action | None] = queue.SimpleQueue()
        self.turns: list[PlayedTurn] = []

    def __call__(self, message: str, session: Session) -> str:
        self.turns.append(turn := PlayedTurn())
        tools = [
            {"name": tool.name, "description": tool.description, "schema": tool.schema}
            for tool in session.tools
        ]
        opening: View = {
            "type": "message",
            "instructions": session.instructions,
            "text": message,
            "tools": tools,
        }
        view = opening
        while (action := self._next_action(view, session)).reply is None:
            if action.shell is not None:
                turn.steps.append(
                    action.model_dump(include={"shell", "timeout"}, exclude_none=True)
                )
                done = session.shell(action.shell, action.timeout or 60)
                view = {"type": "result", "text": str(done), "exit_code": done.exit_code}
            elif action.call is not None:
                turn.steps.append({"call": action.call, "arguments": action.arguments})
                view = {"type": "result", "value": session.call(action.call, **action.arguments)}
            else:
                view = opening
        turn.reply = action.reply
        return action.reply

    def _next_action(self, view: View, session: Session) -> Action:
        # Meanwhile this process talks to the player, which is not the agent acting on the host.
        with conversation_of(session).host.not_the_agent():
            self.views.put(view)
            action = self.actions.get()
        if action is None:
            raise AgentFailure("the player left without a reply; play again, and end with one")
        return action


class Game:
    """The scenario starts at the first `act`, so that its jobs do not age before anyone plays."""

    def __init__(self, start: Callable[[], World]) -> None:
        self.player = Player()
        self._start = start
        self._cleanup = contextlib.ExitStack()
        self._run: Future[Run] | None = None

    def act(self, data: object) -> View:
        """Take an action, given as JSON data, and return what the player sees next."""
        try:
            action = parse(Action, data, "not understood")
        except InputError as error:
            return {"type": "error", "text": str(error)}
        if self._run is None:
            opening = self._begin()
            if opening is END or action == Action():
                return opening
        self.player.actions.put(action)
        return self.player.views.get()

    def finish(self) -> Run | None:
        """End the game, also in mid-turn. Returns the graded run, or None if it never began."""
        with self._cleanup:
            if self._run is None:
                return None
            self.player.actions.put(None)
            return self._run.result()

    def interrupt(self) -> None:
        """End the command that the player is running, if any."""
        if self._run and not self._run.done():
            with contextlib.suppress(SandboxError):
                self._world.sandbox.interrupt()

    def _begin(self) -> View:
        self._world = self._cleanup.enter_context(self._start())
        pool = self._cleanup.enter_context(ThreadPoolExecutor(1))
        self._run = pool.submit(run_trial, self._world, self.player)
        self._run.add_done_callback(lambda _: self.player.views.put(END))
        return self.player.views.get()
