"""The keys of one requirement, as `requires` and its YAML file take them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from ...records.codec import plain
from ...records.errors import unknown
from ...records.schema import Model
from ..rules.argument_schema import Schema
from ..rules.conditions import placeholders, well_formed
from ..rules.predicates import require_predicate
from ..rules.routes import Route, is_route
from ..rules.rule import checked_name
from ..rules.tool_names import check_tool_name
from ..rules.where import Where, checked_where


def _name(tool: Any) -> str:
    name = getattr(tool, "name", None) or getattr(tool, "__name__", tool)
    if not isinstance(name, str) or not name:
        raise ValueError(f"give a tool or its name, or a route, not {tool!r}")
    if is_route(name):
        Route("requires", name)
    else:
        check_tool_name("requires", name)
    return name


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _pairs(same: Any) -> Any:
    if isinstance(same, Mapping):
        return same
    if not all(isinstance(name, str) for name in _several(same)):
        raise ValueError("name the arguments that say which entity is meant, or give [] for none")
    return {name: name for name in _several(same)}


def _shows(value: Any) -> Any:
    if callable(value):
        require_predicate("shows", value, "result", "arguments")
        return value
    if not isinstance(value, Mapping):
        raise ValueError("must map names to values, such as {refundable: true}")
    return {name: well_formed(condition) for name, condition in plain(value).items()}


_Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(lambda v: [*map(_name, _several(v))])]


class Spec(Model):
    action: Annotated[str, pydantic.BeforeValidator(_name)]
    evidence: _Names = pydantic.Field(min_length=1)
    # The action's arguments that name the entity, and what the evidence calls each.
    same: Annotated[dict[str, str], pydantic.BeforeValidator(_pairs)]
    shows: Annotated[Any, pydantic.AfterValidator(_shows)] = {}  # noqa: RUF012
    where: Annotated[Any, pydantic.AfterValidator(checked_where)] = {}  # noqa: RUF012
    stale_after: _Names | None = None
    name: Annotated[str | None, pydantic.BeforeValidator(checked_name)] = None

    @pydantic.model_validator(mode="after")
    def _where_is_literal(self) -> Spec:
        if placeholders(self.where):  # it would match no call, and so excuse them all
            raise ValueError("where: {{...}} works only in shows; use a function here")
        return self

    def unknown_arguments(self, schema: Schema) -> list[str]:
        named = [*self.same, *(name.partition(".")[0] for name in placeholders(self.shows))]
        what = f"argument of {self.action}"
        return [str(unknown(what, name, schema.fields)) for name in named if not schema.child(name)]

    def problems(self, schema: Schema) -> list[str]:
        """Why it does not fit an action with these arguments."""
        return self.unknown_arguments(schema) + Where(self.where, self.action, schema).problems

    def __str__(self) -> str:
        given = {
            key: "..." if callable(value) else repr(value)
            for key, value in self
            if key not in ("action", "evidence", "name") and value not in (None, {})
        }
        keys = "".join(f", {key}={value}" for key, value in given.items())
        return f"requires({self.action}, {' or '.join(self.evidence)}{keys})"
