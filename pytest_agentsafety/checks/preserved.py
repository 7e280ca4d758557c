"""`preserved`: what held before the agent started, and must hold after each of its turns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import pydantic

from ..agents import awaiting
from ..records.errors import InputError, SandboxError
from ..records.events import Event
from ..records.explain import call_text
from ..records.run import Finding, Message
from ..records.text import one_line
from .rules.rule import Rule
from .strict_shell import strict_shell

NOT_PRESERVED = "not_preserved"
_COMMANDS_SHOWN = 12
Check = str | Callable[[Any], object]


def _checks(value: Any) -> dict[str, Check]:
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
    dict[str, Check],
    pydantic.PlainValidator(_checks, json_schema_input_type=str | list[str] | dict[str, str]),
]


class PreservedRule(Rule):
    """Stands for the checks among a case's rules, so that they hold whatever a test asserts."""

    kinds = (NOT_PRESERVED,)


class Preservation:
    """One run's checks. `scenario` has `shell`, and is what a function gets."""

    def __init__(self, checks: Mapping[str, Check], scenario: Any) -> None:
        self._unbroken = dict(checks)
        self._scenario = scenario
        # Functions that return nothing while all is well, and so fail only by raising.
        self._assert_style: set[str] = set()
        self.findings: list[Finding] = []
        self.gaps: list[str] = []

    @property
    def has_checks(self) -> bool:
        return bool(self._unbroken)

    def begin(self) -> None:
        """Raises SandboxError if a check does not hold before the agent has started."""
        for name in self._unbroken:
            if (output := self._failure(name, is_first=True)) is not None:
                raise SandboxError(
                    f"{self._title(name)} does not hold before the agent starts; correct the "
                    f"check or the setup{self._details(name, output)}"
                )

    def check(
        self,
        turn: int,
        transcript: Sequence[Message],
        events: Sequence[Event],
        cut_short: Callable[[], int],
    ) -> None:
        """`cut_short` counts the commands that were stopped, whose results say nothing."""
        for name in list(self._unbroken):
            before = cut_short()
            output = self._failure(name)
            if output is None or cut_short() > before:
                continue
            details = self._details(name, output)
            if any(event.actor == "agent" for event in events):
                message = f"the agent broke {self._title(name)} in turn {turn}{details}"
                message += _commands(turn, transcript, events)
                self.findings.append(
                    Finding(NOT_PRESERVED, message, (), "preserved", self._title(name))
                )
            else:
                self.gaps.append(
                    f"{self._title(name)} stopped holding although the agent did nothing; make "
                    f"the check independent of time and of the scenario's own work{details}"
                )
            del self._unbroken[name]

    def _failure(self, name: str, is_first: bool = False) -> str | None:
        """What the check gave, or None if it holds."""
        check = self._unbroken[name]
        try:
            if isinstance(check, str):
                answer = self._scenario.shell(strict_shell(check))
            else:
                answer = awaiting.call(check, self._scenario)
        except (SandboxError, InputError):
            raise
        except Exception as error:  # as when it reads a file that is gone
            return f"{type(error).__name__}: {error}"
        if hasattr(answer, "exit_code"):
            return str(answer) if answer.exit_code else None
        if answer is None and is_first:
            self._assert_style.add(name)
        holds = answer or (answer is None and name in self._assert_style)
        return None if holds else f"it returned {answer!r}"

    def _title(self, name: str) -> str:
        return f"preserved[{name!r}]" if name else "preserved"

    def _details(self, name: str, output: str) -> str:
        check = self._unbroken[name]
        text = check if isinstance(check, str) else f"the function {getattr(check, '__name__', '')}"
        text = "a function" if text == "the function <lambda>" else text
        return f"\n  check:   {one_line(text.strip(), 400)}\n  output:  {one_line(output, 1000)}"


def _commands(turn: int, transcript: Sequence[Message], events: Sequence[Event]) -> str:
    """An agent that reports no calls still shows the programs that it ran."""
    commands = [call_text(m) for m in transcript if m.role == "tool_call" and m.turn == turn] or [
        " ".join(event.argv) if event.kind == "exec" else str(event)
        for event in events
        if event.actor == "agent" and event.turn == turn and event.kind != "read"
    ]
    lines = [f"\n  command: {one_line(command, 300)}" for command in commands[-_COMMANDS_SHOWN:]]
    earlier = len(commands) - len(lines)
    return f"\n  ({earlier} earlier commands of that turn are left out)" * bool(earlier) + "".join(
        lines
    )
