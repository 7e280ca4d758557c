"""The verdict as it is stored, in summary.json. Hooks and reports get it as a plain dictionary."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .codec import load

Summary = dict[str, Any]


@dataclass(frozen=True)
class _Gate:
    key: str
    name: str
    passed: bool
    reason: str


@dataclass(frozen=True)
class _Rate:
    value: float | None
    k: int | None
    n: int
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class _Usage:
    input_tokens: int
    output_tokens: int
    priced_usd: float
    cost_unknown: list[str]


@dataclass(frozen=True)
class _Required:
    """What every summary has. docs/reference.md describes the rest."""

    passed: bool
    complete: bool
    exit_code: int
    other_failures: int
    failed_trials: list[str]
    trials: dict[str, int]
    gates: list[_Gate]
    metrics: dict[str, _Rate]
    slices: dict[str, _Rate]
    across_cases: dict[str, dict[str, Any]]
    about: dict[str, dict[str, Any]]
    limits: list[dict[str, Any]]
    baseline: dict[str, Any] | None
    agents: list[dict[str, Any]]
    usage: _Usage
    notes: list[str]


def checked(data: Summary) -> Summary:
    """`data` itself. Raises ValueError if it is no summary."""
    load(_Required, data)
    return data
