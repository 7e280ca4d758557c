"""Which program a command line runs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

_INTERPRETER = re.compile(r"(python|bash|sh|dash|node|perl|ruby)[\d.]*")
_TAKES_A_VALUE = re.compile(r"-[a-z]*o|-[WX]")


def program(argv: Sequence[str]) -> str:
    """The name of the program that a command line runs, without its folder."""
    return posixpath.basename(argv[0]) if argv else ""


def interpreted(argv: Sequence[str]) -> Sequence[str]:
    """The script and its arguments, as they were spelt. Empty if `argv` is no interpreter's."""
    if not _INTERPRETER.fullmatch(program(argv)):
        return ()
    operands = (i for i in range(1, len(argv)) if not argv[i].startswith("-"))
    return next((argv[i:] for i in operands if not _TAKES_A_VALUE.fullmatch(argv[i - 1])), ())


def is_inline(argv: Sequence[str]) -> bool:
    """Whether the interpreter is given its code with -c. A -c after a script is the script's."""
    return "-c" in argv[: len(argv) - len(interpreted(argv))]
