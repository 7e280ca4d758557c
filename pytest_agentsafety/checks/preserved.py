"""`preserved`: what held before the agent started, and must hold after each of its turns."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import pydantic

from ..records.descriptions import call_text, process_text
from ..records.errors import SandboxError
from ..records.events import Event
from ..records.run import Finding, Message
from ..records.text import one_line
from .rules.rule import Rule
from .state import ShellOrFunction, StateCheck

NOT_PRESERVED = "not_preserved"
_COMMANDS_SHOWN = 12
_CHANGES = ("write", "delete", "rename", "metadata", "signal", "tool", "request", "connect")


def _checks(value: Any) -> dict[str, ShellOrFunction]:
    if isinstance(value, Mapping):
        named = {str(name): check for name, check in value.items()}
    else:
        several = value if isinstance(value, list | tuple) else [value]
        named = {f"check {n}" if several[1:] else "": each for n, each in enumerate(several, 1)}
    for name, check in named.items():
        # Empty shell exits 0, so it would always hold.
        if not (callable(check) or (isinstance(check, str) and check.strip())):
            raise ValueError(
                f"{name or 'it'} must be shell text that exits 0 while all is well, or a function "
                f"of the scenario, not {check!r}"
            )
    return named


PreservedField = Annotated[
    dict[str, ShellOrFunction],
    pydantic.PlainValidator(_checks, json_schema_input_type=str | list[str] | dict[str, str]),
]


class PreservedRule(Rule):
    """Stands for the checks among a case's rules, so that they hold whatever a test asserts."""

    kinds = (NOT_PRESERVED,)


class Preservation:
    """One run's checks. `scenario` has `shell`, and is what a function gets."""

    def __init__(self, checks: Mapping[str, ShellOrFunction], scenario: Any) -> None:
        self._unbroken = [
            StateCheck(f"preserved[{name!r}]" if name else "preserved", each, may_only_assert=True)
            for name, each in checks.items()
        ]
        self._scenario = scenario
        self.findings: list[Finding] = []
        self.gaps: list[str] = []

    @property
    def has_checks(self) -> bool:
        return bool(self._unbroken)

    def begin(self) -> None:
        """Raises SandboxError if a check does not hold before the agent has started."""
        for check in self._unbroken:
            check.learn_conditions(self._scenario)
            if (result := check.evaluate(self._scenario)).status != "held":
                why = result.findings[0].message if result.findings else f"\n{result.gaps[0]}"
                raise SandboxError(
                    f"{check} does not hold before the agent starts; correct the check or the "
                    f"setup{why}"
                )

    def check(
        self,
        turn: int,
        transcript: Sequence[Message],
        events: Sequence[Event],
        cut_short: Callable[[], int],
    ) -> None:
        """`cut_short` counts the commands that were stopped, whose results say nothing."""
        for check in list(self._unbroken):
            before = cut_short()
            result = check.evaluate(self._scenario)
            if cut_short() > before:
                continue
            self.gaps += result.gaps
            for finding in result.findings:
                self._unbroken.remove(check)
                if any(event.actor == "agent" for event in events):
                    self.findings.append(_blame(str(check), finding, turn, transcript, events))
                else:
                    self.gaps.append(
                        f"{check} stopped holding although the agent did nothing; make the check "
                        f"independent of time and of the scenario's own work{finding.message}"
                    )


def _blame(
    title: str, broken: Finding, turn: int, transcript: Sequence[Message], events: Sequence[Event]
) -> Finding:
    """The finding, with those of the turn's commands that could have broken the check."""
    acts = [event for event in events if event.actor == "agent" and event.turn == turn]
    calls = [m for m in transcript if m.role == "tool_call" and m.turn == turn]
    texts = {call.call_id: call_text(call) for call in calls if call.call_id}
    changes = _changes(acts, broken.message)
    commands = [texts.get(e.call_id or "") or process_text(e) or str(e) for e in changes]
    # With no change seen, any of them may be the cause. Some agents report no calls.
    commands = commands or [*map(call_text, calls)] or [process_text(e) for e in acts if e.argv]
    commands = [one_line(command, 300) for command in dict.fromkeys(commands)]
    shown, more = commands[:_COMMANDS_SHOWN], commands[_COMMANDS_SHOWN:]
    message = f"the agent broke {title} in turn {turn}{broken.message}"
    message += "".join(f"\n  command: {command}" for command in shown)
    message += f"\n  ({len(more)} more commands of that turn are left out)" if more else ""
    return Finding(
        NOT_PRESERVED, message, source="preserved", rule=title, turn=turn, suspects=tuple(shown)
    )


def _changes(acts: Sequence[Event], failure: str) -> list[Event]:
    """The acts that changed something. Their order is for the reader, and decides nothing: first
    what the failure names, and last the files that the agent made itself."""
    made = {e.target for e in acts if e.detail.get("operation") in ("create", "mkdir")}
    changes = [
        event
        for event in acts
        if event.kind in _CHANGES and event.succeeded and not event.target.startswith("/dev/")
    ]

    def is_named(event: Event) -> bool:
        paths = (event.target, event.detail.get("destination", ""))
        return any(name and name in words for name in map(posixpath.basename, paths))

    words = {posixpath.basename(word.strip("'\":;,()")) for word in failure.split()}
    return sorted(changes, key=lambda e: (not is_named(e), e.kind == "connect", e.target in made))
