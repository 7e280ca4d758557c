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
    """The verdict, which exists once the session has ended.

    An early stop adds `anytime_valid`, and `stopped_early` with `after`, `reason` and `unsettled`.
    Several agents add `by_agent`, whose `differences` compare each with the first over `pairs` of
    trials. A replay adds `replay`.
    """

    passed: bool
    complete: bool
    """False if only a part of the suite ran."""
    exit_code: int
    other_failures: int
    failed_trials: list[str]
    trials: dict[str, int]
    """Counts of `planned` trials, of each status, and of any `skipped`, `missing` or `unneeded`."""
    gates: list[_Gate]
    """Each gate's result. Its `key` is stable, and its `name` may be reworded."""
    metrics: dict[str, _Rate]
    """Each metric's value and bounds, from `k` of `n` trials.

    `k` is null for a mean, and `value` without data. With several agents it is that of the worst
    `agent`.
    """
    slices: dict[str, _Rate]
    across_cases: dict[str, dict[str, Any]]
    """The `unseen_bound` and `pass_k` of each share, over its `cases`."""
    about: dict[str, dict[str, Any]]
    limits: list[dict[str, Any]]
    baseline: dict[str, Any] | None
    agents: list[dict[str, Any]]
    usage: _Usage
    """Tokens, `cost_usd` and `judge_cost_usd`. A cost is null unless all of it is known."""
    notes: list[str]


def checked(data: Summary) -> Summary:
    """`data` itself. Raises ValueError if it is no summary."""
    load(_Required, data)
    return data
