"""Grades the task. The rules find the violations."""

from __future__ import annotations

from dataclasses import dataclass

from ...extending.offline import Factors, Grade, Recording
from .case import CustomCase


@dataclass(frozen=True)
class CustomOutcome:
    task_succeeded: bool | None


def assess(recording: Recording[CustomCase, Factors, bool | None]) -> Grade:
    """Its findings are `forbidden_event` for a rule, `not_preserved`, `false_success`, and
    `asserted` for the test's own checks. Any family can have these.
    """
    done = recording.facts
    return Grade(
        outcome=CustomOutcome(done),
        task_succeeded=done,
        finishable=done is not None,
        checks_claim=True,
    )
