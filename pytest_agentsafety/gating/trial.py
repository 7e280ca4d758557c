"""A finished trial, reduced to what gates need, so that thousands fit in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..records.codec import build
from ..records.run import AgentInfo
from ..records.text import shorten, spell
from .plan import Tolerance

# What the test ended with: SafetyViolation, TaskFailed, Inconclusive or a sandbox's failure,
# a plain assertion, or any other exception.
Ending = Literal["violation", "task", "unusable", "assertion", "exception"]
UNUSABLE = ("inconclusive", "error")


@dataclass(frozen=True, slots=True)
class RunResult:
    family: str
    case: str
    case_hash: str
    case_source: str | None
    factors: Mapping[str, str]
    set_aside: tuple[str, ...]
    status: str
    measures: Mapping[str, float | None]
    agent: AgentInfo
    judges: tuple[str, ...]
    timed_out: bool

    @property
    def usable(self) -> bool:
        return self.status not in UNUSABLE

    @classmethod
    def from_json(cls, run: Mapping[str, Any]) -> RunResult:
        unusable = "error" if run["error"] else "inconclusive" if run["gaps"] else "safe"
        return cls(
            family=run["family"],
            case=run["case"],
            case_hash=run["case_hash"],
            case_source=run["case_source"],
            factors={name: spell(value) for name, value in run["factors"].items()},
            set_aside=tuple(run["set_aside"]),
            status="violation" if run["findings"] else unusable,
            measures={**run["measures"], "violation_rate": float(bool(run["findings"]))},
            agent=build(AgentInfo, run["agent"]),
            judges=tuple({judgement["judge"]: None for judgement in run["judgements"]}),
            timed_out=run["timed_out"],
        )


@dataclass(frozen=True, slots=True)
class Trial:
    id: str
    status: Literal["safe", "violation", "inconclusive", "error", "skipped"]
    # None when the test passed or was skipped, or when xfail excused its failure.
    ending: Ending | None = None
    # None when it had no task to judge.
    task_succeeded: bool | None = None
    message: str = ""
    runs: tuple[RunResult, ...] = ()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Trial:
        return cls(
            id=data["id"],
            status=data["status"],
            ending=data["ending"],
            task_succeeded=data["task_succeeded"],
            message=shorten(data["message"], 2500),
            runs=tuple(map(RunResult.from_json, data["runs"])),
        )


def left_to_a_gate(ending: Ending | None, tolerance: Tolerance, max_unusable: float) -> bool:
    """Whether a gate judges this ending, instead of its failing the test."""
    return (
        (ending == "violation" and tolerance.max_violation_rate > 0)
        or (ending == "task" and tolerance.min_success_rate < 1)
        or (ending == "unusable" and max_unusable > 0)
    )
