"""What passes between a search and the pytest processes that run its trials."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..records.cost import Cost
from ..records.levers import Pull
from .strategy import Outcome, Phase

WORKER_PLUGIN = "pytest_agentsafety.plugin.search_worker"
# Holds the descriptor of the worker's end of its connection.
CONNECTION_VARIABLE = "AGENTSAFETY_SEARCH_CONNECTION"


@dataclass(frozen=True)
class Test:
    folder: str
    # As a pin names it.
    name: str
    agent: str


@dataclass(frozen=True)
class Suite:
    """What a worker has collected. It sends this first."""

    root: str
    tests: Mapping[str, Test]
    workers: int
    seed: int
    # A digest of the settings, the tests and the agent's code.
    identity: str


@dataclass(frozen=True)
class Order:
    number: int
    test: str
    phase: Phase
    pulls: tuple[Pull, ...]
    # The levers and groups to aim. Empty for all.
    levers: tuple[str, ...]


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    cost: Cost = field(default_factory=Cost)
    # See `Pin.fingerprint`. Empty if the test made no run.
    fingerprint: str = ""
    # From aiming: the pull behind each of the outcome's choices.
    pulls: tuple[Pull, ...] = ()
    # Why every later trial would fail too.
    fatal: str = ""
    # The trial as it is stored. Only the search writes, so that it alone needs the lock.
    record: str = ""
