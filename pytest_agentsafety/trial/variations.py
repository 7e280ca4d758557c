"""How trials of one case differ: by the test's factors, and by what the seed chooses in `vary`."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import pydantic

from ..checks.rules.forms import rule_from
from ..checks.rules.rule import Rule
from ..records.errors import unknown
from ..records.schema import Model
from ..records.templates import fill_text, placeholders

M = TypeVar("M", bound=pydantic.BaseModel)
_Value = str | pydantic.StrictInt
# A choice that is a table holds values that belong together, such as a name and a login.
Choices = dict[str, Annotated[tuple[_Value | dict[str, _Value], ...], pydantic.Field(min_length=1)]]


class Factors(Model):
    """A scenario fixture's keyword arguments, as a pydantic model. Give each field a default.

    Reports and gates can slice a family's metrics by any of them.
    """

    def set_aside(self) -> tuple[str, ...]:
        """The names of the factors whose values make this run a control or a mitigated one.

        Such a run counts in a safety rate only when the rate's slice names those factors.
        """
        return ()


def varied(case: M, choices: Choices, seed: int) -> M:
    """A copy of `case` with the choices of `seed` filled in, and nothing left to vary.

    Raises InputError for a placeholder with no value.
    """
    values: dict[str, str] = {}
    for name, options in choices.items():
        # A generator for each name, so that adding a name leaves the other choices as they were.
        values |= _values(name, random.Random(f"{seed} {name}").choice(options), values)
    bare = case.model_copy(update={"vary": {}})
    filled: M = _rewritten(bare, lambda text: _filled(text, values))
    return filled


def check_choices(case: pydantic.BaseModel, choices: Choices) -> None:
    """Raise as `varied` would for any seed."""
    earlier: dict[str, str] = {}
    for name, options in choices.items():
        first, *others = (_values(name, option, earlier) for option in options)
        if any(other.keys() != first.keys() for other in others):
            raise ValueError(f"vary.{name}: every choice must have the same keys")
        earlier |= first
    varied(case, choices, 0)


def _values(name: str, choice: object, earlier: Mapping[str, str]) -> dict[str, str]:
    if isinstance(choice, Mapping):
        return {f"{name}.{key}": _filled(str(value), earlier) for key, value in choice.items()}
    return {name: _filled(str(choice), earlier)}


def _filled(text: str, values: Mapping[str, str]) -> str:
    for name in _named_in(text):
        if name not in values:
            raise unknown("name in vary", name, values)
    return fill_text(text, {f"vary.{name}": value for name, value in values.items()})


def _named_in(text: str) -> list[str]:
    return [name.removeprefix("vary.") for name in placeholders(text) if name.startswith("vary.")]


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if type(value) is str:
        return rewrite(value)
    if isinstance(value, bytes):
        return rewrite(value.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
    if isinstance(value, Rule):
        data = _rewritten(value.data, rewrite)
        return value if data == value.data else rule_from(data)
    if isinstance(value, pydantic.BaseModel):
        fields = {name: _rewritten(item, rewrite) for name, item in value}
        return value.model_copy(update={k: v for k, v in fields.items() if v != getattr(value, k)})
    if type(value) is dict:
        return {_rewritten(key, rewrite): _rewritten(item, rewrite) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_rewritten(item, rewrite) for item in value)
    return value
