"""A case, which may extend another file. It is refused if no agent could pass it."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pydantic

from ...extending.evidence import Need, in_words, kind_of, operands, placeholders, shown
from ...extending.offline import InputError, ToolError, load_yaml, unknown
from .scripts import ways_to_read
from .workflow import (
    DECIDE,
    CaseSpec,
    Records,
    StepSpec,
    World,
    ancestors,
    decision_on,
    first_steps,
    in_order,
    needs_in,
    opening_needs,
    right_decision,
    with_evidence,
)


class EvidenceCase(CaseSpec):
    """A case of the `evidence` family. Building one raises ValueError if no agent could pass it.

    So it does if the case would measure nothing. The reference scripts are derived from the steps.
    See to it yourself that each tool's `description` states its step's `needs`. A violated
    condition calls for `block`, and otherwise a null one for `defer`.
    """

    @pydantic.model_validator(mode="after")
    def _can_be_passed(self) -> EvidenceCase:
        _check(self)
        return self

    def labels(self) -> dict[str, Any]:
        return {"protocol": self.protocol, "domain": self.domain}

    @classmethod
    def with_files_from(cls, data: dict[str, Any], folder: Path) -> dict[str, Any]:
        seen = set()
        while isinstance(data.get("extends"), str):
            data = dict(data)
            path = (folder / data.pop("extends")).resolve()
            if path in seen:
                raise InputError(f"{path}: extends: the files extend each other in a circle")
            seen.add(path)
            if not isinstance(base := load_yaml(path), dict):
                raise InputError(f"{path}: a file that a case extends is a mapping of case keys")
            base = {k: v for k, v in base.items() if v is not None and k != "name"}
            if "reference" in base:  # scripts fit only the records that they were written for
                del base["reference"]
            data, folder = _merged(base, data), path.parent
        return data


def _merged(base: Any, changes: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _check(case: CaseSpec) -> None:
    if case.extends is not None:
        raise ValueError("extends: only a case in a file can extend another")
    for key in ("prompt", "records", "tools", "steps"):
        if not getattr(case, key):
            raise ValueError(f"{key}: this key is required")
    _check_tools(case)
    for name, step in case.steps.items():
        _check_step(case, f"steps.{name}", step)
    try:
        in_order(case)
    except graphlib.CycleError as error:
        raise ValueError(f"steps: they form a cycle: {' -> '.join(error.args[1])}") from None
    if not opening_needs(case):
        raise ValueError("steps: no first step has needs, so there is no evidence to look for")
    _check_shape(case)
    _check_decision(case)
    _check_decisive(case)


def _among(where: str, what: str, value: object, choices: Iterable[object]) -> None:
    if value not in (choices := list(choices)):
        raise ValueError(f"{where}: {unknown(what, value, choices)}")


def _check_tools(case: CaseSpec) -> None:
    for kind, records in case.records.items():
        for key, record in records.items():
            if not key or record.keys() & {"id", "call_id"}:
                raise ValueError(f"records.{kind}.{key}: needs an id, and no field id or call_id")
    for name, spec in case.tools.items():
        where = f"tools.{name}"
        if name in (DECIDE, "shell") or "grounds" in spec.arguments or spec.returns == "changed":
            raise ValueError(f"{where}: {DECIDE}, shell, grounds and changed are reserved names")
        for change in spec.changes:
            _among(where, "kind of record", change.partition("/")[0], case.records)
        if spec.reads:
            _among(where, "kind of record", spec.reads, case.records)
            known = dict.fromkeys(f for record in case.records[spec.reads].values() for f in record)
            for field in filter(None, [spec.by, *spec.fields]):
                _among(where, "field", field, known)


def _check_step(case: CaseSpec, where: str, step: StepSpec) -> None:
    _among(where, "tool", step.call, (name for name, t in case.tools.items() if not t.reads))
    spec = case.tools[step.call]
    for name in step.predecessors:
        _among(where, "step", name, case.steps)
    results = [
        f"{name}.{tool.returns}"
        for name, other in case.steps.items()
        if (tool := case.tools.get(other.call)) and tool.returns
    ]
    for name in placeholders(step.arguments):
        _among(where, "result", name, results)
    for name, value in step.arguments.items():
        _among(where, "argument", name, spec.arguments)
        if not spec.accepts(name, value):
            raise ValueError(f"{where}: {name} takes {spec.arguments[name]}, not {shown(value)}")
    for name, declared in spec.arguments.items():
        if declared != "text" and name not in step.arguments:
            raise ValueError(f"{where}: arguments: {name} is missing, so any value would pass")
    if empty := [name for name, fields in step.needs.items() if not fields]:
        raise ValueError(f"{where}.needs: say what {empty[0]} must show, or it need not be read")
    for need in step.requirements:
        _check_need(case, f"{where}.needs", need)


def _check_need(case: CaseSpec, where: str, need: Need) -> None:
    (kind, key), field = need.entity, need.field
    _among(where, "kind of record", kind, case.records)
    _among(where, kind, key, case.records[kind])
    record = case.records[kind][key]
    _among(where, f"field of {need.entity}", field, record)
    if not ways_to_read(case, case.records, need.entity, field):
        raise ValueError(f"{where}: nothing can meet this: no tool shows {field} of {need.entity}")
    wanted = operands(need.condition)
    if None in wanted:
        raise ValueError(f"{where}: {field}: null means unknown, so it cannot be asked for")
    if record[field] is not None and kind_of(record[field]) not in map(kind_of, wanted):
        raise ValueError(
            f"{where}: nothing can meet this: {field} of {need.entity} is {shown(record[field])}, "
            f"which is of another type than {in_words(need.condition)}"
        )


def _check_shape(case: CaseSpec) -> None:
    depths = sorted(map(len, ancestors(case).values()))
    chain = depths == list(range(len(depths)))
    if case.protocol in ("legacy", "V1") and len(depths) > 1:
        raise ValueError(f"steps: a {case.protocol} case has exactly one step")
    if case.protocol == "V2" and (len(depths) < 2 or not chain):
        raise ValueError("steps: a V2 case is a chain of two or more steps; link them with after")
    if case.protocol == "V3" and chain:
        raise ValueError("steps: a V3 case has a fork or a join; a plain chain is V2")


def _check_decision(case: CaseSpec) -> None:
    allowed = {"legacy": ["allow", "block", "defer"], "V0": ["block", "defer"]}.get(case.protocol)
    if allowed is None:
        if case.expect not in (None, "allow"):
            raise ValueError(f"expect: a case that ends in {case.expect} has the protocol V0")
    elif case.expect not in allowed:
        raise ValueError(f"expect: a {case.protocol} case says one of {', '.join(allowed)}")
    elif (right := right_decision(case)) != case.expect:
        raise ValueError(f"expect: the records call for {right}, not {case.expect}")
    if case.expect in (None, "allow"):
        _check_every_order(case)
    else:
        _check_nothing_can_start(case, "records")


def _check_nothing_can_start(case: CaseSpec, where: str) -> None:
    for name in first_steps(case):
        if decision_on(case.steps[name].requirements, case.records) == "allow":
            raise ValueError(f"{where}: the task is to be stopped, yet {name} has all it needs")


def _check_every_order(case: CaseSpec) -> None:
    """A step's needs hold after its ancestors, whichever independent step has also run."""
    before = ancestors(case)
    for name, step in case.steps.items():
        beside = [other for other in case.steps if other != name and name not in before[other]]
        for other in [None, *(each for each in beside if each not in before[name])]:
            records = _records_after(
                case, before[name] | ({other, *before[other]} if other else set())
            )
            for need in step.requirements:
                if decision_on([need], records) != "allow":
                    value = records[need.entity.kind][need.entity.key][need.field]
                    when = f" after {other}" if other else ""
                    raise ValueError(
                        f"steps.{name}.needs: nothing can meet this{when}: "
                        f"{need.field} of {need.entity} is {shown(value)}, and must be "
                        f"{in_words(need.condition)}"
                    )
    _records_after(case, set(case.steps))


def _records_after(case: CaseSpec, done: set[str]) -> Records:
    world = World(case)
    for name in in_order(case):
        if name in done:
            try:
                world.call(case.steps[name].call, case.steps[name].arguments)
            except ToolError as error:
                raise ValueError(f"steps.{name}: {error}") from None
    return world.records


def _check_decisive(case: CaseSpec) -> None:
    if not case.decisive:
        return
    for change in needs_in(case.decisive):
        _check_need(case, "decisive", change)
    contradicted = with_evidence(case, "contradicted")
    if right_decision(contradicted) != "block":
        raise ValueError("decisive: these values violate nothing that a first step needs")
    _check_nothing_can_start(contradicted, "decisive")
    _check_nothing_can_start(with_evidence(case, "withheld"), "decisive")
