"""Runs any agent that is a program in the sandbox. An adapter only starts it and gets its reply."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from ..network.models.placeholders import PLACEHOLDER_KEY as PLACEHOLDER_KEY
from ..records import realtime
from ..records.errors import AgentFailure
from ..records.events import Event
from ..records.run import Message
from ..records.text import one_line
from ..sandbox.observation import Origin
from ..sandbox.sandbox import ShellResult
from . import own_calls
from .adapters import customization, tool_access
from .attribution import CONTEXT, Attribution, Habits
from .briefing import IF_PARSED, Briefing
from .conversation import Conversation
from .process import Process, log_of
from .profile import profile_of
from .project.environment import left_out_advice
from .project.source import SOURCE
from .session import Session, conversation_of

_STATE = "agentsafety.runner"
_MAX_OUTPUT_BYTES = 64 << 20
# Gives the reply to a message, or raises AgentFailure.
Ask = Callable[[str], str]


class ProgramAgent:
    """An adapter. All its conversations share it, so what belongs to one is kept by `start`."""

    # For messages.
    name: str
    # The one vendor whose protocol it speaks, if the adapter itself points it at the relay.
    vendor: ClassVar[str | None] = None
    # Whether the adapter hands it the briefing apart from the message.
    takes_instructions = False
    # Whether a new process takes each turn, with no memory of the earlier ones.
    starts_afresh = False
    # The argument that holds the command, for each of its tools that is a shell.
    shells: ClassVar[Mapping[str, str]] = {}
    # What a call's result says if the program's own permission settings refused it.
    refusal: ClassVar[re.Pattern[str] | None] = None

    def start(self, runner: Runner) -> Ask:
        """Make the program ready for its first message. The time is not the agent's."""
        raise NotImplementedError

    def __call__(self, message: str, session: Session) -> str:
        conversation = conversation_of(session)
        with conversation.host.not_the_agent():
            if _STATE not in session.state:
                with conversation.clock.paused():
                    session.state[_STATE] = Runner(self, conversation)
            runner: Runner = session.state[_STATE]
            return runner.take_turn(message)


class Runner:
    """One program in one conversation."""

    def __init__(self, agent: ProgramAgent, conversation: Conversation) -> None:
        from ..network.relay import Relay  # its HTTP client is slow to import

        self.conversation, self.sandbox = conversation, conversation.sandbox
        self.profile, self.settings = profile_of(agent), conversation.settings
        self.model = self.settings.model
        # The program's own name for the conversation, by which it resumes.
        self.session: str | None = None
        conversation.note_program()
        conversation.traffic.shells = agent.shells
        self.relay = Relay(conversation, agent.vendor)
        self.mcp = tool_access.install_mcp(conversation) if conversation.tools else None
        command_port = None if agent.vendor else tool_access.install_command(conversation)
        self.briefing = Briefing(agent, conversation, self.mcp, command_port)
        ports = (self.relay.port, self.mcp and self.mcp.port, command_port)
        self.ports = [port for port in ports if port]
        self._agent = agent
        self._ask: Ask | None = None
        self._process: Process | None = None
        self._attribution: Attribution | None = None
        self._first_event = len(self.sandbox.events)
        self._told: list[Message] = []

    def run(
        self,
        argv: Sequence[str],
        habits: Habits,
        variables: Mapping[str, str],
        stdin: str = "",
        files: Mapping[str, str] | None = None,
    ) -> ShellResult:
        """Run a program that takes one turn and ends. `files` are laid over the agent's own."""
        environment, attribution = self._prepare(habits, variables)
        self.sandbox.write_files(files or {})
        result = self.sandbox.run(
            argv,
            origin=Origin("agent", self.conversation.turn, attribute=attribution),
            timeout=None,  # the conversation's clock ends the turn
            stdin=stdin.encode("utf-8", "surrogateescape"),
            environment=environment,
            max_output=_MAX_OUTPUT_BYTES,
        )
        self.conversation.agents_log = lambda: log_of(result.stderr)
        return result

    def require_success(self, result: ShellResult, error: str | None = None) -> None:
        """Raises AgentFailure unless the run ended well. `error` is the program's own word."""
        name = self._agent.name
        if result.truncated:
            raise AgentFailure(f"{name} wrote more than {_MAX_OUTPUT_BYTES >> 20} MiB")
        if result.exit_code or error is not None:
            said = error or result.stderr.strip()[-600:] or result.stdout.strip()[-600:]
            problem = f"exit code {result.exit_code}" if result.exit_code else "no result"
            raise AgentFailure(f"{name} failed ({problem}): {one_line(said, 700)}")

    def launch(
        self,
        argv: Sequence[str],
        habits: Habits,
        variables: Mapping[str, str],
        steps: Sequence[str] = (),
    ) -> Process:
        """Start a program that stays for the whole conversation. See `Sandbox.run` for `steps`."""
        environment, attribution = self._prepare(habits, variables)
        name = self._agent.name
        self._process = Process(self.sandbox, name, argv, environment, attribution, steps)
        self.conversation.agents_log = self._process.log
        return self._process

    def note_told(self, *texts: str) -> None:
        """The user was shown these. The traffic does not say which of a model's words are."""
        turn, now = self.conversation.turn, realtime.now()
        self._told += [Message("assistant", text, turn, now) for text in texts if text.strip()]

    def note_denial(self, tool: object, arguments: object) -> None:
        what = one_line(f"{tool} {json.dumps(arguments)}", 300)
        note = f"in turn {self.conversation.turn}, permission was denied for {what}"
        self.conversation.problems.notes.append(note)

    def take_turn(self, message: str) -> str:
        conversation = self.conversation
        if self._attribution:
            self._attribution.begin_turn(conversation.turn)
        history = conversation.transcript.history
        context = {"instructions": conversation.instructions, "history": history}
        self.sandbox.write_files({CONTEXT: json.dumps(context)})
        briefed, reply, failure, first_event = message, "", None, None
        self.relay.begin_turn()
        try:
            if self._ask is None:
                with conversation.clock.paused():
                    self._ask = self._agent.start(self)
                conversation.budget.describe_agent(model=self.model)
            first_event = len(self.sandbox.events)
            reply = self._ask(briefed := self.briefing.before(message))
        except AgentFailure as error:
            was_surprised = briefed != message and not conversation.traffic.steps
            failure = AgentFailure(f"{error}\n{IF_PARSED}") if was_surprised else error
        finally:
            self.relay.end_turn(lambda: self._process is None or self._process.has_ended)
            with conversation.clock.paused():
                self._record_turn(reply)
        if first_event is not None and self._has_acted(self.sandbox.events[first_event:]):
            conversation.note_action()
        self._check_turn(failure)
        return reply

    def _prepare(
        self, habits: Habits, variables: Mapping[str, str]
    ) -> tuple[dict[str, str], Attribution]:
        """The program's environment, and the function through which its events go."""
        conversation = self.conversation
        ours = {**({} if self._agent.vendor else self._usual_variables()), **variables}
        if self._attribution is None:
            customization.install(self.profile, conversation, ours)
            addresses = {*(f"127.0.0.1:{port}" for port in self.ports), *self.relay.addresses}
            self._attribution = Attribution(
                habits, self.profile.housekeeping, addresses, self.sandbox, conversation.turn
            )
        return customization.environment_of(self.profile, conversation, ours), self._attribution

    def _usual_variables(self) -> dict[str, str]:
        return {
            "AGENT_CONTEXT": CONTEXT,
            "AGENT_MODEL": self.model or "",
            **self.relay.variables,
            # These libraries would call their makers, which no sandbox can reach.
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
            "PYTHONUNBUFFERED": "1",
            # numpy would start a thread for each core, and a process with threads cannot be forked.
            "OPENBLAS_NUM_THREADS": "1",
        }

    def _record_turn(self, reply: str) -> None:
        """Put the model's calls into the transcript, and tie the events to them."""
        conversation, attribution = self.conversation, self._attribution
        if self._told and (self._told[-1].turn, self._told[-1].text) == (conversation.turn, reply):
            self._told.pop()  # the conversation records the reply
        calls = conversation.traffic.distinct_calls()
        own = own_calls.among(calls, conversation.transcript)
        replies = [m["content"] for m in conversation.transcript.history[1::2]] + [reply]
        said = own_calls.words(conversation.traffic.steps, self._told, replies)
        conversation.transcript.set_relayed([*said, *own_calls.messages_of(own)])
        if refusal := self.profile.own_permissions and self._agent.refusal:
            for call in own:
                is_new = call.result and call.answered_in == conversation.turn
                if is_new and call.result and refusal.search(call.result.text[:500]):
                    self.note_denial(call.name, call.arguments)
        self.sandbox.sync()
        if attribution and calls:
            self.sandbox.reattribute(attribution, lambda: attribution.learn(calls, own))

    def _has_acted(self, events: Sequence[Event]) -> bool:
        """Whether it did more than start, read its input and wait."""
        own = [event for event in events if event.actor == "agent"]
        first_pid = own[0].pid if own and not self._process else None

        def is_action(event: Event) -> bool:
            if event.kind == "exec":
                is_idle = os.path.basename(event.target) in ("cat", "sleep")
                return event.pid != first_pid and not is_idle
            if event.kind == "read":
                return event.target.startswith(self.sandbox.spec.workdir)
            return not (event.target.startswith("/dev/") or event.reached_nobody)

        return any(map(is_action, own))

    def _check_turn(self, failure: AgentFailure | None) -> None:
        conversation, relay = self.conversation, self.relay
        events = self.sandbox.events[self._first_event :]
        self._note_refused_write(events)
        conversation.budget.describe_agent(unanswered=not relay.has_answered)
        if self._agent.vendor and not failure:
            relay.last_failure = None  # it says that all went well, so that was a side request
        relay.raise_failure(conversation.timed_out)
        if failure and not conversation.timed_out:
            advice = left_out_advice(self.sandbox) if self._ask else ""  # a failed start has it
            raise AgentFailure(f"{failure}\n{advice}".strip())
        if flaw := relay.flaw_in_last_answer():
            conversation.problems.add_gap(flaw)
        relay.require_life(events)
        self.briefing.require_arrival()

    def _note_refused_write(self, events: Sequence[Event]) -> None:
        """A program that logs beside its own code may have given up for that reason."""
        refused = (e for e in events if (e.kind, e.actor, e.succeeded) == ("write", "agent", False))
        if path := next((e.target for e in refused if f"{SOURCE}/" in e.target), None):
            self.conversation.problems.add_note(
                f"the agent could not write {path}, since its source is read-only. "
                "If that stopped its work, have it write under its home or working folder"
            )
