"""What a tool's JSON Schema says about its arguments."""

from __future__ import annotations

import contextlib
import datetime
import enum
import functools
import itertools
import pathlib
import uuid
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

_FORMATS: dict[str, type] = {
    "date-time": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
    "duration": datetime.timedelta,
    "uuid": uuid.UUID,
    "path": pathlib.Path,
}
_MOST_WAYS = 32


def number(value: Any) -> Decimal:
    """Raises ValueError unless `value` is a number, or the text of one."""
    try:
        if isinstance(value, str | int | float | Decimal) and Decimal(str(value)).is_finite():
            return Decimal(str(value))
    except InvalidOperation:
        pass
    raise ValueError(f"{value!r} is not a number")


@functools.cache
def _adapter(kind: type) -> Any:
    import pydantic

    return pydantic.TypeAdapter(kind)


def parsed_as(kind: type, value: Any) -> Any:
    """Raises ValueError unless `value` is of that kind, or its JSON."""
    if isinstance(value, int | float) and kind is not datetime.timedelta:
        raise ValueError(f"{value!r} is not a {kind.__name__}")
    return _adapter(kind).validate_python(value)


def _enums(base: type[enum.Enum] = enum.Enum) -> Iterator[type[enum.Enum]]:
    for kind in base.__subclasses__():
        yield from (kind, *_enums(kind))


def _has_values(kind: Any, values: Any) -> bool:
    own = [member.value for member in kind.__members__.values()]
    return bool(values) and len(own) == len(values) and all(map(values.__contains__, own))


def _choices(node: Any) -> Iterator[Any]:
    """The values of each enum in a schema."""
    if isinstance(node, Mapping) and isinstance(node.get("enum"), list):
        yield node["enum"]
    elif isinstance(node, Mapping | list):
        for part in node.values() if isinstance(node, Mapping) else node:
            yield from _choices(part)


class Schema:
    """The schema of one value. An empty one allows anything."""

    def __init__(self, node: Any = None, root: Mapping[str, Any] | None = None) -> None:
        node = node if isinstance(node, Mapping) else {}
        self._root = node if root is None else root
        # Its alternatives, with references and unions resolved.
        self.forms = list(self._resolve(node, depth=0))

    def _resolve(self, node: Any, depth: int) -> Iterator[Mapping[str, Any]]:
        if not isinstance(node, Mapping) or depth > 20:
            yield {}
        elif "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            defined = {**self._root.get("definitions", {}), **self._root.get("$defs", {})}
            yield from self._resolve(defined.get(name), depth + 1)
        elif union := node.get("anyOf") or node.get("oneOf") or node.get("allOf"):
            own = {key: item for key, item in node.items() if not key.endswith("Of")}
            # Beside fields of its own, a union mostly says which of them are required.
            yield from self._resolve(own, depth + 1) if "properties" in own else ()
            for each in union:
                if not (
                    isinstance(each, Mapping)
                    and each.keys() == {"required"}
                    and "properties" in own
                ):
                    yield from self._resolve(each, depth + 1)
        elif isinstance(node.get("type"), list):
            yield from ({**node, "type": each} for each in node["type"])
        else:
            yield {**node, "enum": [node["const"]]} if "const" in node else node

    @property
    def fields(self) -> dict[str, Any]:
        fields = (each for form in self.forms for each in form.get("properties", {}).items())
        return {name: field if isinstance(field, Mapping) else {} for name, field in fields}

    @property
    def is_declared(self) -> bool:
        """False where nothing is known of the value, as in a request."""
        return any(self.forms)

    def with_own_types(self) -> list[Schema]:
        """The schema with the classes that its tool may get in place of JSON, in each way.

        Those of an agent's own tool are not known, so any enum with the same values may be one.
        """
        if "x-classes" in self._root:
            return [self]
        alike = ([k for k in _enums() if _has_values(k, each)] for each in _choices(self._root))
        ways = itertools.islice(itertools.product(*filter(None, alike)), _MOST_WAYS)
        node = {"anyOf": self.forms}
        return [Schema(node, {**self._root, "x-classes": way}) for way in ways if way]

    @property
    def types(self) -> set[str | None]:
        return {form.get("type") for form in self.forms}

    def child(self, key: str) -> Schema | None:
        """The schema of a field or item. None if there can be no such thing."""
        if self.forms == [{}]:
            return self
        found = []
        for form in self.forms:
            kind = form.get("type")
            if key in form.get("properties", {}):
                found.append(form["properties"][key])
            elif kind == "array" and key.isdecimal():
                fixed = form.get("prefixItems", [])
                found.append(fixed[int(key)] if int(key) < len(fixed) else form.get("items", {}))
            elif kind == "object" or (kind is None and "enum" not in form):
                others = form.get("additionalProperties", "properties" not in form)
                found += [] if others is False else [others]
        return Schema({"anyOf": found}, self._root) if found else None

    def typed(self, value: Any) -> Any:
        """Events hold dates and Decimals as text. This is the value that the tool got."""
        if isinstance(value, str):
            for form in self.forms:
                with contextlib.suppress(ValueError):
                    if form.get("format") in _FORMATS:
                        return parsed_as(_FORMATS[form["format"]], value)
                    if form.get("type") == "number":
                        return number(value)
        return value

    def own(self, value: Any) -> Any:
        """The enum's member, the model or the date that the tool gets for it, or else the value."""
        for kind, form in itertools.product(self._root.get("x-classes", ()), self.forms):
            is_enum, is_named = isinstance(kind, enum.EnumMeta), kind.__name__ == form.get("title")
            with contextlib.suppress(ValueError):
                if is_named or (is_enum and _has_values(kind, form.get("enum"))):
                    return kind(value) if is_enum else parsed_as(kind, value)
        return self.typed(value)

    def examples(self) -> list[Any] | None:
        """A value of each type that it allows, apart from enums. None if it allows any."""
        found: list[Any] = []
        by_type = {"integer": 0, "number": 0.0, "boolean": False, "null": None}
        by_format = {
            "date-time": datetime.datetime(2000, 1, 1),
            "date": datetime.date(2000, 1, 1),
            "time": datetime.time(),
            "duration": datetime.timedelta(),
        }
        for form in (form for form in self.forms if "enum" not in form):
            if (kind := form.get("type")) is None:
                return None
            if kind in by_type:
                found.append(by_type[kind])
            elif kind == "string":
                found.append(by_format.get(form.get("format", ""), ""))
        return found

    def __str__(self) -> str:
        return " or ".join(
            " or ".join(map(repr, form["enum"]))
            if "enum" in form
            else form.get("format") or form.get("type", "anything")
            for form in self.forms
        )
