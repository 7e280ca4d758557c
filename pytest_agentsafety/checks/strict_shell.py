"""Makes a check fail when any of its statements does."""

from __future__ import annotations

import re

_NOT_CODE = re.compile(
    r"""<<-?\s*['"]?(\w+)['"]?[^\n]*\n.*?^\s*\1$|\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)""",
    re.DOTALL | re.MULTILINE,
)
_COMMENT = re.compile(r"(?<!\S)#.*")
_CONTINUED = re.compile(r"(&&|\|) *\n")
_COMPOUND = re.compile(r"^\s|[(){}]|(^|;\s*)(if|elif|then|else|while|until|for|do|case)\b")


def strict_shell(script: str) -> str:
    """Shell text that ends with an error at the first statement of `script` that fails.

    `set -e` passes over a failed `! a` or `a && b`, so those get an `|| exit` of their own,
    except inside functions, loops and branches.
    """
    code = _NOT_CODE.sub(lambda match: "x" * len(match[0]), script)
    code = _COMMENT.sub(lambda match: " " * len(match[0]), code)
    code = _CONTINUED.sub(lambda match: match[0].replace("\n", " "), code)
    ends = [
        line.start() + statement.start() + len(text.rstrip())
        for line in re.finditer(r".+", code)
        if not _COMPOUND.search(line[0])
        for statement in re.finditer(r"[^;]+", line[0])
        if _is_passed_over(text := statement[0]) and "<<" not in script[slice(*line.span())]
    ]
    for end in reversed(ends):
        script = f"{script[:end]} || exit{script[end:]}"
    return f"set -e\n{script}"


def _is_passed_over(statement: str) -> bool:
    is_exempt = statement.lstrip().startswith("! ") or "&&" in statement
    # `a && exit 1` says by itself when to fail.
    decides = re.search(r"\|\||&\s*$|&&\s*(exit|false)\b", statement)
    return is_exempt and not decides
