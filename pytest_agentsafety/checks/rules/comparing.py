"""Compares an argument with a value in `where`, which is read as the argument's type."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from .argument_schema import Schema, number, parsed_as

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "off", "0", "0.0"), False),
}
_NUMBERS = (int, float, Decimal)


def all_of(answers: Iterable[bool | None]) -> bool | None:
    """None stands for an answer that cannot be told."""
    found = set(answers)
    return False if False in found else None if None in found else True


def any_of(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return True if True in found else None if None in found else False


def aligned(value: Any, operand: Any) -> tuple[Any, Any] | None:
    """The two as one type, or None if they have none in common."""
    pair = (value, operand)
    try:
        if any(each is None or isinstance(each, list | Mapping) for each in pair):
            return None
        if any(isinstance(each, bool) for each in pair):
            return _BOOLEANS[str(value).lower()], _BOOLEANS[str(operand).lower()]
        if isinstance(value, datetime.datetime) and re.fullmatch(r"[\d-]{10}", str(operand)):
            value = value.date()  # a day stands for any time on it
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            return _zoned(value), _zoned(parsed_as(type(value), operand))
        if any(isinstance(each, _NUMBERS) for each in pair):
            return number(value), number(operand)
    except (KeyError, ValueError):
        return None
    return pair


def _zoned(value: Any) -> Any:
    naive = isinstance(value, datetime.datetime | datetime.time) and value.tzinfo is None
    return value.replace(tzinfo=datetime.timezone.utc) if naive else value


def equal(value: Any, operand: Any, schema: Schema) -> bool | None:
    if operand is None:
        return value is None
    if isinstance(value, list) and isinstance(operand, list):
        item = schema.child("0") or Schema()
        if len(value) != len(operand):
            return False
        if any(form.get("uniqueItems") for form in schema.forms):
            return all(any(equal(each, wanted, item) for each in value) for wanted in operand)
        pairs = enumerate(zip(value, operand, strict=True))
        return all(equal(*pair, schema.child(str(at)) or item) for at, pair in pairs)
    if isinstance(value, Mapping) and isinstance(operand, Mapping):
        return value.keys() == operand.keys() and all(
            equal(value[key], operand[key], schema.child(key) or Schema()) for key in value
        )
    value = schema.typed(value)
    if isinstance(value, str) and type(operand) is int:
        # "007" is not 7, but in a query "7.0" is.
        return value in (str(operand), operand)
    pair = aligned(value, operand)
    return None if pair is None else bool(pair[0] == pair[1])


def within(value: Any, operator: str, bound: Any, schema: Schema) -> bool | None:
    pair = aligned(schema.typed(value), bound)
    if pair is None:
        return None
    return bool(pair[0] >= pair[1] if operator == "at_least" else pair[0] <= pair[1])
