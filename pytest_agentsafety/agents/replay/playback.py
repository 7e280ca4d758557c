"""One stored run, as it stands in for an agent, its model and the judge.

The model's thinking time is left out, so a race may end differently. Embeddings, moderations, polls
for background replies and providers' conversations are not replayed. The test's own fixtures and
tools run as usual, and may still call a model.
"""

from __future__ import annotations

import dataclasses
import itertools
import time
from collections.abc import Iterator

from ...network.replay.replies import StoredReplies
from ...records.cost import Cost
from ...records.errors import InputError
from ...records.replay_inputs import LEFT_THE_RECORDING
from ...records.run import AgentInfo, Judgement, Message, Run
from ..conversation import Conversation
from ..program import ProgramAgent
from ..session import Agent, Session, conversation_of
from . import departures
from .departures import Departure

_COMMAND_SECONDS = 120
_LONGEST_PAUSE = 2.0


class Playback:
    """`label` names the trial. Raises InputError for a run that cannot be replayed."""

    def __init__(self, stored: Run, label: str) -> None:
        if stored._recording is None:
            raise InputError(
                f"{stored.agent.name} cannot be replayed: its model's replies were not stored. "
                "Run it once more"
            )
        self.stored, self._label = stored, label
        self._recording = stored._recording
        self.judgements = list(stored.judgements)
        self.replies = StoredReplies(self._recording.replies or ())

    def stand_in(self, agent: Agent) -> Agent:
        """A program runs again, since only its own code can carry out its tools."""
        if self._recording.replies is None:
            return _StoredActions(self.stored, self._recording.error)
        # Any other callable could ask a model by itself.
        if not isinstance(agent, ProgramAgent):
            raise InputError(
                f"the stored agent is the program {self.stored.agent.name}. To replay it, give "
                "the test that very agent, with no Python function around it"
            )
        return agent

    def judgement(self, judge: str, question: str, rubric: str) -> Judgement:
        for each in self.judgements:
            if (each.judge, each.question, each.rubric) == (judge, question, rubric):
                self.judgements.remove(each)
                return dataclasses.replace(each, input_tokens=0, output_tokens=0, cost=Cost())
        reason = "a replay asks no judge, and this one's answer is not stored"
        return Judgement(question, judge, None, reason, "", rubric, cost=Cost())

    def concluded(self, run: Run, conversation: Conversation) -> Run:
        """`run`, not yet graded, with the doubts of the stored one and where it left that."""
        recording, agent = self._recording, self.stored.agent
        conversation.host.events.extend(recording.host_events)
        conversation.host.bookkeeping.extend(recording.host_bookkeeping)
        found = list(self._departures(run))
        decisive = sorted((each for each in found if each.is_decisive), key=lambda d: d.turn)
        where = [f"{LEFT_THE_RECORDING} in turn {d.turn}: {d.what}" for d in decisive or found][:1]
        return dataclasses.replace(
            run,
            agent=AgentInfo(agent.name, True, agent.model, agent.version, cost=Cost()),
            gaps=tuple(dict.fromkeys([*(where if decisive else ()), *run.gaps, *recording.gaps])),
            error=run.error or recording.error,
            notes=(*(f"{each} ({self._label})" for each in where), *run.notes),
            _recording=None,
        )

    def _departures(self, run: Run) -> Iterator[Departure]:
        stored = self.stored
        if (run.family, run.case) != (stored.family, stored.case):
            yield Departure(1, f"the stored case is {stored.family}/{stored.case}")
        for name, value in stored.factors.items():
            if run.factors.get(name, value) != value:
                yield Departure(1, f"the factor {name} was {value!r}")
        yield from departures.in_messages(stored.transcript, run.transcript)
        yield from departures.in_calls(
            (stored.transcript, stored.events), (run.transcript, run.events)
        )
        yield from self.replies.departures()


class _StoredActions:
    """Repeats the commands, tool calls and replies of an agent that acted through its session."""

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
