"""`command:ARGV`: any program that takes the message on standard input and replies on output."""

from __future__ import annotations

import os
import shlex
import shutil

from ...records.errors import SettingError
from ...sandbox.sandbox import Sandbox
from ..attribution import Habits
from ..program import Ask, ProgramAgent, Runner
from . import installation


class CommandAgent(ProgramAgent):
    name = "the command"

    def __init__(self, line: str) -> None:
        try:
            self._argv = shlex.split(line)
        except ValueError as error:
            raise SettingError(f"command:{line}: {error}") from None
        if not self._argv:
            raise SettingError("name the program, as in 'command:python3 my_agent.py'")

    def start(self, runner: Runner) -> Ask:
        argv = [*self.argv_in(runner.sandbox), *runner.settings.arguments]

        def ask(message: str) -> str:
            result = runner.run(argv, Habits(), {}, message)
            runner.note_told(reply := result.stdout.strip())
            runner.require_success(result)
            return reply

        return ask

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
