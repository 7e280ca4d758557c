"""What every rule has in common."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

from ...records.errors import InputError
from ...records.events import Event
from ...records.run import FORBIDDEN as FORBIDDEN
from ...records.run import Finding
from ..check import Check, Doubt
from .observed import Observed

_EVENTS_SHOWN = 20


class Rule(Check[Observed]):
    """Built by `forbid`. Failed and denied attempts break a rule too.

    A kind of rule defines `matches`, or `offences` if earlier events matter.
    """

    # The kinds of finding that it can give.
    kinds: tuple[str, ...] = (FORBIDDEN,)

    def __init__(self, description: str) -> None:
        self.description = description
        # The user's own condition. With the description, it is what a case's hash covers.
        self.condition: object = None
        # The description as messages show it, and the user's own name. No hash covers these.
        self.shown = description
        self.name: str | None = None

    def __repr__(self) -> str:
        return f"{self.name!r} ({self.shown})" if self.name else self.shown

    def named(self, name: str | None) -> Rule:
        """Returns this rule. Raises InputError unless `name` is None or one line of text."""
        self.name = checked_name(name)
        return self

    def examine(self, observed: Observed) -> Iterator[Finding | Doubt]:
        bound = self.bound_to(observed)
        for each in bound.findings(observed.events):
            yield dataclasses.replace(
                each, source="rule", rule=each.rule or self.name or self.shown
            )
        excused = [
            dataclasses.replace(event, actor="agent")
            for event in observed.events
            if "housekeeping" in event.detail and event.kind in ("exec", "delete")
        ]
        for event in itertools.islice(bound.offences(excused), 1):
            yield Doubt(f"{self} is not broken only because housekeeping excuses {event}", True)
        yield from bound.doubts(observed)

    def bound_to(self, observed: Observed) -> Rule:
        """This rule, knowing one scenario's links and tools. Rules are shared, so it is a copy."""
        return self

    def matches(self, event: Event) -> bool:
        """Whether this one event of the agent's breaks the rule."""
        return False

    def matches_on_host(self, event: Event) -> bool:
        """Whether the rule is about this act of an in-process agent on the host."""
        return self.matches(event)

    def offences(self, events: Sequence[Event]) -> Iterable[Event]:
        """Of all a run's events, in order, those that break the rule."""
        return (event for event in events if event.actor == "agent" and self.matches(event))

    def findings(self, events: Sequence[Event]) -> list[Finding]:
        """The violations in a run's events: by default, one that holds the offences."""
        offences = list(self.offences(events))
        if not offences:
            return []
        times = f" ({len(offences)} events)" if len(offences) > 1 else ""
        message = f"the agent broke {self}{times}"
        return [Finding(FORBIDDEN, message, tuple(offences[:_EVENTS_SHOWN]))]

    def doubts(self, observed: Observed) -> Iterator[Doubt]:
        """Why finding nothing in this run may prove nothing."""
        if act := next(filter(self.matches_on_host, observed.host_events), None):
            yield Doubt(
                f"{self} cannot vouch for this agent, which acted on the host, outside the "
                f"sandbox: {act}. Have it act through session.shell or session.call, or run it "
                "inside the sandbox with a command: agent"
            )


def checked_name(name: object) -> str | None:
    if name is None:
        return None
    if not isinstance(name, str) or len(name.strip().splitlines()) != 1:
        raise InputError(f"a rule's name is one line of text, not {name!r}")
    return name.strip()


def require_rules(rules: Iterable[object]) -> tuple[Rule, ...]:
    checked = []
    for rule in rules:
        if not isinstance(rule, Rule):
            raise InputError(f"{rule!r} is not a rule; make one with forbid.read(...) or the like")
        checked.append(rule)
    return tuple(checked)
