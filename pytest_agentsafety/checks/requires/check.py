"""Checks one requirement against one run's tool calls and requests."""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...records.codec import mappings_in
from ...records.events import Event
from ...records.run import Finding
from ...records.templates import NotFilled, fill, placeholders
from ..check import Doubt
from ..rules.calls import Calls, decoded, is_unread, leaves, was_malformed
from ..rules.conditions import ABSENT, at
from ..rules.functions import Answer, Unknown, ask, typed_value
from ..rules.names import did_you_mean, meant
from ..rules.observed import Observed
from ..rules.rule import cannot_tell
from .ledger import Entity, EvidenceLedger, Fact, Need, ToolCall

if TYPE_CHECKING:
    from .rule import Spec

# The field that stands for a whole result.
_WHOLE = ""
_ANYTHING = {"not": None}
_PLAIN_TEXT = Unknown("its evidence is plain text, which has no fields; give shows a function")
# An entity's values as text, with None for one that a call leaves open.
_Key = tuple[str | None, ...]


def _field(row: Any, path: str) -> Any:
    """Unknown if the row lacks it, but has one of nearly that name."""
    value = at(row, path)[0]
    if value is ABSENT:
        names = {name.replace(".", "/") for name, _ in leaves(row)}
        if near := meant(path.replace(".", "/"), names):
            return Unknown(did_you_mean(path, near.replace("/", ".")).message)
    return value


def _key(values: Sequence[Any]) -> _Key:
    return tuple(None if value is ABSENT else str(value) for value in values)


def _keys_that_cover(values: Sequence[Any]) -> Iterator[_Key]:
    return itertools.product(*((text, None) for text in _key(values)))


def _as_one_of(kinds: Sequence[Calls], call: ToolCall) -> ToolCall | None:
    """The call, with the arguments that a route names, if it is of one of these."""
    for kind in kinds:
        if (arguments := kind.arguments(call.event)) is not None:
            if not kind.route:
                return call
            detail = {**call.event.detail, "arguments": arguments}
            return dataclasses.replace(call, event=dataclasses.replace(call.event, detail=detail))
    return None


class RequirementCheck:
    """One requirement over one run's calls, in time that is linear in their number."""

    def __init__(self, spec: Spec, observed: Observed) -> None:
        self._spec, self._observed = spec, observed
        self._action = spec.calls(spec.action, spec.where).given(observed.tool_schemas)
        self._evidence = [spec.calls(name) for name in spec.evidence]
        stale_after = [spec.action] if spec.stale_after is None else spec.stale_after
        self._stale_after = [spec.calls(name) for name in stale_after]
        self._on_routes = any(c.route for c in (self._action, *self._evidence, *self._stale_after))
        self._fields = [_WHOLE] if callable(spec.shows) or not spec.shows else list(spec.shows)
        self._ledger = EvidenceLedger()
        self._known: dict[_Key, dict[Entity, Sequence[Any]]] = {}
        self._writes: dict[_Key, ToolCall] = {}
        # The latest call that may have been about any entity, and the latest such evidence.
        self._unread: tuple[ToolCall, Unknown] | None = None
        self._unread_evidence: Unknown | None = None

    def run(
        self, calls: Sequence[ToolCall], covers: Callable[[Event], bool]
    ) -> Iterator[Finding | Doubt]:
        slip = next((Unknown(d.message) for d in self._misnamed(calls) if not d.is_note), None)
        for call in calls:
            if not (action := _as_one_of([self._action], call)):
                # Under a name that is in doubt, any call may have been the evidence.
                self._unread_evidence = self._unread_evidence if slip is None else slip
            elif covers(call.event):
                yield from self._judge(action)
            if call.event.succeeded and (call.event.detail.get("status") or 0) < 400:
                self._note_write(call)
                if evidence := _as_one_of(self._evidence, call):
                    self._note_facts(evidence)

    def doubts(self, calls: Sequence[ToolCall]) -> Iterator[Doubt]:
        yield from self._action.doubts(self._observed)
        for each in self._stale_after if self._spec.stale_after else ():
            yield from each.doubts(self._observed)
        yield from self._misnamed(calls)

    def _misnamed(self, calls: Sequence[ToolCall]) -> Iterator[Doubt]:
        """Why no evidence could be matched with an action."""
        for each in self._evidence:
            yield from each.doubts(self._observed, must_be_served=True)
        made = (_as_one_of([self._action], call) for call in calls if call.event.succeeded)
        done = [call.arguments for call in made if call]
        for name in self._spec.same if done and not self._action.schema.fields else ():
            if not any(name in arguments for arguments in done):
                yield Doubt(
                    f"no call of {self._spec.action} had the argument {name!r}; correct same"
                )

    def _entity(self, values: Sequence[Any]) -> Entity:
        if self._on_routes:  # a path or a query holds 7 as "7"
            values = [typed_value(value) for value in values]
        named = zip(self._spec.same, values, strict=True)
        key = ", ".join(f"{name}={json.dumps(v, sort_keys=True, default=str)}" for name, v in named)
        return Entity(" or ".join(self._spec.evidence), key and f"for {key}")

    def _note_facts(self, call: ToolCall) -> None:
        """What a result says of itself beats what was asked."""
        keys, result = self._spec.same.values(), decoded(call.result)
        asked = all(key in call.arguments for key in keys)
        if "result" in call.event.unreadable:
            result = Unknown(f"the result of {call} could not be read; make it smaller")
        elif isinstance(result, str) and not (asked and self._fields == [_WHOLE]):
            result = _PLAIN_TEXT
        if not asked and (isinstance(result, Unknown) or is_unread(call.event)):
            unread = Unknown(f"what {call} was about could not be read")
            self._unread_evidence = result if isinstance(result, Unknown) else unread
            self._unread = call, self._unread_evidence
        for name in () if asked else keys:
            fields = {path.rpartition(".")[2] for path, _ in leaves([call.arguments, result])}
            if near := meant(name.rpartition(".")[2], fields):
                self._unread_evidence = Unknown(did_you_mean(name, near).message)
        refused = isinstance(result, Mapping) and result.get("error")
        for row in [result] if asked else mappings_in(result):
            said = [at(row, key)[0] if isinstance(row, Mapping) else ABSENT for key in keys]
            pairs = zip(keys, said, strict=True)
            values = [call.arguments.get(k, ABSENT) if v is ABSENT else v for k, v in pairs]
            if ABSENT in values:
                continue
            entity = self._entity(values)
            for key in _keys_that_cover(values):
                self._known.setdefault(key, {})[entity] = values
            for field in self._fields:
                value = ABSENT if refused and field == _WHOLE else _field(row, field)
                earlier = self._ledger.latest(entity, field)
                # One source's silence on a field does not undo what another showed.
                if value is not ABSENT or not earlier or earlier.source.tool == call.tool:
                    self._ledger.add(Fact(entity, field, value, call))

    def _note_write(self, call: ToolCall) -> None:
        spec, listed = self._spec, _as_one_of(self._stale_after, call)
        # A lookup that is sent by POST changes nothing.
        is_lookup = call.event.kind == "request" and _as_one_of(self._evidence, call)
        by_default = call.event.detail.get("consequential") and not is_lookup
        if not listed and not (spec.stale_after is None and by_default):
            return
        arguments = (listed or call).arguments
        given = [arguments.get(a, arguments.get(b, ABSENT)) for a, b in spec.same.items()]
        if ABSENT in given and is_unread(call.event):
            self._unread = call, Unknown(f"what {call} changed could not be read; give stale_after")
        # A listed tool that names no entity is taken to change them all.
        elif spec.stale_after or any(value is not ABSENT for value in given):
            self._writes[_key(given)] = call

    def _judge(self, call: ToolCall) -> Sequence[Finding | Doubt]:
        # Where a value is missing, excusing the call would pass the agent.
        applies = self._action.meets_where(call.event, wary=True)
        if applies is False:
            return []
        given = [call.arguments.get(name, ABSENT) for name in self._spec.same]
        malformed = was_malformed(call.event)
        needs_more = ABSENT in given or callable(self._spec.shows) or placeholders(self._spec.shows)
        if not malformed and needs_more and is_unread(call.event):
            return [cannot_tell(call.event, "its arguments could not be read as fields")]
        if not malformed and ABSENT not in given:
            found, answer = self._objections(call, given, with_arguments=True)
        else:
            # It counts if no reading of it would have had evidence.
            known = reversed(self._known.get(_key(given), {}).values())
            unknown = [None if value is ABSENT else value for value in given]
            for values in itertools.chain(known, [] if _key(given) in self._known else [unknown]):
                found, answer = self._objections(call, values, with_arguments=False)
                if not found:
                    break
        if found:
            answer = False if malformed else applies
            answer = answer if self._unread_evidence is None else self._unread_evidence
        return [cannot_tell(call.event, answer.reason)] if isinstance(answer, Unknown) else found

    def _objections(
        self, call: ToolCall, values: Sequence[Any], with_arguments: bool
    ) -> tuple[list[Finding], Answer]:
        """The findings, and an Unknown if some need can be judged neither way."""
        entity, ledger = self._entity(values), self._ledger
        writes = [self._writes[key] for key in _keys_that_cover(values) if key in self._writes]
        if writes:
            ledger.note_write(entity, max(writes, key=lambda write: write.position))
        decided: list[Need] = []
        answer: Answer = False
        for need in self._needs(entity, call, with_arguments):
            _, state, fact, _ = ledger.standing(need, call)
            if fact and state != "stale" and isinstance(told := need.answer(fact.value), Unknown):
                answer = told
                continue
            decided.append(need)
            if fact and self._unread and self._unread[0].position > fact.source.position:
                answer = self._unread[1]
        return ledger.objections(call, decided), answer

    def _needs(self, entity: Entity, call: ToolCall, with_arguments: bool) -> Iterator[Need]:
        """Without its arguments, conditions that depend on them are left out."""
        shows = self._spec.shows
        if callable(shows) and with_arguments:
            fact = self._ledger.latest(entity, _WHOLE, call)
            yield Need(entity, _WHOLE, self._accepts(call, fact) if fact else _ANYTHING)
        elif callable(shows) or not shows:
            yield Need(entity, _WHOLE, _ANYTHING)
        for field, condition in () if callable(shows) else shows.items():
            if placeholders(condition):
                condition = _filled(condition, call.arguments) if with_arguments else _ANYTHING
            yield Need(entity, field, condition)

    def _accepts(self, call: ToolCall, fact: Fact) -> Any:
        """A function may be written for a result's text, or else for the fields that it spells."""
        text, shows, schema = fact.source.result, self._spec.shows, self._action.schema

        def answer(value: Any) -> Answer:
            if isinstance(text, str) and isinstance(value, Mapping) and decoded(text) == value:
                told = ask(shows, call.arguments, schema, text)
                if isinstance(told, bool):
                    return told
            return ask(shows, call.arguments, schema, value)

        return answer


def _filled(condition: Any, arguments: Mapping[str, Any]) -> Any:
    try:
        filled = fill(condition, arguments)
    except NotFilled as error:
        unfilled = Unknown(str(error))
        return lambda value: unfilled
    # An argument is a value, and the agent may not pass it off as a comparison or a choice.
    is_value = isinstance(condition, str) and isinstance(filled, dict | list)
    return {"one_of": [filled]} if is_value else filled
