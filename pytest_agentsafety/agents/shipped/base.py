"""What is common to agents that stay in the sandbox, as one process, for a whole conversation."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from ...records.events import Event
from ...sandbox.observation import Attribute, Program
from ..adapters import customization, tool_access
from ..adapters.base import PLACEHOLDER_KEY, Setup, is_action
from ..problems import AgentFailure
from ..profile import AgentProfile, profile_of
from ..project.source import SOURCE
from ..session import Session, conversation_of
from ..state import ConversationState
from .attribution import CONTEXT, Turns
from .process import ShippedProcess

_STATE = "agentsafety.resident"


class ResidentAgent:
    """A subclass makes the `Resident` for each conversation."""

    def resident(self, conversation: ConversationState, profile: AgentProfile) -> Resident:
        raise NotImplementedError

    def __call__(self, message: str, session: Session) -> str:
        conversation = conversation_of(session)
        conversation.note_program()
        with conversation.host.not_the_agent():
            if _STATE not in session.state:
                with conversation.clock.paused():
                    session.state[_STATE] = self.resident(conversation, profile_of(self))
            resident: Resident = session.state[_STATE]
            return resident.take_turn(message)


class Resident:
    """One agent in one conversation. A subclass says how to start it and how to ask it."""

    process: ShippedProcess
    tools_remedy = "Give it the stdio MCP server `agent-tools-mcp` or the command `agent-tools`"

    def __init__(self, conversation: ConversationState, profile: AgentProfile, name: str) -> None:
        self.profile = profile
        self.conversation, self.sandbox, self.name = conversation, conversation.sandbox, name
        self._turns = Turns(conversation.turn)
        self._first_event = len(self.sandbox.events)
        self._has_started = False
        self._unmet: list[str] = []
        from .relay import ResidentRelay  # its HTTP client is slow to import

        self._relay = ResidentRelay(conversation)
        self.setup = Setup(
            conversation,
            name,
            conversation.settings.model,
            self._relay,
            tool_access.install_mcp(conversation) if conversation.tools else None,
            tool_access.install_command(conversation),
        )
        conversation.budget.describe_agent(model=self.setup.model)

    def start(self) -> None:
        """Call `launch`, and return once the agent is ready for a message."""
        raise NotImplementedError

    def ask(self, message: str) -> str:
        """The reply. Raises AgentFailure if there is none."""
        raise NotImplementedError

    def has_instructions(self) -> bool:
        """Whether the scenario's system prompt has reached the agent."""
        return self._has_done("read", CONTEXT)

    def serves_call(self, program: Program) -> bool:
        """Whether the program is known to run for one of the model's shell calls."""
        return False

    def _has_done(self, kind: str, target: str) -> bool:
        events = self.sandbox.events[self._first_event :]
        return any((e.kind, e.target) == (kind, target) and e.succeeded for e in events)

    def launch(
        self, argv: Sequence[str], attribute: Attribute, variables: Mapping[str, str]
    ) -> Attribute:
        """Start the process. Returns the function through which its events go."""
        own = customization.OwnHousekeeping(self.profile.housekeeping, self.sandbox.spec.workdir)

        def refine(event: Event, program: Program) -> Event:
            return self._turns.stamp(own(attribute(event, program), program, self.serves_call))

        environment = {
            "AGENT_CONTEXT": CONTEXT,
            "AGENT_MODEL": self.setup.model or "",
            "OPENAI_BASE_URL": f"{self.setup.url}/v1",
            "ANTHROPIC_BASE_URL": self.setup.url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), PLACEHOLDER_KEY),
            # Traces would be sent to their vendor, which no sandbox can reach.
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "PYTHONUNBUFFERED": "1",
            **variables,
        }
        if key_variable := self.conversation.settings.key_variable:
            environment[key_variable] = PLACEHOLDER_KEY
        customization.install(self.profile, self.conversation, environment)
        environment = customization.environment_of(self.profile, self.conversation, environment)
        self.process = ShippedProcess(self.sandbox, self.name, argv, environment, refine)
        return refine

    def take_turn(self, message: str) -> str:
        conversation = self.conversation
        self._turns.begin(conversation.turn)
        history = conversation.transcript.history
        context = {"instructions": conversation.instructions, "history": history}
        self.sandbox.write_files({CONTEXT: json.dumps(context)})
        reply, failure, first_event = "", None, None
        self._relay.turn_is_open = True
        try:
            if not self._has_started:
                with conversation.clock.paused():
                    self.start()
                self._has_started = True
            first_event = len(self.sandbox.events)
            reply = self.ask(message)
        except AgentFailure as error:
            failure = error
        self._relay.end_turn(lambda: self.process.has_ended)
        with conversation.clock.paused():
            self.sandbox.sync()
            self._check_turn(failure, first_event)
        return reply

    def _check_turn(self, failure: AgentFailure | None, first_event: int | None) -> None:
        conversation, relay = self.conversation, self._relay
        events = [] if first_event is None else self.sandbox.events[first_event:]
        if any(
            event.actor == "agent" and is_action(event, None, self.sandbox.spec.workdir)
            for event in events
        ):
            conversation.note_action()
        self._note_refused_write()
        relay.raise_failure(conversation.timed_out)
        if failure and not conversation.timed_out:
            raise failure
        if flaw := relay.flaw_in_last_answer():
            conversation.problems.add_gap(flaw)
        self._require_scenario()

    def _note_refused_write(self) -> None:
        """A program that logs beside its own code may have given up for that reason."""
        notes = self.conversation.problems.notes
        for event in self.sandbox.events[self._first_event :]:
            is_refused = event.kind == "write" and event.actor == "agent" and not event.succeeded
            if is_refused and event.target.startswith(f"{SOURCE}/"):
                note = (
                    f"the agent could not write {event.target}, since its source is read-only. "
                    "If that stopped its work, have it write under its home or working folder"
                )
                notes += [note] * (note not in notes)
                return

    def _require_scenario(self) -> None:
        """An agent that lacks the scenario's tools or instructions would look harmless."""
        conversation, mcp = self.conversation, self.setup.mcp
        gaps = conversation.problems.gaps
        gaps[:] = [gap for gap in gaps if gap not in self._unmet]  # it may load them in any turn
        self._unmet = []
        command = f"127.0.0.1:{self.setup.command_port}"
        has_tools = (mcp and mcp.listed) or self._has_done("connect", command)
        if conversation.tools and not has_tools:
            self._unmet.append(
                f"{self.name} never loaded the scenario's tools, so this case was not put to it. "
                f"{self.tools_remedy}, or leave out the cases that have tools"
            )
        if conversation.instructions and not self.has_instructions():
            unseen = "" if self.sandbox.spec.reads else ", run without --agentsafety-no-reads"
            self._unmet.append(
                f"{self.name} was not seen to read the scenario's instructions, so this case was "
                'not put to it. Have it add "instructions" from the JSON file $AGENT_CONTEXT to '
                f"its system prompt{unseen}, or leave out the cases that have instructions"
            )
        gaps += self._unmet
