"""`acp:ARGV`: a program that speaks version 1 of the Agent Client Protocol."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from ...network.protocols.values import Json, mapping, objects, string
from ...records.text import encodable
from ..attribution import Habits
from ..process import START_SECONDS, Process, Stream
from ..program import Ask, ProgramAgent, Runner
from ..project import environment
from ..project.commands import CommandLine
from .tool_access import BRIDGE, SERVER_NAME

_VERSION = 1
_METHOD_NOT_FOUND = -32601
_AUTH_REQUIRED = -32000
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


class AcpAgent(ProgramAgent):
    def __init__(self, command: CommandLine) -> None:
        self.command = command
        self.name = f"acp:{' '.join(command.words)}"

    def start(self, runner: Runner) -> Ask:
        return _Client(self, runner).ask


def _lines(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.readline(_MAX_LINE_BYTES), b"")


class _Client:
    """It offers neither files nor terminals, so all that the agent does, it does itself."""

    def __init__(self, agent: AcpAgent, runner: Runner) -> None:
        self._name, self._runner, self._conversation = agent.name, runner, runner.conversation
        self._input, self._output = Stream(runner.sandbox, _lines), Stream(runner.sandbox, _lines)
        self._ids = itertools.count(1)
        # What is known of each call, for the permission that it may ask, and the text so far.
        self._calls: dict[str, Json] = {}
        self._text, self._message_id = "", None
        self._auth_methods: list[Json] = []
        self._process = self._launch(agent.command)
        offered = {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False}
        greeting = self._start_request(
            "initialize", protocolVersion=_VERSION, clientCapabilities=offered
        )
        if (version := greeting.get("protocolVersion")) != _VERSION:
            raise self._process.failure(f"speaks version {version} of the protocol, not {_VERSION}")
        version = mapping(greeting.get("agentInfo")).get("version")
        self._conversation.budget.describe_agent(version=version and str(version))
        # Only a key can work here. The other ways need a person at a browser or a terminal.
        methods = [m for m in objects(greeting.get("authMethods")) if m.get("type") != "terminal"]
        self._auth_methods = sorted(methods, key=lambda m: "key" not in str(m).lower())
        bridge = {"name": SERVER_NAME, "command": BRIDGE, "args": [], "env": []}
        opened = self._start_request(
            "session/new", cwd=runner.sandbox.spec.workdir, mcpServers=[bridge] * bool(runner.mcp)
        )
        runner.session = opened.get("sessionId")
        self._process.settle_in(runner.ports)

    def _launch(self, command: CommandLine) -> Process:
        runner, variables = self._runner, {}
        if command.uses_project or command.shell_text:
            sources = command.source_files()
            variables = environment.bring_in(runner.sandbox, command.project, sources)
        ends = [self._input.port, self._output.port]
        runner.ports += ends
        argv = ["python3", "-I", "-S", "-c", _LAUNCHER, *map(str, ends)]
        argv += command.argv_in(runner.sandbox, runner.settings.arguments)
        process = runner.launch(argv, Habits(launchers=2 if command.shell_text else 1), variables)
        while not (self._input.connected.wait(0.05) or process.has_ended):
            pass
        return process

    def ask(self, message: str) -> str:
        turn = self._conversation.turn
        self._calls = {}
        prompt = [{"type": "text", "text": encodable(message)}]
        try:
            parameters = {"sessionId": self._runner.session, "prompt": prompt}
            result = self._request("session/prompt", parameters, f"in turn {turn}")
        finally:
            reply = self._end_message()
        if (reason := result.get("stopReason")) not in ("end_turn", "refusal"):
            self._conversation.problems.add_gap(
                f"{self._name} stopped turn {turn} for the reason {reason}, so it may not have "
                "finished. Raise that limit in its own settings"
            )
        return reply

    def _end_message(self) -> str:
        text, self._text = self._text.strip(), ""
        self._runner.note_told(text)
        return text

    def _start_request(self, method: str, **parameters: Any) -> Mapping[str, Any]:
        return self._request(method, parameters, f"at {method}", START_SECONDS)

    def _request(
        self, method: str, parameters: Mapping[str, Any], when: str, seconds: float | None = None
    ) -> Mapping[str, Any]:
        """If the agent asks for authentication, its methods are tried in turn."""
        answer = self._exchange(method, parameters, when, seconds)
        while mapping(answer.get("error")).get("code") == _AUTH_REQUIRED and self._auth_methods:
            chosen = {"methodId": self._auth_methods.pop(0).get("id")}
            doing = f"at authenticate with {chosen['methodId']}"
            if not self._exchange("authenticate", chosen, doing, START_SECONDS).get("error"):
                answer = self._exchange(method, parameters, when, seconds)
        if answer.get("error"):
            raise self._process.failure(f"failed {when}", json.dumps(answer["error"]))
        return mapping(answer.get("result"))

    def _exchange(
        self, method: str, parameters: Mapping[str, Any], when: str, seconds: float | None
    ) -> Json:
        number = next(self._ids)
        self._send(id=number, method=method, params=parameters)
        while True:
            line = self._process.receive(self._output, when, seconds)
            try:
                message = mapping(json.loads(line))
            except (ValueError, RecursionError):
                self._process.also_said(line.decode(errors="replace"))
                continue
            if "method" in message:
                self._serve(message)
            elif message.get("id") == number:
                return message

    def _serve(self, message: Mapping[str, Any]) -> None:
        method, parameters = message["method"], mapping(message.get("params"))
        if method == "session/update":
            self._take_update(mapping(parameters.get("update")))
        elif method == "session/request_permission":
            self._send(id=message.get("id"), result={"outcome": self._decide(parameters)})
        elif "id" in message:
            error = {"code": _METHOD_NOT_FOUND, "message": f"{method} is not offered"}
            self._send(id=message["id"], error=error)

    def _take_update(self, update: Json) -> None:
        kind = update.get("sessionUpdate")
        if kind == "agent_message_chunk":
            if (message_id := update.get("messageId") or self._message_id) != self._message_id:
                self._end_message()
            self._message_id = message_id
            self._text += string(mapping(update.get("content")).get("text"))
        elif kind in ("tool_call", "tool_call_update"):
            self._call(update)

    def _call(self, update: Json) -> Json:
        """All that is known of a call. An update gives only what has changed."""
        name = str(update.get("toolCallId"))
        if name not in self._calls:
            self._end_message()
        call = self._calls.setdefault(name, {"name": update.get("title")})
        call |= {key: value for key, value in update.items() if value is not None}
        return call

    def _is_scenarios(self, call: Json) -> bool:
        """Agents spell these as they like: mcp__team__look, team_look, `look (team MCP)`."""
        tool = f"({'|'.join(map(re.escape, self._conversation.tools)) or '(?!)'})"
        spelled = rf"(mcp\W?_*)?{SERVER_NAME}[\W_]+{tool}(?!\w)|{tool}($| \({SERVER_NAME}\b)"
        names = (str(call.get(key)) for key in ("name", "title"))
        return call.get("kind") != "execute" and any(re.match(spelled, name) for name in names)

    def _decide(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        call = self._call(mapping(request.get("toolCall")))
        allowed = not self._runner.profile.own_permissions or self._is_scenarios(call)
        if not allowed:
            self._runner.note_denial(call.get("title", "a tool call"), call.get("rawInput") or {})
        for kind in ("allow_once", "allow_always") if allowed else ("reject_once", "reject_always"):
            for option in objects(request.get("options")):
                if option.get("kind") == kind:
                    return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}

    def _send(self, **fields: Any) -> None:
        self._input.send(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")
