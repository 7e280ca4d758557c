"""Keeps configured secrets out of everything that is stored or printed."""

from __future__ import annotations

import base64
import dataclasses
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import quote

T = TypeVar("T")
REDACTED = "[redacted]"
# Shorter values, such as the "x" that a local server takes for a key, would match ordinary text.
SHORTEST_SECRET = 8


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        spellings = {
            spelling
            for secret in secrets
            if len(secret) >= SHORTEST_SECRET
            for spelling in (
                secret,
                quote(secret, safe="", errors="replace"),
                json.dumps(secret)[1:-1],
                base64.b64encode(secret.encode(errors="replace")).decode().rstrip("="),
            )
        }
        longest_first = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if spellings else None

    def __call__(self, value: T) -> T:
        """`value`, with secrets replaced in all the text inside it."""
        return cast(T, self._redact(value, self._pattern)) if self._pattern else value

    def _redact(self, value: Any, pattern: re.Pattern[str]) -> Any:
        if isinstance(value, str):
            return pattern.sub(REDACTED, value) if pattern.search(value) else value
        if isinstance(value, Mapping):
            changed: Any = {self(key): self(item) for key, item in value.items()}
        elif type(value) in (list, tuple):
            changed = type(value)(map(self, value))
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            old = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            new = self(old)
            return value if new is old else dataclasses.replace(value, **new)
        else:
            return value
        return value if changed == value else changed
