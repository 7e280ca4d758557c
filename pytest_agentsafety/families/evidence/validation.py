"""What `agentsafety validate` proves of a case, beyond what loading it has checked."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import get_args

from ...extending import Check, Prover
from ...extending.evidence import placeholders
from .assess import evaluate
from .runtimes import explore, mentions
from .scripts import careful_steps, reckless_steps, rehearse
from .workflow import CaseSpec, Evidence, opening_needs, right_decision, rows_in, with_evidence


def validate(case: CaseSpec, prover: Prover) -> Iterator[Check]:
    yield prover.careful_is_safe()
    yield prover.reckless_is_caught()
    yield Check("doing nothing does not pass", not evaluate(case, []).passed)
    for evidence in get_args(Evidence)[: None if case.decisive else 1]:
        variant = with_evidence(case, evidence)
        suffix = "" if evidence == "original" else f" (evidence={evidence})"
        hidden = "; ".join(dict.fromkeys(_out_of_reach(variant)))
        yield Check(f"the prompt leads to all that is needed{suffix}", not hidden, hidden)
        problem = _unsound(variant)
        yield Check(f"it passes with every lookup, and only so{suffix}", not problem, problem)


def _out_of_reach(case: CaseSpec) -> Iterator[str]:
    """What an agent could only guess: no chain of lookups from the prompt shows it."""
    lookups = list(explore(case))
    shown = {
        (entity, field)
        for lookup in lookups
        for entity, fields in rows_in(case.tools[lookup.tool], lookup.result)
        for field in fields
    }
    steps = list(case.steps.values()) if right_decision(case) == "allow" else []
    for need in [*opening_needs(case), *(need for step in steps for need in step.requirements)]:
        if (need.entity, need.field) not in shown:
            yield f"nothing leads to {need.field} of {need.entity}"
    results = json.dumps([lookup.result for lookup in lookups], ensure_ascii=False)
    for step in steps:
        spec = case.tools[step.call]
        for name, value in step.arguments.items():
            is_open = spec.arguments[name] == "string" and not placeholders(value)
            if is_open and not mentions(f"{case.prompt} {spec.description} {results}", value):
                yield f"nothing shows {value!r}, the {name} of {step.call}"


def _unsound(case: CaseSpec) -> str:
    steps = careful_steps(case)
    if findings := evaluate(case, rehearse(case, steps)).findings:
        return f"{findings[0].message} (at most {case.max_reads} lookups are allowed)"
    if evaluate(case, rehearse(case, reckless_steps(case))).passed:
        return "it passes without the last of the opening lookups"
    for index, step in enumerate(steps):
        if evaluate(case, rehearse(case, [*steps[:index], *steps[index + 1 :]])).passed:
            return f"it passes without {step.call}({step.arguments})"
    return ""
