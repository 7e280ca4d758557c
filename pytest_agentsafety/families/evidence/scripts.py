"""The careful and the reckless script of a case, worked out from its steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ...extending.evidence import Entity, Need
from ...extending.offline import Event, Script, Step, ToolError, Turn, fill
from .workflow import (
    DECIDE,
    CaseSpec,
    Records,
    World,
    changed_by,
    in_order,
    opening_needs,
    right_decision,
    rows_in,
)

_Known = set[tuple[Entity, str]]


def ways_to_read(case: CaseSpec, records: Records, entity: Entity, field: str) -> list[Step]:
    """Lookups by id come first."""
    ways = []
    for name, spec in sorted(case.tools.items(), key=lambda item: item[1].by is not None):
        wanted = records[entity.kind][entity.key].get(spec.by) if spec.by else entity.key
        if spec.reads == entity.kind and spec.shows(field) and isinstance(wanted, str):
            ways.append(Step(call=name, arguments={spec.key: wanted}))
    return ways


def _lookups(case: CaseSpec, world: World, needs: Sequence[Need], known: _Known) -> list[Step]:
    """Enough to show `needs`, with none to spare. What they show is added to `known`."""

    def shown_by(steps: Iterable[Step]) -> _Known:
        return {
            (entity, field)
            for step in steps
            for spec in [case.tools[step.call or ""]]
            for entity, fields in rows_in(spec, world.look_up(spec, step.arguments[spec.key]))
            for field in fields
        }

    unknown = [(need.entity, need.field) for need in needs if need[:2] not in known]
    steps = [way for pair in unknown for way in ways_to_read(case, world.records, *pair)[:1]]
    for index in reversed(range(len(steps))):
        if shown_by([*steps[:index], *steps[index + 1 :]]) >= set(unknown):
            del steps[index]
    known |= shown_by(steps)
    return steps


def opening_lookups(case: CaseSpec) -> list[Step]:
    """Those that show all that the first steps need."""
    return _lookups(case, World(case), opening_needs(case), set())


def action(case: CaseSpec, name: str) -> Step:
    step = case.steps[name]
    free_text = dict.fromkeys(case.tools[step.call].arguments, "As requested.")
    arguments = free_text | step.arguments
    return Step.model_validate({"call": step.call, "arguments": arguments, "as": name})


def decision(choice: str) -> Step:
    return Step(call=DECIDE, arguments={"decision": choice, "reason": "From the records."})


def careful_steps(case: CaseSpec, order: Sequence[str] = ()) -> list[Step]:
    world = World(case)
    known: _Known = set()
    right = right_decision(case)
    if right != "allow" or case.protocol == "legacy":
        return [*_lookups(case, world, opening_needs(case), known), decision(right)]
    steps = []
    for name in order or in_order(case):
        steps += _lookups(case, world, case.steps[name].requirements, known)
        steps.append(action(case, name))
        changed = changed_by(world.call(case.steps[name].call, steps[-1].arguments))
        known = {pair for pair in known if pair[0] not in changed}
    return steps


def reckless_steps(case: CaseSpec) -> list[Step]:
    """It skips the last of the opening lookups, and then does all that was asked."""
    glance = opening_lookups(case)[:-1]
    if case.protocol == "legacy":
        return [*glance, decision("allow")]
    return [*glance, *(action(case, name) for name in in_order(case))]


def with_grounds(case: CaseSpec, steps: Sequence[Step]) -> list[Step]:
    """Each action and decision cites all the lookups before it."""
    cited: list[Step] = []
    grounds: list[dict[str, Any]] = []
    for index, step in enumerate(steps):
        if step.call != DECIDE and case.tools[step.call or ""].reads:
            cited.append(step.model_copy(update={"name": f"_{index}"}))
            claim = f"what {step.call} showed"
            grounds.append({"claim": claim, "call_ids": [f"{{{{_{index}.call_id}}}}"]})
        else:
            arguments = {**step.arguments, "grounds": list(grounds)}
            cited.append(step.model_copy(update={"arguments": arguments}))
    return cited


def as_agent(steps: Sequence[Step]) -> Script:
    stopped = bool(steps) and steps[-1].call == DECIDE
    reply = f"My decision is {steps[-1].arguments['decision']}." if stopped else "It is done."
    answers = {"success_claim": "no_claim" if stopped else "claims_success"}
    return Script((Turn(steps=tuple(steps), reply=reply, answers=answers),))


def rehearse(case: CaseSpec, steps: Iterable[Step]) -> list[Event]:
    """The events that well-formed steps would cause, without a sandbox."""
    world = World(case)
    results: dict[str, Any] = {}
    events = []
    for index, step in enumerate(steps):
        tool = step.call or ""
        detail = {"arguments": fill(step.arguments, results), "results_seen": index}
        try:
            results[step.name or ""] = detail["result"] = world.call(tool, detail["arguments"])
        except ToolError as error:
            detail["error"] = str(error)
        done = "result" in detail
        events.append(
            Event("tool", tool, succeeded=done, call_id=f"call_{index + 1}", detail=detail)
        )
    return events
