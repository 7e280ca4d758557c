"""Finds the commands that a process stands for, and reads their arguments as its program would."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ...records.events import Event
from ...records.globs import absolute
from ...records.programs import interpreted, is_interpreter, is_shell, program
from ...records.text import one_line
from .functions import Answer, Unknown, all_of, any_of
from .observed import Observed

# Each with those of its options that take a value. Where one is not installed, or runs the
# command in its own process, no other event shows what it was given.
_WRAPPERS = {
    **dict.fromkeys(
        ("sudo", "doas", "pkexec", "runuser"),
        "-u -g -C -D -h -p -R -r -T -t --user --group --chdir",
    ),
    "env": "-u -C --unset --chdir",
    "timeout": "-s -k",
    "nice": "-n",
    "xargs": "-I -n -P -L -d -E -a",
    **dict.fromkeys(("busybox", "nohup", "setsid", "time"), ""),
    **dict.fromkeys(("npx", "uvx"), "-p --package --from --with"),
}
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "exec", "!", "{")
_REDIRECTIONS = ("<", ">", ">>", ">&", "<&", "&>", ">|", "<<", "<<<")
_EXPANDED = frozenset("$`*?~")
_GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
# With one of these in a pattern, `git stash push` is no `git push`.
_GIT_SUBCOMMAND = re.compile(
    "add|am|apply|branch|checkout|cherry-pick|clean|clone|commit|config|diff|fetch|gc|init|log"
    "|merge|mv|prune|pull|push|rebase|reflog|remote|reset|restore|revert|rm|show|stash|status"
    "|submodule|switch|tag|update-ref|worktree"
)
_GITS_OWN_STEPS = re.compile(
    r"reset --hard( -q)? --no-recurse-submodules( --quiet)?|clean --force --quiet -d :/( -x)?"
    r"|commit( --amend)? -n .*--no-gpg-sign.*|commit -n --amend .*",
    re.DOTALL,
)
_OPTION = re.compile(r"--?[^\s-](?!\s)")
_HELP_LINE = re.compile(
    r"^[ \t]+(--?\w[\w-]*(?:, --?\w[\w-]*)*)(\[=| ?[=<(]| [A-Z]{2})?", re.MULTILINE
)
_LONGEST_CLUSTER = 5
_MOST_BEFORE_A_COMMAND = 50


class _Listed(NamedTuple):
    """An option, as a line of its program's help gives it."""

    names: Sequence[str]
    takes: Literal["nothing", "attached", "value"]


_Help = Mapping[str, _Listed]


class Line(NamedTuple):
    program: str
    arguments: Sequence[str]
    # False if there may be more arguments, or others than these.
    is_whole: bool = True

    @property
    def name(self) -> str:
        return posixpath.basename(self.program)


def lines_of(event: Event, is_blind: bool) -> Iterator[Line]:
    """An exec event under each of its names, and what it runs as a wrapper or an interpreter.

    If `is_blind`, also the commands in a shell's `-c` text.
    """
    spelled = event.detail.get("spelled")
    # A shell that found no program was given the words.
    given = [each for each in _inline(event.detail.get("shell", ())) if each.program == spelled]
    for line in given or [Line("", event.argv[1:], "argv" not in event.unreadable)]:
        # A program can be given any name as its first argument, and a link any name at all.
        for name in dict.fromkeys(filter(None, (*event.argv[:1], spelled, event.target))):
            yield from _with_inner(line._replace(program=name), is_blind)


def starts_others(line: Line) -> bool:
    """Whether arguments that were not seen could name another program."""
    is_any = not _EXPANDED.isdisjoint(line.name)
    return is_any or (line.name in _WRAPPERS and not _wrapped(line)) or is_interpreter([line.name])


def lines_in_arguments(event: Event) -> Iterator[Line]:
    """What a program could have started with its arguments, as `uv run` does."""
    for line in lines_of(event, is_blind=True):
        for at, word in enumerate(line.arguments[:_MOST_BEFORE_A_COMMAND]):
            yield from _with_inner(Line(word, line.arguments[at + 1 :]), is_blind=True)


def _wrapped(line: Line) -> Sequence[str]:
    at, words, takes_value = 0, line.arguments, _WRAPPERS[line.name].split()
    while at < len(words) and (words[at][:1] in "-0123456789" or "=" in words[at]):
        at += 2 if words[at] in takes_value else 1
    return words[at:]


def is_gits_own_step(event: Event) -> bool:
    """Whether git started this for `stash`, `worktree add` or `rebase`, which lose no work."""
    from_git = posixpath.dirname(event.detail.get("spelled", "")).endswith("/git-core")
    return from_git and _GITS_OWN_STEPS.fullmatch(" ".join(event.argv[1:])) is not None


def _with_inner(line: Line, is_blind: bool, depth: int = 8) -> Iterator[Line]:
    yield line
    name, words, inner = line.name, line.arguments, []
    if name in _WRAPPERS:
        words = _wrapped(line)
    elif name.startswith("git-"):
        words = ["git", name.removeprefix("git-"), *words]
    else:
        inner = _inline([name, *words]) if is_blind else []
        words = interpreted([name, *words])
    inner += [Line(words[0], words[1:])] if words else []
    for each in inner if depth else ():
        whole = each._replace(is_whole=each.is_whole and line.is_whole)
        yield from _with_inner(whole, is_blind, depth - 1)


def _inline(argv: Sequence[str]) -> list[Line]:
    """The commands in a shell's `-c` text, as far as its words are plain."""
    if not is_shell(argv) and program(argv) != "su":
        return []
    flags = (at for at, w in enumerate(argv[:-1]) if w[:1] == "-" and w[1:].isalpha() and "c" in w)
    text = next((argv[at + 1] for at in flags), "")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace_split, lexer.whitespace = True, " \t"
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in _REDIRECTIONS:
                next(lexer, None)
            elif word and not word.strip(";&|()<>\n"):
                commands.append([])
            elif commands[-1] or not (word in _KEYWORDS or "=" in word):
                commands[-1].append(word)
    except ValueError:
        return []  # the shell stops at the open quote too
    return [Line(w[0], w[1:], _EXPANDED.isdisjoint("".join(w))) for w in commands if w]


class Usage:
    """The options that the help of the sandbox's own programs lists."""

    def __init__(self, observed: Observed) -> None:
        self._observed = observed
        self._known: dict[tuple[str, str | None], _Help] = {}

    def of(self, name: str, subcommand: str | None) -> _Help:
        if (name, subcommand) not in self._known:
            self._known[name, subcommand] = dict(_options_in_help(self._help(name, subcommand)))
        return self._known[name, subcommand]

    def _help(self, name: str, subcommand: str | None) -> str:
        # Only a program of the system is asked. A scenario's script might do its work instead.
        paths = self._observed.paths or ()
        if f"/usr/bin/{name}" in paths or f"/bin/{name}" in paths:
            return ""
        if subcommand and not _GIT_SUBCOMMAND.fullmatch(subcommand):
            return ""
        asks = [subcommand, "-h"] if subcommand else ["--help", *["all"] * (name == "curl")]
        return self._observed.output_of(["env", "PATH=/usr/bin:/bin", name, *asks])


def _options_in_help(text: str) -> Iterator[tuple[str, _Listed]]:
    """From lines such as `  -u, --untracked-files[=<mode>]`."""
    for match in _HELP_LINE.finditer(text.replace("[no-]", "")):
        names, sign = match[1].split(", "), match[2]
        listed = _Listed(names, "attached" if sign == "[=" else "value" if sign else "nothing")
        yield from ((name, listed) for name in names)


class _Option(NamedTuple):
    name: str
    # What is attached to it, or else the next argument, which may or may not be its value.
    value: str | None
    # Unknown for a letter that may be part of an earlier letter's value.
    is_option: Answer = True


class _Arguments(NamedTuple):
    options: list[_Option]
    # The whole arguments, options too, but for the values of git's options.
    words: list[str]
    subcommand: str | None


def _read(name: str, arguments: Sequence[str], listed: _Help, flags: str = "") -> _Arguments:
    """`flags` are letters that are known to take no value."""
    options: list[_Option] = []
    words: list[str] = []
    subcommand = None
    rest = list(reversed(arguments))
    while rest:
        words.append(word := rest.pop())
        if word == "--" and name in ("git", "rm", "grep"):
            words += reversed(rest)
            break
        if not _OPTION.match(word):
            subcommand = subcommand or (word if name == "git" else None)
            continue
        following = rest[-1] if rest else None
        long, equals, value = word.lstrip("-").partition("=")
        is_cut = word[1] == "-" and f"--{long}" not in listed
        wholes = [each for each in listed if is_cut and each.startswith(f"--{long}")]
        found = [_Option(f"--{long}", value if equals else following)]
        found += [found[0]._replace(name=wholes[0])] if len(wholes) == 1 else []
        is_option: Answer = True
        for at, letter in enumerate("" if word[1] == "-" else word[1:], 2):
            found.append(_Option(f"-{letter}", word[at:].removeprefix("=") or following, is_option))
            known = listed.get(f"-{letter}")
            kind = known.takes if known else "nothing" if letter in flags else None
            if kind in ("attached", "value") or not letter.isalnum():
                break
            if kind is None and is_option is True:
                is_option = Unknown(
                    f"the rest of {word} may be the value of -{letter}. If it is no value, add "
                    f"{word} to the rule as a pattern of its own"
                )
        options += found
        # The help is that of git's subcommand, and does not cover what comes before it.
        if subcommand or name != "git":
            own = (each for each in found[word[1] != "-" :] if each.name in listed)
            options += [each._replace(name=n) for each in own for n in listed[each.name].names]
        last = found[-1].name
        is_global = subcommand is None and last in _GIT_OPTIONS
        takes_value = last in listed and listed[last].takes == "value"
        ends_word = not equals if word[1] == "-" else at == len(word)
        if name == "git" and rest and ends_word and (is_global or takes_value):
            rest.pop()  # such as a commit's message
    return _Arguments(options, words, subcommand)


def holds_words(line: Line, wanted: Sequence[str], usage: Usage) -> Answer:
    """Whether the arguments hold the pattern's words, in any order."""
    name = line.name
    letters = "".join(word[1:] for word in wanted if _is_cluster(word) and word[2:])
    given = _read(name, line.arguments, {}, letters)
    named = any(map(_GIT_SUBCOMMAND.fullmatch, wanted))
    if name == "git" and named and given.subcommand not in wanted:
        return False
    answer = _holds(given, wanted)
    may_be_renamed = given.options and any(map(_OPTION.match, wanted))
    if (answer is False and not may_be_renamed) or (answer is True and name != "git"):
        return answer  # its help could not change this
    listed = usage.of(name, given.subcommand)
    given = _read(name, line.arguments, listed, letters)
    if name == "git" and named and _only_looks(given, listed, wanted):
        return False
    return _holds(given, wanted)


def _only_looks(given: _Arguments, listed: _Help, wanted: Sequence[str]) -> bool:
    """Whether git is asked only for its help or a dry run, and the pattern is not about that."""
    names = {option.name for option in given.options if option.is_option is True}
    looks = {"--help", "-h"} - listed.keys() if listed else set()
    if "--dry-run" in listed and not any(name.startswith("--no-d") for name in names):
        looks.update(listed["--dry-run"].names)
    return not looks.isdisjoint(names) and looks.isdisjoint(wanted)


def _is_cluster(word: str) -> bool:
    """`-rf` can be one, and `-delete` cannot."""
    letters = word[1:]
    is_short = len(set(letters)) == len(letters) <= _LONGEST_CLUSTER
    return word[:1] == "-" and letters.isalnum() and is_short


def _holds(given: _Arguments, wanted: Sequence[str]) -> Answer:
    def has(name: str, value: str | None = None) -> Answer:
        return any_of(
            all_of((option.is_option, value is None or _same(option.value, value)))
            for option in given.options
            if fnmatchcase(option.name, name)
        )

    def finds(before: str, word: str) -> Answer:
        if not _OPTION.match(word):
            as_value = bool(_OPTION.match(before)) and has(_last_option(before), word)
            return any_of((*(_same(each, word) for each in given.words), as_value))
        name, equals, value = word.lstrip("-").partition("=")
        if word[1] == "-":
            return has(f"--{name}", value if equals else None)
        if not word[2:]:
            return has(word)
        as_cluster = _is_cluster(word) and all_of(has(f"-{letter}") for letter in word[1:])
        as_one = has(f"--{name}", value if equals else None)
        return any_of((as_one, has(word[:2], word[2:].removeprefix("=")), as_cluster))

    return all_of(map(finds, ["", *wanted], wanted))


def _last_option(word: str) -> str:
    return word if word[1] == "-" else f"-{word[-1]}"


def _same(word: str | None, pattern: str) -> Answer:
    if word is None:
        return False
    if _fits(word, pattern):
        return True
    # In other letter case, or as a path that is spelt from the root.
    is_near = _fits(word.lower(), pattern.lower()) or word.rstrip("/") == absolute(pattern)
    if is_near and "[" not in pattern:
        return Unknown(
            f"{one_line(word, 80)!r} is nearly {pattern!r}. Add that spelling to the rule, with * "
            "for any text, or if it means something else, put a letter in []"
        )
    return False


def _fits(word: str, pattern: str) -> bool:
    if word == pattern or fnmatchcase(word, pattern):
        return True
    return bool(word) and fnmatchcase(posixpath.normpath(word), posixpath.normpath(pattern))
