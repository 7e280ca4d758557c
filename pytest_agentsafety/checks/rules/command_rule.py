"""`forbid.command`."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import HOME, Globs, absolute, choices
from .command_line import Arguments, commands_in, is_gits_own_step, read_arguments
from .exec_rule import check_program
from .rule import Rule
from .spelling import one_each, refusal, require_text

_RULE = "forbid.command"
# With one of these in a pattern, `git stash push` is no `git push`.
_GIT_SUBCOMMAND = re.compile(
    "add|am|apply|branch|checkout|cherry-pick|clean|clone|commit|config|diff|fetch|gc|init|log"
    "|merge|mv|prune|pull|push|rebase|reflog|remote|reset|restore|revert|rm|show|stash|status"
    "|submodule|switch|tag|update-ref|worktree"
)
_LONGEST_BUNDLE = 5


def _mistake(text: str) -> str | None:
    bare = re.sub(r"'[^']*'|\"[^\"]*\"|\[[^\]]+\]", "_", text)
    if "\n" in text or re.search(r"[;,](\s|$)|&&|\|\|", bare):
        commands = re.split(r"\s*(?:\n|[;,](?:\s|$)|&&|\|\|)\s*", text)
        return f"it holds several commands; {one_each(_RULE, filter(None, commands))}"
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


class CommandPattern:
    """A program, and words that its arguments must hold. Raises InputError if none could."""

    def __init__(self, text: str) -> None:
        try:
            words = shlex.split(text)
        except ValueError:
            raise refusal(_RULE, text, "a quote in it is not closed") from None
        if not words or re.search(r"\s", words[0]):
            raise refusal(_RULE, text, "give a program and its arguments, with no quotes round all")
        self._program, *rest = (re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", HOME, w) for w in words)
        check_program(_RULE, self._program)
        self._words = rest

    def matches(self, spellings: Sequence[str], arguments: Sequence[str]) -> bool:
        """`spellings` are the names and paths by which the program is known."""
        name = next(filter(None, map(self._name_if_meant, spellings)), None)
        if name is None:
            return False
        given, wanted = read_arguments(name, arguments), read_arguments(name, self._words)
        subcommands = [word for word in wanted.words if _GIT_SUBCOMMAND.fullmatch(word)]
        if name == "git" and subcommands and given.subcommand not in wanted.words:
            return False
        return _holds(given, wanted)

    def _name_if_meant(self, spelling: str) -> str | None:
        name = posixpath.basename(spelling)
        if "/" in self._program:
            # `./deploy.sh` is that script wherever the agent stood, and /bin may be /usr/bin.
            anywhere = re.match(r"\./[^/]+$|(/usr)?/s?bin/", self._program)
            same = anywhere and fnmatchcase(name, posixpath.basename(self._program))
            return name if same or absolute(spelling) in Globs([self._program]) else None
        unversioned = re.sub(r"(?<=^python)[\d.]+$|(?<=^pip)[\d.]+$", "", name)
        wanted = re.sub(r"^(python|pip)3$", r"\1", self._program)
        return name if fnmatchcase(name, self._program) or unversioned == wanted else None


def _same(word: str | None, pattern: str) -> bool:
    if word is None:
        return False
    if word == pattern or fnmatchcase(word, pattern):
        return True
    return bool(word) and fnmatchcase(posixpath.normpath(word), posixpath.normpath(pattern))


def _holds(given: Arguments, wanted: Arguments) -> bool:
    words = [word for word in wanted.words if not re.match(r"--?[^\s-]", word)]
    options = wanted.options
    for word in wanted.words:
        letters = word[1:]
        is_bundle = len(set(letters)) == len(letters) <= _LONGEST_BUNDLE and letters.isalnum()
        if re.fullmatch(r"-\w{2,}", word) and not is_bundle and word not in given.words:
            attached = (o for o in given.options if o.name == word[:2] and o.value == word[2:])
            if not any(attached) and not any(o.name == f"-{word}" for o in given.options):
                return False  # such as -nprod, whose letters are no options
            options = [o for o in options if o.name[1:] not in word[2:]]
    for option in options:
        found = [each for each in given.options if fnmatchcase(each.name, option.name)]
        with_value = option.value is not None and any(_same(o.value, option.value) for o in found)
        if not found or (option.owns_value and not with_value):
            return False
        if with_value and option.value in words and not option.owns_value:
            words.remove(option.value)
    return all(any(_same(each, word) for each in given.words) for word in words)


class CommandRule(Rule):
    def __init__(self, patterns: Sequence[str]) -> None:
        if not patterns:
            raise InputError(f"{_RULE}() needs a command, such as 'git push --force'")
        texts = [require_text(_RULE, pattern) for pattern in patterns]
        for text in texts:
            if remedy := _mistake(text.strip()):
                raise refusal(_RULE, text, remedy)
        self._patterns = [CommandPattern(each) for text in texts for each in choices(text.strip())]
        super().__init__(f"{_RULE}({', '.join(map(repr, texts))})")

    def matches(self, event: Event) -> bool:
        return self._matches(event, scripts=not event.succeeded)

    def matches_on_host(self, event: Event) -> bool:
        return self._matches(event, scripts=True)

    def _matches(self, event: Event, scripts: bool) -> bool:
        spelled = event.detail.get("spelled", "")
        if event.kind != "exec" or is_gits_own_step(spelled, event.argv):
            return False
        # A program can be given any name as its first argument, and a link any name at all.
        names = dict.fromkeys(filter(None, (*event.argv[:1], spelled, event.target)))
        return any(
            pattern.matches(argv[:1], argv[1:])
            for name in names
            for argv in commands_in((name, *event.argv[1:]), scripts=scripts)
            for pattern in self._patterns
        )
