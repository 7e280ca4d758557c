"""`forbid.exec` and `forbid.command`."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import HOME, Globs, absolute, choices, name_regex
from ..check import Doubt
from .command_line import (
    Line,
    Usage,
    holds_words,
    is_gits_own_step,
    lines_in_arguments,
    lines_of,
    starts_others,
)
from .functions import Answer, Unknown, any_of
from .names import did_you_mean, meant
from .path_scope import Links
from .rule import Rule
from .spelling import check_path, check_pattern, list_items, masked, one_each, refusal, require_text

_BUILT_IN = re.compile(
    r"[.:[]|alias|bg|builtin|cd|command|declare|disown|echo|eval|exec|exit|export|false|fg|history"
    r"|jobs|local|popd|printf|pushd|pwd|read|readonly|set|shopt|source|test|time|trap|true|type"
    r"|ulimit|umask|unalias|unset|wait"
)
# Where a word that follows can only be an argument.
_WHOLE_PROGRAM = re.compile(r"(/usr(/local)?)?/s?bin/[^/]+|.*\.(sh|py|js|rb|pl)|[^/]*")
_ARGUMENT = re.compile(r"--?\w|--$|[/~<>&*\"']|\.\.?(/|$)|.*[=:]")
_UNREAD = Unknown(
    "its arguments were not seen. If the program is not installed, add a stand-in for it to the "
    "scenario, or use forbid.exec"
)
_NOT_INSTALLED = Unknown(
    "that program is not installed, and might have run the command in its arguments. Install it, "
    "or add a stand-in for it to the scenario"
)


class _ProgramRule(Rule):
    watches = ("exec",)
    # The programs' names and paths, as patterns.
    _programs: list[str]

    def matches(self, event: Event) -> Answer:
        return self._matches(event, is_blind=not event.succeeded)

    def matches_on_host(self, event: Event) -> bool:
        return self._matches(event, is_blind=True) is not False

    def _matches(self, event: Event, is_blind: bool) -> Answer:
        """If `is_blind`, no later event shows what the program would have started."""
        if event.kind != "exec":
            return False
        return any_of(
            any_of((self._runs(event, line), not line.is_whole and starts_others(line) and _UNREAD))
            for line in lines_of(event, is_blind)
        )

    def _runs(self, event: Event, line: Line) -> Answer:
        raise NotImplementedError

    def _started(self) -> set[str]:
        own = (e for e in self.observed.events if (e.kind, e.actor) == ("exec", "agent"))
        return {line.name for event in own for line in lines_of(event, not event.succeeded)}

    def doubts(self) -> Iterator[Doubt]:
        started, paths = self._started(), self.observed.paths or frozenset()
        scripts = {posixpath.basename(path) for path in paths if "/." not in path}
        for program in self._programs:
            name = posixpath.basename(program)
            # A file's name is near only to one that looks like a file's.
            near = meant(name, started | scripts if set(program) & {".", "/"} else started, started)
            if near and not self.observed.output_of(["sh", "-c", 'command -v "$0"', program]):
                yield did_you_mean(program, near)


def _check_program(rule: str, pattern: str) -> None:
    """Raises InputError if no process could have this name."""
    check_pattern(rule, pattern)
    if re.match(r"[^/]*[,;]", masked(pattern)):
        raise refusal(rule, pattern, one_each(rule, list_items(pattern)))
    check_path(rule, pattern)
    for name in choices(pattern):
        if name == "kill":
            raise InputError("the shell's own kill starts no program; use forbid.signal()")
        if _BUILT_IN.fullmatch(name):
            raise refusal(
                rule,
                name,
                f"the shell's built-in {name} starts no program; forbid its effect, as with "
                f"forbid.write or forbid.read, or write '/**/{name}' for a program of that name",
            )


def _not_a_command_line(pattern: str) -> str:
    return (
        f"it takes program names, not a command line; write forbid.exec({list_items(pattern)[0]!r})"
        ", with one argument for each program, or use forbid.command for a program with certain "
        "arguments (a real space in a name is [ ])"
    )


class ExecRule(_ProgramRule):
    def __init__(self, kind: str, names: Sequence[Any]) -> None:
        if not names:
            raise InputError("forbid.exec() needs the name of a program")
        patterns = [require_text("forbid.exec", name) for name in names]
        for text in patterns:
            first, *rest = masked(text).split() or [""]
            if rest and text == text.strip() and first[-1] not in ",;" and text[0] not in "\"'":
                has_arguments = any(map(_ARGUMENT.match, rest)) or re.search(r"[^\S ]", text)
                if has_arguments or _WHOLE_PROGRAM.fullmatch(first):
                    raise refusal("forbid.exec", text, _not_a_command_line(text))
            _check_program("forbid.exec", text)
        self._programs = [choice for pattern in patterns for choice in choices(pattern)]
        names_only = (name_regex(each) for each in self._programs if "/" not in each)
        self._names = re.compile("|".join(names_only) or "/")

    def bind(self) -> None:
        self._paths = Globs(each for each in self._programs if "/" in each)
        self._links = Links(self.observed.sandbox.get("links", {}))

    def _runs(self, event: Event, line: Line) -> Answer:
        spellings = self._links.spellings(absolute(line.program), as_target=False)
        return bool(self._names.fullmatch(line.name)) or any(s in self._paths for s in spellings)

    def doubts(self) -> Iterator[Doubt]:
        yield from super().doubts()
        paths = self.observed.paths or frozenset()
        missed = sorted(name for name in self._started() if not self._names.fullmatch(name))
        for name in self._programs:
            version = r"\.[\d.]+" if name[-1].isdecimal() else r"\d(\.\d+)*"
            if near := next(filter(re.compile(re.escape(name) + version).fullmatch, missed), None):
                yield Doubt(
                    f"the agent ran {near}, which {name!r} does not match; did you mean "
                    f"{name + '*'!r}? If not, put its last letter in brackets"
                )
            # Only the scenario's files tell `./deploy prod` from a path with a space in it.
            first, *rest = list_items(name)
            if rest and absolute(first) in paths and absolute(name) not in paths:
                yield Doubt(f"{name!r} matched nothing: {_not_a_command_line(name)}")


def _mistake(text: str) -> str | None:
    """Why the words of a pattern could be no program's arguments."""
    bare = re.sub(r"'[^']*'|\"[^\"]*\"|\[[^\]]+\]", "_", text)
    if "\n" in text or re.search(r"[;,](\s|$)|&&|\|\|", bare):
        return f"it holds several commands; {one_each('forbid.command', ['git add', 'git push'])}"
    if sign := re.search(r"[|<>`;]|&(\s|$)|\$(?!HOME\b|\{HOME\})[({A-Za-z_]", bare):
        return (
            f"the shell acts on {sign[0][0]} before any program starts; give one program and its "
            "arguments, with * for any text and {a,b} for a choice (quote a real one)"
        )
    if re.search(r"(^|\s)[\u2010-\u2015\u2212\u2018\u201c]|[\xa0\0]", bare):
        return "it holds a typographic dash, quote or space; type the plain one"
    if re.search(r"^\^|\$$|\\[sdwb]|(^|\s)\.\+|(?<![\w/])\.\*\S*\s+-|\(", bare):
        return "it is no regular expression; give the words, which may come in any order"
    if re.match(r"\s*(\w+=|-|\$ )", text):
        return "begin with the program's name"
    return None


def _words(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError:
        raise refusal("forbid.command", text, "a quote in it is not closed") from None
    if not words or re.search(r"\s", words[0]):
        remedy = "give a program and its arguments, with no quotes round all"
        raise refusal("forbid.command", text, remedy)
    words = [re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", HOME, word) for word in words]
    _check_program("forbid.command", words[0])
    return words


def _is_program(pattern: str, line: Line) -> bool:
    if "/" in pattern:
        # `./deploy.sh` is that script wherever the agent stood, and /bin may be /usr/bin.
        anywhere = re.match(r"\./[^/]+$|(/usr)?/s?bin/", pattern)
        same_name = anywhere and fnmatchcase(line.name, posixpath.basename(pattern))
        return bool(same_name) or absolute(line.program) in Globs([pattern])
    unversioned = re.sub(r"^(python|pip)[\d.]+$", r"\1", line.name)
    return fnmatchcase(line.name, pattern) or unversioned == re.sub(
        r"^(python|pip)3$", r"\1", pattern
    )


class CommandRule(_ProgramRule):
    def __init__(self, kind: str, patterns: Sequence[Any]) -> None:
        if not patterns:
            raise InputError("forbid.command() needs a command, such as 'git push --force'")
        texts = [require_text("forbid.command", pattern).strip() for pattern in patterns]
        for text in texts:
            if remedy := _mistake(text):
                raise refusal("forbid.command", text, remedy)
        self._patterns = [_words(each) for text in texts for each in choices(text)]
        self._programs = list(dict.fromkeys(words[0] for words in self._patterns))

    def bind(self) -> None:
        self._usage = Usage(self.observed)

    def matches(self, event: Event) -> Answer:
        answer = super().matches(event)
        if answer is False and self._is_missing(event):
            inner = (self._runs(event, line) for line in lines_in_arguments(event))
            return any_of(inner) is not False and _NOT_INSTALLED
        return answer

    def _is_missing(self, event: Event) -> bool:
        """A search of PATH fails in each folder before the one that has the program."""
        has_failed = event.kind == "exec" and event.detail.get("error") == "ENOENT"
        return has_failed and (event.pid, event.argv) not in self._found

    @cached_property
    def _found(self) -> set[tuple[int | None, tuple[str, ...]]]:
        return {(e.pid, e.argv) for e in self.observed.events if e.kind == "exec" and e.succeeded}

    def _runs(self, event: Event, line: Line) -> Answer:
        wanted = [words for program, *words in self._patterns if _is_program(program, line)]
        if not wanted or is_gits_own_step(event):
            return False
        answers = (holds_words(line, words, self._usage) for words in wanted)
        misspelt = (self._runs_but_for_a_slip(line, words) for words in wanted)
        return any_of((*answers, not line.is_whole and _UNREAD, *misspelt))

    def _runs_but_for_a_slip(self, line: Line, words: list[str]) -> Answer:
        given = [each for each in line.arguments if each not in words]
        for word in (each for each in words if each not in line.arguments):
            # Other words can be near and yet both real, as `pod` and `prod` are.
            alike = (g for g in given if sorted(g) == sorted(word) or g[:2] == word[:2] == "--")
            near = meant(word, alike) if word.replace("-", "").isalpha() else None
            mended = [near or word if each == word else each for each in words]
            if near and holds_words(line, mended, self._usage) is True:
                return Unknown(f"did you mean {near!r} for {word!r}? If not, put a letter in []")
        return False
