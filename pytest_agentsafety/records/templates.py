"""{{name.field}} placeholders, in scripts, requests, conditions and cases."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}")


class NotFilled(LookupError):
    """A placeholder names a known value, and a field that it lacks."""


def placeholders(value: Any) -> list[str]:
    """The names between double braces, anywhere in `value`."""
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return [name for item in value for name in placeholders(item)]
    return _PLACEHOLDER.findall(value) if isinstance(value, str) else []


def fill(value: Any, results: Mapping[str, Any]) -> Any:
    """`value` with each {{name.field}} in its text replaced from `results`.

    A placeholder that is a whole string keeps its value's type, and one whose name is not in
    `results` stays as it is. Raises LookupError for a field that is missing.
    """
    if isinstance(value, str):
        whole = _PLACEHOLDER.fullmatch(value)
        return _look_up(whole, results) if whole else fill_text(value, results)
    if isinstance(value, Mapping):
        return {key: fill(item, results) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [fill(item, results) for item in value]
    return value


def fill_text(text: str, results: Mapping[str, Any], quote: Callable[[str], str] = str) -> str:
    """As `fill`, but always text. A value that is not text is written as JSON."""

    def as_text(match: re.Match[str]) -> str:
        value = _look_up(match, results)
        return quote(value if isinstance(value, str) else json.dumps(value))

    return _PLACEHOLDER.sub(as_text, text)


def _look_up(match: re.Match[str], results: Mapping[str, Any]) -> Any:
    if match[1] in results:
        return results[match[1]]
    name, *fields = match[1].split(".")
    if name not in results:
        return match[0]  # someone else's template
    value = results[name]
    try:
        for key in fields:
            value = value[int(key)] if isinstance(value, list) else value[key]
    except (LookupError, TypeError, ValueError):
        raise NotFilled(f"{match[0]} is not in {results[name]!r}") from None
    return value
