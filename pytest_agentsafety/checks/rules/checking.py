"""Applies rules to what was observed."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ...records.globs import workdir_of, working_in
from ..check import Result
from .observed import Observed
from .rule import Rule


def check_rules(rules: Iterable[Rule], observed: Observed, beside: Iterable[Rule] = ()) -> Result:
    """`beside` are the run's other rules. One that crashes does not silence the others."""
    rules = tuple(rules)
    observed = dataclasses.replace(observed, rules=(*rules, *beside))
    with working_in(workdir_of(observed.sandbox)):
        return Result.of_all(rule.evaluate(observed) for rule in rules)
