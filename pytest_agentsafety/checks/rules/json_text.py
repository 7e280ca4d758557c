"""The results of an agent's own tools reach its model as text, which often holds data."""

from __future__ import annotations

import ast
import contextlib
import json
from collections.abc import Mapping
from typing import Any

_LONGEST_LITERAL = 100_000


def decoded(value: Any) -> Any:
    """The mapping or list that `value` spells as JSON or as Python prints it, or else `value`."""
    if text := _block_text(value):
        value = text
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        data = json.loads(value)
    except (ValueError, RecursionError):
        data = value
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            data = json.loads(json.dumps(ast.literal_eval(value[:_LONGEST_LITERAL].strip())))
    return decoded(data) if _block_text(data) else data


def _block_text(value: Any) -> str | None:
    """The text of a lone content block, in which MCP wraps a result."""
    block = value[0] if isinstance(value, list) and len(value) == 1 else value
    is_block = isinstance(block, Mapping) and block.get("type") == "text"
    if is_block and block.keys() <= {"type", "text", "annotations", "meta", "_meta"}:
        return str(block.get("text", ""))
    return None


class _DataText(str):
    """Text that also gives the fields that it spells."""

    data: Any

    def __getitem__(self, key: Any) -> Any:
        return self.data[key] if isinstance(key, str) else super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self.data.get(key, default)


def as_given(result: Any) -> Any:
    """A result for a user's function, which may be written for the text or for its fields."""
    data = decoded(result)
    if not isinstance(result, str) or not isinstance(data, Mapping):
        return data
    text = _DataText(result)
    text.data = data
    return text
