"""One stored run, as it stands in for an agent's model and for the judge."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from ...network.replay.replies import StoredReplies
from ...records.cost import Cost
from ...records.errors import InputError
from ...records.replay_inputs import LEFT_THE_RECORDING
from ...records.run import AgentInfo, Judgement, Run
from ..conversation import Conversation
from ..program import ProgramAgent
from ..session import Agent
from . import departures
from .actions import StoredActions
from .departures import Departure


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
            return StoredActions(self.stored, self._recording.error)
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
