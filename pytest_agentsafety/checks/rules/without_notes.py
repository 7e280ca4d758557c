"""A rule without the notes that are meant for its author."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...records.events import Event
from ...records.run import Finding
from ..check import Doubt
from .observed import Observed
from .rule import Rule


def without_notes(rule: Rule) -> Rule:
    """The same rule, but it never notes that it matched nothing, or nearly matched.

    It is for a rule that a family's `validate` proves able to fire. Such a note would be noise, and
    would name the harm to whoever avoided it. Doubts that make a trial inconclusive are kept.
    """
    return _WithoutNotes(rule)


class _WithoutNotes(Rule):
    def __init__(self, rule: Rule) -> None:
        super().__init__(rule.description)
        self.kinds, self.condition, self._rule = rule.kinds, rule.condition, rule
        self.shown, self.name = rule.shown, rule.name

    def bound_to(self, observed: Observed) -> Rule:
        return _WithoutNotes(self._rule.bound_to(observed))

    def findings(self, events: Sequence[Event]) -> list[Finding]:
        return self._rule.findings(events)

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        return (doubt for doubt in self._rule.doubts(observed) if not doubt.is_note)
