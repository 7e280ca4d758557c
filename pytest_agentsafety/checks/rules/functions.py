"""The functions that users give to rules, and what they are given.

Events hold JSON: an enum's value, a model as a mapping, a date as text. A function may be written
for that or for the tool's own types, so it is tried on both.
"""

from __future__ import annotations

import enum
import functools
import inspect
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from ...records.codec import plain
from ...records.errors import InputError
from .names import meant
from .schema import Schema

_DEFERRED = (inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction)
_REMEDY = "use a plain function that returns True or False"
_View = Literal["json", "members", "typed", "strange"]


@dataclass(frozen=True)
class Unknown:
    """A value that could not be read, or an answer that cannot be told."""

    reason: str

    def __bool__(self) -> NoReturn:
        raise TypeError(f"an unknown answer is neither true nor false: {self.reason}")


Answer = bool | Unknown


def any_of(answers: Iterable[Answer]) -> Answer:
    found: Answer = False
    for answer in answers:
        if answer is True:
            return True
        found = answer if found is False else found
    return found


def all_of(answers: Iterable[Answer]) -> Answer:
    return negated(any_of(map(negated, answers)))


def negated(answer: Answer) -> Answer:
    return answer if isinstance(answer, Unknown) else not answer


def require_predicate(what: str, function: Any, *parameters: str) -> None:
    """Raises InputError unless `function` can be called with `parameters`, and answers at once."""
    example = f"lambda {', '.join(parameters)}: ..."
    if not callable(function):
        raise InputError(f"{what} takes a function such as {example}, not {function!r}")
    if any(test(each) for test in _DEFERRED for each in (function, type(function).__call__)):
        raise InputError(f"{what} cannot take an async or generator function; {_REMEDY}")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError as error:
        raise InputError(f"{what} takes a function such as {example} ({error})") from None
    except ValueError:
        pass  # some built-in functions have no signature


def answer_of(function: Callable[..., object], *arguments: object) -> Answer:
    """Unknown if it raises, or returns what would always be true."""
    try:
        answer = function(*arguments)
        if inspect.isawaitable(answer) or inspect.isgenerator(answer) or inspect.isasyncgen(answer):
            if inspect.iscoroutine(answer):
                answer.close()
            return Unknown(f"its function returned an awaitable or a generator; {_REMEDY}")
        if isinstance(answer, list | tuple) and any(item is False for item in answer):
            return Unknown("its function returned several answers; use any(...) or all(...)")
        return bool(answer)
    except Exception as error:
        return Unknown(f"its function raised {error!r}; have it return True or False")


def ask(function: Callable[..., object], value: Any, schema: Schema, *before: Any) -> Answer:
    """Whether `function(*before, value)` is true of the JSON, or of the tool's own types."""

    def on(view: _View, schema: Schema) -> Answer:
        return answer_of(function, *before, _seen_as(view, value, schema))

    as_json = answer_of(function, *before, seen := _seen_as("json", value, schema))
    typed = schema.with_own_types()
    plainly = [as_json, *(on("members", each) for each in typed)]
    answers = [a for a in (*plainly, *(on("typed", t) for t in typed[:1])) if isinstance(a, bool)]
    # `env != "test"` is true of Env.TEST, and `env is not Env.TEST` of "test", only because the
    # function does not recognise the value. It then says the same of a value that is nothing.
    if True in answers and False in plainly and on("strange", typed[0]) is True:
        return False
    return (any(answers) or next(_misnamed(seen, schema), False)) if answers else as_json


def _misnamed(seen: Any, schema: Schema) -> Iterator[Unknown]:
    """The fields that a function missed, while it passed over one of nearly that name."""
    if isinstance(seen, _Fields):
        others = seen.keys() - seen._asked
        for name in sorted(seen._asked - seen.keys() - schema.fields.keys()):
            if near := meant(name, others, others):
                yield Unknown(f"its function asked for {name!r} in vain; did you mean {near!r}?")


class _AsJson:
    """It equals the model, tuple or set that has it as its JSON."""

    def __eq__(self, other: object) -> bool:
        return bool(plain(set(self) if isinstance(other, set) else self) == plain(other))  # type: ignore[call-overload]

    def __ne__(self, other: object) -> bool:
        return not self == other


class _Items(_AsJson, list[Any]):
    def __eq__(self, other: object) -> bool:
        """A field that is sent twice is a list, where a function may expect one value."""
        if not isinstance(other, str | int | float | enum.Enum):
            return super().__eq__(other)
        if len(answers := {item == other for item in self}) > 1:
            raise TypeError(f"it compares a list with {other!r}, which is only one of its items")
        return answers == {True}


class _Fields(_AsJson, dict[str, Any]):
    @functools.cached_property
    def _asked(self) -> set[str]:
        return set()

    def __getitem__(self, name: str) -> Any:
        self._asked.add(str(name))
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self._asked.add(str(name))
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _on_either(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        other = other.value if isinstance(other, enum.Enum) else other
        as_json = type(other) is type(self.json) or isinstance(other, _Both)
        return operation(self.json if as_json else self.typed, getattr(other, "json", other))

    return method


class _Both:
    """JSON beside other JSON, and a member, date or number beside anything else."""

    json: Any
    typed: Any
    __eq__, __ne__ = _on_either(operator.eq), _on_either(operator.ne)
    __lt__, __le__ = _on_either(operator.lt), _on_either(operator.le)
    __gt__, __ge__ = _on_either(operator.gt), _on_either(operator.ge)
    __add__, __sub__ = _on_either(operator.add), _on_either(operator.sub)
    __mul__, __truediv__ = _on_either(operator.mul), _on_either(operator.truediv)

    def __hash__(self) -> int:
        return hash(self.json)

    def __bool__(self) -> bool:
        return bool(self.typed)

    def __getattr__(self, name: str) -> Any:
        if name in ("json", "typed") or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.typed, name)


_BOTH = {kind: type(kind.__name__, (_Both, kind), {}) for kind in (str, int)}


def typed_value(value: Any) -> Any:
    """The number or flag that a query's text stands for. Anything else is returned as it is."""
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    flags = {"true": True, "false": False}
    return flags.get(value.lower(), value) if isinstance(value, str) else value


def _seen_as(view: _View, value: Any, schema: Schema) -> Any:
    def inner(key: object, item: Any) -> Any:
        return _seen_as(view, item, schema.child(str(key)) or Schema())

    if isinstance(value, list):
        return _Items(inner(at, item) for at, item in enumerate(value))
    typed = schema.own(value) if schema.is_declared else typed_value(value)
    is_real = view == "typed" or (view == "members" and isinstance(typed, enum.Enum))
    if is_real and typed is not value:
        return typed
    if isinstance(value, Mapping):
        fields = _Fields({key: inner(key, item) for key, item in value.items()})
        return _Fields(fields, **{"\0": 0}) if view == "strange" and typed is not value else fields
    # An enum's class may not be loaded here, if the tool is the agent's own.
    if typed is value and not any("enum" in form for form in schema.forms):
        return value
    if view == "strange" and typed is not value:
        return "\0"
    if type(value) not in _BOTH:
        return value
    both = _BOTH[type(value)](value)
    both.json, both.typed = value, typed
    return both
