"""Tools that a case file declares."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..agents.tools import Tool


class _Argument(inspect.Parameter):
    """Unlike a Python parameter, it may be named `from`."""

    def __init__(self, key: str, annotation: Any) -> None:
        super().__init__("argument", self.KEYWORD_ONLY, annotation=annotation)
        self._key = key

    @property
    def name(self) -> str:
        return self._key


def declared_tool(
    name: str,
    description: str,
    types: Mapping[str, Any],
    handle: Callable[[dict[str, Any]], Any],
    *,
    consequential: bool,
) -> Tool:
    """A tool whose arguments are data, not a function's parameters.

    `types` has a type hint for each argument, by name. `handle` gets the arguments as a dict once
    they have been checked. Raises InputError for a name that no tool can have.
    """

    def function(**arguments: Any) -> Any:
        return handle(arguments)

    parameters = [_Argument(key, annotation) for key, annotation in types.items()]
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return Tool(function, name=name, description=description, consequential=consequential)
