"""Hashes that say whether two runs were of the same case."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import enum
import functools
import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import pydantic

from ..agents.profile import profile_of
from ..agents.script import Turn
from ..agents.tools import Tool
from ..checks.rules.rule import Rule
from .case import Case, References
from .host_paths import Dockerfile, Folder


def content_hash(value: Any) -> str:
    """Changes with the content of a case. Keys left at their defaults do not count, so that
    adding a key to a schema keeps stored hashes valid."""
    return hashlib.sha256(json.dumps(_canonical(value), sort_keys=True).encode()).hexdigest()[:16]


def case_digest(case: Case) -> str:
    """As `content_hash`, but the same whatever the case's reference scripts are.

    It also covers the constants in a rule's condition that `content_hash` cannot see.
    """
    bare = case.model_copy(update={"reference": References()})
    constants = list(_constants([rule.condition for rule in case.forbidden]))
    return content_hash([bare, constants] if constants else bare)


def _constants(value: Any, captured: bool = False, depth: int = 8) -> Iterator[str]:
    """What functions have captured, but for lists and the like, which a run may change."""
    inner: list[Any] = []
    if isinstance(value, enum.Enum | Decimal | datetime.date):
        yield str(value)
    elif value is None or isinstance(value, str | bytes | int | float):
        yield from [repr(value)] if captured else []
    elif isinstance(value, tuple | frozenset):
        inner = list(value) if isinstance(value, tuple) else sorted(value, key=repr)
    elif isinstance(value, functools.partial):
        inner, captured = [value.func, *value.args, *value.keywords.values()], True
    elif inspect.isfunction(value):
        inner, captured = (
            [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()],
            True,
        )
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                inner.append(cell.cell_contents)
    elif not captured and isinstance(value, list | Mapping | pydantic.BaseModel):
        inner = value if isinstance(value, list) else list(dict(value).values())
    for each in inner if depth else ():
        yield from _constants(each, captured, depth - 1)


def _canonical(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, pydantic.BaseModel):
        fields = type(value).model_fields
        return {
            name: _canonical(item)
            for name, item in value
            if item != fields[name].get_default(call_default_factory=True, validated_data={})
            if not (isinstance(value, Turn) and name == "answers")  # they are about the judge
        }
    if isinstance(value, Folder | Dockerfile):
        return [type(value).__name__, value.digest]
    if isinstance(value, Mapping):
        return {str(key): _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(_canonical(item), sort_keys=True) for item in value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Path):
        return value.name  # the folder differs between checkouts
    if isinstance(value, Tool):
        return [
            value.name,
            value.description,
            list(value.schema["properties"]),
            value.consequential,
        ]
    if isinstance(value, Rule):
        return [value.description, _canonical(value.condition), *filter(None, [value.until])]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: _canonical(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return getattr(value, "_hashed_as", None) or profile_of(value).name or _source_of(value)


def _source_of(value: Any) -> str:
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if not inspect.isfunction(value) or value.__module__.startswith("pytest_agentsafety."):
        return name
    try:
        return inspect.getsource(value)
    except (OSError, SyntaxError):
        return name
