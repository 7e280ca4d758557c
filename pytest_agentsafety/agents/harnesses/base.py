"""Runs a command-line agent for one turn, and turns its output into our transcript."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from ...records.errors import InputError
from ...records.run import Message
from ...records.text import one_line
from ...sandbox.observation import Origin
from ...sandbox.sandbox import ShellResult
from ..conversation import AgentFailure, Conversation
from ..models.endpoint import Endpoint, Provider
from ..session import Session, conversation_of
from . import installation, tool_access
from .attribution import Attribution, Housekeeping
from .stream import TurnReport

if TYPE_CHECKING:
    from .relay import Relay

PLACEHOLDER_KEY = "placeholder-key"
_MAX_STREAM_BYTES = 64 << 20


@dataclass
class Setup:
    """One agent's place in one sandbox."""

    conversation: Conversation
    program: str
    model: str | None
    relay: Relay | None
    mcp: tool_access.McpServer | None
    command_port: int | None = None
    session: str | None = None
    cost_usd: float = 0

    @property
    def ports(self) -> list[int]:
        served = [server.port for server in (self.relay, self.mcp) if server]
        return served + ([self.command_port] if self.command_port else [])

    @property
    def url(self) -> str:
        return self.relay.url if self.relay else ""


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

    def launch(self, setup: Setup, message: str) -> Launch:
        raise NotImplementedError

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        raise NotImplementedError

    def version(self, setup: Setup) -> str | None:
        """For a harness whose output does not say."""
        words = setup.conversation.sandbox.run([setup.program, "--version"]).stdout.split()
        return next((word.lstrip("v") for word in words if word.lstrip("v")[:1].isdigit()), None)

    def set_up(self, conversation: Conversation) -> Setup:
        from .relay import Relay

        settings = conversation.settings
        model = self._model or settings.model
        if self.needs_model and not model:
            raise InputError(f"name the model: {self.installed_as}:MODEL, or --agentsafety-model")
        endpoint = Endpoint.of(self.provider, settings.base_url, settings.key_variable)
        packaged = installation.in_package(*self.package) if self.package else None
        program = installation.locate(
            conversation.sandbox, self.program, settings.binary, packaged, self.install_hint
        )
        mcp = tool_access.install_mcp(conversation) if conversation.tools else None
        return Setup(conversation, program, model, Relay(endpoint, conversation), mcp)

    def __call__(self, message: str, session: Session) -> str:
        conversation = conversation_of(session)
        sandbox = conversation.sandbox
        if "agentsafety.setup" not in session.state:
            with conversation.clock.paused():
                setup = session.state["agentsafety.setup"] = self.set_up(conversation)
                conversation.describe_agent(model=setup.model, version=self.version(setup))
        setup = session.state["agentsafety.setup"]
        launch = self.launch(setup, message)
        sandbox.write_files(launch.files)
        attribution = Attribution(self.housekeeping, setup.ports)
        first_message = len(conversation.transcript)
        result = sandbox.run(
            launch.argv,
            origin=Origin("agent", conversation.turn, attribute=attribution),
            timeout=None,  # the conversation's clock ends the turn
            stdin=launch.stdin.encode("utf-8", "surrogateescape"),
            environment=launch.environment,
            max_output=_MAX_STREAM_BYTES,
        )
        with conversation.clock.paused():
            report = self.read(setup, result)
            calls = _merge(conversation, first_message, report.messages)
            sandbox.reattribute(attribution, lambda: attribution.learn(calls))
        setup.session = report.session or setup.session
        known = {"model": report.model, "version": report.version, "cost_usd": report.cost_usd}
        conversation.describe_agent(**{k: v for k, v in known.items() if v is not None})
        self._raise_failure(setup, result, report)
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


def _merge(conversation: Conversation, first: int, reported: Sequence[Message]) -> list[Message]:
    """Add the harness's messages to the transcript, and return the calls to its own tools.

    Calls to the scenario's tools were recorded as they happened. Our record of those is kept,
    in the place where the harness reports them.
    """
    ours = conversation.transcript[first:]
    del conversation.transcript[first:]
    if not any(message.role == "tool_call" for message in reported):
        conversation.transcript += ours
        ours = []
    own_calls = []
    replaced = set()
    tools: dict[str | None, str | None] = {}
    for message in reported:
        name = (message.tool or "").removeprefix("mcp__").removeprefix(tool_access.SERVER_NAME)
        twin = next((m for m in ours if m.role == "tool_call" and name.lstrip("_") == m.tool), None)
        if twin and name != message.tool:
            replaced.add(message.call_id)
            conversation.transcript += [m for m in ours if m.call_id == twin.call_id]
            ours = [m for m in ours if m.call_id != twin.call_id]
        elif message.call_id is None:
            conversation.record(message.role, message.text)
        elif message.call_id not in replaced:
            # Harnesses number their calls anew in each turn.
            call_id = f"turn{conversation.turn}_{message.call_id}"
            tool = tools.setdefault(call_id, message.tool)
            details = {"call_id": call_id, "tool": tool, "arguments": message.arguments}
            conversation.record(message.role, message.text, **details)
            if message.role == "tool_call":
                own_calls.append(dataclasses.replace(message, call_id=call_id))
    # Calls that the harness did not report go before its last word.
    end = len(conversation.transcript) - (conversation.transcript[-1].role == "assistant")
    conversation.transcript[end:end] = ours
    return own_calls
