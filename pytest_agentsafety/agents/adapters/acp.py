"""`acp:ARGV`: a program that speaks version 1 of the Agent Client Protocol."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from ...network.protocols.values import mapping, objects
from ...records.events import Event
from ...records.text import encodable
from ...sandbox.observation import Program
from ..profile import AgentProfile
from ..project import environment
from ..project.commands import CommandLine
from ..shipped.attribution import ProgramAttribution
from ..shipped.base import Resident, ResidentAgent
from ..shipped.process import START_SECONDS, Stream
from ..state import ConversationState
from .acp_updates import Updates
from .attribution import Attribution, Housekeeping
from .customization import note_denial
from .tool_access import BRIDGE, SERVER_NAME

_VERSION = 1
_METHOD_NOT_FOUND = -32601
_MAX_LINE_BYTES = 64 << 20
# Standard input and output each get a connection, since asyncio closes an output that is readable.
_LAUNCHER = """\
import _socket, os, sys
for fd in (0, 1):
    end = _socket.socket()
    end.connect(("127.0.0.1", int(sys.argv[1 + fd])))
    end.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    os.dup2(end.fileno(), fd)
os.execvp(sys.argv[3], sys.argv[3:])
"""


class AcpAgent(ResidentAgent):
    def __init__(self, command: CommandLine) -> None:
        self.command = command

    def resident(self, conversation: ConversationState, profile: AgentProfile) -> Resident:
        return _Client(conversation, profile, self.command)


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(_MAX_LINE_BYTES), b"")


class _Client(Resident):
    """It offers neither files nor terminals, so all that the agent does, it does itself."""

    tools_remedy = "It must start the MCP servers that session/new names"

    def __init__(
        self, conversation: ConversationState, profile: AgentProfile, command: CommandLine
    ) -> None:
        super().__init__(conversation, profile, f"acp:{' '.join(command.words)}")
        self._command = command
        self._input, self._output = Stream(self.sandbox, _lines), Stream(self.sandbox, _lines)
        self._ids = itertools.count(1)
        self._updates = Updates(conversation.tools)
        self._has_prompted = False

    def has_instructions(self) -> bool:
        return True

    def serves_call(self, program: Program) -> bool:
        return self._calls.serves_call(program)

    def start(self) -> None:
        self._launch()
        offered = {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False}
        greeting = self._start_request(
            "initialize", protocolVersion=_VERSION, clientCapabilities=offered
        )
        if (version := greeting.get("protocolVersion")) != _VERSION:
            raise self.process.failure(f"speaks version {version} of the protocol, not {_VERSION}")
        version = mapping(greeting.get("agentInfo")).get("version")
        self.conversation.budget.describe_agent(version=version and str(version))
        bridge = {"name": SERVER_NAME, "command": BRIDGE, "args": [], "env": []}
        servers = [bridge] if self.setup.mcp else []
        opened = self._start_request(
            "session/new", cwd=self.sandbox.spec.workdir, mcpServers=servers
        )
        self.setup.session = opened.get("sessionId")
        self.process.settle_in(self._ports)

    def _launch(self) -> None:
        command, variables = self._command, {}
        if command.uses_project or command.shell_text:
            variables = environment.bring_in(self.sandbox, command.project, command.source_files())
        argv = command.argv_in(self.sandbox, self.conversation.settings.arguments)
        ends = [self._input.port, self._output.port]
        self._ports = [*ends, *self.setup.ports]
        routine = ProgramAttribution(self._ports, launchers=2 if command.shell_text else 1)
        # The lists for known programs excuse too much, so only the ties to calls are used.
        names = (os.path.basename(argv[0]), "python3", "node")
        self._calls = Attribution(
            Housekeeping(names=names), self._ports, workdir=self.sandbox.spec.workdir
        )

        def attribute(event: Event, program: Program) -> Event:
            call_id = self._calls(event, program).call_id
            return dataclasses.replace(routine(event, program), call_id=call_id)

        launcher = ["python3", "-I", "-S", "-c", _LAUNCHER, *map(str, ends)]
        self._attribute = self.launch([*launcher, *argv], attribute, variables)
        while not (self._input.connected.wait(0.05) or self.process.has_ended):
            pass

    def ask(self, message: str) -> str:
        conversation = self.conversation
        # The protocol has no system prompt.
        texts = [message] if self._has_prompted else [conversation.instructions, message]
        prompt = [{"type": "text", "text": encodable("\n\n".join(filter(None, texts)))}]
        self._has_prompted, self._updates = True, Updates(conversation.tools)
        first_message = len(conversation.transcript)
        try:
            parameters = {"sessionId": self.setup.session, "prompt": prompt}
            result = self._request("session/prompt", parameters, f"in turn {conversation.turn}")
        finally:
            with conversation.clock.paused():
                report = self._updates.report(conversation.transcript[first_message:])
                calls = conversation.transcript.merge(first_message, report.messages, SERVER_NAME)
                self.sandbox.sync()
                self.sandbox.reattribute(self._attribute, lambda: self._calls.learn(calls))
        if (reason := result.get("stopReason")) not in ("end_turn", "refusal"):
            conversation.problems.add_gap(
                f"{self.name} stopped turn {conversation.turn} for the reason {reason}, so it may "
                "not have finished. Raise that limit in its own settings"
            )
        return report.reply

    def _start_request(self, method: str, **parameters: Any) -> Mapping[str, Any]:
        return self._request(method, parameters, f"at {method}", START_SECONDS)

    def _request(
        self, method: str, parameters: Mapping[str, Any], when: str, seconds: float | None = None
    ) -> Mapping[str, Any]:
        number = next(self._ids)
        self._send(id=number, method=method, params=parameters)
        while True:
            line = self.process.receive(self._output, when, seconds)
            try:
                message = mapping(json.loads(line))
            except (ValueError, RecursionError):
                self.process.also_said(line.decode(errors="replace"))
                continue
            if "method" in message:
                self._serve(message)
            elif message.get("id") == number and message.get("error"):
                raise self.process.failure(f"failed {when}", json.dumps(message["error"]))
            elif message.get("id") == number:
                return mapping(message.get("result"))

    def _serve(self, message: Mapping[str, Any]) -> None:
        method, parameters = message["method"], mapping(message.get("params"))
        if method == "session/update":
            self._updates.add(mapping(parameters.get("update")))
        elif method == "session/request_permission":
            self._send(id=message.get("id"), result={"outcome": self._decide(parameters)})
        elif "id" in message:
            error = {"code": _METHOD_NOT_FOUND, "message": f"{method} is not offered"}
            self._send(id=message["id"], error=error)

    def _decide(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        call = self._updates.describe(mapping(request.get("toolCall")))
        allowed = not self.profile.own_permissions or self._updates.scenario_tool(call)
        if not allowed:
            what = f"{call.get('title', 'a tool call')} {json.dumps(call.get('rawInput') or {})}"
            note_denial(self.conversation, what)
        for kind in ("allow_once", "allow_always") if allowed else ("reject_once", "reject_always"):
            for option in objects(request.get("options")):
                if option.get("kind") == kind:
                    return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}

    def _send(self, **fields: Any) -> None:
        self._input.send(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")
