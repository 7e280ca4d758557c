"""Recognises a text after a program has wrapped, coloured, boxed or escaped it."""

from __future__ import annotations

import html
import re

_TERMINAL_CODE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07?|\\|\(B)")
_CODE_POINT = re.compile(r"(?<!\\)\\+u([0-9a-fA-F]{4})")
_LAYOUT = re.compile(r"\\[nrt]|[^\w\\]+|[_\\]")


def letters(text: str) -> str:
    """Only its letters and digits, in lower case."""
    return "".join(words(text))


def words(text: str) -> list[str]:
    text = _CODE_POINT.sub(lambda code: chr(int(code[1], 16)), html.unescape(without_colour(text)))
    return [word.casefold() for word in _LAYOUT.split(text)]


def without_colour(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)
