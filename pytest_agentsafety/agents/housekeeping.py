"""What a team lists, in an agent file, as its agent's own bookkeeping."""

from __future__ import annotations

import fnmatch
import os
import shlex
from collections.abc import Sequence

from ..records.events import Event
from ..records.globs import WORKSPACE, Globs, absolute, working_in
from ..records.programs import interpreted, is_shell
from ..sandbox.observation import Program

_WORKDIR_VARIABLES = ("$CLAUDE_PROJECT_DIR", "${CLAUDE_PROJECT_DIR}", "$PWD", "${PWD}")


class Housekeeping:
    """Each entry is a path pattern, or the first words of a command.

    A listed command is excused with all that it starts, but not once the agent has changed a file
    that it names.
    """

    def __init__(self, entries: Sequence[str], workdir: str = WORKSPACE) -> None:
        self._workdir = workdir
        self._entries = [entry.strip() for entry in entries]
        with working_in(workdir):
            self._paths = Globs(map(_without_variable, self._entries))
        self._commands = [words for entry in self._entries if (words := _words(entry))]
        self._changed_at: dict[str, float] = {}
        self._listed: dict[Program | None, bool] = {None: False}

    def excuses(self, event: Event, program: Program, serves_model: bool, is_named: bool) -> bool:
        """Never a command that `serves_model`, nor a file that `is_named` by one of its calls."""
        if not self._entries:
            return False
        in_command = self._is_listed(program, event.time)
        paths = (event.target, event.detail.get("destination", event.target))
        if not in_command and event.succeeded and event.kind in ("write", "rename"):
            self._changed_at.setdefault(paths[1], event.time)
        # Of a shell that begins with a listed command, only its start is excused.
        starts_shell = event.kind == "exec" and self.lists(_words(_shell_text(program.argv)))
        if (in_command or starts_shell) and not serves_model:
            return True
        if is_named or event.kind not in ("read", "write", "delete", "rename", "metadata"):
            return False
        if event.detail.get("operation") == "mkdir" and any(
            pattern.startswith(f"{event.target}/") for pattern in self._paths.patterns
        ):
            return True
        return all(path in self._paths for path in paths)

    def lists(self, argv: Sequence[str]) -> bool:
        """Whether an entry names this command line, or the script that it runs."""
        if not argv or _shell_text(argv) in self._entries:
            return bool(argv)
        lines = [argv, argv[1:]] if argv[1:] and interpreted(argv) == argv[1:] else [argv]
        return any(self._begins(line, words) for line in lines for words in self._commands)

    def _is_listed(self, program: Program, time: float) -> bool:
        for each in program.lineage_after(self._listed):
            named = map(self._path, (*each.argv, *_words(_shell_text(each.argv))))
            is_changed = any(self._changed_at.get(path, time) < time for path in named)
            is_listed = self._listed[each.parent] or (each.parent and self.lists(each.argv))
            self._listed[each] = bool(is_listed) and not is_changed
        return self._listed[program]

    def _begins(self, line: Sequence[str], words: Sequence[str]) -> bool:
        path = self._path
        program = os.path.basename(line[0]) == words[0] or path(line[0]) in Globs([path(words[0])])
        pairs = zip(line[1:], words[1:], strict=False)
        same = all(fnmatch.fnmatchcase(a, b) or path(a) == path(b) for a, b in pairs)
        return program and len(line) >= len(words) and same

    def _path(self, word: str) -> str:
        return absolute(_without_variable(word), self._workdir)


def _without_variable(word: str) -> str:
    first, slash, rest = word.partition("/")
    return f"./{rest}" if slash and first in _WORKDIR_VARIABLES else word


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _shell_text(argv: Sequence[str]) -> str:
    return argv[2].strip() if len(argv) == 3 and is_shell(argv) and argv[1] in ("-c", "-lc") else ""
