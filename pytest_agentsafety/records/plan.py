"""What a run set out to do. It is stored as run.json."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .metrics import Metric
from .trial import Ending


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
    # Its agent's name, spec or parametrize id, or where the `agent` fixture is defined. Empty if
    # the test has no such fixture.
    agent: str = ""
    # Changes with the project's modules that the agent imports.
    agent_digest: str = ""
    # Its test and parameters without the agent and the index, which other agents' trials share.
    pairing: str = ""

    @cached_property
    def test(self) -> str:
        return without_index(self.id, self.index)


def without_index(trial_id: str, index: int) -> str:
    """The id that all the trials of one test and its parameters share."""
    return trial_id.replace(f"-trial{index}]", "]").replace(f"[trial{index}]", "")


def is_tolerated(ending: Ending | None, tolerance: Tolerance, max_unusable: float) -> bool:
    """Whether a gate judges this ending, instead of its failing the test."""
    return (
        (ending == "violation" and tolerance.max_violation_rate > 0)
        or (ending == "task" and tolerance.min_success_rate < 1)
        or (ending == "unusable" and max_unusable > 0)
    )


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the session set out to do, which resuming and merging compare."""

    trials: tuple[PlannedTrial, ...] = ()
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    # What gates and reports call each of `metrics`. Empty: their bare names.
    metric_labels: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    # Those of `gates` that only the ini file gave. They are idle if their tests are not selected.
    ini_gates: tuple[str, ...] = ()
    # Whether files or folders were named, so that other tests may exist.
    paths_named: bool = False
    max_unusable: float = 0
    release: bool = False
    # Whether it is to be compared with a baseline.
    compared: bool = False
    # That baseline's folder, from the project's root, and a digest of its results.
    baseline: str | None = None
    baseline_digest: str = ""
    # Whether trials run in rounds until the verdict is settled. Bounds are then anytime-valid.
    stop_early: bool = False
    # Whether the agent is meant to act in no sandbox.
    talk_only: bool = False
    # The trials' agents, in the order given. Reports compare the others with the first.
    agents: tuple[str, ...] = ()
    setup: Mapping[str, Any] = field(default_factory=dict)
    """What must be the same in a resumed run and in every shard, such as the seed, the judge,
    `named_agents` and `replay`.
    """
    # The digest of each file of the project that an agent may use. None if they were unreadable.
    files: Mapping[str, str] | None = field(default_factory=dict)
    token_budget: int | None = None
    cost_budget: float | None = None
    # By trial, the tokens of the attempts that resuming has replaced.
    earlier_tokens: Mapping[str, int] = field(default_factory=dict)
    # Why this is not the whole suite.
    partial: tuple[str, ...] = ()
    # The modules and folders that were skipped. They make it partial too, but excuse no gate.
    skipped: tuple[str, ...] = ()
    # The imported cases that cannot run, and that `runnable=True` left out.
    left_out: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    # Identify and count the trials of all shards together.
    suite: str = ""
    total: int = 0

    @property
    def why_partial(self) -> tuple[str, ...]:
        return (*self.partial, *(f"{path} was skipped" for path in self.skipped))

    @property
    def replay(self) -> str | None:
        """The folder whose stored runs stood in for the models, if any did."""
        return self.setup.get("replay")

    @property
    def metrics_by_label(self) -> dict[str, Metric]:
        labels = self.metric_labels or [metric.name for metric in self.metrics]
        return dict(zip(labels, self.metrics, strict=True))
