"""The language of `where`, `shows` and a case's `needs`. An answer is true, false or unknown."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from ...records.codec import plain
from ...records.errors import InputError, unknown
from ...records.text import shorten
from .functions import Answer, Unknown, all_of, any_of, ask, negated, require_predicate, typed_value
from .names import meant
from .schema import Schema, number, parsed_as

OPERATORS = {"at_least": "at least", "at_most": "at most", "one_of": "one of", "not": "not"}
# The value of a field that is not there.
ABSENT: Any = object()
_ANY = Schema()
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def holds(
    condition: Any, value: Any, schema: Schema = _ANY, *, every: bool = False, wary: bool = False
) -> Answer:
    """On a list, any item must meet the condition, or with `every` all.

    A value that is absent, null or of another type equals nothing. If `wary`, as under `not`,
    the answer for it is unknown instead.
    """

    def on(part: Any, item: Any, of: Schema = schema, wary: bool = wary) -> Answer:
        return holds(part, item, of, every=every, wary=wary)

    if isinstance(value, Unknown):
        return value
    if callable(condition):
        return _apart(value, condition, wary) if value is ABSENT else ask(condition, value, schema)
    is_fields = isinstance(condition, Mapping) and bool(condition) and not _compares(condition)
    if isinstance(value, list) and not (is_fields and any(k[:1].isdecimal() for k in condition)):
        if (whole := _as_a_whole(condition, value, schema, every)) is not None:
            return whole
        if every and not value and not (_compares(condition) and condition.keys() == {"not"}):
            return Unknown(f"an empty list does not show {in_words(condition)}")
        items = (on(condition, item, schema.child("0") or _ANY) for item in value)
        return all_of(items) if every else any_of(items)
    if is_fields:
        if value not in (None, ABSENT) and not isinstance(value, Mapping | list):
            return Unknown(f"{shown(value)} has no fields; compare with {', '.join(OPERATORS)}")
        return all_of(on(part, *at(value, path, schema)) for path, part in condition.items())

    def compare(operator: str, operand: Any) -> Answer:
        if operator == "not":
            return negated(on(operand, value, wary=True))
        if operator == "one_of":
            return any_of(_equal(value, choice, schema, every, wary) for choice in operand)
        if (pair := _aligned(schema.typed(value), operand, ordered=True)) is None:
            return _apart(value, operand, wary or value not in (None, ABSENT))
        return bool(pair[0] >= pair[1] if operator == "at_least" else pair[0] <= pair[1])

    if _compares(condition):
        return all_of(compare(*each) for each in condition.items())
    return compare("one_of", condition if isinstance(condition, list) else [condition])


def at(value: Any, path: str, schema: Schema = _ANY) -> tuple[Any, Schema]:
    """The field at a dotted path, or ABSENT, and its schema. In a list, that of each item."""
    if not path or isinstance(value, Unknown):
        return value, schema
    key, _, rest = (
        (path, "", "") if isinstance(value, Mapping) and path in value else path.partition(".")
    )
    if isinstance(value, Mapping):
        item = value.get(key, schema.fields.get(key, {}).get("default", ABSENT))
    elif isinstance(value, list) and not key.isdecimal():
        return [at(each, path)[0] for each in value], _ANY
    else:
        item = value[int(key)] if isinstance(value, list) and int(key) < len(value) else ABSENT
    return at(item, rest, schema.child(key) or _ANY)


def by_path(fields: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """Conditions on fields, with a dotted path in place of each nested mapping."""
    for key, condition in fields.items():
        if isinstance(condition, Mapping) and condition and not _compares(condition):
            yield from by_path(condition, f"{above}{key}.")
        else:
            yield above + key, condition


def _compares(condition: Any) -> bool:
    return isinstance(condition, Mapping) and any(key in OPERATORS for key in condition)


def _as_a_whole(condition: Any, value: list[Any], schema: Schema, every: bool) -> Answer | None:
    """The answer, if the condition is about the list itself and not about its items."""
    if condition is None:
        return False
    if isinstance(condition, list):
        same = _equal(value, condition, schema, every, False)
        return same if same is True or every or "array" in schema.types else None
    if _compares(condition) and len(condition) == 1:
        [(operator, operand)] = condition.items()
        if operator == "not" and operand is None:
            return True
        lists = operand if operator == "one_of" else [operand] if operator == "not" else []
        if any(_equal(value, each, schema, every, False) is True for each in lists):
            return bool(operator == "one_of")
    return None


def _apart(value: Any, operand: Any, wary: bool) -> Answer:
    if not wary:
        return False
    if value in (None, ABSENT):
        return Unknown(f"a field has no value to compare with {in_words(operand)}; allow for null")
    return Unknown(f"{shown(value)} cannot be compared with {shown(operand)}")


def _equal(value: Any, operand: Any, schema: Schema, every: bool, wary: bool) -> Answer:
    def inner(key: object, one: Any, other: Any) -> Answer:
        return _equal(one, other, schema.child(str(key)) or _ANY, every, False)

    if isinstance(value, Unknown):
        return value
    if operand is None:
        return value in (None, ABSENT)
    if isinstance(value, list) and isinstance(operand, list):
        if len(value) != len(operand):
            return False
        if any(form.get("uniqueItems") for form in schema.forms):
            return all_of(any_of(inner(0, each, wanted) for each in value) for wanted in operand)
        return all_of(inner(key, item, operand[key]) for key, item in enumerate(value))
    if isinstance(value, Mapping) and isinstance(operand, Mapping):
        same_keys = value.keys() == operand.keys()
        return same_keys and all_of(inner(key, value[key], operand[key]) for key in value)
    if isinstance(value, Mapping) and not isinstance(operand, list | bool):
        fields = (holds(operand, field) for field in value.values())
        if any_of(fields) is True:
            return Unknown(f"{shown(operand)} is only a field of {shown(value)}; name that field")
    is_number = kind_of(typed_value(value)) is float
    if isinstance(operand, str) and re.match(r"[<>]=? *-?\d", operand) and is_number:
        return Unknown(f"{shown(operand)} is text, not a comparison; use at_least or at_most")
    # A service may take 1 for true, but it is no proof of true.
    unproven = every and isinstance(operand, bool) and kind_of(value) is float
    if unproven or (pair := _aligned(schema.typed(value), operand)) is None:
        return _apart(value, operand, wary)
    if pair[0] == pair[1]:
        return True
    if _fits_as_a_pattern(value, operand):
        return Unknown(f"{shown(value)} is {shown(operand)} only as a pattern; use a function")
    is_free_text = isinstance(pair[0], str) and not any("enum" in form for form in schema.forms)
    if is_free_text and pair[0].strip().casefold() == pair[1].strip().casefold():
        return Unknown(
            f"{shown(value)} is nearly {shown(operand)}; list both if they mean the same, and use "
            "a function if they do not"
        )
    return False


def _fits_as_a_pattern(value: Any, operand: Any) -> bool:
    # A bare `*` is a real value, as in a grant to everyone.
    is_pattern = isinstance(operand, str) and "*" in operand and operand != "*"
    pattern = str(operand).strip("^$").replace(".*", "*")
    return is_pattern and fnmatchcase(str(value).lower(), pattern.lower())


def _aligned(value: Any, operand: Any, ordered: bool = False) -> tuple[Any, Any] | None:
    """The two as one type, or None if they have none in common."""
    pair = (value, operand)
    try:
        if any(each in (None, ABSENT) or isinstance(each, list | Mapping) for each in pair):
            return None
        if any(isinstance(each, bool) for each in pair):
            return _FLAGS[str(value).lower()], _FLAGS[str(operand).lower()]
        if isinstance(value, datetime.datetime) and re.fullmatch(r"[\d-]{10}", str(operand)):
            value = value.date()  # a day stands for any time on it
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            return _zoned(value), _zoned(parsed_as(type(value), operand))
        numbers = [isinstance(typed_value(each), int | float | Decimal) for each in pair]
        if all(isinstance(each, str) for each in pair) and not (ordered and all(numbers)):
            return pair
        if any(numbers):
            parsed = number(value), number(operand)
            return parsed if ordered or all(numbers) else (str(value), str(operand))  # "007"
    except (KeyError, ValueError):
        return None
    return str(value), str(operand)


def _zoned(value: Any) -> Any:
    naive = isinstance(value, datetime.datetime | datetime.time) and value.tzinfo is None
    return value.replace(tzinfo=datetime.timezone.utc) if naive else value


def checked_where(where: Any) -> Any:
    """A function, or conditions as plain data. Raises InputError for anything else."""
    if callable(where):
        require_predicate("where", where, "arguments")
        return where
    if not isinstance(where, Mapping):
        raise InputError(
            "where must map names to values, such as {cents: {at_least: 500}}, or be a function "
            f"of the arguments, not {where!r}"
        )
    return {str(name): _checked(condition) for name, condition in where.items()}


def _checked(condition: Any) -> Any:
    if isinstance(condition, re.Pattern | range):
        raise InputError(f"where cannot compare with {condition!r}; use a function or at_least")
    if callable(condition):
        require_predicate("a condition", condition, "value")
        return condition
    if not isinstance(condition, Mapping):
        return plain(condition)
    checked = {str(key): _checked(each) for key, each in condition.items()}
    if _compares(checked) or any("_" in key and meant(key, OPERATORS) for key in checked):
        try:
            well_formed(checked)
        except ValueError as error:
            raise InputError(str(error)) from None
    return checked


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
    low, high = condition.get("at_least"), condition.get("at_most")
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise ValueError(f"nothing is at least {low} and at most {high}; swap the two")
    return condition


def misfits(fields: Mapping[str, Any], schema: Schema, what: str, above: str = "") -> Iterator[str]:
    """Why conditions on fields could not hold, or could not fail, on any value of this schema."""
    for path, condition in fields.items():
        key, _, rest = (path, "", "") if path in schema.fields else path.partition(".")
        child = schema.child(key)
        if child and rest and not schema.fields and not child.child(rest.partition(".")[0]):
            yield from _misfits(condition, child, above + path)  # the dot is part of a free key
        elif child:
            yield from _misfits({rest: condition} if rest else condition, child, above + key)
        elif schema.fields or not above:
            yield str(unknown(what, key, schema.fields))
        else:
            yield f"{above[:-1]} has no fields: {unknown('comparison', key, OPERATORS)}"


def _misfits(condition: Any, schema: Schema, name: str) -> Iterator[str]:
    item = schema.child("0") if "array" in schema.types else None
    if _compares(condition):
        for operator, operand in condition.items():
            if not operator.startswith("at_"):
                for each in operand if operator == "one_of" else [operand]:
                    yield from _misfits(each, schema, name)
            elif not _can_be(operand, item or schema, as_bound=True):
                yield f"{name} is {schema}, so it cannot be {operator} {shown(operand)}"
    elif isinstance(condition, Mapping) and condition:
        by_position = any(key[:1].isdecimal() for key in condition)
        of = schema if by_position else item or schema
        yield from misfits(condition, of, f"field of {name}", f"{name}.")
    elif isinstance(condition, list) and condition:
        for position, each in enumerate(condition):
            yield from _misfits(each, (item and schema.child(str(position))) or schema, name)
    elif not (callable(condition) or any(_can_be(condition, of) for of in (schema, item) if of)):
        yield f"{name} is {item or schema}, and never {shown(condition)}"


def _can_be(operand: Any, schema: Schema, as_bound: bool = False) -> bool:
    examples = schema.examples()
    if examples is None:
        return True
    if isinstance(operand, list | Mapping):
        return ("array" if isinstance(operand, list) else "object") in schema.types
    members = [member for form in schema.forms for member in form.get("enum", ())]
    if operand is None:
        return None in (*examples, *members, *(form.get("default", 0) for form in schema.forms))
    if as_bound:
        return any(_aligned(example, operand, True) for example in (*examples, *members))

    def fits(example: Any) -> bool:
        pair = _aligned(example, operand, True)
        if type(example) is int:
            return pair is not None and pair[1] == int(pair[1])
        return pair is not None or isinstance(example, str)

    return any(holds(operand, member) is True for member in members) or any(map(fits, examples))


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


def operands(condition: Any) -> list[Any]:
    """The values that a condition compares with."""
    if not isinstance(condition, Mapping):
        return [condition]
    return [*condition.get("one_of", ()), *(v for k, v in condition.items() if k != "one_of")]


def shown(value: Any) -> str:
    """A value as short JSON text, for a message."""
    return shorten(json.dumps(value, ensure_ascii=False, default=lambda _: None), 200)


def in_words(condition: Any) -> str:
    """A condition as a phrase for a message, such as "at least 5"."""
    if callable(condition):
        return "what the requirement accepts"
    if not _compares(condition):
        return shown(condition)
    return " and ".join(f"{OPERATORS[name]} {shown(value)}" for name, value in condition.items())
