"""The base of every model that users fill in, with errors that name the key and the choices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import pydantic

from .errors import InputError, unknown
from .text import one_line

M = TypeVar("M", bound=pydantic.BaseModel)


def _relative(pattern: str) -> str:
    if not pattern.strip() or pattern.startswith(("/", "~", "!")):
        raise ValueError(f"{pattern!r} must be a relative pattern, such as build or **/*.so")
    return pattern.strip()


# The key `include`, in an agent file or a case.
Include = Annotated[
    tuple[Annotated[str, pydantic.AfterValidator(_relative)], ...],
    pydantic.BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Model(pydantic.BaseModel):
    """A frozen pydantic model for a part of a case. It refuses unknown keys, with a hint."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        defer_build=True,
        coerce_numbers_to_str=True,  # as the YAML file spelled them
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in keys:
                    raise unknown("key", key, keys)
        return data


def _problem(error: Any) -> str:
    # pydantic also puts the names of union members in a location.
    key = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
    message, value = error["msg"].removeprefix("Value error, "), error["input"]
    if error["type"] == "missing":
        message = "this key is required"
    elif error["type"] == "string_type" and isinstance(value, int | float):
        message = f"must be text; put {str(value).lower()} in quotes"
    elif error["type"] == "string_type" and isinstance(value, dict):
        message = "must be text; put it in quotes if it holds ': ' or begins with '{'"
    elif error["type"] != "value_error":
        message += f", not {one_line(repr(value), 60)}"
    return f"{key}: {message}" if key else message


def parse(model: type[M], data: Any, source: object) -> M:
    """`data` as a pydantic `model`. Raises one InputError, which names `source` and the keys."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        problems = list(dict.fromkeys(map(_problem, error.errors())))
        raise InputError(f"{source}: " + "; ".join(problems[:5])) from None
