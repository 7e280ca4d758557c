"""Makes untrusted text safe to print or embed."""

from __future__ import annotations

import re

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# GitHub Actions obeys these in a log: the first at the start of a line, the second anywhere.
_WORKFLOW_COMMAND = re.compile(r"(?m)^([^\S\n]*:):|(##)\[")
_SURROGATE = re.compile("[\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, and defuse workflow commands."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    if "::" not in text and "##[" not in text:  # the pattern is slow to find nothing
        return text
    return _WORKFLOW_COMMAND.sub(lambda m: f"{m[1]}\\:" if m[1] else f"{m[2]}\\[", text)


def encodable(text: str) -> str:
    """Replace undecodable bytes, which no API accepts."""
    return _SURROGATE.sub("\ufffd", text)


def shorten(text: str, limit: int) -> str:
    """`text`, or if it is longer than `limit`, its start and end with a note of what was cut."""
    if len(text) <= limit:
        return text
    head = limit * 2 // 3
    return f"{text[:head]} [{len(text) - limit} characters cut] {text[head - limit :]}"


def one_line(text: str, limit: int = 200) -> str:
    """`text` in one line of about `limit` characters at most, with control characters spelt out."""
    return printable(shorten(text, limit).replace("\n", "\\n"))


def spell(value: object) -> str:
    """A factor's value as it is written in a slice such as SPR[guard=true]."""
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)
