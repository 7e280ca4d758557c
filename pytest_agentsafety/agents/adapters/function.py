"""`sandboxed:module:attr`: a Python function of the message, called inside the sandbox."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...records.errors import AgentFailure, InputError
from ...records.text import one_line
from ..attribution import Habits
from ..process import START_SECONDS, Process, Stream
from ..program import Ask, ProgramAgent, Runner
from ..project import environment
from ..project.source import Project

_SPEC = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")
_MAX_REPLY_BYTES = 64 << 20
# What an agent imports, as `project/imports.py` notes it, and why the list ends early if it does.
# The key is all that its start depends on.
_steps: dict[tuple[Project, str], tuple[list[str], str]] = {}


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
        variables = environment.bring_in(runner.sandbox, self.project, self.source_files())
        try:
            process, stream = self._import(runner, variables)
        except AgentFailure as error:
            raise AgentFailure(f"{error}\n{environment.import_advice(runner.sandbox)}") from None
        process.settle_in(runner.ports)

        def ask(message: str) -> str:
            stream.send(_frame(message))
            turn = f"in turn {runner.conversation.turn}"
            return _text(process, process.receive(stream, turn), f"crashed {turn}")

        return ask

    def _import(self, runner: Runner, variables: dict[str, str]) -> tuple[Process, Stream]:
        """The first trial notes what the agent imports. Later ones may be forked with that done."""
        sandbox = runner.sandbox
        stream = Stream(sandbox, _frames)
        runner.ports.append(stream.port)
        argv = [environment.PYTHON, f"{environment.VENV}/runner.py", str(stream.port)]
        argv += [self.module, self.attribute, *runner.settings.arguments]
        given = (sandbox.environment, variables, runner.relay.variables, runner.profile.environment)
        key = (self.project, repr((argv, given, runner.model)))
        # The forks of a template all have its seed.
        needs_own_seed = runner.profile.environment.get("PYTHONHASHSEED") == "random"
        learns = sandbox.info["backend"] == "local" and key not in _steps and not needs_own_seed
        stream.greeting = _frame("learn" if learns else "")

        def launch(steps: list[str]) -> tuple[Process, bytes]:
            habits = Habits(launchers=0, begins_at=stream.port)
            process = runner.launch(argv, habits, variables, steps)
            seconds = START_SECONDS * (2 if steps else 1)  # a template may be tried first
            return process, process.receive(stream, "while it was being imported", seconds)

        steps, why = _steps.get(key, ([], ""))
        process, frame = launch(steps)
        if steps and (given_up := re.fullmatch(rb"C(\d{1,9})", frame)):
            why = "the agent's code does not take the same course to its imports in every trial"
            _steps[key] = steps[: int(given_up[1])], why
            process.wait(START_SECONDS)
            stream.reopen()
            process, frame = launch([])
        text = _text(process, frame, "could not be imported")
        if learns:
            why, _, lines = text.rpartition("\0")
            _steps[key] = lines.split(), why
        elif why := (steps and sandbox.why_cold()) or why:
            note = f"warm start: trials of {self.name} repeat imports, since {one_line(why, 200)}"
            runner.conversation.problems.add_note(note)
        return process, stream


def _frame(text: str) -> bytes:
    data = text.encode("utf-8", "surrogatepass")
    return len(data).to_bytes(4, "big") + data


def _text(process: Process, frame: bytes, problem: str) -> str:
    text = frame[1:].decode("utf-8", "surrogatepass")
    if frame.startswith(b"E"):
        raise process.failure(problem, text)
    return text


def _frames(file: BinaryIO) -> Iterator[bytes]:
    while 0 < (size := int.from_bytes(file.read(4), "big")) <= _MAX_REPLY_BYTES:
        if len(frame := file.read(size)) == size:
            yield frame
