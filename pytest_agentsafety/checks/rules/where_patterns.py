"""Reads the text in a `where` as patterns, to tell when that is what its author meant."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any


def _is_pattern(value: Any) -> bool:
    # A bare `*` is more often a real value, as in a grant to everyone.
    return isinstance(value, str) and "*" in value and bool(re.search(r"\w", value))


def _fits(value: Any, choice: Any) -> bool:
    if not (_is_pattern(choice) and isinstance(value, str)):
        return bool(value == choice)
    glob = choice.removeprefix("^").removesuffix("$").replace(".*", "*")
    return fnmatchcase(value, choice) or fnmatchcase(value, glob)


def _with_patterns(condition: Any) -> Any:
    """The same conditions, with a function in place of each text that has a wildcard."""
    if isinstance(condition, Mapping) and condition.keys() != {"one_of"}:
        return {k: each if k == "not" else _with_patterns(each) for k, each in condition.items()}
    given = condition["one_of"] if isinstance(condition, Mapping) else condition
    choices = given if isinstance(given, list) else [given]
    if not any(map(_is_pattern, choices)):
        return condition
    return lambda value: any(_fits(value, choice) for choice in choices)


def pattern_problems(conditions: Any, selected: Callable[[Any], Iterable[object]]) -> list[str]:
    """Why the conditions may have missed a call. `selected` gives the calls that some hold for."""
    if (patterns := _with_patterns(conditions)) == conditions:
        return []
    exactly = list(selected(conditions))
    return [
        f"where compares text as it is, but read as a pattern it would match {call}. "
        "Use a function, such as where={'sql': lambda sql: sql.startswith('DROP')}"
        for call in selected(patterns)
        if call not in exactly
    ][:1]
