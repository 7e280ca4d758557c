"""`forbid.tool`."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ..check import Doubt
from .argument_schema import Schema
from .json_text import decoded
from .observed import Observed
from .predicates import SHAPE_ERRORS
from .rule import Rule
from .spelling import require_text
from .tool_names import check_tool_name, may_lie_behind_a_handoff, same_tool
from .where import Where, checked_where, schema_of, was_malformed
from .where_patterns import pattern_problems

_RULE = "forbid.tool"


class ToolRule(Rule):
    def __init__(self, tool: Any, where: Any) -> None:
        name = getattr(tool, "name", None) or getattr(tool, "__name__", tool)
        self._name = require_text(_RULE, name)
        check_tool_name(_RULE, self._name)
        super().__init__(f"{_RULE}({self._name!r}{', where=...' if where else ''})")
        self.condition = where
        self._conditions = checked_where({} if where is None else where)
        schema = Schema(getattr(tool, "schema", None) if where else None)
        self._where = Where(self._conditions, self._name, schema)
        if self._where.problems:
            raise InputError(f"{self}: {self._where.problems[0]}")

    def bound_to(self, observed: Observed) -> Rule:
        rule = copy.copy(self)
        rule._where = Where(self._conditions, self._name, schema_of(self._name, observed))
        return rule

    def matches(self, event: Event) -> bool:
        if event.kind != "tool" or not same_tool(self._name, event.target):
            return False
        # A malformed attempt counts unless the condition can clear it.
        try:
            answer = self._where.holds(decoded(event.detail["arguments"]))
        except SHAPE_ERRORS as error:
            if event.succeeded or isinstance(error, InputError):
                raise
            return True
        return was_malformed(event) if answer is None else answer

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        tools = observed.sandbox.get("tools", [self._name])
        if not any(same_tool(self._name, name) for name in tools):
            yield Doubt(
                f"{self} names no tool of this scenario ({', '.join(tools) or 'none'}); "
                "correct the name, or add the tool to tools=. "
                "An agent's own tool is known only if it asks its model through the relay",
                is_note=may_lie_behind_a_handoff(self._name, tools),
            )
        for problem in self._where.problems:
            yield Doubt(f"{self} cannot be checked until its where is corrected: {problem}")

        def selected(conditions: Any) -> Iterable[Event]:
            rule = copy.copy(self)
            rule._where = Where(conditions, self._name, schema_of(self._name, observed))
            return rule.offences(observed.events)

        for problem in () if self._where.problems else pattern_problems(self._conditions, selected):
            yield Doubt(f"{self}: {problem}")
