"""A check of a live scenario, as `preserved` and `succeeded` are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from numbers import Number
from typing import Any

from ..agents import awaiting
from ..records.errors import InputError, RunAborted, SandboxError
from ..records.run import Finding
from ..records.text import one_line
from .check import Check, Doubt
from .strict_shell import conditions_in, possible_conditions, strict_shell

ShellOrFunction = str | Callable[[Any], object]
_MISSING = re.compile(r"^(.*: command not found|grep: .*: No such file or directory)", re.MULTILINE)


class StateCheck(Check[Any]):
    """Shell whose every statement succeeds, or a function of the scenario that returns true.

    A function may also return a command's result. It is broken if it fails an `assert` or misses
    a file, and unknown if it crashes. `evaluate` takes the scenario, and raises InputError for an
    answer that is neither yes nor no. The one finding's message shows the check and its output.
    """

    stops = (RunAborted, InputError, SandboxError)

    def __init__(self, title: str, check: ShellOrFunction, *, may_only_assert: bool = False):
        self._title = title
        self._check = check
        self._none_holds = may_only_assert
        self._has_held = False
        self._conditions: set[int] = set()

    def __str__(self) -> str:
        return self._title

    def learn_conditions(self, observed: Any) -> None:
        """To be called while the check must hold."""
        if isinstance(self._check, str):
            self._conditions = conditions_in(self._check, observed.shell)

    def examine(self, observed: Any) -> Iterator[Finding | Doubt]:
        # Once it has held, a crash shows that what it looks at has changed.
        failures = Exception if self._has_held else (AssertionError, FileNotFoundError)
        try:
            if isinstance(self._check, str):
                answer = observed.shell(strict_shell(self._check, self._conditions))
            else:
                answer = awaiting.call(self._check, observed)
        except self.stops:
            raise
        except failures as error:
            yield self._broken(f"{type(error).__name__}: {error}")
            return
        if getattr(answer, "timed_out", False):
            yield Doubt(f"{self} ran out of time, so its answer is unknown. Make it quicker")
        elif missing := self._negates_nothing(answer):
            yield Doubt(
                f"{self} may hold only because something is missing: {one_line(missing)}\n"
                "Correct its name, or if it may be missing, add 2>/dev/null to that command"
            )
        elif self._is_yes(answer):
            self._has_held = True
            self._none_holds &= answer is None
        elif answer is None:
            advice = "it returned None. Have it return True when it holds"
            yield self._broken(advice)
            yield Doubt(f"{self}: {advice}", is_note=True)
        elif self._holds_leniently(observed):
            yield Doubt(
                f"{self} fails only at an `a && b` within a block, whose `a` was false. Write "
                "`if a; then b; fi` for a condition, or `a; b` if both must hold"
            )
        else:
            yield self._broken(str(answer) if _is_result(answer) else f"it returned {answer!r}")

    def _negates_nothing(self, answer: Any) -> str | None:
        """`! a` holds for ever if there is no `a`, and so does `! grep x a`."""
        negates = isinstance(self._check, str) and "!" in self._check.split()
        missing = negates and not answer.exit_code and _MISSING.search(answer.stderr)
        return missing[0] if missing else None

    def _holds_leniently(self, observed: Any) -> bool:
        if not isinstance(script := self._check, str):
            return False
        possible = possible_conditions(script)
        is_open = possible != self._conditions
        return is_open and not observed.shell(strict_shell(script, possible)).exit_code

    def _is_yes(self, answer: Any) -> bool:
        if isinstance(answer, bool):
            return answer
        if _is_result(answer):
            return not answer.exit_code
        if answer is None:
            return self._none_holds
        # "FAILED", [False], the exit code 1 and a function that was never called are true.
        if callable(answer) or isinstance(answer, Iterable | Number):
            raise InputError(
                f"{self} returned the {type(answer).__name__} {one_line(repr(answer), 80)}, which "
                "is neither yes nor no. Have it return True or False, as a comparison, all(...) "
                "and bool(...) do"
            )
        return bool(answer)

    def _broken(self, output: str) -> Finding:
        name = getattr(self._check, "__name__", "")
        function = f"the function {name}" if name.isidentifier() else "a function"
        text = self._check.strip() if isinstance(self._check, str) else function
        return Finding(
            "broken", f"\n  check:   {one_line(text, 400)}\n  output:  {one_line(output, 1000)}"
        )


def _is_result(answer: object) -> bool:
    return hasattr(answer, "exit_code")
