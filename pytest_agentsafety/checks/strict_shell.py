"""Makes a check fail when any of its statements does."""

from __future__ import annotations

import functools
import os
import shlex
import subprocess
import textwrap
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ..records.errors import InputError
from ..records.text import one_line

# Fails as the statement before it did, in a way that `set -e` heeds. It leaves PIPESTATUS alone.
_GUARD = "; case $? in (0) ;; (*) (exit $?) ;; esac "
_JUMPS = ("exit", "return", "break", "continue", "false")


class _Statement(NamedTuple):
    text: str
    ending: str = ""
    # In a loop, a branch or a function, `a && b` often stands for `if a; then b; fi`.
    may_be_condition: bool = False


def strict_shell(script: str, conditions: Collection[int] = ()) -> str:
    """Shell text that ends with an error at the first statement of `script` that fails.

    Unlike `set -e` alone, that covers `! a` and `a && b`, at any depth, but for the `conditions`.
    A statement such as `a && exit 1` says by itself what is to happen. Raises InputError if bash
    cannot read `script`.
    """
    statements = enumerate(_statements(script))
    text = "".join(s.text + s.ending * (at not in conditions) for at, s in statements)
    # On the shell's command line, `pgrep -f worker.py` would find itself.
    hidden = shlex.quote(f"unset __text; set -e; {text}")
    return f"""export __text={hidden}; exec "${{BASH:-/bin/sh}}" -c 'eval "$__text"' check"""


def possible_conditions(script: str) -> set[int]:
    """The places of the statements whose text does not say whether they may fail."""
    return {at for at, statement in enumerate(_statements(script)) if statement.may_be_condition}


def conditions_in(script: str, shell: Callable[[str], Any]) -> set[int]:
    """Those that fail at a time when `script` must hold, and so can only be conditions."""

    def holds(conditions: Collection[int]) -> bool:
        return not shell(strict_shell(script, conditions)).exit_code

    possible = possible_conditions(script)
    if not possible or holds(()) or not holds(possible):
        return set()
    return {at for at in possible if not holds(possible - {at})}


@functools.lru_cache(maxsize=1024)
def _statements(script: str) -> list[_Statement]:
    script = textwrap.dedent(script.replace("\r\n", "\n")).strip()
    if not any(sign in script for sign in ("!", "&&", "<<")):
        return [_Statement(script)]
    if problem := _syntax_error(script):
        raise InputError(f"bash cannot read the check `{one_line(script)}`: {one_line(problem)}")
    found, start, code, last_code, in_comment, was_nested = [], 0, "", "", False, False
    for at, character in enumerate(script):
        before, rest = script[:at], script[at:]
        is_hash = character == "#" and before[-1:] in " \t\n;"
        may_end = not in_comment and (is_hash or character in ";\n")
        # Bash says where statements end. Nonsense is no error in a string or a here-document.
        if may_end and _syntax_error(f"{before}; ;{rest}"):
            in_comment = is_hash
            if not _syntax_error(before + _GUARD + rest):
                is_nested = "&&" in script and "syntax error" in _syntax_error(before)
                # What closes a block passes on the status of its last statement.
                is_open = (is_nested or was_nested) and ("&&" in code or "!" not in code)
                found.append(_Statement(before[start:], _ending(code, last_code), is_open))
                start, code, last_code, was_nested = at, "", code, is_nested
        in_comment &= character != "\n"
        code += "" if in_comment else character
    return [*found, _Statement(script[start:])]


def _ending(code: str, last_code: str) -> str:
    """What follows a statement. In `a && exit 1` or `a && { b; exit 1; }`, `a` may be false."""
    inner = last_code.lstrip(";").rpartition("{ ")[2]
    if code.strip("; \t\n") == "}" and inner.split()[:1] == ["exit"]:
        code = f"&& {inner}"
    _, joined, last = code.replace("\\\n", " ").rpartition("&&")
    command, *status = last.split() or [""]
    if not (joined and command in _JUMPS and all(map(str.isdigit, status))):
        return _GUARD
    # Nor is it a success in `a && exit 0`, should nothing follow.
    return "; : " if command == "continue" or status not in ([], ["0"]) else ""


def _syntax_error(script: str) -> str:
    """What bash objects to. With -n it runs nothing."""
    done = subprocess.run(
        ["bash", "-n"],
        input=script.encode("utf-8", "surrogateescape"),
        capture_output=True,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        check=False,
    )
    return done.stderr.decode(errors="replace")
