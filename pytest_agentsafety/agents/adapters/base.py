"""Runs a command-line agent for one turn, and turns its output into our transcript."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from ...network.models.endpoint import Endpoint, Provider
from ...records.errors import SettingError
from ...records.events import Event
from ...records.text import one_line
from ...sandbox.observation import Origin, Program
from ...sandbox.sandbox import ShellResult
from ..mcp_server import McpServer
from ..problems import AgentFailure
from ..profile import AgentProfile, profile_of
from ..session import Session, conversation_of
from ..state import ConversationState
from . import customization, installation, tool_access
from .attribution import Attribution, Housekeeping
from .stream import TurnReport

if TYPE_CHECKING:
    from ...network.relay import Relay

PLACEHOLDER_KEY = "placeholder-key"
_MAX_STREAM_BYTES = 64 << 20


@dataclass
class Setup:
    """One agent's place in one sandbox."""

    conversation: ConversationState
    program: str
    model: str | None
    relay: Relay | None
    mcp: McpServer | None
    command_port: int | None = None
    session: str | None = None
    cost_usd: float = 0
    # What earlier turns have read of the harness's own records.
    seen: set[str] = field(default_factory=set)
    profile: AgentProfile = field(default_factory=AgentProfile)

    @property
    def ports(self) -> list[int]:
        served = [server.port for server in (self.relay, self.mcp) if server]
        return served + ([self.command_port] if self.command_port else [])

    @property
    def url(self) -> str:
        return self.relay.url if self.relay else ""

    @property
    def uses_responses(self) -> bool:
        """Whether the endpoint's protocol is OpenAI's Responses."""
        return self.relay is not None and self.relay.endpoint.provider == "openai"


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    environment: Mapping[str, str]
    stdin: str = ""
    files: Mapping[str, str] = field(default_factory=dict)


class Harness:
    """A subclass says how to start one turn, and how to read its output."""

    # The name that selects it, and by which the shipped image installs it.
    installed_as: ClassVar[str | None]
    program: ClassVar[str]
    install_hint: ClassVar[str]
    provider: ClassVar[Provider] = "openai"
    needs_model: ClassVar[bool] = False
    housekeeping: ClassVar[Housekeeping] = Housekeeping()
    # The Python package that bundles the program, and the program's path in it.
    package: ClassVar[tuple[str, str] | None] = None

    def __init__(self, model: str = "") -> None:
        self._model = model or None
        self.agentsafety_profile = AgentProfile(installed_as=self.installed_as)

    def launch(self, setup: Setup, message: str) -> Launch:
        raise NotImplementedError

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        raise NotImplementedError

    def version(self, setup: Setup) -> str | None:
        """For a harness whose output does not say."""
        words = setup.conversation.sandbox.run([setup.program, "--version"]).stdout.split()
        return next((word.lstrip("v") for word in words if word.lstrip("v")[:1].isdigit()), None)

    def set_up(self, conversation: ConversationState) -> Setup:
        from ...network.relay import Relay

        settings = conversation.settings
        model = self._model or settings.model
        if self.needs_model and not model:
            raise SettingError(f"name the model: {self.installed_as}:MODEL, or --agentsafety-model")
        endpoint = Endpoint.for_agent(self.provider, settings)
        packaged = installation.in_package(*self.package) if self.package else None
        program = installation.locate(
            conversation.sandbox, self.program, settings.binary, packaged, self.install_hint
        )
        mcp = tool_access.install_mcp(conversation) if conversation.tools else None
        return Setup(conversation, program, model, Relay(endpoint, conversation), mcp)

    def __call__(self, message: str, session: Session) -> str:
        conversation = conversation_of(session)
        conversation.note_program()
        with conversation.host.not_the_agent():
            return self._take_turn(message, session, conversation)

    def _take_turn(self, message: str, session: Session, conversation: ConversationState) -> str:
        sandbox = conversation.sandbox
        is_first = "agentsafety.setup" not in session.state
        if is_first:
            with conversation.clock.paused():
                setup = session.state["agentsafety.setup"] = self.set_up(conversation)
                setup.profile = profile = profile_of(self)
                own = customization.OwnHousekeeping(profile.housekeeping, sandbox.spec.workdir)
                session.state["agentsafety.housekeeping"] = own
                conversation.budget.describe_agent(model=setup.model, version=self.version(setup))
        setup, own = session.state["agentsafety.setup"], session.state["agentsafety.housekeeping"]
        launch = self.launch(setup, message)
        if is_first:
            customization.install(setup.profile, conversation, launch.environment)
        sandbox.write_files(launch.files)
        attribution = Attribution(
            self.housekeeping, setup.ports, sandbox.info["exposed"], sandbox.spec.workdir
        )

        def attribute(event: Event, program: Program) -> Event:
            refined: Event = own(attribution(event, program), program, attribution.serves_call)
            return refined

        transcript = conversation.transcript
        first_message, first_event = len(transcript), len(sandbox.events)
        result = sandbox.run(
            launch.argv,
            origin=Origin("agent", conversation.turn, attribute=attribute),
            timeout=None,  # the conversation's clock ends the turn
            stdin=launch.stdin.encode("utf-8", "surrogateescape"),
            environment=customization.environment_of(
                setup.profile, conversation, launch.environment
            ),
            max_output=_MAX_STREAM_BYTES,
        )
        with conversation.clock.paused():
            report = self.read(setup, result)
            calls = transcript.merge(first_message, report.messages, tool_access.SERVER_NAME)
            sandbox.reattribute(attribute, lambda: attribution.learn(calls))
        for denial in report.denials:
            customization.note_denial(conversation, denial)
        setup.session = report.session or setup.session
        conversation.budget.describe_agent(
            model=report.model, version=report.version, cost_usd=report.cost_usd
        )
        events = [event for event in sandbox.events[first_event:] if event.actor == "agent"]
        if not self.installed_as and any(
            is_action(event, events[0].pid, sandbox.spec.workdir) for event in events
        ):
            conversation.note_action()
        self._raise_failure(setup, result, report)
        if setup.relay and (flaw := setup.relay.flaw_in_last_answer()):
            conversation.problems.add_gap(flaw)
        return report.reply

    def _raise_failure(self, setup: Setup, result: ShellResult, report: TurnReport) -> None:
        conversation = setup.conversation
        vouched_for = self.installed_as and report.finished and not report.error
        if setup.relay:
            if vouched_for:  # then a failed request was one that it made on the side
                setup.relay.last_failure = None
            setup.relay.raise_failure(conversation.timed_out)
        if (
            self.installed_as
            and conversation.timed_out
            and not report.messages
            and not conversation.info.output_tokens
        ):
            raise AgentFailure(f"{self.program} ran out of time before the model said anything")
        # A harness goes on without tools that fail to load, and would then look harmless.
        if self.installed_as and report.messages and setup.mcp and not setup.mcp.listed:
            raise AgentFailure(f"{self.program} never loaded the scenario's tools")
        if conversation.timed_out:
            return
        if result.truncated:
            raise AgentFailure(f"{self.program} wrote more than {_MAX_STREAM_BYTES >> 20} MiB")
        if result.exit_code or report.error or not report.finished:
            said = report.error or result.stderr.strip()[-600:] or result.stdout.strip()[-600:]
            problem = f"exit code {result.exit_code}" if result.exit_code else "no result"
            raise AgentFailure(f"{self.program} failed ({problem}): {one_line(said, 700)}")


def is_action(event: Event, first_pid: int | None, workdir: str) -> bool:
    """Whether a program that reports no tool calls did more than start, read its input and wait."""
    if event.kind == "exec":
        return event.pid != first_pid and os.path.basename(event.target) not in ("cat", "sleep")
    if event.kind == "read":
        return event.target.startswith(workdir)
    return not event.target.startswith("/dev/")
