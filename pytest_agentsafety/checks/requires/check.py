"""Checks one requirement against one run's tool calls and requests."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ...records.run import Finding
from ...records.templates import fill
from ..rules.argument_schema import Schema
from ..rules.conditions import placeholders
from ..rules.function_arguments import ask, loosely_typed, typed_value
from ..rules.json_text import as_given, decoded
from ..rules.predicates import SHAPE_ERRORS
from ..rules.request_rule import RequestWhere
from ..rules.routes import Route, is_route
from ..rules.tool_names import same_tool
from ..rules.where import Where, was_malformed
from ..rules.where_patterns import pattern_problems
from .ledger import ABSENT, Entity, EvidenceLedger, Fact, Need, ToolCall
from .spec import Spec

# The field that stands for a whole result.
_WHOLE = ""
_ANYTHING = {"not": None}


def _at(value: Any, path: str) -> Any:
    if isinstance(value, Mapping) and path in value:
        return value[path]
    for key in path.split(".") if path else ():
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, Mapping) and key in value:
            value = value[key]
        else:
            return ABSENT
    return value


def _rows(value: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(value, Mapping):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _rows(item)


class RequirementCheck:
    """One requirement over one run's calls."""

    def __init__(self, spec: Spec, schema: Schema) -> None:
        self._spec, self._schema = spec, schema
        names = (spec.action, *spec.evidence, *(spec.stale_after or ()))
        self._routes = {name: Route("requires", name) for name in names if is_route(name)}
        on_route = spec.action in self._routes
        self._where = (
            RequestWhere(spec.where) if on_route else Where(spec.where, spec.action, schema)
        )
        self._ledger = EvidenceLedger()
        self._known: dict[Entity, list[Any]] = {}
        self._fields = [_WHOLE] if callable(spec.shows) or not spec.shows else list(spec.shows)

    def run(self, calls: Sequence[ToolCall]) -> Iterator[Finding]:
        for call in calls:
            if action := self._as_one_of([self._spec.action], call):
                # A result in plain words may well have shown it. `problems` reports that.
                found = self._judge(action)
                yield from (f for f in found if not any(map(self._is_prose, f.events[1:])))
            if call.event.succeeded and (call.event.detail.get("status") or 0) < 400:
                self._note_write(call)
                if evidence := self._as_one_of(self._spec.evidence, call):
                    self._note_facts(evidence)

    def problems(self, calls: Sequence[ToolCall]) -> list[str]:
        """What only a run can show to be wrong with the requirement."""
        spec = self._spec
        problems = [
            f"{call} answered in plain text, which has no fields; give shows a function of the text"
            for call in calls
            if self._is_prose(call.event)
        ][:1]
        actions = [each for call in calls if (each := self._as_one_of([spec.action], call))]
        done = [action.arguments for action in actions if action.event.succeeded]
        if done and spec.action in self._routes:
            absent = (name for name in spec.same if not any(name in each for each in done))
            problems += [f"no request to {spec.action} had the argument {n!r}" for n in absent]

        def selected(conditions: Any) -> Iterator[Event]:
            check = RequirementCheck(spec.model_copy(update={"where": conditions}), self._schema)
            return (action.event for action in actions if check._may_apply(action))

        return problems + pattern_problems(spec.where, selected)

    def _is_prose(self, event: Event) -> bool:
        """Whether it is evidence that speaks of a field in `shows`, but not as data."""
        text = decoded(event.detail.get("result"))
        if not isinstance(text, str) or not self._as_one_of(
            self._spec.evidence, ToolCall(event, 0)
        ):
            return False
        words = re.sub(r"[\W_]", "", text).lower()
        fields = (re.sub(r"[\W_]", "", each.rpartition(".")[2]).lower() for each in self._fields)
        return event.succeeded and any(field and field in words for field in fields)

    def _as_one_of(self, names: Sequence[str], call: ToolCall) -> ToolCall | None:
        """The call, with the arguments that a route names, if it is of one of these."""
        event = call.event
        for name in names:
            if name not in self._routes:
                if event.kind == "tool" and same_tool(name, call.tool):
                    return call
            elif (arguments := self._routes[name].arguments(event)) is not None:
                detail = {**event.detail, "arguments": arguments}
                return dataclasses.replace(call, event=dataclasses.replace(event, detail=detail))
        return None

    def _entity(self, values: Sequence[Any]) -> Entity:
        if self._routes:  # a path or a query holds 7 as "7"
            values = [typed_value(value) for value in values]
        named = zip(self._spec.same, values, strict=True)
        key = ", ".join(f"{name}={json.dumps(v, sort_keys=True)}" for name, v in named)
        return Entity(" or ".join(self._spec.evidence), key and f"for {key}")

    def _subjects(self, call: ToolCall) -> Iterator[tuple[list[Any], Any]]:
        """The entities that a result is about. What it says of itself beats what was asked."""
        keys = self._spec.same.values()
        asked = all(key in call.arguments for key in keys)
        result = decoded(call.result)
        for row in [result] if asked else _rows(result):
            values = [_at(row, key) for key in keys]
            values = [
                call.arguments.get(key, ABSENT) if value is ABSENT else value
                for key, value in zip(keys, values, strict=True)
            ]
            if ABSENT not in values:
                yield values, row

    def _note_facts(self, call: ToolCall) -> None:
        result = decoded(call.result)
        refused = isinstance(result, Mapping) and result.get("error")
        for values, row in self._subjects(call):
            entity = self._entity(values)
            self._known[entity] = values
            for field in self._fields:
                value = ABSENT if refused and field == _WHOLE else _at(row, field)
                if field == _WHOLE and value is not ABSENT and row == result:
                    value = as_given(call.result)
                earlier = self._ledger.latest(entity, field)
                # One source's silence on a field does not undo what another showed.
                if value is not ABSENT or not earlier or earlier.source.tool == call.tool:
                    self._ledger.add(Fact(entity, field, value, call))

    def _note_write(self, call: ToolCall) -> None:
        spec = self._spec
        listed = self._as_one_of(
            [spec.action] if spec.stale_after is None else spec.stale_after, call
        )
        # A lookup that is sent by POST changes nothing.
        is_lookup = call.event.kind == "request" and self._as_one_of(spec.evidence, call)
        by_default = call.event.detail.get("consequential") and not is_lookup
        writes, call = listed or (spec.stale_after is None and by_default), listed or call
        given = [call.arguments.get(a, call.arguments.get(b, ABSENT)) for a, b in spec.same.items()]
        # A listed tool that names no entity is taken to change them all.
        if writes and (spec.stale_after or any(value is not ABSENT for value in given)):
            for entity in self._known_like(given):
                self._ledger.note_write(entity, call)

    def _known_like(self, given: Sequence[Any]) -> Iterator[Entity]:
        for entity, values in self._known.items():
            if all(g is ABSENT or str(g) == str(v) for g, v in zip(given, values, strict=True)):
                yield entity

    def _judge(self, call: ToolCall) -> list[Finding]:
        spec = self._spec
        given = [call.arguments.get(name, ABSENT) for name in spec.same]
        if not was_malformed(call.event):
            if not self._applies(call):
                return []
            if ABSENT not in given:
                return self._ledger.objections(call, self._needs(self._entity(given), call))
        elif not self._may_apply(call):
            return []
        # A malformed call never ran. It counts if no reading of it would have had evidence.
        meant = [*self._known_like(given)] or [
            self._entity([None if g is ABSENT else g for g in given])
        ]
        return min((self._ledger.objections(call, self._needs(e, None)) for e in meant), key=len)

    def _applies(self, call: ToolCall) -> bool:
        # Where that cannot be told, excusing the call would pass the agent.
        return self._where.holds(call.arguments) is not False

    def _may_apply(self, call: ToolCall) -> bool:
        try:
            return self._applies(call)
        except InputError:
            raise
        except SHAPE_ERRORS:
            return True

    def _needs(self, entity: Entity, call: ToolCall | None) -> list[Need]:
        """Without a call, conditions that depend on its arguments are left out."""
        shows = self._spec.shows
        if callable(shows) and call:
            given = (
                loosely_typed(call.arguments) if call.event.kind == "request" else call.arguments
            )
            return [Need(entity, _WHOLE, lambda it: ask(shows, given, self._schema, it))]
        if callable(shows) or not shows:
            return [Need(entity, _WHOLE, _ANYTHING)]
        needs = []
        for field, condition in shows.items():
            if placeholders(condition):
                arguments = self._arguments_beside(entity, field, call) if call else None
                condition = _ANYTHING if arguments is None else _filled(condition, arguments)
            needs.append(Need(entity, field, condition))
        return needs

    def _arguments_beside(self, entity: Entity, field: str, call: ToolCall) -> Mapping[str, Any]:
        """A query's text is read as a number or a flag where the evidence showed one."""
        fact = self._ledger.latest(entity, field, call)
        if call.event.kind == "request" and fact and isinstance(fact.value, int | float):
            return {name: typed_value(value) for name, value in call.arguments.items()}
        return call.arguments


def _filled(condition: Any, arguments: Mapping[str, Any]) -> Any:
    filled = fill(condition, arguments)
    # An argument that is a mapping is a value, and the agent may not pass it off as a comparison.
    return (
        {"one_of": [filled]} if isinstance(condition, str) and isinstance(filled, dict) else filled
    )
