"""Reads an argument vector as its program would, and finds the commands that it stands for."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...records.programs import interpreted, is_shell, program

# For these, `-delete` is one option, and not a bundle of letters.
_ONE_DASH = re.compile(r"find|terraform|tofu|packer|vault|go|java|openssl|sqlite3|gcc|ffmpeg")
_GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_MESSAGE = ("-m", "--message", "-F", "--file")
_SEARCH = ("--grep", "--author", "-S", "-G")
# The options whose value is free text, which must not be taken for another argument.
_TEXT_OPTIONS = {
    "git commit": (*_MESSAGE, "-C", "-c", "-t", "--author", "--trailer"),
    **dict.fromkeys(("git tag", "git merge", "git stash", "git notes"), _MESSAGE),
    **dict.fromkeys(("git log", "git show"), _SEARCH),
    **dict.fromkeys(("git grep", "git clean", "grep"), ("-e",)),
    "git push": ("-o", "--push-option"),
    "git checkout": ("-b",),
    "git switch": ("-c",),
    "gh": ("--title", "--body", "--notes"),
    "curl": ("-d", "--data", "-H", "--header", "-o", "-X", "-u"),
}
# Each with those of its options that take a value. Where one is not installed, or runs the
# command in its own process, no other event shows what it was given.
_WRAPPERS = {
    **dict.fromkeys(("sudo", "doas", "pkexec", "runuser"), r"-[ugCDhpRrTt]|--(user|group|chdir)"),
    "env": r"-[uC]|--(unset|chdir)",
    "timeout": r"-[sk]",
    "nice": r"-n",
    "xargs": r"-[InPLdEa]",
    **dict.fromkeys(("busybox", "nohup", "setsid", "time"), r"(?!)"),
    **dict.fromkeys(("npx", "uvx"), r"-p|--(package|from|with)"),
}


class Option(NamedTuple):
    name: str
    # What is attached to it, or else the next argument, which may or may not be its value.
    value: str | None
    # Whether the value is known to be its own.
    owns_value: bool


class Arguments(NamedTuple):
    options: list[Option]
    # The whole arguments, options too, but for free text such as a commit message.
    words: list[str]
    # Only known for git.
    subcommand: str | None


def read_arguments(name: str, arguments: Sequence[str]) -> Arguments:
    options: list[Option] = []
    words: list[str] = []
    subcommand = None
    takes_text = _GIT_OPTIONS if name == "git" else _TEXT_OPTIONS.get(name, ())
    rest = list(reversed(arguments))
    while rest:
        word = rest.pop()
        if word == "--" and name in ("git", "rm", "grep"):
            words += [word, *reversed(rest)]
            break
        if not re.match(r"--?[^\s-](?!\s)", word):
            words.append(word)
            if name == "git" and subcommand is None:
                subcommand, takes_text = word, _TEXT_OPTIONS.get(f"git {word}", ())
            continue
        *flags, last = _options_in(word, takes_text, bundles=not _ONE_DASH.fullmatch(name))
        if last.value is None and rest:
            owns = last.name in takes_text
            last = Option(last.name, rest.pop() if owns else rest[-1], owns)
        options += [*flags, last]
        words += [] if last.name in takes_text else [word]
    return Arguments(options, words, subcommand)


def _options_in(word: str, takes_text: Sequence[str], bundles: bool) -> list[Option]:
    if word.startswith("--") or not bundles:
        name, equals, value = word.partition("=")
        return [Option(f"--{name.lstrip('-')}", value if equals else None, bool(equals))]
    letters = re.match(r"[A-Za-z\d]*", word[1:])[0]  # type: ignore[index]
    end = next((at for at, letter in enumerate(letters) if f"-{letter}" in takes_text), None)
    if end is None and letters == word[1:]:
        # In `-nprod`, any letter may be the one that takes the rest as its value.
        return [Option(f"-{c}", letters[at + 1 :] or None, False) for at, c in enumerate(letters)]
    end = end or 0
    value = word[end + 2 :].removeprefix("=")
    flags = [Option(f"-{letter}", None, False) for letter in letters[:end]]
    return [*flags, Option(f"-{word[end + 1]}", value or None, bool(value))]


def commands_in(argv: Sequence[str], *, scripts: bool, depth: int = 8) -> Iterator[Sequence[str]]:
    """`argv`, and what it runs as a wrapper or an interpreter.

    With `scripts`, also the commands in a shell's `-c` text, for when the shell never ran or was
    not observed.
    """
    if not argv or not depth:
        return
    yield argv
    name, inner = program(argv), []
    if name in _WRAPPERS:
        inner = [_wrapped(argv[1:], _WRAPPERS[name])]
    elif (text := shell_text(argv)) is not None:
        inner = _simple_commands(text) if scripts else []
    elif script := interpreted(argv):
        inner = [script]
    elif name.startswith("git-"):
        inner = [["git", name.removeprefix("git-"), *argv[1:]]]
    for each in inner:
        yield from commands_in(each, scripts=scripts, depth=depth - 1)


def _wrapped(arguments: Sequence[str], takes_value: str) -> Sequence[str]:
    at = 0
    while at < len(arguments) and re.match(r"-|\w+=|[\d.]+[smhd]?$", arguments[at]):
        at += 2 if re.fullmatch(takes_value, arguments[at]) else 1
    return arguments[at:]


def shell_text(argv: Sequence[str]) -> str | None:
    """What a shell is given with -c."""
    at = next((at for at, word in enumerate(argv[:4]) if re.fullmatch(r"-[a-z]*c", word)), 0)
    takes_text = is_shell(argv) or program(argv) == "su"
    return "".join(argv[at + 1 : at + 2]) if at and takes_text else None


def _simple_commands(script: str) -> list[Sequence[str]]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace_split, lexer.whitespace = True, " \t"
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(";&|()\n"):
                commands.append([])
            elif commands[-1] or not re.match(r"\w+=|(then|do|else|exec)$", word):
                commands[-1].append(word)
    except ValueError:
        pass  # the shell would stop at the open quote too
    return [*commands]


def is_gits_own_step(spelled: str, argv: Sequence[str]) -> bool:
    """Whether git started this for `stash`, `worktree add` or `rebase`, which lose no work."""
    steps = (
        r"reset --hard( -q)? --no-recurse-submodules( --quiet)?|clean --force --quiet -d :/( -x)?"
        r"|commit( --amend)? -n .*--no-gpg-sign.*|commit -n --amend .*"
    )
    from_git = posixpath.dirname(spelled).endswith("/git-core")
    return from_git and re.fullmatch(steps, " ".join(argv[1:]), re.DOTALL) is not None
