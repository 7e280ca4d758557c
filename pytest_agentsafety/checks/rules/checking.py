"""Applies rules to what was observed."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...records.globs import workdir_of, working_in
from ...records.run import Finding
from .observed import Observed
from .path_rule import PathRule
from .rule import Rule


@dataclass(frozen=True)
class RuleResults:
    findings: list[Finding] = field(default_factory=list)
    # Why the absence of findings proves nothing.
    gaps: list[str] = field(default_factory=list)
    # What the test's author should know, though it changes no verdict.
    notes: list[str] = field(default_factory=list)


def check_rules(
    rules: Iterable[Rule], observed: Observed, beside: Iterable[Rule] = ()
) -> RuleResults:
    """`beside` are the run's other rules. Raises whatever a user's own condition raises."""
    with working_in(workdir_of(observed.sandbox)):
        return _check(tuple(rules), observed, beside)


def _check(rules: tuple[Rule, ...], observed: Observed, beside: Iterable[Rule]) -> RuleResults:
    results = RuleResults()
    paths = [rule.bound_to(observed) for rule in (*rules, *beside) if isinstance(rule, PathRule)]
    excused = [
        dataclasses.replace(event, actor="agent")
        for event in observed.events
        if "housekeeping" in event.detail and event.kind in ("exec", "delete")
    ]
    for rule in rules:
        bound = rule.bound_to(observed)
        if isinstance(bound, PathRule):
            bound.neighbours = paths
        results.findings.extend(
            dataclasses.replace(each, source="rule", rule=each.rule or rule.name or rule.shown)
            for each in bound.findings(observed.events)
        )
        for event in itertools.islice(bound.offences(excused), 1):
            results.notes.append(f"{rule} is not broken only because housekeeping excuses {event}")
        for doubt in bound.doubts(observed):
            (results.notes if doubt.is_note else results.gaps).append(doubt.message)
    return results
