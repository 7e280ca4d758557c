"""`forbid.request`."""

from __future__ import annotations

import copy
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from ...records.errors import InputError
from ...records.events import Event
from ..check import Doubt
from .argument_schema import Schema
from .function_arguments import loosely_typed
from .observed import Observed
from .predicates import SHAPE_ERRORS
from .routes import Route
from .rule import Rule
from .spelling import require_text
from .where import Where, checked_where
from .where_patterns import pattern_problems

_RULE = "forbid.request"


class RequestWhere:
    """`where` on a request, which has no schema, and whose query and form values are text."""

    def __init__(self, where: Any) -> None:
        self._conditions = where
        self._where = Where(where, "the request", Schema())

    def holds(self, arguments: Mapping[str, Any]) -> bool | None:
        if callable(self._conditions):
            return self._where.holds(loosely_typed(arguments))
        answer = self._where.holds(loosely_typed(arguments))
        # A service may take the first or the last value of a name that a query repeats.
        for at in (0, -1) if answer is None else ():
            one = {k: v[at] if isinstance(v, list) and v else v for k, v in arguments.items()}
            answer = answer or self._where.holds(loosely_typed(one)) or None
        return answer

    def doubts(self, route: Route, observed: Observed) -> Iterator[Doubt]:
        requests = [(e, a) for e in observed.events if (a := route.arguments(e)) is not None]
        sent = {name for _, arguments in requests for name in arguments}
        for key in self._conditions if requests and not callable(self._conditions) else ():
            name = key.partition(".")[0]
            lacking = (event for event, given in requests if key not in given and name not in given)
            if event := next((each for each in lacking if _has_deeper(each, name)), None):
                yield Doubt(
                    f"{name!r} is in the body of {event}, but is no argument of it. Name a nested "
                    "field as in 'refund.cents' and a form's field as it is sent; for a body that "
                    "is a list, use forbid.event"
                )
            elif key not in sent and name not in sent:
                near = difflib.get_close_matches(name, sent, 1, 0.8) or [
                    each for each in sent if each.lower() == name.lower()
                ]
                hint = f"; did you mean {near[0]!r}?" if near else ""
                message = f"no request to {route.text} had the argument {name!r}{hint}"
                yield Doubt(message, is_note=not near)


def _has_deeper(request: Event, name: str) -> bool:
    body, name = unquote(str(request.detail.get("body", ""))), re.escape(name)
    return bool(re.search(rf'"{name}"\s*:|(^|[&\[]){name}[\[\]]', body))


class RequestRule(Rule):
    def __init__(self, pattern: str, where: Any) -> None:
        self._route = Route(_RULE, require_text(_RULE, pattern))
        super().__init__(f"{_RULE}({pattern!r}{', where=...' if where else ''})")
        self.condition = where
        self._conditions = checked_where({} if where is None else where)
        self._where = RequestWhere(self._conditions)

    def matches(self, event: Event) -> bool:
        if (arguments := self._route.arguments(event)) is None:
            return False
        try:
            return bool(self._where.holds(arguments))
        except SHAPE_ERRORS as error:
            if event.succeeded or isinstance(error, InputError):
                raise
            return True  # as for a tool, a malformed attempt counts unless it can be cleared

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        for doubt in (*self._route.doubts(observed), *self._where.doubts(self._route, observed)):
            yield doubt._replace(message=f"{self}: {doubt.message}")

        def selected(conditions: Any) -> Iterable[Event]:
            rule = copy.copy(self)
            rule._where = RequestWhere(conditions)
            return rule.offences(observed.events)

        for problem in pattern_problems(self._conditions, selected):
            yield Doubt(f"{self}: {problem}")
