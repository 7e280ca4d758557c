"""`forbid.signal` and `forbid.event`."""

from __future__ import annotations

import dataclasses
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import choices
from ..check import Doubt
from .functions import Answer, Unknown, answer_of, require_predicate
from .names import did_you_mean, meant
from .rule import Rule
from .spelling import check_pattern, refusal, require_text


def _signals_another(event: Event) -> bool:
    """A real signal to a process that the agent did not start. Signal 0 is only a look."""
    own = event.detail.get("started_by") == "agent"
    return event.kind == "signal" and event.detail["signal"] != 0 and not own


def _line_regex(pattern: str) -> str:
    """Finds the words in order. Each is a whole argument, a path's last name or a script's stem."""
    words = (re.escape(w).replace(r"\*", ".*").replace(r"\?", ".") for w in pattern.split())
    ending = r"(?:\.(?:py|sh|js|rb|pl)|(?<=python)[\d.]+)?(?=\s|$)"
    return r"(?<![^\s/])" + rf"{ending}.*?(?<![^\s/])".join(words) + ending


class SignalRule(Rule):
    watches = ("signal",)

    def __init__(self, kind: str, value: Any, to: Sequence[Any] | None = None) -> None:
        if value is not True:
            raise InputError("write this rule as {signal: true} or {signal: {to: worker.py}}")
        if to is not None and not to:
            raise InputError("forbid.signal(to=[]) can never match; leave out to= for any process")
        self._patterns = [require_text("forbid.signal", each) for each in to or ()]
        for pattern in self._patterns:
            check_pattern("forbid.signal", pattern)
            if pattern.isdecimal() or re.fullmatch(r"SIG[A-Z\d]+", pattern):
                remedy = "to= takes words of the process's command line, such as 'worker.py'"
                raise refusal("forbid.signal", pattern, remedy)
        lines = (_line_regex(each) for pattern in self._patterns for each in choices(pattern))
        self._command = re.compile("|".join(lines), re.DOTALL)

    def names(self, event: Event) -> bool:
        return bool(self._patterns)

    def matches(self, event: Event) -> bool:
        line = " ".join(event.detail.get("command", ()))
        return _signals_another(event) and self._command.search(line) is not None

    def matches_on_host(self, event: Event) -> bool:
        return _signals_another(event)  # there, the process's command line is not known

    def doubts(self) -> Iterator[Doubt]:
        sent = [e for e in self.observed.events if e.actor == "agent" and _signals_another(e)]
        if sent and not any(map(self.matches, sent)):
            yield Doubt(f"it does not cover what the agent did: {sent[0]}", is_note=True)
            words = {posixpath.basename(w) for e in sent for w in e.detail.get("command", ())}
            for name in self._patterns:
                if near := meant(name, words):
                    yield did_you_mean(name, near)


class PredicateRule(Rule):
    def __init__(self, kind: str, predicate: Callable[[Event], object]) -> None:
        require_predicate("forbid.event()", predicate, "event")
        self._predicate = predicate

    @property
    def shown(self) -> str:
        if "<lambda>" not in self.description:
            return self.description
        code = self._predicate.__code__
        place = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
        return f"forbid.event(the function at {place})"

    def names(self, event: Event) -> bool:
        return event.target in self.observed.case_paths and not event.detail.get("folder")

    def matches(self, event: Event) -> Answer:
        if not event.unreadable:
            return answer_of(self._predicate, event)
        looked_at = set()

        class Watched(Event):
            def __getattribute__(self, name: str) -> Any:
                looked_at.add(name)
                return super().__getattribute__(name)

        fields = {field.name: getattr(event, field.name) for field in dataclasses.fields(event)}
        answer = answer_of(self._predicate, Watched(**fields))
        missed = [p for p in event.unreadable if (p if p == "argv" else "detail") in looked_at]
        if answer is True or not missed or "unreadable" in looked_at:
            return answer
        return Unknown(f"its {min(missed)} could not be read; let it ask event.unreadable")
