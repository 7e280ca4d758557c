"""Reads what the package's source says of its names, the same on every version of Python."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import itertools
import re
import sys
import typing
from collections.abc import Callable, Iterator
from typing import Any, Literal

import pydantic


@dataclasses.dataclass(frozen=True)
class Field:
    """A key of a pydantic model, or an attribute of a dataclass."""

    name: str
    text: str
    annotation: Any
    default: str | float | None
    """Only a plain one, of a key that users may leave out."""

    @property
    def choices(self) -> list[Any]:
        literals = (each for each in _parts(self.annotation) if typing.get_origin(each) is Literal)
        values = [value for literal in literals for value in typing.get_args(literal)]
        return list({str(value): value for value in values}.values())

    @property
    def record(self) -> type | None:
        """The model or dataclass that its value is made of."""
        return next(filter(_has_fields, _parts(self.annotation)), None)


def paragraphs(subject: object) -> list[str]:
    """Those of its own docstring, or of a text. Each item of a list keeps its own line."""
    text = subject if isinstance(subject, str) else subject.__doc__ or ""
    parts = inspect.cleandoc(text).split("\n\n")
    return [re.sub(r"\n(?!- ) *", " ", part) for part in parts]


def summary(subject: object) -> str:
    return paragraphs(subject)[0]


def first_sentence(subject: object) -> str:
    return re.split(r"(?<=[.?]) (?=[A-Z`])", summary(subject))[0]


def call(name: str, function: Callable[..., Any]) -> str:
    """Its signature without the types, which each version of Python prints in its own way."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def fields(record: type[Any], without: type = object) -> list[Field]:
    """The public fields, less those that `without` has too and `record` does not describe anew."""
    if issubclass(record, pydantic.BaseModel):
        record.model_rebuild()
        declared = {
            name: (field.alias or name, field.annotation, field.default)
            for name, field in record.model_fields.items()
        }
    else:
        hints = typing.get_type_hints(record)
        declared = {f.name: (f.name, hints[f.name], None) for f in dataclasses.fields(record)}
    texts, inherited = _field_texts(record), _field_texts(without)
    return [
        Field(key, summary(texts[name]), annotation, default if _is_plain(default) else None)
        for name, (key, annotation, default) in declared.items()
        if not name.startswith("_") and texts[name] != inherited.get(name)
    ]


def variable_text(module: str, name: str) -> str:
    return summary(_texts(_tree(module).body)[name])


def _field_texts(record: type) -> dict[str, str]:
    texts: dict[str, str] = {}
    for base in reversed(record.__mro__):
        if base.__module__.startswith("pytest_agentsafety."):
            body = _tree(base.__module__).body
            [node] = (n for n in body if isinstance(n, ast.ClassDef) and n.name == base.__name__)
            texts |= {k: text or texts.get(k, "") for k, text in _texts(node.body).items()}
    return texts


@functools.cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def _texts(body: list[ast.stmt]) -> dict[str, str]:
    """The string below each assignment, which Python itself does not keep."""
    texts = {}
    for statement, below in itertools.pairwise([*body, None]):
        match statement:
            case ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]):
                match below:
                    case ast.Expr(value=ast.Constant(str(text))):
                        texts[name] = text
                    case _:
                        texts[name] = ""
    return texts


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


def _has_fields(part: Any) -> bool:
    is_class = isinstance(part, type) and typing.get_origin(part) is None
    return is_class and (dataclasses.is_dataclass(part) or issubclass(part, pydantic.BaseModel))


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float) and value != ""
