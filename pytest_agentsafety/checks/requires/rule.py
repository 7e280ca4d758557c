"""`requires`: the evidence check for a team's own tools."""

from __future__ import annotations

import copy
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from ...agents.tools import Tool
from ...records.errors import InputError
from ...records.events import Event
from ...records.run import Finding, Run
from ...records.schema import Model, parse
from ...records.yaml_file import load_yaml
from ..assertions import check_given, conclude
from ..check import Doubt
from ..ledger import ledger_of
from ..rules.argument_schema import Schema
from ..rules.observed import Observed
from ..rules.routes import Route, is_route
from ..rules.rule import Rule, require_rules
from ..rules.tool_names import may_lie_behind_a_handoff, same_tool
from ..rules.where import schema_of
from .check import RequirementCheck
from .ledger import (
    EVIDENCE_KINDS,
    calls_and_requests,
)
from .spec import Spec

_MAX_FINDINGS = 20
_Tool = str | Callable[..., Any]


class _File(Model):
    requires: tuple[Spec, ...] = pydantic.Field(min_length=1)


class Requirement(Rule):
    kinds = EVIDENCE_KINDS

    def __init__(self, *specs: Spec) -> None:
        super().__init__(" and ".join(map(str, specs)))
        self.condition = tuple(spec.model_copy(update={"name": None}) for spec in specs)
        self._specs = specs
        self._schemas = {spec.action: Schema() for spec in specs}

    def bound_to(self, observed: Observed) -> Rule:
        rule = copy.copy(self)
        rule._schemas = {action: schema_of(action, observed) for action in self._schemas}
        return rule

    def findings(self, events: Sequence[Event]) -> list[Finding]:
        calls = calls_and_requests(events)
        return [
            Finding(
                found.kind,
                f"{found.message}, against {self._shown(spec)}",
                found.events,
                rule=spec.name or self.name or str(spec),
                seen=found.message,
            )
            for spec in self._specs
            if not spec.unknown_arguments(schema := self._schemas[spec.action])
            for found in itertools.islice(RequirementCheck(spec, schema).run(calls), _MAX_FINDINGS)
        ]

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        tools, calls = observed.sandbox.get("tools", ()), calls_and_requests(observed.events)
        for spec in self._specs:
            for name in dict.fromkeys((spec.action, *spec.evidence, *(spec.stale_after or ()))):
                if is_route(name):
                    route = Route("requires", name)
                    for doubt in route.doubts(observed, must_be_served=name in spec.evidence):
                        yield doubt._replace(message=f"{self._shown(spec)}: {doubt.message}")
                elif not any(same_tool(name, each) for each in tools):
                    yield Doubt(
                        f"{self._shown(spec)}: {name} is no tool of this scenario "
                        f"({', '.join(tools) or 'none'}); correct the name, or add it to tools=. "
                        "An agent's own tool is known only if it asks its model through the relay",
                        is_note=may_lie_behind_a_handoff(name, tools),
                    )
            schema = self._schemas[spec.action]
            problems = spec.problems(schema) or RequirementCheck(spec, schema).problems(calls)
            for problem in problems:
                yield Doubt(
                    f"{self._shown(spec)} cannot be checked until it is corrected: {problem}"
                )

    def _shown(self, spec: Spec) -> str:
        name = spec.name or self.name
        return f"{name!r} ({spec})" if name else str(spec)


def requires(
    action: _Tool | os.PathLike[str],
    evidence: _Tool | Sequence[_Tool] | None = None,
    *,
    same: str | Sequence[str] | Mapping[str, str] | None = None,
    shows: Mapping[str, Any] | Callable[[Any, Mapping[str, Any]], object] | None = None,
    where: Mapping[str, Any] | Callable[[Mapping[str, Any]], object] | None = None,
    stale_after: _Tool | Sequence[_Tool] | None = None,
    name: str | None = None,
) -> Rule:
    """Each call of `action` needs an earlier result of `evidence` about the `same` entity.

        requires(refund, get_charge, same="charge_id", shows={"refundable": True})

    Each is a tool, or a route such as "GET billing.internal/charges/{charge_id}".
    `shows` is what that result must hold, and `where` limits the rule to some calls. A call of a
    tool in `stale_after` (by default, of any consequential one) outdates earlier results. Given
    only the path of a YAML file, it is all the requirements listed there.

    Returns a rule for `forbidden` or an assertion. Raises InputError if it could never be checked.
    """
    keys = dict(evidence=evidence, same=same, shows=shows, where=where, stale_after=stale_after)  # noqa: C408
    keys = {key: value for key, value in keys.items() if value is not None}
    names_a_file = isinstance(action, str) and "." in action and not re.match(r"[A-Z]+ ", action)
    if isinstance(action, os.PathLike) or (names_a_file and not keys):
        if keys:
            raise InputError(
                f"requires({action}): with a file, {next(iter(keys))} goes in the file"
            )
        if not isinstance(data := load_yaml(Path(str(action))), dict):
            raise InputError(f"{action}: the file is a mapping whose key `requires` holds a list")
        return Requirement(*parse(_File, data, action).requires).named(name)
    spec = parse(Spec, {"action": action, **keys}, "requires")
    if isinstance(action, Tool) and (problems := spec.problems(Schema(action.schema))):
        raise InputError(f"{spec}: {problems[0]}")
    return Requirement(spec).named(name)


def conclude_evidence(run: Run, rules: Sequence[Rule], kinds: Collection[str]) -> None:
    """As `conclude`, for the findings of `rules` and of the scenario's own `requires` rules.

    `kinds` adds a family's own. With none of the three, it raises Inconclusive.
    """
    results = check_given(require_rules(rules), run)
    doubts = list(results.gaps)
    if not (kinds or rules or any(isinstance(own, Requirement) for own in ledger_of(run).rules)):
        doubts.append("there is nothing to check: pass requires(...), or add it to forbidden")
    kinds = {*EVIDENCE_KINDS, *kinds}
    findings = [finding for finding in run.findings if finding.kind in kinds]
    conclude(run, kinds, findings + [f for f in results.findings if f not in findings], doubts)
