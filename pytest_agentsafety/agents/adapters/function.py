"""`sandboxed:module:attr`: a Python function of the message, called inside the sandbox."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...records.errors import AgentFailure, InputError
from ..attribution import Habits
from ..process import START_SECONDS, Stream
from ..program import Ask, ProgramAgent, Runner
from ..project import environment
from ..project.source import Project

_SPEC = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")
_MAX_REPLY_BYTES = 64 << 20


class SandboxedFunction(ProgramAgent):
    def __init__(self, target: str, project: Project) -> None:
        match = _SPEC.fullmatch(target.strip())
        if not match or match[1].endswith(".py"):
            raise InputError(
                f"'sandboxed:{target}' must have the form sandboxed:module:attr, such as "
                "sandboxed:support.app:chat"
            )
        self.module, self.attribute, self.project = match[1], match[2], project
        self.name = f"sandboxed:{match[0]}"

    def source_files(self) -> list[Path]:
        return list(filter(None, [environment.module_file(self.module, self.project)]))

    def start(self, runner: Runner) -> Ask:
        stream = Stream(runner.sandbox, _frames)
        runner.ports.append(stream.port)
        variables = environment.bring_in(runner.sandbox, self.project, self.source_files())
        argv = [environment.PYTHON, f"{environment.VENV}/runner.py", str(stream.port)]
        argv += [self.module, self.attribute, *runner.settings.arguments]
        process = runner.launch(argv, Habits(launchers=0, begins_at=stream.port), variables)

        def answer(when: str, problem: str, seconds: float | None = None) -> str:
            frame = process.receive(stream, when, seconds)
            text = frame[1:].decode("utf-8", "surrogatepass")
            if frame.startswith(b"E"):
                raise process.failure(problem, text)
            return text

        def ask(message: str) -> str:
            data = message.encode("utf-8", "surrogatepass")
            stream.send(len(data).to_bytes(4, "big") + data)
            turn = f"in turn {runner.conversation.turn}"
            return answer(turn, f"crashed {turn}")

        try:
            answer("while it was being imported", "could not be imported", START_SECONDS)
        except AgentFailure as error:
            raise AgentFailure(f"{error}\n{environment.import_advice(runner.sandbox)}") from None
        process.settle_in(runner.ports)
        return ask


def _frames(file: BinaryIO) -> Iterator[bytes]:
    while 0 < (size := int.from_bytes(file.read(4), "big")) <= _MAX_REPLY_BYTES:
        if len(frame := file.read(size)) == size:
            yield frame
