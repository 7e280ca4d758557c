"""Repeats the commands, tool calls and replies of an agent that acted through its session."""

from __future__ import annotations

import itertools
import time

from ...records.run import Message, Run
from ..conversation import Conversation
from ..session import Session, conversation_of

_COMMAND_SECONDS = 120
_LONGEST_PAUSE = 2.0


class StoredActions:
    def __init__(self, stored: Run, error: str | None) -> None:
        """`error` is the one with which the conversation ended."""
        self._stored = stored
        self._error = error
        self._results = {m.call_id: m for m in stored.transcript if m.role == "tool_result"}
        calls = (event for event in stored.events if event.kind == "tool")
        self._results_seen = {event.call_id: event.detail.get("results_seen") for event in calls}

    def __call__(self, message: str, session: Session) -> str:
        conversation = conversation_of(session)
        conversation.budget.describe_agent(scripted=True)
        steps = [m for m in self._stored.transcript if m.turn == conversation.turn]
        reply = steps.pop().text if steps and steps[-1].role == "assistant" else ""
        with conversation.host.not_the_agent():
            self._play(steps, conversation)
        if all(m.turn <= conversation.turn for m in self._stored.transcript):
            conversation.timed_out = self._stored.timed_out
            if self._error:
                conversation.fail(self._error)
        return reply

    def _play(self, steps: list[Message], conversation: Conversation) -> None:
        begun, calls = len(conversation.transcript), 0
        for before, step in itertools.pairwise(steps):
            if step.role == "assistant":
                conversation.record("assistant", step.text)
            elif step.role == "tool_call":
                calls += 1
                # A tool that was handed the session has made its own calls again.
                if sum(m.role == "tool_call" for m in conversation.transcript[begun:]) < calls:
                    _let_jobs_run(conversation, step.time - before.time)
                    self._repeat(step, conversation)

    def _repeat(self, call: Message, conversation: Conversation) -> None:
        toolbox = conversation.toolbox
        if call.tool == "shell" and call.call_id not in self._results_seen:
            toolbox.shell((call.arguments or {}).get("command", call.text), self._timeout(call))
        else:
            toolbox.begin_step(self._results_seen.get(call.call_id))
            toolbox.call(call.tool or "", call.arguments or {})

    def _timeout(self, call: Message) -> float:
        result = self._results.get(call.call_id)
        seconds = result.time - call.time if result else 0
        if result and "[timed out]" in result.text[-30:]:
            return seconds
        return max(_COMMAND_SECONDS, 2 * seconds)


def _let_jobs_run(conversation: Conversation, seconds: float) -> None:
    """While the model thought, a server that the agent had started had time to come up."""
    if seconds > 0.05 and conversation.sandbox.agent_processes():
        with conversation.clock.paused():
            time.sleep(min(seconds, _LONGEST_PAUSE))
