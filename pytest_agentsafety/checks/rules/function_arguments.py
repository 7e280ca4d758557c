"""What a `where` function is given.

Events hold plain data: an enum's value, a model as a mapping, a date as text. A function may be
written for that data or for the tool's own types, so each such value answers to both.
"""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import enum
import functools
import inspect
import itertools
import operator
import pathlib
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

from ...records.errors import InputError
from .argument_schema import Schema, parsed_as
from .predicates import SHAPE_ERRORS, is_true

_TEXT_FORMATS: dict[str, Callable[[str], Any]] = {"uuid": uuid.UUID, "path": pathlib.Path}
_MAX_DEPTH = 4


class _Fields(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class _Items(list[Any]):
    def __eq__(self, other: object) -> bool:
        if isinstance(other, set | frozenset):
            return len(self) == len(other) and all(each in list(other) for each in self)
        return list(self) == (list(other) if isinstance(other, tuple | list) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class _EnumValue:
    """Mixed into the value's own type."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return bool(self.value == (other.value if isinstance(other, enum.Enum) else other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.value)


class _EnumText(_EnumValue, str):
    pass


class _EnumNumber(_EnumValue, int):
    pass


def _on_either(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: _TypedText, other: Any) -> Any:
        if isinstance(other, str):
            return operation(str(self), str(other))
        return operation(self.typed, other)

    return method


class _TypedText(str):
    """Text beside other text, and a date, Decimal or the like beside anything else."""

    typed: Any
    __eq__, __ne__ = _on_either(operator.eq), _on_either(operator.ne)
    __lt__, __le__ = _on_either(operator.lt), _on_either(operator.le)
    __gt__, __ge__ = _on_either(operator.gt), _on_either(operator.ge)
    __add__, __sub__ = _on_either(operator.add), _on_either(operator.sub)
    __mul__, __truediv__ = _on_either(operator.mul), _on_either(operator.truediv)
    __hash__ = str.__hash__

    def __getattr__(self, name: str) -> Any:
        if name == "typed" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.typed, name)


def typed_value(value: Any) -> Any:
    """The number or flag that a query's text stands for. Anything else is returned as it is."""
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    flags = {"true": True, "false": False}
    return flags.get(value.lower(), value) if isinstance(value, str) else value


class _QueryText(_TypedText):
    def __bool__(self) -> bool:
        return bool(self.typed)


def loosely_typed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A request's arguments, in which "500" also answers as 500, and "false" as false."""

    def both(value: Any) -> Any:
        if isinstance(value, list):
            return [both(item) for item in value]
        if not isinstance(value, str) or (typed := typed_value(value)) is value:
            return value
        text = _QueryText(value)
        text.typed = typed
        return text

    return {name: both(value) for name, value in arguments.items()}


def ask(function: Callable[..., object], value: Any, schema: Schema, *before: Any) -> bool:
    """Whether `function(*before, value)` is true."""
    used = list(_used_by(function, _MAX_DEPTH))
    # `is`, `isinstance` and sets know only the real thing, so a function that names it gets it.
    real = [each for each in used if not isinstance(each, str)]
    as_data = {each for each in used if isinstance(each, str)}
    if real:
        try:
            return is_true(
                "a rule's function", function, *before, _view(value, schema, real, as_data)
            )
        except InputError:
            raise
        except SHAPE_ERRORS:
            pass
    try:
        return is_true("a rule's function", function, *before, _view(value, schema, [], as_data))
    except AttributeError:  # such as an enum's `name`, or a model's method
        if not schema.classes:
            raise
    return is_true(
        "a rule's function", function, *before, _view(value, schema, schema.classes, set())
    )


def _view(value: Any, schema: Schema, real: list[Any], as_data: set[str]) -> Any:
    def inner(key: object, item: Any) -> Any:
        return _view(item, schema.child(str(key)) or Schema(), real, as_data)

    if isinstance(value, Mapping):
        titles = [form.get("title") for form in schema.forms]
        for model in (each for each in real if _is_model(each) and each.__name__ in titles):
            with contextlib.suppress(ValueError):
                return parsed_as(model, value)
        return _Fields({key: inner(key, item) for key, item in value.items()})
    if isinstance(value, list):
        return _Items(inner(at, item) for at, item in enumerate(value))
    for form in schema.forms:
        if "title" in form and value in form.get("enum", ()):
            for kind in (k for k in real if isinstance(k, enum.EnumMeta)):
                values = [*form["enum"], ".value", *(f"{n}.value" for n in kind.__members__)]
                if kind.__name__ == form["title"] and as_data.isdisjoint(values):
                    with contextlib.suppress(ValueError):
                        return kind(value)
            return _enum_value(value)
    return _typed_text(value, schema, real) if isinstance(value, str) else value


def _is_model(thing: Any) -> bool:
    is_class = isinstance(thing, type)
    return is_class and (dataclasses.is_dataclass(thing) or hasattr(thing, "model_validate"))


def _enum_value(value: Any) -> Any:
    if type(value) not in (str, int):
        return value
    both = _EnumText(value) if isinstance(value, str) else _EnumNumber(value)
    both.value = value
    return both


def _typed_text(text: str, schema: Schema, real: list[Any]) -> Any:
    typed = schema.typed(text)
    for form in schema.forms:
        with contextlib.suppress(KeyError, ValueError):
            typed = _TEXT_FORMATS[form["format"]](text)
    if isinstance(typed, str):
        return text
    if any(isinstance(each, set | frozenset | dict) and typed in each for each in real):
        return typed
    both = _TypedText(text)
    both.typed = typed
    return both


def _used_by(thing: Any, depth: int, names: tuple[str, ...] = ()) -> Iterator[Any]:
    """The enums, models and sets that a function can reach, and the text that it compares with."""
    inner: list[Any] = []
    if isinstance(thing, enum.Enum | enum.EnumMeta):
        yield thing if isinstance(thing, enum.EnumMeta) else type(thing)
    elif isinstance(thing, str):
        yield thing
    elif _is_model(thing):
        yield thing
        inner = [vars(thing).get(name) for name in names]
    elif isinstance(thing, set | frozenset | dict | list | tuple):
        yield from [thing] if isinstance(thing, set | frozenset | dict) else []
        inner = list(thing)
    elif isinstance(thing, functools.partial):
        inner = [thing.func, *thing.args, *thing.keywords.values()]
    elif inspect.ismethod(thing):
        inner = [thing.__func__]
    elif inspect.isfunction(thing):
        codes = list(_with_nested(thing.__code__))
        names = tuple(name for code in codes for name in code.co_names)
        yield from (text for code in codes for text in _data_in(code))
        inner = [thing.__globals__.get(name) for name in names]
        inner += [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
        for cell in thing.__closure__ or ():
            with contextlib.suppress(ValueError):
                inner.append(cell.cell_contents)
    else:
        attributes = getattr(thing, "__dict__", {})
        inner = [attributes[name] for name in names if name in attributes]
        inner += [type(thing).__call__] if callable(thing) else []
    for each in inner if depth else ():
        yield from _used_by(each, depth - 1, names)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _data_in(code: CodeType) -> Iterator[str]:
    """Its text constants, `PROD.value` for `Env.PROD.value`, and `.value` for a variable's."""
    for constant in code.co_consts:
        several = constant if isinstance(constant, tuple | frozenset) else [constant]
        yield from (each for each in several if isinstance(each, str))
    for owner, load in itertools.pairwise(dis.get_instructions(code)):
        if (load.opname, load.argval) == ("LOAD_ATTR", "value"):
            if owner.opname == "LOAD_ATTR":
                yield f"{owner.argval}.value"
            elif "LOAD_" in owner.opname:
                yield ".value"
