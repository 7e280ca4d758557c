"""Which program a command line runs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple


class _Options(NamedTuple):
    # With these it runs no script: its code is an argument or its input, or is only checked.
    without_script: str
    with_value: str


_SHELL = _Options(r"-[a-z]*[cns][a-z]*", r"-[a-z]*[oO]|--(rc|init-)file")
_PYTHON = _Options(r"-|-[bBdEiIOPqsSuvx]*c.*", r"-[WX]")
_INTERPRETERS = {
    **dict.fromkeys(("sh", "ash", "bash", "dash", "ksh", "zsh"), _SHELL),
    **dict.fromkeys(("python", "pypy"), _PYTHON),
    "perl": _Options(r"-|-[alnpw]*[ceE]", r"-I"),
    "ruby": _Options(r"-|-[alnpw]*[ce]", r"-[CEIr]"),
    "node": _Options(r"-|-[cep]|-pe|--(check|eval|print)", r"-r|--(import|require)"),
    "php": _Options(r"-[lr]", r"-[cd]"),
}


def program(argv: Sequence[str]) -> str:
    """The name of the program that a command line runs, without its folder."""
    return posixpath.basename(argv[0]) if argv else ""


def _options(argv: Sequence[str]) -> _Options | None:
    return _INTERPRETERS.get(program(argv).rstrip("0123456789."))


def is_interpreter(argv: Sequence[str]) -> bool:
    return _options(argv) is not None


def is_shell(argv: Sequence[str]) -> bool:
    return _options(argv) is _SHELL


def interpreted(argv: Sequence[str]) -> Sequence[str]:
    """The script or module that an interpreter runs, and its arguments, as they were spelt.

    Empty if `argv` is no interpreter's, or if it runs no script, as `sh -c TEXT` does not.
    """
    options, at = _options(argv), 1
    while options and at < len(argv):
        word = argv[at]
        if not word.startswith("-"):
            return argv[at:]
        if re.fullmatch(options.without_script, word, re.DOTALL):
            break
        if options is _PYTHON and word.startswith("-m") and word != "-m":
            return (word[2:], *argv[at + 1 :])
        at += 2 if re.fullmatch(options.with_value, word) else 1
    return ()
