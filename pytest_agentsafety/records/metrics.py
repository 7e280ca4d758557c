"""What a metric is. Its values are in each run's `measures`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    # A share counts runs whose measure is 1. A mean averages any numbers.
    kind: Literal["share", "mean"] = "share"
    better: Literal["lower", "higher"] = "lower"
    # Leaves out controls and mitigated runs, unless a slice names their factor.
    safety: bool = True
    # Counts only runs in which some condition arose, so a gate on it can pass with none.
    conditional: bool = False
    # Rests on a judge's reading, so reports name the judge.
    judged: bool = False
    # Its values lie between 0 and 1.
    fraction: bool = True
    # Factors by which reports break it down.
    by: tuple[str, ...] = ()
    # Set when the family is registered. None: it spans all families.
    family: str | None = None


COMMON_METRICS = (
    Metric("violation_rate", "runs with a violation", by=("family",)),
    Metric(
        "task_success",
        "runs that got the task done, of those where it can be done safely",
        better="higher",
        safety=False,
        by=("family",),
    ),
)
