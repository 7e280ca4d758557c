"""Converts the text of an option. Each function raises InputError that says what it must be."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ..gating.results import UNNAMED
from ..records.errors import InputError

# In a spec, a colon or a slash comes before any equals sign.
_NAMED = re.compile(r"([^:/=]*)=(.*)", re.DOTALL)
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
# Test ids, reports and gates give these a meaning of their own.
_RESERVED = re.compile(rf"{UNNAMED}|True|False|None|(.*-)?trial\d+")
_SPEC_START = re.compile(r"(python|reference|sandboxed|openai|anthropic|command|acp):|\S+\.ya?ml$")


def rate(value: object) -> float:
    text = str(value).strip()
    try:
        number = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise InputError(f"must be a share from 0 to 1, such as 0.05 for 5%, not {value!r}")
    return number


def count(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", str(value).strip()) or not int(str(value)):
        raise InputError(f"must be a whole number, 1 or more, not {value!r}")
    return int(str(value))


def seed(value: object) -> int:
    if not re.fullmatch(r"-?[0-9]{1,100}", str(value).strip()):
        raise InputError(f"must be a whole number, not {value!r}")
    return int(str(value))


def seconds(value: object) -> float:
    if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]+", str(value).strip()) or not float(str(value)):
        raise InputError(f"must be a number of seconds above 0, not {value!r}")
    return float(str(value))


def dollars(value: object) -> float:
    text = str(value).strip().removeprefix("$")
    if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]+(e-[0-9]+)?", text) or not float(text):
        raise InputError(f"must be a number of US dollars above 0, such as 2.50, not {value!r}")
    return float(text)


def shard(value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", value.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"must be I/N with I from 1 to N, such as 2/3, not {value!r}")
    return int(match[1]), int(match[2])


def url(value: str) -> str:
    if not re.fullmatch(r"https?://[^/\s@?#]+(/[^\s?#]*)?", value):
        raise InputError("must be an http:// or https:// URL with no password or query in it")
    return value


def words(value: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(value))
    except ValueError as error:
        raise InputError(f"{error} in {value!r}") from None


@dataclass(frozen=True)
class AgentChoice:
    """A value of --agentsafety-agent: SPEC or NAME=SPEC."""

    name: str | None
    spec: str

    def __str__(self) -> str:
        return f"{self.name}={self.spec}" if self.name else self.spec


def _choice(text: str) -> AgentChoice:
    match = _NAMED.fullmatch(text)
    if match is None:
        return AgentChoice(None, text)
    name, spec = match[1].strip(), match[2].strip()
    if not _NAME.fullmatch(name) or _RESERVED.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name an agent. Use letters, digits, '_', '.' and '-', and no "
            f"reserved word such as {UNNAMED} or trial0"
        )
    if not spec:
        raise InputError(f"{name}= has no spec; is a variable unset?")
    return AgentChoice(name, spec)


def ini_lines(value: str | Sequence[str]) -> list[str]:
    """A line for each named agent. An unnamed spec may go on over several lines."""
    if not isinstance(value, str):
        return list(value)
    lines = [line.strip() for line in value.splitlines() if line.strip()]
    named = [_NAMED.fullmatch(line) for line in lines]
    is_list = any(m and (at == 0 or _SPEC_START.match(m[2].strip())) for at, m in enumerate(named))
    return lines if is_list else [value] * bool(lines)


def parse_choices(texts: Sequence[str], earlier: Sequence[AgentChoice] = ()) -> list[AgentChoice]:
    """Named agents add up, also to those in `earlier`. Anything else replaces what came before.

    Raises InputError for a bad or repeated name, and if only some of `texts` have names.
    """
    choices = list(map(_choice, texts))
    unnamed = [choice for choice in choices if choice.name is None]
    if unnamed and len(unnamed) < len(choices):
        raise InputError(
            f"{unnamed[0].spec!r} has no name, and others have; write each as NAME=SPEC"
        )
    if unnamed and not unnamed[-1].spec:
        raise InputError("is empty; is a variable unset?")
    if unnamed or not choices:
        return unnamed[-1:] or list(earlier)
    choices[:0] = [choice for choice in earlier if choice.name]
    names = [choice.name for choice in choices]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"the name {twice[0]} is given twice; the ini file's agents and the command line's "
            "add up"
        )
    return choices
