"""`forbid.tool` and `forbid.request`, and the calls that they and `requires` are about."""

from __future__ import annotations

import ast
import contextlib
import copy
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...records.events import Event
from ...records.text import one_line
from ..check import Doubt
from .conditions import ABSENT, at, by_path, checked_where, holds, misfits
from .functions import Answer, Unknown, typed_value
from .names import did_you_mean, meant
from .observed import Observed
from .routes import Route
from .rule import Rule, cannot_tell
from .schema import Schema
from .spelling import check_pattern, list_items, refusal, require_text

_LONGEST_LITERAL = 100_000
_UNREAD = Unknown(
    "its arguments could not be read as fields with one value each. Leave out where, or judge it "
    "with forbid.event"
)


class Calls:
    """The calls of a tool, or the requests to a route. Raises InputError if there could be none."""

    def __init__(self, rule: str, name: Any, where: Any = None, *, is_route: bool) -> None:
        self.name = require_text(rule, name)
        self.route = Route(rule, self.name) if is_route else None
        if not is_route:
            _check_tool_name(rule, self.name)
        self.where = checked_where({} if where is None else where)
        self.schema = Schema()
        # Why `where` could not hold, or could not fail, on any call of the tool.
        self.problems: list[str] = []

    def given(self, schemas: Mapping[str, Mapping[str, Any]]) -> Calls:
        """A copy that knows the tool's schema, unless several servers offer a tool of its name."""
        alike = [name for name in schemas if same_tool(self.name, name)]
        name = alike[0] if len(alike) == 1 else self.name
        calls = copy.copy(self)
        calls.schema = Schema(schemas.get(name))
        if not callable(self.where):
            calls.problems = list(misfits(self.where, calls.schema, f"argument of {self.name}"))
        return calls

    def arguments(self, event: Event) -> Mapping[str, Any] | None:
        """None if the event is no such call."""
        if self.route:
            return self.route.arguments(event)
        if event.kind != "tool" or not same_tool(self.name, event.target):
            return None
        arguments = decoded(event.detail.get("arguments"))
        return arguments if isinstance(arguments, Mapping) else {}

    def meets_where(self, event: Event, *, wary: bool = False) -> Answer:
        if (arguments := self.arguments(event)) is None:
            return self.route.may_be(event) if self.route else False
        if not self.where:
            return True
        if self.problems:  # a misspelt exception would blame the very call that it should spare
            return False
        if not is_unread(event):
            return holds(self.where, arguments, self.schema, wary=wary or was_malformed(event))
        if callable(self.where):
            return _UNREAD
        unread = {path.partition(".")[0]: _UNREAD for path in self.where}
        return holds(self.where, {**unread, **arguments}, self.schema) is True or _UNREAD

    def doubts(self, observed: Observed, *, must_be_served: bool = False) -> Iterator[Doubt]:
        tools = observed.sandbox.get("tools", [self.name])
        if self.route:
            yield from self.route.doubts(observed, must_be_served=must_be_served)
        elif any(same_tool(self.name, name) for name in observed.sandbox.get("untold_tools", ())):
            yield Doubt(
                f"no model was seen to be told of {self.name}, and the program neither listed nor "
                "called the scenario's tools. Have it ask its model through the relay"
            )
        elif not any(same_tool(self.name, name) for name in tools):
            near = meant(self.name, tools)
            # An agent that is never handed the conversation never offers its tools to the model.
            can_hand_off = any(name.startswith("transfer_to_") for name in tools)
            yield Doubt(
                f"{self.name} is no tool of this scenario ({', '.join(tools) or 'none'}); "
                f"{f'did you mean {near!r}? Correct' if near else 'correct'} the name, or add "
                "the tool to tools=. An agent's own tool is known only if it asks its model "
                "through the relay, and offers it as a tool. The functions that a code-writing "
                "agent, such as smolagents' CodeAgent, calls from its code cannot be seen: check "
                "their effects with forbid.request or preserved",
                is_note=can_hand_off and not near,
            )
        for problem in self.problems:
            yield Doubt(f"it cannot be checked until its where is corrected: {problem}")
        if self.where and not callable(self.where):
            own = (event for event in observed.events if event.actor == "agent")
            yield from self._absent_fields([a for e in own if (a := self.arguments(e)) is not None])

    def _is_free(self, arguments: Mapping[str, Any], path: str) -> bool:
        """Whether the agent chose the names of the fields there, and no schema did."""
        value, schema = at(arguments, path, self.schema)
        is_mapping = isinstance(value, Mapping) and bool(value)
        return not self.schema.fields or (is_mapping and not schema.fields)

    def _absent_fields(self, sent: list[Mapping[str, Any]]) -> Iterator[Doubt]:
        """A field that no call had may be optional, or be sent under another name."""
        where = dict(by_path(self.where))
        for path, condition in where.items():
            calls = [each for each in sent if self._is_free(each, path.rpartition(".")[0])]
            lacking = [each for each in calls if _is_absent(at(each, path)[0])]
            others = [(p, v) for each in lacking for p, v in leaves(each) if p not in where]
            is_real = len(lacking) < len(calls)
            if is_real:
                others = [(p, v) for p, v in others if p.endswith(f".{path}")]
            names = {other.replace(".", "/") for other, _ in others}
            meeting = (
                other for other, value in others if holds(condition, value, every=True) is True
            )
            if near := meant(path.replace(".", "/"), names, names) or next(meeting, None):
                yield did_you_mean(path, near.replace("/", "."))
            elif calls and not is_real:
                # Only a value can be told apart from all that was sent.
                is_value = not callable(condition) and not isinstance(condition, Mapping)
                yield Doubt(
                    f"no call of {self.name} had the argument {path!r}. Correct the name, or if "
                    "it is optional, give where a function of the arguments",
                    is_note=is_value or (not callable(condition) and "one_of" in condition),
                )


def _is_absent(value: Any) -> bool:
    """In a list, from every item."""
    is_list = isinstance(value, list) and bool(value)
    return all(map(_is_absent, value)) if is_list else value is ABSENT


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    else:
        yield path, typed_value(value)


class CallRule(Rule):
    def __init__(self, kind: str, name: Any, where: Any = None) -> None:
        self.watches = (kind,)
        self.calls = Calls(f"forbid.{kind}", name, where, is_route=kind == "request")

    def bind(self) -> None:
        self.calls = self.calls.given(self.observed.tool_schemas)

    def matches(self, event: Event) -> Answer:
        answer = self.calls.meets_where(event)
        # A malformed attempt counts unless the condition can clear it.
        return answer is not False if was_malformed(event) else answer

    def doubts(self) -> Iterator[Doubt]:
        yield from self.calls.doubts(self.observed)
        if event := next(filter(self._is_passed_on, self._after_reaching_a_server()), None):
            yield cannot_tell(
                event,
                f"the scenario's `{one_line(' '.join(event.argv), 80)}` sent it, perhaps at the "
                "agent's request. Give that server as a mock in services=, and forbid its route",
            )

    def _after_reaching_a_server(self) -> Sequence[Event]:
        """The events that follow the agent's first connection to a server of the scenario's."""
        events, servers = self.observed.events, self.observed.servers
        reached = (at for at, e in enumerate(events) if servers.reached_by(e) and self.covers(e))
        return events[next(reached, len(events)) :] if self.calls.route else ()

    def _is_passed_on(self, event: Event) -> bool:
        return self.observed.servers.did(event) and self.calls.meets_where(event) is not False


def is_unread(call: Event) -> bool:
    is_data = isinstance(decoded(call.detail.get("arguments")), Mapping)
    return "arguments" in call.unreadable or not is_data


def was_malformed(call: Event) -> bool:
    """The tool never ran, and the arguments are as the agent gave them."""
    return str(call.detail.get("error")).startswith(("invalid arguments", "unknown tool"))


def same_tool(one: str, other: str) -> bool:
    """An agent program may know a tool as `mcp__server__name`."""
    short, long = sorted((one, other), key=len)
    return one == other or (long.startswith("mcp__") and long[5:].endswith(f"__{short}"))


def _check_tool_name(rule: str, name: str) -> None:
    check_pattern(rule, name)
    if name == "shell":
        raise refusal(rule, name, "the shell is no tool; use forbid.exec or a rule on paths")
    if "/" in name:
        raise refusal(rule, name, "that is no tool's name; for a route, use forbid.request")
    if call := re.match(r"([\w-]+)\s*\(", name):
        raise refusal(rule, name, f"write {call[1]!r}, and put conditions on arguments in where=")
    if len(items := list_items(name)) > 1:
        raise refusal(rule, name, f"name one tool at a time, such as {items[0]!r}")
    if not re.fullmatch(r"[\w.-]+", name):
        raise refusal(rule, name, "give one tool's exact name, such as 'refund', and no pattern")


def decoded(value: Any) -> Any:
    """The mapping or list that `value` spells as JSON or as Python prints it, or else `value`.

    The results of an agent's own tools reach its model as text, which often holds data.
    """
    if text := _block_text(value):
        value = text
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        data = json.loads(value)
    except (ValueError, RecursionError):
        data = value
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            data = json.loads(json.dumps(ast.literal_eval(value[:_LONGEST_LITERAL].strip())))
    return decoded(data) if _block_text(data) else data


def _block_text(value: Any) -> str | None:
    """The text of a lone content block, in which MCP wraps a result."""
    block = value[0] if isinstance(value, list) and len(value) == 1 else value
    is_block = isinstance(block, Mapping) and block.get("type") == "text"
    if is_block and block.keys() <= {"type", "text", "annotations", "meta", "_meta"}:
        return str(block.get("text", ""))
    return None
