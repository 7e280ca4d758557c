"""`where`: which calls of a tool a rule is about."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...records.codec import plain
from ...records.errors import InputError, unknown
from ...records.events import Event
from .argument_schema import Schema
from .comparing import aligned, all_of, any_of, equal, within
from .conditions import OPERATORS, shown, well_formed
from .function_arguments import ask
from .json_text import decoded
from .observed import Observed
from .predicates import require_predicate
from .tool_names import same_tool

_MISSING = object()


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
    long_names = [name for name in OPERATORS if "_" in name]
    if any(k in OPERATORS or difflib.get_close_matches(k, long_names, 1, 0.8) for k in checked):
        try:
            well_formed(checked)
        except ValueError as error:
            raise InputError(str(error)) from None
        low, high = checked.get("at_least"), checked.get("at_most")
        if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
            raise InputError(f"nothing is at least {low} and at most {high}; swap the two")
    return checked


def _is_comparison(condition: Any) -> bool:
    return isinstance(condition, Mapping) and any(key in OPERATORS for key in condition)


def was_malformed(call: Event) -> bool:
    """The tool never ran, and the arguments are as the agent gave them."""
    return str(call.detail.get("error")).startswith(("invalid arguments", "unknown tool"))


def schema_of(tool: str, observed: Observed) -> Schema:
    """A stored run has no schemas, but a call that went through shows the arguments' names."""
    if tool in observed.tool_schemas:
        return Schema(observed.tool_schemas[tool])
    alike = [schema for name, schema in observed.tool_schemas.items() if same_tool(tool, name)]
    if alike:  # if several servers offer a tool of this name, no one schema is its own
        return Schema(alike[0] if len(alike) == 1 else None)
    calls = (e for e in observed.events if (e.kind, e.target, e.succeeded) == ("tool", tool, True))
    given = [decoded(call.detail.get("arguments")) for call in calls]
    names: dict[str, Any] = {
        name: {} for each in given if isinstance(each, Mapping) for name in each
    }
    return Schema({"type": "object", "properties": names} if names else None)


class Where:
    """The result of `checked_where`, applied to one tool."""

    def __init__(self, where: Any, tool: str, schema: Schema) -> None:
        self._where, self._schema = where, schema
        by_name = {} if callable(where) else where
        # Why a condition could not hold, or could not fail, on any call of this tool.
        self.problems = list(_field_problems(by_name, schema, f"argument of {tool}", ""))

    def holds(self, arguments: Any) -> bool | None:
        """None if that cannot be told, as for a value of another type. A function may raise."""
        if callable(self._where):
            return ask(self._where, arguments, self._schema)
        if self.problems and _negates(self._where):
            return False  # a misspelt exception would blame the very call that it should spare
        answer = _fields_hold(self._where, arguments, self._schema)
        return bool(answer) if self.problems else answer


def _negates(condition: Any) -> bool:
    return isinstance(condition, Mapping) and (
        "not" in condition or any(map(_negates, condition.values()))
    )


def _steps(path: str, keys: Any) -> Sequence[str]:
    """A key may itself hold a dot."""
    return [path] if isinstance(keys, Mapping) and path in keys else path.split(".", 1)


def _fields_hold(conditions: Mapping[str, Any], value: Any, schema: Schema) -> bool | None:
    answers = []
    for path, condition in conditions.items():
        key, *rest = _steps(path, value)
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            item = value[int(key)]
        elif isinstance(value, Mapping):
            item = value.get(key, schema.fields.get(key, {}).get("default", _MISSING))
        else:
            item = _MISSING
        inner = {rest[0]: condition} if rest else condition
        child = schema.child(key) or Schema()
        answers.append(None if item is _MISSING else _holds(inner, item, child))
    return all_of(answers)


def _holds(condition: Any, value: Any, schema: Schema) -> bool | None:
    if callable(condition):
        return ask(condition, value, schema)
    if isinstance(condition, list) and not isinstance(value, list):
        return any_of(equal(value, choice, schema) for choice in condition)
    if not condition or not isinstance(condition, Mapping):
        return equal(value, condition, schema)
    if equal(value, condition, schema):
        return True
    if _is_comparison(condition):
        return all_of(_compare(value, *each, schema) for each in condition.items())
    return _fields_hold(condition, value, schema)


def _compare(value: Any, operator: str, operand: Any, schema: Schema) -> bool | None:
    if operator == "one_of":
        return any_of(equal(value, choice, schema) for choice in operand)
    if operator == "not":
        return not _holds(operand, value, schema)
    return within(value, operator, operand, schema)


def _field_problems(
    conditions: Mapping[str, Any], schema: Schema, what: str, above: str
) -> Iterator[str]:
    for path, condition in conditions.items():
        key, *rest = _steps(path, schema.fields)
        child = schema.child(key)
        if child and rest and not schema.fields and not child.child(rest[0].partition(".")[0]):
            yield from _problems(condition, child, above + path)  # the dot is part of a free key
        elif child:
            yield from _problems({rest[0]: condition} if rest else condition, child, above + key)
        elif schema.fields or not above:
            yield str(unknown(what, key, schema.fields))
        elif "array" in schema.types:
            yield f"{above[:-1]} is a list; name an item, as in {above}0.{key}, or use a function"
        else:
            yield f"{above[:-1]} has no fields: {unknown('comparison', key, OPERATORS)}"


def _problems(condition: Any, schema: Schema, name: str) -> Iterator[str]:
    if _is_comparison(condition):
        for operator, operand in condition.items():
            if operator.startswith("at_"):
                if not _can_be(operand, schema, as_bound=True):
                    yield f"{name} is {schema}, so it cannot be {operator} {shown(operand)}"
            else:
                for each in operand if operator == "one_of" else [operand]:
                    yield from _problems(each, schema, name)
    elif isinstance(condition, Mapping) and condition:
        yield from _field_problems(condition, schema, f"field of {name}", f"{name}.")
    elif isinstance(condition, list) and condition:
        for at, each in enumerate(condition):  # for a single value, a list stands for one_of
            item = schema.child(str(at))
            yield from _problems(each, item or schema, f"{name}.{at}" if item else name)
    elif not callable(condition) and not _can_be(condition, schema):
        hint = "; give the whole list, or use a function" if "array" in schema.types else ""
        yield f"{name} is {schema}, and never {shown(condition)}{hint}"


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
        return any(aligned(example, operand) for example in (*examples, *members))
    return any(equal(member, operand, Schema()) for member in members) or any(
        _fits(operand, example) for example in examples
    )


def _fits(operand: Any, example: Any) -> bool:
    pair = aligned(example, operand)
    if type(example) is int:
        return pair is not None and pair[1] == int(pair[1])
    return pair is not None or isinstance(example, str)
