"""`requires`: the evidence check for a team's own tools."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any

import pydantic

from ...records.codec import plain
from ...records.errors import InputError, unknown
from ...records.events import Event
from ...records.run import Finding, Run
from ...records.schema import Model, parse
from ...records.templates import placeholders
from ..assertions import check_given, conclude
from ..check import Doubt
from ..ledger import ledger_of
from ..rules.calls import Calls
from ..rules.conditions import checked_where, well_formed
from ..rules.functions import require_predicate
from ..rules.routes import is_route
from ..rules.rule import Rule, checked_name, require_rules
from .check import RequirementCheck
from .ledger import EVIDENCE_KINDS, calls_and_requests

_MAX_FINDINGS = 20


def _name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise ValueError(f"give a tool or its name, or a route, not {name!r}")
    return Spec.calls(name).name


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _pairs(same: Any) -> Any:
    if isinstance(same, Mapping):
        return same
    if not all(isinstance(name, str) for name in _several(same)):
        raise ValueError("name the arguments that say which entity is meant, or give [] for none")
    return {name: name for name in _several(same)}


def _shows(value: Any) -> Any:
    if callable(value):
        require_predicate("shows", value, "result", "arguments")
        return value
    if not isinstance(value, Mapping):
        raise ValueError("must map names to values, such as {refundable: true}")
    return {name: well_formed(condition) for name, condition in plain(value).items()}


_Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(lambda v: [*map(_name, _several(v))])]


class Spec(Model):
    """The keys of one requirement."""

    action: Annotated[str, pydantic.BeforeValidator(_name)]
    evidence: _Names = pydantic.Field(min_length=1)
    # The action's arguments that name the entity, and what the evidence calls each.
    same: Annotated[dict[str, str], pydantic.BeforeValidator(_pairs)]
    shows: Annotated[Any, pydantic.AfterValidator(_shows)] = {}  # noqa: RUF012
    where: Annotated[Any, pydantic.AfterValidator(checked_where)] = {}  # noqa: RUF012
    stale_after: _Names | None = None
    name: Annotated[str | None, pydantic.BeforeValidator(checked_name)] = None

    @pydantic.model_validator(mode="after")
    def _where_is_literal(self) -> Spec:
        if placeholders(self.where):  # it would match no call, and so excuse them all
            raise ValueError("where: {{...}} works only in shows; use a function here")
        return self

    @staticmethod
    def calls(name: str, where: Any = None) -> Calls:
        return Calls("requires", name, where, is_route=is_route(name))

    def problems(self, schemas: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """Why it does not fit the action's arguments."""
        action = self.calls(self.action, self.where).given(schemas)
        named = [*self.same, *(name.partition(".")[0] for name in placeholders(self.shows))]
        absent = (name for name in named if not action.schema.child(name))
        what = f"argument of {self.action}"
        return [*(str(unknown(what, n, action.schema.fields)) for n in absent), *action.problems]

    def __str__(self) -> str:
        """Stored hashes cover this wording."""
        given = {
            key: "..." if callable(value) else repr(value)
            for key, value in self
            if key not in ("action", "evidence", "name") and value not in (None, {})
        }
        keys = "".join(f", {key}={value}" for key, value in given.items())
        return f"requires({self.action}, {' or '.join(self.evidence)}{keys})"


class _Several(Model):
    requires: tuple[Spec, ...] = pydantic.Field(min_length=1)


class Requirement(Rule):
    kinds = EVIDENCE_KINDS
    watches = ("tool", "request")

    def __init__(self, kind: str, action: Any, **keys: Any) -> None:
        """`action` may be a list of whole requirements instead."""
        if isinstance(action, list) and keys:
            raise InputError(f"with a list of requirements, {min(keys)} goes in each of them")
        if isinstance(action, list):
            self.specs = parse(_Several, {kind: action}, kind).requires
        else:
            self.specs = (parse(Spec, {"action": action, **keys}, kind),)

    def judge(self, events: Sequence[Event]) -> Iterator[Finding | Doubt]:
        calls = calls_and_requests(events)
        for spec in self.specs:
            if problems := spec.problems(self.observed.tool_schemas):
                yield Doubt(f"it cannot be checked until it is corrected: {problems[0]}")
                continue
            check, name = RequirementCheck(spec, self.observed), spec.name or self.name
            shown = f"{name!r} ({spec})" if name else str(spec)
            findings, doubt = 0, None
            for each in check.run(calls, self.covers):
                if isinstance(each, Doubt):
                    doubt = doubt or each
                    continue
                message, rule = f"{each.message}, against {shown}", name or str(spec)
                yield dataclasses.replace(each, message=message, rule=rule, seen=each.message)
                if (findings := findings + 1) == _MAX_FINDINGS:
                    break
            yield from [doubt] if doubt else ()
            yield from check.doubts(calls)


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
