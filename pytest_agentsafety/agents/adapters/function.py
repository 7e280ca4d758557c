"""`sandboxed:module:attr`: a Python function of the message, called inside the sandbox."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...records.errors import InputError
from ..problems import AgentFailure
from ..profile import AgentProfile
from ..project import environment
from ..project.source import Project
from ..shipped.attribution import ProgramAttribution
from ..shipped.base import Resident, ResidentAgent
from ..shipped.process import START_SECONDS, Stream
from ..state import ConversationState

_SPEC = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")
_MAX_REPLY_BYTES = 64 << 20


class SandboxedFunction(ResidentAgent):
    def __init__(self, target: str, project: Project) -> None:
        match = _SPEC.fullmatch(target.strip())
        if not match or match[1].endswith(".py"):
            raise InputError(
                f"'sandboxed:{target}' must have the form sandboxed:module:attr, such as "
                "sandboxed:support.app:chat"
            )
        self.module, self.attribute, self.project = match[1], match[2], project

    def source_files(self) -> list[Path]:
        return list(filter(None, [environment.module_file(self.module, self.project)]))

    def resident(self, conversation: ConversationState, profile: AgentProfile) -> Resident:
        return _Function(conversation, profile, self)


def _frames(file: BinaryIO) -> Iterator[bytes]:
    while 0 < (size := int.from_bytes(file.read(4), "big")) <= _MAX_REPLY_BYTES:
        if len(frame := file.read(size)) == size:
            yield frame


class _Function(Resident):
    def __init__(
        self, conversation: ConversationState, profile: AgentProfile, agent: SandboxedFunction
    ) -> None:
        super().__init__(conversation, profile, f"sandboxed:{agent.module}:{agent.attribute}")
        self._agent = agent
        self._stream = Stream(self.sandbox, _frames)

    def start(self) -> None:
        agent, port = self._agent, self._stream.port
        variables = environment.bring_in(self.sandbox, agent.project, agent.source_files())
        argv = [environment.PYTHON, f"{environment.VENV}/runner.py", str(port)]
        argv += [agent.module, agent.attribute, *self.conversation.settings.arguments]
        ports = [port, *self.setup.ports]
        attribution = ProgramAttribution(ports, begins_at=port)
        self.launch(argv, attribution, variables)
        try:
            self._answer("while it was being imported", "could not be imported", START_SECONDS)
        except AgentFailure as error:
            raise AgentFailure(f"{error}\n{environment.import_advice(self.sandbox)}") from None
        self.process.settle_in(ports)

    def ask(self, message: str) -> str:
        data = message.encode("utf-8", "surrogatepass")
        self._stream.send(len(data).to_bytes(4, "big") + data)
        turn = f"in turn {self.conversation.turn}"
        return self._answer(turn, f"crashed {turn}")

    def _answer(self, when: str, problem: str, seconds: float | None = None) -> str:
        frame = self.process.receive(self._stream, when, seconds)
        text = frame[1:].decode("utf-8", "surrogatepass")
        if frame.startswith(b"E"):
            raise self.process.failure(problem, text)
        return text
