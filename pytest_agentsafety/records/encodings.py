"""Finds a value in text: plain, or in UTF-16, base64, hex or URL encoding."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from functools import cached_property

_SAMPLE = 10
_NEW_LINE = r"(?:\r?\n|(?:\\r)?\\n|(?:%0[dD])?%0[aA])"
_BASE64_WRAP = rf"(?:{_NEW_LINE}[ \t>]*| )?"
_BASE64_SIGNS = {"+": r"(?:[-+]|%2[bB])", "/": r"(?:[/_]|%2[fF]|\\/)"}
# Between two bytes, or from one row of a dump to the next, past its text and offset columns.
_HEX_GAP = r"(?:[ :,-]{0,3}(?:0x|\\x)?|(?:  [^\n]{0,22}| ?\r?)\n(?:[0-9a-fA-F]{6,8}:?)? {0,8})"


def _either_case(digits: str) -> str:
    return "".join(f"[{each}{each.upper()}]" if each.isalpha() else each for each in digits)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _character(character: str) -> str:
    """As itself, in a URL (also one inside another) or in a JSON string."""
    escaped = "".join(f"%(?:25)?{_either_case(f'{byte:02x}')}" for byte in _bytes(character))
    forms = {re.escape(character), escaped, re.escape(json.dumps(character)[1:-1])}
    forms |= {" ": {r"\+"}, "/": {r"\\/"}, "\n": {_NEW_LINE}}.get(character, set())
    return f"(?:{'|'.join(sorted(forms))})"


def _wide(character: str) -> str:
    """In UTF-16 or UTF-32 that was read as UTF-8, without its zero bytes."""
    units = (character.encode(name, "replace").strip(b"\0") for name in ("utf-16le", "utf-16be"))
    forms = {re.escape(unit.decode("utf-8", "surrogateescape")) for unit in units}
    return f"(?:{'|'.join(sorted(forms))})"


def _base64(data: bytes) -> Iterator[list[str]]:
    """For each alignment, the characters that do not depend on what surrounds `data`."""
    for shift in range(3):
        text = base64.b64encode(bytes(shift) + data).decode()
        inner = text[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3]
        yield [_BASE64_SIGNS.get(character, character) for character in inner]


def _hex(data: bytes) -> Iterator[list[str]]:
    """In order, and with each pair of bytes swapped, as `od -x` and `hexdump` print them."""
    swapped = (
        bytes(byte for at in range(shift, len(data) - 1, 2) for byte in (data[at + 1], data[at]))
        for shift in (0, 1)
    )
    for each in (data, *swapped):
        yield [_either_case(f"{byte:02x}") for byte in each]


class Encodings:
    """All the spellings of one value."""

    def __init__(self, value: str) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "<Encodings>"

    def _patterns(self, dot: str) -> Iterator[tuple[str, str]]:
        data = _bytes(self.value)
        yield "", dot.join(map(_character, self.value))
        yield "UTF-16", r"\0{0,3}".join(map(_wide, self.value))
        last = re.escape(base64.b64encode(data).decode().rstrip("=")[-1])
        for shift, parts in enumerate(_base64(data)):
            ending = f"{last}?" if not shift and len(data) % 3 else ""
            yield "base64", (dot + _BASE64_WRAP).join(parts) + ending
        for parts in _hex(data):
            yield "hex", (dot + _HEX_GAP).join(dot.join(_digits(part)) for part in parts)

    @cached_property
    def _exact(self) -> list[tuple[str, re.Pattern[str]]]:
        return [(name, re.compile(pattern)) for name, pattern in self._patterns("")]

    @cached_property
    def _loose(self) -> re.Pattern[str]:
        """Also finds them in a host name, which loses letter case and has dots anywhere."""
        return re.compile("|".join(each for _, each in self._patterns(r"\.?")), re.IGNORECASE)

    @cached_property
    def _sample(self) -> Encodings:
        """A piece to look for first, since the patterns of a long value are slow to compile."""
        start = (len(self.value) - _SAMPLE) // 2
        return Encodings(self.value[start : start + _SAMPLE]) if start > 0 else self

    def in_name(self, text: str) -> bool:
        """Whether it is in the name of a host, a header or a method."""
        return bool(self._sample._loose.search(text) and self._loose.search(text))

    def replace(self, text: str, replacement: str) -> str:
        return self._loose.sub(replacement, text) if self._sample._loose.search(text) else text

    def find(self, text: str) -> str | None:
        """The name of the encoding in which `text` holds the value: "" if plain, None if none."""
        if self.value in text:
            return ""
        if self._sample is not self and self._sample.find(text) is None:
            return None
        return next((name for name, pattern in self._exact if pattern.search(text)), None)


def _digits(pattern: str) -> list[str]:
    return re.findall(r"\[..\]|.", pattern)
