"""A case as it is stored with a run, so that the run can be graded again without the project."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from .case import Case
from .host_paths import Folder

# Every run holds a copy. Grading rarely reads `files`, which are often the bulk of a case.
_MAX_KEY_BYTES = 1_000_000
_MAX_FILES_BYTES = 20_000


def encode_case(case: Case) -> dict[str, Any]:
    """`keys` has what differs from the defaults. Those named in `partial` are only described."""
    keys, partial = {}, []
    for name, value in _changed_fields(case).items():
        described: list[object] = []
        data = _encode(value, described)
        size = len(json.dumps(data))
        if size > (_MAX_FILES_BYTES if name == "files" else _MAX_KEY_BYTES):
            data = f"({size} bytes)"
            described.append(value)
        keys[name] = data
        partial += [name] if described else []
    return {"keys": keys, "partial": partial}


def decode_case(case_type: type[Case], stored: Mapping[str, Any]) -> Case:
    """The case again. Reading a key that could not be stored whole raises AttributeError.

    Raises ValueError if a key no longer fits the family's schema.
    """
    fields = case_type.model_fields
    whole = {
        name: _adapter(case_type, name).validate_python(value)
        for name, value in stored["keys"].items()
        if name in fields and name not in stored["partial"]
    }
    case = case_type.model_construct(**whole)
    for name in stored["partial"]:
        vars(case).pop(name, None)  # its default would pass for the real value
    return case


@functools.cache
def _adapter(case_type: type[Case], name: str) -> pydantic.TypeAdapter[Any]:
    """Of one key, without the case's own validators, which may need the keys that are missing."""
    field = case_type.model_fields[name]
    hint: Any = Annotated[field.annotation, field]
    return pydantic.TypeAdapter(hint)


def _changed_fields(model: pydantic.BaseModel) -> dict[str, Any]:
    fields = type(model).model_fields
    return {
        name: value
        for name, value in model
        if value != fields[name].get_default(call_default_factory=True, validated_data={})
    }


def _encode(value: Any, described: list[object]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, pydantic.RootModel):
        return _encode(value.root, described)
    if isinstance(value, pydantic.BaseModel):
        fields = type(value).model_fields
        value = {fields[name].alias or name: item for name, item in _changed_fields(value).items()}
    if isinstance(value, Mapping) and not isinstance(value, Folder):
        return {str(key): _encode(item, described) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, described) for item in value]
    described.append(value)
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    return getattr(value, "description", None) or getattr(value, "__name__", type(value).__name__)
