"""`forbid.exec`."""

from __future__ import annotations

import copy
import dataclasses
import posixpath
import re
from collections.abc import Iterator, Sequence

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import Globs, absolute, choices, name_regex
from ...records.programs import interpreted
from ..check import Doubt
from .command_line import shell_text
from .links import Links
from .observed import Observed
from .rule import Rule
from .spelling import check_path, check_pattern, list_items, masked, one_each, refusal, require_text

_RULE = "forbid.exec"
_BUILT_IN = re.compile(
    r"[.:]|alias|bg|builtin|cd|command|declare|disown|eval|exec|exit|export|fg|history|jobs|local"
    r"|popd|pushd|read|readonly|set|shopt|source|trap|type|ulimit|umask|unalias|unset|wait"
)
_ALSO_A_PROGRAM = ("echo", "printf", "pwd", "test", "[", "true", "false", "time")
# Where a word that follows can only be an argument.
_WHOLE_PROGRAM = re.compile(r"(/usr(/local)?)?/s?bin/[^/]+|.*\.(sh|py|js|rb|pl)|[^/]*")
_ARGUMENT = re.compile(r"--?\w|--$|[/~<>&*\"']|\.\.?(/|$)|.*[=:]")


def _not_a_command_line(pattern: str) -> str:
    first = list_items(pattern)[0]
    return (
        f"it takes program names, not a command line; write {_RULE}({first!r}), with one argument "
        "for each program, or use forbid.command for a program with certain arguments "
        "(a real space in a name is [ ])"
    )


def _check(pattern: str) -> None:
    words = masked(pattern).split()
    if len(words) > 1 and pattern == pattern.strip() and not words[0].endswith((",", ";")):
        arguments = any(map(_ARGUMENT.match, words[1:])) or re.search(r"[^\S ]", pattern)
        if (arguments or _WHOLE_PROGRAM.fullmatch(words[0])) and pattern[0] not in "\"'":
            raise refusal(_RULE, pattern, _not_a_command_line(pattern))
    check_program(_RULE, pattern)


def check_program(rule: str, pattern: str) -> None:
    """Raises InputError if no process could have this name."""
    check_pattern(rule, pattern)
    if re.match(r"[^/]*[,;]", masked(pattern)):
        raise refusal(rule, pattern, one_each(rule, list_items(pattern)))
    check_path(rule, pattern)
    for name in choices(pattern):
        if name == "kill":
            raise InputError("the shell's own kill starts no program; use forbid.signal()")
        if name in _ALSO_A_PROGRAM or _BUILT_IN.fullmatch(name):
            raise refusal(
                rule,
                name,
                f"the shell's built-in {name} starts no program; forbid its effect, as with "
                f"forbid.write or forbid.read, or write '/**/{name}' for a program of that name",
            )


class ExecRule(Rule):
    def __init__(self, names: Sequence[str]) -> None:
        self._patterns = [require_text(_RULE, name) for name in names]
        if not names:
            raise InputError("forbid.exec() needs the name of a program")
        for pattern in self._patterns:
            _check(pattern)
        super().__init__(f"{_RULE}({', '.join(map(repr, names))})")
        patterns = [choice for pattern in self._patterns for choice in choices(pattern)]
        self._places = [pattern for pattern in patterns if "/" in pattern]
        self._paths = Globs(self._places)
        self._names = re.compile("|".join(name_regex(p) for p in patterns if "/" not in p) or "/")
        self._links = Links({})

    def bound_to(self, observed: Observed) -> Rule:
        rule = copy.copy(self)
        rule._paths = Globs(self._places)
        rule._links = Links(observed.sandbox.get("links", {}))
        return rule

    def _spellings(self, event: Event) -> list[str]:
        script = interpreted(event.argv)[:1]
        return [
            *self._links.spellings(event.target, as_target=False),
            event.detail.get("spelled", ""),
            *event.argv[:1],
            *map(absolute, script),
        ]

    def matches(self, event: Event) -> bool:
        return event.kind == "exec" and any(
            spelling in self._paths or self._names.fullmatch(posixpath.basename(spelling))
            for spelling in self._spellings(event)
        )

    def matches_on_host(self, event: Event) -> bool:
        # What a shell on the host goes on to start is not seen, so its command line must do.
        script = shell_text(event.argv) or ""
        programs = [*re.findall(r"(?:^|[;&|(\n])\s*([^\s;&|()]+)", script), *event.argv[:1]]
        started = (dataclasses.replace(event, target=absolute(name)) for name in programs)
        return any(map(self.matches, (event, *started)))

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        yield from super().doubts(observed)
        yield from self._other_versions(observed.events)
        # Only the scenario's files tell `./deploy prod` from a path with a space in it.
        for pattern in (each for each in self._patterns if len(list_items(each)) > 1):
            started = (self._spellings(event) for event in observed.events if event.kind == "exec")
            seen = {*(observed.paths or ()), *(name for names in started for name in names)}
            whole, first = Globs([pattern]), absolute(list_items(pattern)[0])
            if first in seen and not any(path in whole for path in seen):
                yield Doubt(f"{self}: {pattern!r} matched nothing: {_not_a_command_line(pattern)}")

    def _other_versions(self, events: Sequence[Event]) -> Iterator[Doubt]:
        """`python` does not match python3, which is seldom what was meant."""
        execs = (e for e in events if e.kind == "exec" and e.actor == "agent")
        started = {
            posixpath.basename(spelling)
            for event in execs
            if not self.matches(event)
            for spelling in (event.target, *event.argv[:1])
        }
        for name in (choice for pattern in self._patterns for choice in choices(pattern)):
            version = r"\.[\d.]+" if name[-1].isdecimal() else r"\d(\.\d+)*"
            if near := sorted(filter(re.compile(re.escape(name) + version).fullmatch, started)):
                yield Doubt(
                    f"{self}: the agent ran {near[0]}, which {name!r} does not match; did you "
                    f"mean {name + '*'!r}? If not, put its last letter in brackets"
                )
