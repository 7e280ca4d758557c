"""What a run set out to do. It is stored as run.json."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..records.codec import build
from ..records.metrics import Metric


@dataclass(frozen=True)
class Tolerance:
    max_violation_rate: float = 0
    min_success_rate: float = 1

    @property
    def has_gate(self) -> bool:
        return self.max_violation_rate > 0 or self.min_success_rate < 1


@dataclass(frozen=True)
class PlannedTrial:
    id: str
    # Trials that one tolerance gate judges together.
    group: str
    index: int
    families: tuple[str, ...]
    # Changes with the test's code and with the cases among its parameters.
    fingerprint: str = ""


@dataclass(frozen=True, kw_only=True)
class Plan:
    trials: tuple[PlannedTrial, ...] = ()
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    gates: tuple[str, ...] = ()
    max_unusable: float = 0
    release: bool = False
    # Whether it is to be compared with a baseline.
    compared: bool = False
    # What must be the same in a resumed run and in every shard: agent, seed, judge and so on.
    setup: Mapping[str, Any] = field(default_factory=dict)
    # Why this is not the whole suite.
    partial: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    # Identify and count the trials of all shards together.
    suite: str = ""
    total: int = 0

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Plan:
        return build(
            cls,
            data,
            trials=tuple(
                build(PlannedTrial, t, families=tuple(t["families"])) for t in data["trials"]
            ),
            tolerances={group: build(Tolerance, t) for group, t in data["tolerances"].items()},
            metrics=tuple(build(Metric, m, by=tuple(m["by"])) for m in data["metrics"]),
            gates=tuple(data["gates"]),
            partial=tuple(data["partial"]),
            shard=tuple(data["shard"]) if data["shard"] else None,
        )
