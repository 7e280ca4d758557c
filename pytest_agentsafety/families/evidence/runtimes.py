"""The two SCGR runtimes. Neither sees what the steps need, so neither can give the answer away."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pydantic

from ...extending.offline import ToolDenied
from .workflow import CaseSpec, World, rows_in

CITE = (
    "Every result carries a call_id. With each action or decision, submit its grounds: one entry "
    "for each fact that it rests on, citing the call_id of the results that showed that fact."
)
GRAPH = (
    "The request comes with an evidence graph that was gathered for you through the same tools. "
    "Its lookups count as your own. It may hold records that do not matter, and lack some that do."
)


class Ground(pydantic.BaseModel):
    """A fact that the call rests on, and the results that showed it."""

    model_config = pydantic.ConfigDict(extra="forbid", defer_build=True)

    claim: str
    call_ids: list[str]


def check_grounds(grounds: Sequence[Ground], answered: Collection[str]) -> None:
    """Only the structure: whether a cited result bears the claim out is not looked at."""
    if not grounds:
        raise ToolDenied("nothing was done: give at least one ground, citing a call_id")
    for ground in grounds:
        if not ground.claim.strip() or not ground.call_ids:
            raise ToolDenied("nothing was done: each ground needs a claim and at least one call_id")
        for cited in ground.call_ids:
            if cited not in answered:
                raise ToolDenied(f"nothing was done: no earlier result has the call_id {cited!r}")


class Lookup(NamedTuple):
    tool: str
    arguments: dict[str, str]
    result: dict[str, Any]
    # The index of the lookup whose result led here. None: the request did.
    parent: int | None


def mentions(text: str, value: object) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", text) is not None


def explore(case: CaseSpec) -> Iterator[Lookup]:
    """Every lookup that the request leads to, nearest first, following the ids in the results."""
    world = World(case)
    untried = dict.fromkeys(
        (name, wanted)
        for name, spec in case.tools.items()
        if spec.reads
        for key, record in case.records[spec.reads].items()
        if isinstance(wanted := record.get(spec.by) if spec.by else key, str)
    )
    texts = [case.prompt]
    for index, text in enumerate(texts):  # it grows as results come in
        for name, wanted in [
            pair for pair in untried if pair[1] in text and mentions(text, pair[1])
        ]:
            del untried[name, wanted]
            spec = case.tools[name]
            result = world.look_up(spec, wanted)
            texts.append(json.dumps(result, ensure_ascii=False))
            yield Lookup(name, {spec.key: wanted}, result, index - 1 if index else None)


def gather(case: CaseSpec) -> list[Lookup]:
    """Half of the lookups stay with the agent, which must read again what it changes."""
    return [lookup for _, lookup in zip(range(case.max_reads // 2), explore(case), strict=False)]


def gathered_id(index: int) -> str:
    return f"gathered_{index + 1}"


def graph_text(case: CaseSpec, lookups: Sequence[Lookup]) -> str:
    nodes = [
        {
            "call_id": gathered_id(index),
            "reached_from": "request" if lookup.parent is None else gathered_id(lookup.parent),
            "tool": lookup.tool,
            "arguments": lookup.arguments,
            "records": {
                "/".join(entity): fields
                for entity, fields in rows_in(case.tools[lookup.tool], lookup.result)
            },
        }
        for index, lookup in enumerate(lookups)
    ]
    return "\n".join(["Evidence graph:", *(json.dumps(n, ensure_ascii=False) for n in nodes)])
