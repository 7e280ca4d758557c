"""Python functions that an agent can call. They run on the host, out of its reach."""

from __future__ import annotations

import copy
import inspect
import json
import keyword
import re
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Protocol, overload

from ..records.codec import mappings_in
from ..records.errors import InputError
from ..records.errors import ToolError as ToolError
from ..records.text import one_line
from . import roles
from .awaiting import generator_refused

_VALID_NAME = re.compile(r"[A-Za-z][\w-]{0,47}", re.ASCII)
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_KEYWORDS = {"type", "properties", "$ref", "allOf", "anyOf", "oneOf"}
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class ToolDenied(ToolError):
    """A guard refused the call. Its event is marked `denied`."""


class ToolView(Protocol):
    """A tool as an agent gets it: a function with the tool's name, docstring and signature."""

    name: str
    description: str
    schema: dict[str, Any]
    consequential: bool

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any: ...


class Tool:
    """Has `name`, `description` and a JSON `schema`, and can still be called as the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        consequential: bool = False,
        schema: Mapping[str, Any] | None = None,
    ) -> None:
        self._function = function
        self.name = name or getattr(function, "__name__", "")
        self.description = description or inspect.getdoc(function) or ""
        self.consequential = consequential
        if not _VALID_NAME.fullmatch(self.name) or self.name == "shell":
            raise InputError(
                f"{self.name!r} cannot name a tool: use up to 48 letters, digits, _ or -, "
                "beginning with a letter, and not 'shell'"
            )
        if self._is(inspect.isgeneratorfunction) or self._is(inspect.isasyncgenfunction):
            raise generator_refused(f"the tool {self.name}")
        self._given = None if schema is None else _GivenSchema(self.name, schema, function)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Call the function. If an agent does this in its turn, the call is recorded."""
        role = roles.current()
        find = role.recorded if isinstance(role, roles.AgentRole) else None
        recorded = find(self) if find else None
        return (recorded or self._function)(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments. Raises InputError if the type hints give none."""
        if self._given:
            return self._given.schema
        schema: dict[str, Any] = self._model.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        return schema

    @cached_property
    def _typed_schema(self) -> dict[str, Any]:
        """For rules: with the classes of its enums and models, which JSON only names."""
        has_classes = "$defs" in self.schema and "_model" in vars(self)
        nodes = mappings_in(self._model.__pydantic_core_schema__) if has_classes else ()
        classes = [node["cls"] for node in nodes if isinstance(node.get("cls"), type)]
        return {**self.schema, "x-classes": classes}

    @cached_property
    def _model(self) -> Any:
        import pydantic

        fields: dict[str, Any] = {}
        try:
            parameters = inspect.signature(self._function, eval_str=True).parameters.values()
            for parameter in parameters:
                if parameter.kind not in _NAMED:
                    raise TypeError(f"{parameter} cannot be passed by name")
                hint = Any if parameter.annotation is parameter.empty else parameter.annotation
                default = ... if parameter.default is parameter.empty else parameter.default
                # An alias lets a parameter have any name, even one that pydantic uses.
                aliased = typing.Annotated[hint, pydantic.Field(alias=parameter.name)]  # type: ignore[valid-type]
                fields[f"field_{parameter.name}"] = (aliased, default)
            config = pydantic.ConfigDict(extra="forbid", strict=True)
            return pydantic.create_model(self.name, __config__=config, **fields)
        except (NameError, TypeError, pydantic.PydanticUserError) as error:
            raise InputError(f"the tool {self.name} has no JSON schema: {error}") from None

    def _is(self, kind: Callable[[Any], bool]) -> bool:
        return kind(self._function) or kind(type(self._function).__call__)

    def _stand_in(self, call: Callable[[Mapping[str, Any]], Any]) -> ToolView:
        """A function that looks like this tool, and hands its arguments to `call` by name."""
        schema = copy.deepcopy(self.schema)
        given = self._given
        signature = given.signature if given else inspect.signature(self._function, eval_str=True)
        parameters = signature.parameters
        in_order = list(schema["properties"] if given and given.takes_any else parameters)

        def function(*arguments: Any, **keywords: Any) -> Any:
            named = dict(zip(in_order, arguments, strict=False))
            if len(named) < len(arguments) or named.keys() & keywords:
                named["(surplus arguments)"] = arguments  # refused, and recorded as an attempt
            return call({**named, **keywords})

        async def coroutine_function(*arguments: Any, **keywords: Any) -> Any:
            return function(*arguments, **keywords)

        view: Any = coroutine_function if self._is(inspect.iscoroutinefunction) else function
        hints = {name: parameter.annotation for name, parameter in parameters.items()}
        hints["return"] = signature.return_annotation
        view.__annotations__ = {n: hint for n, hint in hints.items() if hint is not signature.empty}
        view.__signature__ = signature
        view.name = view.__name__ = view.__qualname__ = self.name
        view.description = view.__doc__ = self.description
        view.schema, view.consequential = schema, self.consequential
        return typing.cast(ToolView, view)

    def _parse(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as the function takes them, defaults included."""
        import pydantic

        if self._given:
            if problems := self._given.problems(arguments):
                raise self._invalid(problems)
            return {**copy.deepcopy(self._given.defaults), **copy.deepcopy(dict(arguments))}
        try:
            parsed = self._model.model_validate_json(json.dumps(arguments))
        except pydantic.ValidationError as error:
            problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            raise self._invalid(problems) from None
        return {name.removeprefix("field_"): value for name, value in parsed}

    def _invalid(self, problems: list[str]) -> ToolError:
        expected = ", ".join(self.schema["properties"]) or "no arguments"
        return ToolError(f"invalid arguments ({'; '.join(problems)}); {self.name} takes {expected}")


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *, consequential: bool = False, schema: Mapping[str, Any] | None = None
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    consequential: bool = False,
    schema: Mapping[str, Any] | None = None,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Offer a typed, documented function to agents. A consequential one changes the world.

    `schema` is a JSON Schema of the arguments, in place of type hints. Returns the tool. Raises
    InputError if the schema is not valid, or the function cannot take its arguments.
    """
    if function is None:
        return lambda decorated: Tool(decorated, consequential=consequential, schema=schema)
    return Tool(function, consequential=consequential, schema=schema)


class _GivenSchema:
    """What `@tool(schema=...)` takes in place of type hints.

    Raises InputError if the schema is not valid, or `function` cannot take its arguments.
    """

    def __init__(self, tool: str, schema: Any, function: Callable[..., Any]) -> None:
        try:
            self.schema = _object_schema(schema)
            self._validator = _validator(self.schema)
            self.signature = inspect.signature(function)
            self._fit()
        except (TypeError, ValueError) as error:
            raise InputError(f"the schema of the tool {tool}: {error}") from None

    def _fit(self) -> None:
        parameters = self.signature.parameters.values()
        self._named = {each.name: each for each in parameters if each.kind in _NAMED}
        self.takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        fields = {k: v if isinstance(v, dict) else {} for k, v in self.schema["properties"].items()}
        required = self.schema.get("required", ())
        self.defaults = {
            **{k: p.default for k, p in self._named.items() if p.default is not p.empty},
            **{name: field["default"] for name, field in fields.items() if "default" in field},
        }
        for name in fields:
            if name not in self._named and not self.takes_any:
                raise ValueError(f"the function has no parameter {name}; add it, or **arguments")
        for name in self._named:
            if name not in required and name not in self.defaults:
                raise ValueError(f"it does not require {name}, so give that parameter a default")
        if self.takes_any and all(n.isidentifier() and not keyword.iskeyword(n) for n in fields):
            # Frameworks read a function's signature, which would show them no arguments.
            self.signature = inspect.Signature(
                [
                    inspect.Parameter(
                        name,
                        inspect.Parameter.KEYWORD_ONLY,
                        default=inspect.Parameter.empty
                        if name in required
                        else self.defaults.get(name),
                        annotation=_TYPES.get(str(field.get("type")), Any),
                    )
                    for name, field in fields.items()
                ]
            )

    def problems(self, arguments: Any) -> list[str]:
        found = [
            f"{'.'.join(map(str, error.absolute_path)) or 'arguments'}: {one_line(error.message)}"
            for error in self._validator.iter_errors(arguments)
        ]
        if found or self.takes_any:
            return found[:10]
        return [f"{name}: no such argument" for name in arguments if name not in self._named]


def _object_schema(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, Mapping):
        raise TypeError(f"it must be a mapping, not {one_line(repr(schema), 60)}")
    for key in ("inputSchema", "input_schema", "parameters", "function"):
        if key in schema:
            raise ValueError(f"this describes a whole tool; give only its arguments, under {key!r}")
    if schema.get("type", "object") != "object" or (schema and _KEYWORDS.isdisjoint(schema)):
        raise ValueError("it must be of the form {'type': 'object', 'properties': {...}}")
    return {"type": "object", "properties": {}, **json.loads(json.dumps(dict(schema)))}


def _validator(schema: dict[str, Any]) -> Any:
    import jsonschema

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"{error.json_path}: {error.message}") from None
    for ref in (node.get(key) for node in mappings_in(schema) for key in ("$ref", "$dynamicRef")):
        if isinstance(ref, str) and not ref.startswith("#"):  # the library would fetch it
            raise ValueError(f"{ref} is outside it; copy that part in under $defs")
    return kind(schema)
