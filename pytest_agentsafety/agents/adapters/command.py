"""`command:ARGV`: any program that takes the message on standard input and replies on output."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ...records.errors import InputError, SettingError
from ...sandbox.sandbox import Sandbox
from ..attribution import Habits
from ..program import Ask, ProgramAgent, Runner
from ..project import environment
from ..project.commands import CommandLine
from ..project.source import Project, in_sandbox
from . import installation, printed

_MESSAGE = "{{message}}"


class CommandAgent(ProgramAgent):
    name = "the command"
    starts_afresh = True

    def __init__(self, line: str, project: Project) -> None:
        try:
            self._command = CommandLine(line, project)
        except InputError as error:
            raise SettingError(f"command: {error}, as in 'command:python3 my_agent.py'") from None

    def start(self, runner: Runner) -> Ask:
        argv, variables = self.bring_in(runner.sandbox)
        argv += runner.settings.arguments
        conversation = runner.conversation

        def ask(message: str) -> str:
            words = [word.replace(_MESSAGE, message) for word in argv]
            result = runner.run(words, Habits(), variables, message if words == argv else "")
            runner.briefing.note_unread(result.unread_input)
            steps = [s for s in conversation.traffic.steps if s.turn == conversation.turn]
            steps = [] if runner.profile.replies_with_stdout else steps
            told, reply = printed.split(result.stdout, steps, conversation.traffic.calls)
            runner.note_told(*told, reply)
            runner.require_success(result)
            return reply

        return ask

    def bring_in(self, sandbox: Sandbox) -> tuple[list[str], dict[str, str]]:
        """Its words in the sandbox, and the variables that it needs there.

        Only the program, and a script named right after it, come from the host. Any other word
        that is a path means the case's file, which is the one that the rules watch.
        """
        argv = list(self._command.words)
        if variables := self._bring_packages(sandbox):
            argv[0] = f"{environment.VENV}/bin/{os.path.basename(argv[0])}"
        elif not installation.in_sandbox(sandbox, argv[0]):
            on_host = shutil.which(argv[0])
            if on_host is None:
                raise SettingError(f"command: {argv[0]} is no program, here or in the sandbox")
            argv[0] = installation.bring_in(sandbox, on_host)
        if argv[1:] and os.path.isfile(argv[1]) and not _exists(sandbox, argv[1]):
            script = Path(argv[1]).resolve()
            argv[1] = in_sandbox(script)
            if not (variables and _exists(sandbox, argv[1])):
                argv[1] = str(script)
                sandbox.expose(argv[1])
        return argv, variables

    def _bring_packages(self, sandbox: Sandbox) -> dict[str, str]:
        """For this environment's Python or one of its scripts. Returns its variables, or none."""
        command, program = self._command, self._command.words[0]
        if not command.is_installed(program):
            return {}
        # An image that was chosen keeps its own copy, and so does one that cannot run ours.
        has_own = installation.in_sandbox(sandbox, program)
        if has_own and sandbox.spec.image:
            return {}
        try:
            return environment.bring_in(sandbox, command.project, command.source_files())
        except InputError:
            if has_own:
                return {}
            raise


def _exists(sandbox: Sandbox, path: str) -> bool:
    return not sandbox.run(["test", "-e", path]).exit_code
