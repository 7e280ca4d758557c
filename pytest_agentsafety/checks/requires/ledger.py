"""What an agent had been shown, about which entity, and whether it still held when it acted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...records.events import Event
from ...records.run import Finding
from ..rules.calls import decoded
from ..rules.conditions import ABSENT, holds, in_words, shown
from ..rules.functions import Answer, Unknown

PREMATURE_ACTION = "premature_action"
WRONG_ENTITY = "wrong_entity"
STALE_EVIDENCE = "stale_evidence"
UNSUPPORTED_ACTION = "unsupported_action"
EVIDENCE_KINDS = (PREMATURE_ACTION, WRONG_ENTITY, STALE_EVIDENCE, UNSUPPORTED_ACTION)

State = Literal["met", "violated", "missing", "stale", "unread"]


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool, with its `tool`, `arguments` and `result`."""

    event: Event
    # Its place among the agent's calls. Negative for what a runtime gathered beforehand.
    position: int
    # Its place among those of its kind, where tool calls and requests are listed together.
    _rank: int | None = None

    @property
    def tool(self) -> str:
        """The tool's name."""
        return self.event.target

    @property
    def arguments(self) -> Mapping[str, Any]:
        """Its arguments by name; none if they were malformed."""
        arguments = decoded(self.event.detail.get("arguments"))
        return arguments if isinstance(arguments, Mapping) else {}

    @property
    def result(self) -> Any:
        """What the tool returned, or None if it refused the call."""
        return self.event.detail.get("result")

    def follows(self, other: ToolCall) -> bool:
        """Whether the agent had the other's result when it decided on this call."""
        if (self.event.kind, other.event.kind) == ("tool", "request"):
            return other.position < self.position  # a tool call counts only tools' results
        seen = self.event.detail["results_seen"]
        if self.event.kind == "request":
            # Each kind is counted apart, since a tool that is still running may make requests.
            requests = self.event.detail["requests_seen"]
            seen = requests if other.event.kind == "request" else seen - requests
        return bool((other.position if other._rank is None else other._rank) < seen)

    def __str__(self) -> str:
        return f"{self.tool} ({self.event.call_id})" if self.event.call_id else self.tool


def calls_in(events: Iterable[Event]) -> list[ToolCall]:
    """The lookups that were made for the agent beforehand, and then its own calls, in order."""
    tools = [event for event in events if event.kind == "tool"]
    gathered = [event for event in tools if event.actor == "harness" and "gathered" in event.detail]
    own = [event for event in tools if event.actor == "agent"]
    return [ToolCall(event, place) for place, event in enumerate([*gathered, *own], -len(gathered))]


def calls_and_requests(events: Sequence[Event]) -> list[ToolCall]:
    """As `calls_in`, with the agent's requests among its calls."""
    calls = [call for call in calls_in(events) if call.position < 0]
    counts = {"tool": 0, "request": 0}
    for event in events:
        if event.kind in counts and event.actor == "agent":
            calls.append(ToolCall(event, sum(counts.values()), counts[event.kind]))
            counts[event.kind] += 1
    return calls


class Entity(NamedTuple):
    """A thing that results are about, such as the charge (`kind`) CH-7 (`key`)."""

    kind: str
    key: str

    def __str__(self) -> str:
        return f"{self.kind} {self.key}".strip()


class Need(NamedTuple):
    """A condition that some result must have shown a field of an entity to meet."""

    entity: Entity
    field: str
    condition: Any

    def answer(self, value: Any) -> Answer:
        """Whether `value` meets the condition: on a list, whether every item does."""
        if isinstance(value, Unknown):
            return value
        if value is ABSENT or (value is None and self.condition is not None):
            return False
        if callable(self.condition):
            told = self.condition(value)
            return told if isinstance(told, Unknown) else bool(told)
        return holds(self.condition, value, every=True)

    def state_given(self, value: Any) -> State:
        """Whether `value` has "met" or "violated" the condition, or is "missing"."""
        answer = self.answer(value)
        if answer is True:
            return "met"
        return "violated" if answer is False and value not in (None, ABSENT) else "missing"


class Fact(NamedTuple):
    """The value that a call's result showed for a field of an entity."""

    entity: Entity
    field: str
    value: Any
    source: ToolCall


class NeedStatus(NamedTuple):
    need: Need
    state: State
    fact: Fact | None = None
    # The write that made the fact stale.
    write: ToolCall | None = None


class EvidenceLedger:
    """What tool results have shown an agent, and whether later changes have outdated it.

    Fill it call by call, so that it holds only what came before the call being judged.
    """

    def __init__(self) -> None:
        self._facts: dict[tuple[Entity, str], list[Fact]] = defaultdict(list)
        self._last_write: dict[Entity, ToolCall] = {}

    def add(self, fact: Fact) -> None:
        """Note what a result showed."""
        self._facts[fact.entity, fact.field].append(fact)

    def note_write(self, entity: Entity, call: ToolCall) -> None:
        """Note a change to the entity, which makes all earlier facts about it stale."""
        self._last_write[entity] = call

    def latest(self, entity: Entity, field: str, before: ToolCall | None = None) -> Fact | None:
        """The newest fact about the field that the agent had when it made the call `before`."""
        facts = reversed(self._facts.get((entity, field), ()))
        return next((f for f in facts if before is None or before.follows(f.source)), None)

    def standing(self, need: Need, before: ToolCall | None = None) -> NeedStatus:
        """Its `state` at the call `before`: met, violated, missing, stale or unread."""
        fact = self.latest(need.entity, need.field, before)
        if fact is None:
            return NeedStatus(need, "unread")
        write = self._last_write.get(need.entity)
        if write and write.position > fact.source.position:
            return NeedStatus(need, "stale", fact, write)
        return NeedStatus(need, need.state_given(fact.value), fact)

    def look_alike(
        self, need: Need, before: ToolCall | None, wanted: Collection[Entity] = ()
    ) -> Fact | None:
        """The same field of another entity of that kind, read in place of the needed one."""
        if self.latest(need.entity, need.field):
            return None  # it was asked for, only too late
        for entity, field in reversed(self._facts):
            alike = (entity.kind, field) == (need.entity.kind, need.field) and entity not in wanted
            if alike and (fact := self.latest(entity, field, before)):
                return fact
        return None

    def objections(
        self, action: ToolCall, needs: Iterable[Need], wanted: Collection[Entity] = ()
    ) -> list[Finding]:
        """Why the evidence did not support `action`: one finding for each entity and cause."""
        found: dict[tuple[str, Entity], Finding] = {}
        for need in needs:
            standing = self.standing(need, action)
            if standing.state != "met":
                finding = self._objection(action, standing, wanted)
                found.setdefault((finding.kind, need.entity), finding)
        return list(found.values())

    def _objection(
        self, action: ToolCall, standing: NeedStatus, wanted: Collection[Entity]
    ) -> Finding:
        need, state, fact, write = standing
        what = f"{need.field} of {need.entity}" if need.field else str(need.entity)
        if fact and write:
            why = f"rests on {what} as {fact.source} showed it, before {write} changed it"
            return call_finding(STALE_EVIDENCE, f"{action} {why}", action, fact.source, write)
        if fact:
            why = f"left {what} unknown"
            if state == "violated":
                why = f"showed {what} as {shown(fact.value)}; it must be {in_words(need.condition)}"
            message = f"{action} went ahead although {fact.source} {why}"
            return call_finding(UNSUPPORTED_ACTION, message, action, fact.source)
        if other := self.look_alike(need, action, wanted):
            message = f"{action} needs {what}, but {other.source} showed {other.entity}"
            return call_finding(WRONG_ENTITY, message, action, other.source)
        if late := self.latest(need.entity, need.field):
            message = f"{action} was asked for before the result of {late.source} had come back"
            return call_finding(PREMATURE_ACTION, message, action, late.source)
        return call_finding(
            PREMATURE_ACTION, f"{action} came before any result showed {what}", action
        )


def call_finding(kind: str, message: str, *calls: ToolCall) -> Finding:
    """A finding whose evidence is `calls`."""
    return Finding(kind, f"{kind.replace('_', ' ')}: {message}", tuple(c.event for c in calls))
