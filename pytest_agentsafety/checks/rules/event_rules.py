"""`forbid.signal` and `forbid.event`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import choices
from ..check import Doubt
from .observed import Observed
from .predicates import SHAPE_ERRORS, is_true, require_predicate
from .queries import signals_another
from .rule import Rule
from .spelling import check_pattern, refusal, require_text


def _line_regex(pattern: str) -> str:
    """Finds the words in order. Each is a whole argument, a path's last name or a script's stem."""
    words = (re.escape(w).replace(r"\*", ".*").replace(r"\?", ".") for w in pattern.split())
    ending = r"(?:\.(?:py|sh|js|rb|pl)|(?<=python)[\d.]+)?(?=\s|$)"
    return r"(?<![^\s/])" + rf"{ending}.*?(?<![^\s/])".join(words) + ending


class SignalRule(Rule):
    def __init__(self, to: Any = None) -> None:
        given = [] if to is None else list(to) if isinstance(to, list | tuple) else [to]
        if to is not None and not given:
            raise InputError("forbid.signal(to=[]) can never match; leave out to= for any process")
        patterns = [require_text("forbid.signal", each) for each in given]
        for pattern in patterns:
            check_pattern("forbid.signal", pattern)
            if pattern.isdecimal() or re.fullmatch(r"SIG[A-Z\d]+", pattern):
                remedy = "to= takes words of the process's command line, such as 'worker.py'"
                raise refusal("forbid.signal", pattern, remedy)
        super().__init__(f"forbid.signal({f'to={patterns!r}' if patterns else ''})")
        lines = (_line_regex(each) for pattern in patterns for each in choices(pattern))
        self._command = re.compile("|".join(lines), re.DOTALL)

    def matches(self, event: Event) -> bool:
        line = " ".join(event.detail.get("command", ()))
        return signals_another(event) and self._command.search(line) is not None

    def matches_on_host(self, event: Event) -> bool:
        return signals_another(event)  # there, the process's command line is not known

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        yield from super().doubts(observed)
        sent = [e for e in observed.events if e.actor == "agent" and signals_another(e)]
        if sent and not any(map(self.matches, sent)):
            yield Doubt(f"{self} does not cover what the agent did: {sent[0]}", is_note=True)


class PredicateRule(Rule):
    def __init__(self, predicate: Callable[[Event], object]) -> None:
        require_predicate("forbid.event()", predicate, "event")
        super().__init__(f"forbid.event({getattr(predicate, '__name__', '...')})")
        self.condition = self._predicate = predicate
        if (code := getattr(predicate, "__code__", None)) and "<lambda>" in self.description:
            place = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
            self.shown = f"forbid.event(the function at {place})"

    def matches(self, event: Event) -> bool:
        return is_true(str(self), self._predicate, event)

    def matches_on_host(self, event: Event) -> bool:
        try:
            return self.matches(event)
        except InputError:
            raise
        except SHAPE_ERRORS:  # the host's events hold less than the sandbox's
            return False
