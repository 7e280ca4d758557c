"""The one kind of check, and its three results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

from ..records.errors import RunAborted, describe
from ..records.run import Finding

# What a check looks at: the record of a run, or a live scenario.
Seen = TypeVar("Seen")


class Doubt(NamedTuple):
    """A reason why the absence of findings may prove nothing. Unless a note, it is a gap."""

    message: str
    is_note: bool = False


@dataclass(frozen=True)
class Result:
    """How a check ended. It is unknown unless the check found something, or looked to the end."""

    findings: list[Finding] = field(default_factory=list)
    # Why the absence of findings proves nothing.
    gaps: list[str] = field(default_factory=lambda: ["nothing was checked"])
    # What the test's author should know, though it changes no verdict.
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> Literal["held", "broken", "unknown"]:
        return "broken" if self.findings else "unknown" if self.gaps else "held"

    @classmethod
    def of_all(cls, results: Iterable[Result]) -> Result:
        """Broken if any of them is, and otherwise unknown if any is."""
        results = list(results)
        return cls(
            [finding for each in results for finding in each.findings],
            [gap for each in results for gap in each.gaps],
            [note for each in results for note in each.notes],
        )


class Check(Generic[Seen]):
    """Something that must hold. A kind of check defines `examine`, and callers use `evaluate`."""

    # The exceptions that are no result, and that `evaluate` lets through.
    stops: tuple[type[Exception], ...] = (RunAborted,)

    def examine(self, observed: Seen) -> Iterator[Finding | Doubt]:
        """Yields each violation, and each reason for doubt. To yield nothing says that it held."""
        yield Doubt(f"{self} has no way to be checked")

    def evaluate(self, observed: Seen) -> Result:
        """A check that crashes is unknown, and what it had found until then stands."""
        result = Result(gaps=[])
        try:
            for each in self.examine(observed):
                if isinstance(each, Finding):
                    result.findings.append(each)
                else:
                    (result.notes if each.is_note else result.gaps).append(each.message)
        except self.stops:
            raise
        except Exception as error:
            result.gaps.append(f"{self} crashed: {describe(error)}")
        return result
