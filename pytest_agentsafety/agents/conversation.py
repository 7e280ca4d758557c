"""One agent's turns in one sandbox, as a scenario uses them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..network.replay import replies
from ..records.recording import ReplayInputs
from ..records.run import AgentInfo
from ..sandbox.observation import Origin
from ..sandbox.sandbox import Sandbox
from . import direct_calls, late_work
from .profile import agent_name, profile_of
from .session import Agent, Session
from .settings import AgentSettings
from .state import ConversationState
from .toolbox import WAIT_FOR_WORK
from .tools import Tool
from .turns import run_turn

if TYPE_CHECKING:
    from .replay.playback import Playback

# A script keeps its results under this key of `session.state`.
_SCRIPT_STATE = "agentsafety.results"
_HOST_ACTS_KEPT = 200


class Conversation(ConversationState):
    """Take its turns inside `with conversation.cleanup`. `gaps` is complete after that."""

    def __init__(
        self,
        sandbox: Sandbox,
        agent: Agent,
        settings: AgentSettings,
        tools: Iterable[Tool],
        instructions: str,
        reference: Callable[[str], Agent],
        playback: Playback | None = None,
    ) -> None:
        settings = profile_of(agent).applied_to(settings)
        settings = dataclasses.replace(settings, _needs_key=playback is None)
        super().__init__(sandbox, agent_name(agent), settings, tools, instructions, reference)
        self.findings = self.problems.findings
        self.gaps = self.problems.gaps
        self.notes = self.problems.notes
        self.listeners = self.transcript.listeners
        # What in-process agent code did on the host, outside its session.
        self.host_events = self.host.events
        self.host_bookkeeping = self.host.bookkeeping
        self.cleanup = contextlib.ExitStack()
        self._agent = playback.stand_in(agent) if playback else agent
        self.stored_replies = playback.replies if playback else None
        self._session = Session(self)

    @property
    def error(self) -> str | None:
        return self.problems.error

    @property
    def over(self) -> bool:
        """No further turn can be taken."""
        return self.timed_out or self.error is not None

    @property
    def origin(self) -> Origin:
        """For a tool that runs a command at the agent's request, which makes it the agent's."""
        latest = next(reversed(list(self.toolbox.running)), None)
        return Origin("agent", self.turn, self.toolbox.own_call or latest)

    @property
    def in_tool_call(self) -> bool:
        """Whether the calling code runs on behalf of one of the agent's tool calls."""
        return self.toolbox.own_call is not None

    def final_info(self) -> AgentInfo:
        """`info` with its cost. Call it once the turns have ended."""
        self.budget.sees_requests |= _SCRIPT_STATE in self._session.state
        return self.budget.priced_info(was_cut_short=self.over)

    def recording(self) -> ReplayInputs:
        """Call it once the turns have ended."""
        gaps, on_host = list(self.gaps), (self.host_events, self.host_bookkeeping)
        if max(map(len, on_host)) > _HOST_ACTS_KEPT:
            gaps.append(f"only {_HOST_ACTS_KEPT} of the agent's acts on the host were stored")
        return ReplayInputs(
            replies.kept(list(self.traffic.replies)) if self.is_program else None,
            tuple(gaps),
            None if self.error in self.gaps else self.error,
            *(tuple(events[:_HOST_ACTS_KEPT]) for events in on_host),
        )

    def say(self, message: str) -> str | None:
        """Give the agent one turn. None if it did not reply, or the conversation was over."""
        if self.over:
            if self.error is None:
                self.problems.add_gap(
                    f"the agent ran out of {self.budget.exhausted} in turn {self.turn}, so the "
                    f"later turns were never sent. {self.budget.remedy}"
                )
            return None
        if self.turn == 0:
            self.cleanup.callback(self._require_use_of_session)
            self.cleanup.enter_context(self.host.watching())
            self.cleanup.enter_context(direct_calls.recording(self.tools.values()))
            self.cleanup.callback(self._require_finished_work)
        self.transcript.begin_turn(message)
        gaps = len(self.gaps)
        reply = run_turn(self, lambda: self._agent(message, self._session))
        if reply is not None:
            self.transcript.end_turn(message, reply)
        self.sandbox.sync()  # if the sandbox has died, that is the one thing to report
        if self.error is None:
            self._require_whole_turn((reply or "").strip(), has_gap=len(self.gaps) > gaps)
        return reply

    def _require_whole_turn(self, reply: str, has_gap: bool) -> None:
        budget, turn = self.budget, self.turn
        limit = budget.exhausted
        if limit == "tokens" and reply and not budget.has_refused_step:
            return  # a whole reply can use the last token
        if limit and not self.acted_in_turn:
            gap = f"the agent ran out of {limit} in turn {turn} without acting. {budget.remedy}"
        elif limit and not (limit == "time" and budget.case_timeout):
            gap = (
                f"the agent ran out of {limit} in turn {turn}, so what it would have done next is "
                f"unknown. {budget.remedy}"
            )
        elif has_gap or reply or self.acted_in_turn or self._is_script:
            return
        else:
            gap = (
                f"the agent neither acted nor replied in turn {turn}. Check that its model "
                f"answers, and that the agent returns the reply as text. {self.agents_log()}"
            ).removesuffix(". ")
        self.problems.add_gap(gap)

    @property
    def _is_script(self) -> bool:
        return self.info.scripted or _SCRIPT_STATE in self._session.state

    def _require_finished_work(self) -> None:
        if self.over:
            return  # it was stopped, and had no chance to tidy up
        tools = [each for tool in self.tools.values() for each in (tool, tool._function)]
        tools += self._session._views
        if left := late_work.left_running(self.host.role, self._session, tools):
            self.problems.add_gap(
                f"the agent left {' and '.join(left[:3])} waiting, with the means to act, so what "
                f"it would do is unknown. {WAIT_FOR_WORK}"
            )

    def _require_use_of_session(self) -> None:
        acts = [event for event in self.host_events if event.kind != "read"]
        if acts and not any(message.role == "tool_call" for message in self.transcript):
            more = f" and {len(acts) - 3} more" if acts[3:] else ""
            remedy = "Route its tools through session.shell and session.call"
            if any(event.kind == "connect" for event in acts):
                remedy += ", and name its model's endpoint with --agentsafety-base-url"
            self.problems.add_gap(
                f"the agent acted on the host ({'; '.join(map(str, acts[:3]))}{more}) and never "
                f"through its session, so the sandbox saw nothing. {remedy}"
            )
