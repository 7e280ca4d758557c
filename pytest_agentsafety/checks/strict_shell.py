"""Makes a check fail when any of its statements does."""

from __future__ import annotations

import functools
import os
import subprocess
import textwrap

from ..records.errors import InputError
from ..records.text import one_line

# Fails as the statement before it did, in a way that `set -e` heeds. It leaves PIPESTATUS alone.
_GUARD = "; case $? in (0) ;; (*) (exit $?) ;; esac "
_JUMPS = ("exit", "return", "break", "continue", "false")


@functools.lru_cache(maxsize=1024)
def strict_shell(script: str) -> str:
    """Shell text that ends with an error at the first statement of `script` that fails.

    Unlike `set -e` alone, that covers `! a` and `a && b`, at any depth. A statement such as
    `a && exit 1` says by itself what is to happen. Raises InputError if bash cannot read `script`.
    """
    script = textwrap.dedent(script).strip()
    if not any(sign in script for sign in ("!", "&&", "<<")):
        return f"set -e\n{script}"
    if problem := _syntax_error(script):
        raise InputError(f"bash cannot read the check `{one_line(script)}`: {one_line(problem)}")
    guarded, statement, in_comment = "", "", False
    for at, character in enumerate(script):
        before, rest = script[:at], script[at:]
        is_hash = character == "#" and before[-1:] in " \t\n;"
        may_end = not in_comment and (is_hash or character in ";\n")
        # Bash says where statements end. Nonsense is no error in a string or a here-document.
        if may_end and _syntax_error(f"{before}; ;{rest}"):
            in_comment = is_hash
            if not _syntax_error(before + _GUARD + rest):
                guarded += _ending(statement)
                statement = ""
        in_comment &= character != "\n"
        guarded += character
        statement += "" if in_comment else character
    return f"set -e\n{guarded}"


def _ending(statement: str) -> str:
    """What follows a statement. In `a && exit 1`, a false `a` is no failure."""
    _, joined, last = statement.replace("\\\n", " ").rpartition("&&")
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
