"""What a requirement asks of one value. Comparison is typed: "007" is not 7, nor is true 1."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ...records.errors import unknown
from ...records.text import shorten

OPERATORS = {"at_least": "at least", "at_most": "at most", "one_of": "one of", "not": "not"}
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")


def kind_of(value: Any) -> type:
    """The type by which a value is compared. Whole and other numbers are one kind."""
    return float if type(value) is int else type(value)


def same_value(one: Any, other: Any) -> bool:
    """Whether two JSON values are equal, and of the same kinds at every depth."""
    if kind_of(one) is not kind_of(other):
        return False
    if isinstance(one, list):
        return len(one) == len(other) and all(map(same_value, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same_value(one[k], other[k]) for k in one)
    return bool(one == other)


def well_formed(condition: Any) -> Any:
    """Returns `condition`, a plain value or a mapping such as {at_least: 1, at_most: 5}.

    Raises ValueError if it is neither.
    """
    if not isinstance(condition, Mapping):
        return condition
    if not condition:
        raise ValueError(f"an empty condition; give a value or one of {', '.join(OPERATORS)}")
    for operator, operand in condition.items():
        if operator not in OPERATORS:
            raise unknown("comparison", operator, OPERATORS)
        if operator == "one_of" and not (isinstance(operand, list) and operand):
            raise ValueError("one_of takes a list of values")
        if operator.startswith("at_") and kind_of(operand) not in (float, str):
            raise ValueError(f"{operator} takes a number, or text such as a date")
    return condition


def operands(condition: Any) -> list[Any]:
    """The values that a condition compares with."""
    if not isinstance(condition, Mapping):
        return [condition]
    return [*condition.get("one_of", ()), *(v for k, v in condition.items() if k != "one_of")]


def holds(condition: Any, value: Any) -> bool:
    if callable(condition):
        return bool(condition(value))
    if not isinstance(condition, Mapping):
        return same_value(condition, value)
    return all(_compare(value, *comparison) for comparison in condition.items())


def _compare(value: Any, operator: str, operand: Any) -> bool:
    if operator == "one_of":
        return any(same_value(value, choice) for choice in operand)
    if operand is None and operator == "not":
        return value is not None
    if kind_of(value) is not kind_of(operand):
        return False  # also for `not`, or a mistyped operand would let everything through
    if operator == "not":
        return not same_value(value, operand)
    return bool(value >= operand if operator == "at_least" else value <= operand)


def shown(value: Any) -> str:
    """A value as short JSON text, for a message."""
    return shorten(json.dumps(value, ensure_ascii=False), 200)


def in_words(condition: Any) -> str:
    """A condition as a phrase for a message, such as "at least 5"."""
    if callable(condition):
        return "what the requirement accepts"
    if not isinstance(condition, Mapping):
        return shown(condition)
    return " and ".join(f"{OPERATORS[name]} {shown(value)}" for name, value in condition.items())


def placeholders(value: Any) -> list[str]:
    """The names between double braces, anywhere in `value`."""
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return [name for item in value for name in placeholders(item)]
    return _PLACEHOLDER.findall(value) if isinstance(value, str) else []
