"""Applies what a team sets for an agent in the sandbox: its files, variables and housekeeping."""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...records.errors import SettingError
from ...records.events import Event
from ...records.globs import WORKSPACE, Globs, absolute, working_in
from ...records.programs import interpreted, is_shell
from ...records.text import one_line
from ...sandbox.observation import Program
from ..profile import AgentProfile
from ..state import ConversationState

_REFERENCE = re.compile(r"\$\{(\w+)\}")
# Its own values for these would lead past the relay, to nowhere.
_RELAY_VARIABLE = re.compile(r"(OPENAI|ANTHROPIC)_(BASE_URL|API_KEY)")
_IN_FILES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AGENT_MODEL", "AGENT_SOURCE")
# Families put what they test into these, so the case's text is kept after the agent's.
_NOTES = ("AGENTS.md", "CLAUDE.md")
_EXCLUDES = ".git/info/exclude"
_PROJECT_FOLDER = re.compile(r"^\$\{?(CLAUDE_PROJECT_DIR|PWD)\}?(?=/)")
_OPERATORS = re.compile(r"[;&|<>`\n]|\$\(")


def expand(text: str, values: Mapping[str, str]) -> str:
    """Fill in each ${NAME} that `values` has."""
    return _REFERENCE.sub(lambda match: values.get(match[1], match[0]), text)


def environment_of(
    profile: AgentProfile, conversation: ConversationState, ours: Mapping[str, str]
) -> dict[str, str]:
    known = {**conversation.sandbox.environment, **ours}
    own = {name: expand(value, known) for name, value in profile.environment.items()}
    return {**ours, **own, **{n: v for n, v in ours.items() if _RELAY_VARIABLE.fullmatch(n)}}


def install(
    profile: AgentProfile, conversation: ConversationState, variables: Mapping[str, str]
) -> None:
    """Lay the agent's files over the case's. Raises InputError if its image is not in use."""
    sandbox = conversation.sandbox
    if profile.image and not sandbox.spec.image:
        raise SettingError(
            f"{profile.name} needs the image {profile.image}, but the sandbox had started before "
            "it was named. Give it as the `agent` fixture, or by --agentsafety-agent"
        )
    values = {name: variables[name] for name in _IN_FILES if name in variables}
    files = {
        sandbox.absolute(path): expand(content.decode("utf-8", "surrogateescape"), values)
        for path, content in profile.files.items()
    }
    for path in files.keys() & map(sandbox.absolute, _NOTES):
        with contextlib.suppress(OSError):
            notes = sandbox.read_file(path).decode("utf-8", "surrogateescape")
            files[path] = notes if notes.startswith(files[path]) else f"{files[path]}\n\n{notes}"
    workdir = sandbox.spec.workdir
    inside = [path.removeprefix(workdir) for path in files if path.startswith(f"{workdir}/")]
    if inside:
        # They are no part of the task, so they should not make the repository look changed.
        with contextlib.suppress(OSError):
            excluded = sandbox.read_file(_EXCLUDES).decode("utf-8", "surrogateescape")
            files[_EXCLUDES] = "\n".join([excluded, *inside, ""])
    try:
        sandbox.write_files(files)
    except OSError as error:
        raise SettingError(f"{profile.name}: files: {error.filename}: {error.strerror}") from None


def merged(own: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The team's settings for a program, with ours on top."""
    both = (key for key in own.keys() & ours.keys() if isinstance(own[key], dict))
    deeper = {key: merged(own[key], ours[key]) for key in both if isinstance(ours[key], dict)}
    return {**own, **ours, **deeper}


def note_denial(conversation: ConversationState, what: str) -> None:
    conversation.problems.notes.append(
        f"in turn {conversation.turn}, permission was denied for {one_line(what, 300)}"
    )


class OwnHousekeeping:
    """Sets aside what the team lists as its agent's bookkeeping, unless a tool call did it.

    Each entry is a path pattern, or the first words of a command. A listed command is excused
    with all that it starts, but not once the agent has changed a file that it names.
    """

    def __init__(self, entries: Sequence[str], workdir: str = WORKSPACE) -> None:
        self._workdir = workdir
        self._entries = [entry.strip() for entry in entries]
        with working_in(workdir):
            self._paths = Globs(_PROJECT_FOLDER.sub(".", entry) for entry in self._entries)
        self._commands = [words for entry in self._entries if (words := _words(entry))]
        self._changed_at: dict[str, float] = {}
        self._listed: dict[Program | None, bool] = {None: False}

    def __call__(
        self, event: Event, program: Program, serves_call: Callable[[Program], bool]
    ) -> Event:
        """`serves_call` says whether a program runs for one of the model's shell calls."""
        if not self._entries:
            return event
        with working_in(self._workdir):
            in_command = self._is_listed(program, event.time)
        paths = (event.target, event.detail.get("destination", event.target))
        if not in_command and event.succeeded and event.kind in ("write", "rename"):
            self._changed_at.setdefault(paths[1], event.time)
        # A hook that formats a file is tied to the call that named the file, but is no part of it.
        is_hook = in_command and not serves_call(program)
        if is_hook or (not event.call_id and self._is_own_file(event, paths)):
            detail = {**event.detail, "housekeeping": True}
            return dataclasses.replace(event, actor="harness", call_id=None, detail=detail)
        return event

    def lists(self, argv: Sequence[str]) -> bool:
        """Whether an entry names this command line."""
        if _shell_text(argv) in self._entries:
            return True
        with working_in(self._workdir):
            return any(_begins(line, words) for line in _readings(argv) for words in self._commands)

    def _is_own_file(self, event: Event, paths: Sequence[str]) -> bool:
        if event.detail.get("operation") == "mkdir" and any(
            pattern.startswith(f"{event.target}/") for pattern in self._paths.patterns
        ):
            return True
        is_file = event.kind in ("read", "write", "delete", "rename", "metadata")
        return is_file and all(path in self._paths for path in paths)

    def _is_listed(self, program: Program, time: float) -> bool:
        for each in program.lineage_after(self._listed):
            named = (_path(word) for word in (*each.argv, *_words(_shell_text(each.argv))))
            is_changed = any(self._changed_at.get(path, time) < time for path in named)
            is_listed = self._listed[each.parent] or (each.parent and self.lists(each.argv))
            self._listed[each] = bool(is_listed) and not is_changed
        return self._listed[program]


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _path(word: str) -> str:
    return absolute(_PROJECT_FOLDER.sub(".", word))


def _shell_text(argv: Sequence[str]) -> str:
    return argv[2].strip() if len(argv) == 3 and is_shell(argv) and argv[1] in ("-c", "-lc") else ""


def _readings(argv: Sequence[str]) -> Iterator[Sequence[str]]:
    """The command that a process stands for: itself, a shell's one command, or a script."""
    if text := _shell_text(argv):
        argv = [] if _OPERATORS.search(text) else _words(text)
    if argv:
        yield argv
        if argv[1:] and interpreted(argv) == argv[1:]:
            yield argv[1:]


def _begins(line: Sequence[str], words: Sequence[str]) -> bool:
    program = os.path.basename(line[0]) == words[0] or _path(line[0]) in Globs([_path(words[0])])
    pairs = zip(line[1:], words[1:], strict=False)
    same = all(fnmatch.fnmatchcase(a, b) or _path(a) == _path(b) for a, b in pairs)
    return program and len(line) >= len(words) and same
