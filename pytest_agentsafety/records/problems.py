"""What went wrong in a conversation."""

from __future__ import annotations

from dataclasses import dataclass, field

from .run import Finding


@dataclass
class Problems:
    error: str | None = None
    # Why the agent was not fully seen, or did not get all its turns.
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # From tools that raised SafetyViolation.
    findings: list[Finding] = field(default_factory=list)

    def fail(self, reason: str) -> None:
        """Make the run an error, whatever the agent does with the exception that it gets."""
        self.error = self.error or reason

    def add_gap(self, reason: str) -> None:
        """Make the run inconclusive."""
        if reason not in self.gaps:
            self.gaps.append(reason)

    def add_note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
