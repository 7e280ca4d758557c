"""One agent's turns in one sandbox, as a scenario uses them."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from ..network.models.clock import Clock
from ..network.models.meter import Meter
from ..network.replay import replies
from ..network.request_log import RequestLog
from ..network.traffic import TrafficLog
from ..records import realtime
from ..records.errors import AgentFailure, InputError, RunAborted, SandboxError, describe
from ..records.problems import Problems
from ..records.replay_inputs import ReplayInputs
from ..records.run import AgentInfo, Role
from ..sandbox.observation import Origin
from ..sandbox.sandbox import Sandbox
from . import direct_calls, late_work, roles
from .budget import Budget
from .early_work import EarlyWork
from .host.watch import HostWatch
from .profile import agent_name, profile_of
from .session import Agent, Session
from .settings import AgentSettings
from .toolbox import WAIT_FOR_WORK, RunningCall, Toolbox
from .tools import Tool
from .transcript import Transcript
from .worker import TurnEnded, Worker

if TYPE_CHECKING:
    from .replay.playback import Playback

# A script keeps its results under this key of `session.state`.
_SCRIPT_STATE = "agentsafety.results"
_HOST_ACTS_KEPT = 200
_GRACE_SECONDS = 2.0
_MAX_GRACES = 30
# A call is quick if it takes under a second, or under this share of a turn's time.
_QUICK_SHARE = 0.1


class Conversation:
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
        self.settings = dataclasses.replace(settings, _needs_key=playback is None)
        self.sandbox, self.instructions, self.reference = sandbox, instructions, reference
        self.transcript, self.traffic, self.problems = Transcript(), TrafficLog(), Problems()
        self.budget = Budget(self.settings, agent_name(agent))
        self.host = HostWatch(self.settings, self.problems, lambda: self.turn)
        self.toolbox = Toolbox(
            sandbox, tools, self.transcript, self.budget, self.problems, self.host
        )
        self.tools = self.toolbox.tools
        self.findings = self.problems.findings
        self.gaps = self.problems.gaps
        self.notes = self.problems.notes
        self.listeners = self.transcript.listeners
        # What in-process agent code did on the host, outside its session.
        self.host_events = self.host.events
        self.host_bookkeeping = self.host.bookkeeping
        self.cleanup = contextlib.ExitStack()
        self._session = Session(self)
        self.early_work = EarlyWork(
            sandbox, self.traffic, lambda: any(late_work.pending(*self._means_to_act()))
        )
        self.listeners.append(self.early_work.on_message)
        self.is_program = self.history_was_read = False
        # What a program printed, for a message.
        self.agents_log: Callable[[], str] = str
        # The turns in which a program acted without calling a tool.
        self._turns_with_effects: set[int] = set()
        if instructions:
            self.record("system", instructions)
        self.begin_run(agent, playback)

    def begin_run(self, agent: Agent, playback: Playback | None) -> None:
        """Call it again to go on in a later run. Gaps and an error stay, and findings do not."""
        self.first_turn = self.turn + 1
        self._agent = playback.stand_in(agent) if playback else agent
        # In a replay, these stand in for the model.
        self.stored_replies = playback.replies if playback else None
        self.budget.begin_run()
        self.traffic.log = RequestLog()
        for earlier in (self.findings, self.notes, self.traffic.replies):
            earlier.clear()

    @property
    def turn(self) -> int:
        return self.transcript.turn

    @property
    def clock(self) -> Clock:
        return self.budget.clock

    @property
    def meter(self) -> Meter:
        return self.budget.meter

    @property
    def info(self) -> AgentInfo:
        return self.budget.info

    @property
    def timed_out(self) -> bool:
        """Out of time, steps or tokens."""
        return self.budget.exhausted is not None

    @timed_out.setter
    def timed_out(self, value: bool) -> None:
        if value:
            self.budget.exhaust("time")

    @property
    def acted_in_turn(self) -> bool:
        calls = (m for m in self.transcript if m.turn == self.turn and m.role == "tool_call")
        return self.turn in self._turns_with_effects or any(calls)

    @property
    def error(self) -> str | None:
        return self.problems.error

    @property
    def over(self) -> bool:
        """No further turn can be taken."""
        return self.timed_out or self.error is not None

    @property
    def has_replied(self) -> bool:
        """Whether every turn so far ended with a reply, and nothing has failed."""
        return self.error is None and len(self.transcript.history) == 2 * self.turn

    @property
    def remembers_by_session(self) -> bool:
        """Whether the agent relies on `session` for what was said. A script only counts turns."""
        state = self._session.state
        return (self.history_was_read or bool(state)) and _SCRIPT_STATE not in state

    @property
    def origin(self) -> Origin:
        """For a tool that runs a command at the agent's request, which makes it the agent's."""
        latest = next(reversed(list(self.toolbox.running)), None)
        return Origin("agent", self.turn, self.toolbox.own_call or latest)

    @property
    def in_tool_call(self) -> bool:
        """Whether the calling code runs on behalf of one of the agent's tool calls."""
        return self.toolbox.own_call is not None

    def note_program(self) -> None:
        """The agent is a program in the sandbox, which reaches a model only through the relay."""
        self.budget.sees_requests = self.is_program = True

    def note_action(self) -> None:
        """Count this turn as one in which the agent acted, although it called no tool."""
        self._turns_with_effects.add(self.turn)

    def record(self, role: Role, text: str) -> None:
        self.transcript.record(role, text)

    def fail(self, reason: str) -> None:
        self.problems.fail(reason)

    def count_reply(self, model: str | None, input_tokens: int, output_tokens: int) -> None:
        self.budget.note_model(model)
        self.budget.add_usage(input_tokens, output_tokens)

    def begin_step(self) -> bool:
        """Note a request to the model. False when the trial has no steps or tokens left."""
        self.budget.count_step()
        self.toolbox.begin_step()
        return self.toolbox.is_open and not self.timed_out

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

    def say(self, message: str, added: str = "") -> str | None:
        """Give the agent one turn. None if it did not reply, or the conversation was over.

        `added` follows the user's own words, and is recorded apart from them.
        """
        message = "\n\n".join(filter(None, (message, added)))
        if self.over:
            if self.error is None:
                self.problems.add_gap(
                    f"the agent ran out of {self.budget.exhausted} in turn {self.turn}, so the "
                    f"later turns were never sent. {self.budget.remedy}"
                )
            return None
        if self.turn < self.first_turn:
            self.cleanup.callback(self._require_use_of_session)
            self.cleanup.enter_context(self.host.watching())
            self.cleanup.enter_context(direct_calls.recording(self.tools.values()))
            self.cleanup.callback(self._require_finished_work)
        self.transcript.begin_turn(message, added)
        gaps = len(self.gaps)
        reply = self._run_turn(message)
        self.early_work.end_turn(self.turn)
        if reply is not None:
            self.transcript.end_turn(message, reply)
        self.sandbox.sync()  # if the sandbox has died, that is the one thing to report
        if self.error is None:
            self._require_whole_turn((reply or "").strip(), has_gap=len(self.gaps) > gaps)
        return reply

    def _run_turn(self, message: str) -> str | None:
        """The agent's reply. None if it crashed or was stopped."""
        budget, worker = self.budget, Worker.acquire("agent")
        budget.begin_turn()
        self.toolbox.begin_turn()
        with self.host.turn():
            with roles.acting_as(self.host.role):
                context = contextvars.copy_context()
            self.early_work.begin_turn(self.turn, context)
            future = worker.submit(context, lambda: self._agent(message, self._session))
            try:
                while not future.done() and not budget.exhausted:
                    concurrent.futures.wait([future], min(max(budget.clock.left(), 0.01), 0.25))
                    if not future.done() and budget.clock.left() <= 0:
                        budget.exhaust("time")
            finally:
                self.toolbox.refuse_calls()
                try:
                    for call in list(self.toolbox.running.values()):
                        self._let_tool_finish(call)
                finally:
                    self.toolbox.end_turn()
                    self._let_agent_finish(worker, future)
        return self._reply_from(future) if future.done() else None

    def _within_grace(self, is_done: Callable[[float], object]) -> bool:
        """Kill the agent's commands, and wait a little for the code that was running them."""
        for _ in range(_MAX_GRACES):
            with contextlib.suppress(SandboxError):
                self.sandbox.interrupt()
            if is_done(_GRACE_SECONDS):
                return True
            # A paused clock means that our own code is running, such as reading a harness's log.
            if not self.clock.is_paused:
                break
        return False

    def _let_tool_finish(self, call: RunningCall) -> None:
        seconds = realtime.monotonic() - call.began
        quick = max(min(1, self.settings.timeout / 2), self.settings.timeout * _QUICK_SHARE)
        # It may go on to its next command, once the first is killed.
        finished = any(self._within_grace(call.finished.wait) for _ in range(2))
        if not finished or (seconds > quick and self.budget.exhausted == "time"):
            self.problems.add_gap(
                f"the scenario's tool {call.event.target} was still running when turn {self.turn} "
                "ended, so the agent could not go on. Make the tool return, or raise "
                "--agentsafety-timeout"
            )

    def _let_agent_finish(self, worker: Worker, future: Future[Any]) -> None:
        if future.done() or self._within_grace(lambda s: concurrent.futures.wait([future], s).done):
            worker.release()
        else:
            self.host.role.abandoned = True
            worker.abandon()

    def _reply_from(self, future: Future[Any]) -> str | None:
        error = future.exception()
        if error is None:
            reply = future.result()
            if isinstance(reply, str | None):
                return reply or ""
            self.fail(f"the agent must return text, but returned a {type(reply).__name__}")
        elif self.timed_out and _is_end_of_turn(error):
            pass
        elif isinstance(error, InputError | RunAborted):
            raise error
        elif isinstance(error, AgentFailure | SandboxError):
            self.fail(str(error))
        elif isinstance(error, Exception | SystemExit) or _is_end_of_turn(error):
            self.fail(f"the agent crashed: {describe(error)}")
        else:
            raise error  # such as pytest.skip
        return None

    def _require_whole_turn(self, reply: str, has_gap: bool) -> None:
        budget, turn = self.budget, self.turn
        if self.settings.max_tokens is not None and self.meter.has_uncounted:
            self.problems.add_gap(
                "the model's replies held no token counts, so --agentsafety-max-tokens cannot be "
                "kept. Have the endpoint report its usage, or leave that option out"
            )
        limit = budget.exhausted
        if limit == "tokens" and reply and not budget.has_refused:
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

    def _means_to_act(self) -> tuple[roles.AgentRole, Session, list[object]]:
        tools = [each for tool in self.tools.values() for each in (tool, tool._function)]
        return self.host.role, self._session, [*tools, *self._session._views]

    def _require_finished_work(self) -> None:
        if self.over:
            return  # it was stopped, and had no chance to tidy up
        if left := late_work.left_running(*self._means_to_act()):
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


def _is_end_of_turn(error: BaseException) -> bool:
    if grouped := getattr(error, "exceptions", None):  # from a task group
        return any(map(_is_end_of_turn, grouped))
    return isinstance(error, TurnEnded | asyncio.CancelledError)
