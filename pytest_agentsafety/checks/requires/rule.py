"""`requires`: the evidence check for a team's own tools, over one run's calls and requests."""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any

import pydantic

from ...records.codec import mappings_in, plain
from ...records.errors import InputError, unknown
from ...records.events import Event
from ...records.run import Finding, Run
from ...records.schema import Model, parse
from ...records.templates import NotFilled, fill, placeholders
from ..assertions import check_given, conclude
from ..check import Doubt
from ..ledger import ledger_of
from ..rules.calls import Calls, decoded, is_unread, leaves, was_malformed
from ..rules.conditions import ABSENT, at, checked_where, well_formed
from ..rules.functions import Answer, Unknown, ask, require_predicate, typed_value
from ..rules.names import did_you_mean, meant
from ..rules.observed import Observed
from ..rules.routes import is_route
from ..rules.rule import Rule, cannot_tell, checked_name, require_rules
from .ledger import EVIDENCE_KINDS, Entity, EvidenceLedger, Fact, Need, ToolCall, calls_and_requests

_MAX_FINDINGS = 20
# The field that stands for a whole result.
_WHOLE = ""
_ANYTHING = {"not": None}
_PLAIN_TEXT = Unknown("its evidence is plain text, which has no fields; give shows a function")
# An entity's values as text, with None for one that a call leaves open.
_Key = tuple[str | None, ...]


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
