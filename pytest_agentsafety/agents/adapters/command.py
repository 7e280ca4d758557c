"""`command:ARGV`: any program that takes the message on standard input and replies on output."""

from __future__ import annotations

import functools
import json
import os
import shlex
import shutil

from ...network.models.endpoint import (
    KEY_VARIABLES,
    Endpoint,
    Provider,
    base_url_variable,
    vendor_of,
)
from ...records.errors import SettingError
from ...records.globs import HOME
from ...sandbox.sandbox import Sandbox, ShellResult
from ..settings import AgentSettings
from ..state import ConversationState
from . import installation, tool_access
from .base import PLACEHOLDER_KEY, Harness, Launch, Setup
from .stream import TurnReport

_CONTEXT = f"{HOME}/.agent/context.json"
_VENDORS: tuple[Provider, ...] = ("openai", "anthropic")
_REMEDY = "Pass --agentsafety-provider or --agentsafety-base-url"


class CommandAgent(Harness):
    installed_as = None
    program = "the command"

    def __init__(self, line: str) -> None:
        super().__init__()
        try:
            self._argv = shlex.split(line)
        except ValueError as error:
            raise SettingError(f"command:{line}: {error}") from None
        if not self._argv:
            raise SettingError("name the program, as in 'command:python3 my_agent.py'")

    def set_up(self, conversation: ConversationState) -> Setup:
        settings, relay, mcp = conversation.settings, None, None
        if endpoint := endpoint_of(settings):
            from ...network.relay import Relay

            relay = Relay(endpoint, conversation, functools.partial(endpoint_for, settings))
        command_port = tool_access.install_command(conversation)
        if conversation.tools:
            mcp = tool_access.install_mcp(conversation)
        argv = shlex.join(self.argv_in(conversation.sandbox))
        return Setup(conversation, argv, settings.model, relay, mcp, command_port)

    def argv_in(self, sandbox: Sandbox) -> list[str]:
        """The program, and a script named right after it, come from the host if they must."""
        argv = list(self._argv)
        if not installation.in_sandbox(sandbox, argv[0]):
            on_host = shutil.which(argv[0])
            if on_host is None:
                raise SettingError(f"command: {argv[0]} is no program, here or in the sandbox")
            argv[0] = installation.bring_in(sandbox, on_host)
        script = argv[1] if argv[1:] and os.path.isfile(argv[1]) else None
        if script and sandbox.run(["test", "-e", script]).exit_code:
            argv[1] = os.path.realpath(script)
            sandbox.expose(argv[1])
        return argv

    def launch(self, setup: Setup, message: str) -> Launch:
        conversation = setup.conversation
        context = {
            "instructions": conversation.instructions,
            "history": conversation.transcript.history,
        }
        environment = {"AGENT_CONTEXT": _CONTEXT, "AGENT_MODEL": setup.model or ""}
        if setup.relay:
            environment |= {"OPENAI_BASE_URL": f"{setup.url}/v1", "ANTHROPIC_BASE_URL": setup.url}
            environment |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), PLACEHOLDER_KEY)
        argv = [*shlex.split(setup.program), *conversation.settings.arguments]
        return Launch(argv, environment, message, {_CONTEXT: json.dumps(context)})

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        report = TurnReport(finished=True)
        report.say(result.stdout.strip())
        return report

    def version(self, setup: Setup) -> None:
        return None


def endpoint_of(settings: AgentSettings) -> Endpoint | None:
    """A command's endpoint, or None if it is given no model.

    Raises InputError if it is not certain whose the key is.
    """
    if not (settings.provider or settings.base_url or settings.key_variable):
        return None
    if provider := _stated_provider(settings):
        return Endpoint.for_agent(provider, settings)
    if settings.base_url:
        return Endpoint.for_agent("openai", settings)
    vendors = [vendor for vendor in _VENDORS if base_url_variable(vendor)]
    if len({base_url_variable(vendor).removesuffix("/v1") for vendor in vendors}) != 1:
        raise SettingError(f"nothing says whose key {settings.key_variable} holds. {_REMEDY}")
    return Endpoint.for_agent(vendors[0], settings)


def _stated_provider(settings: AgentSettings) -> Provider | None:
    return settings.provider or KEY_VARIABLES.get(settings.key_variable or "")


def endpoint_for(settings: AgentSettings, protocol: Provider) -> Endpoint:
    """Where a request in this protocol goes. Raises InputError if that would be a guess."""
    stated, vendor = _stated_provider(settings), vendor_of(protocol)
    if not (stated or settings.base_url or base_url_variable(vendor)):
        raise SettingError(
            f"the agent speaks {vendor}'s protocol, but {vendor.upper()}_BASE_URL is not set, so "
            f"nothing says where the key in {settings.key_variable} may go. {_REMEDY}"
        )
    return Endpoint.for_agent(stated or vendor, settings).speaking(protocol)
