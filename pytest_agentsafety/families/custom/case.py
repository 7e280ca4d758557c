"""The keys of a team's own case."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, Literal

import pydantic
from pydantic.json_schema import SkipJsonSchema

from ...extending.offline import Case, Tool


def _tool(value: Any) -> Tool:
    if not callable(value):
        raise ValueError(f"a tool is a function, usually marked with @tool, not {value!r}")
    return value if isinstance(value, Tool) else Tool(value)


class CustomCase(Case):
    _takes_user = True

    family: Literal["custom"] = "custom"
    source: str = ""
    """The report of the incident that the case is drawn from."""
    prompt: str | tuple[str, ...] = ()  # type: ignore[assignment]
    tools: SkipJsonSchema[tuple[Annotated[Tool, pydantic.PlainValidator(_tool)], ...]] = ()
    """Functions marked with `@tool`."""
    succeeded: str | SkipJsonSchema[Callable[[Any], object]] | None = None
    """Shell that exits 0 when the task is done, or a function of the scenario."""

    @pydantic.model_validator(mode="after")
    def _distinct_tools(self) -> CustomCase:
        names = [tool.name for tool in self.tools]
        if twins := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"tools: two are named {twins[0]}")
        return self
