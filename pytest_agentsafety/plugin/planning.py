"""Expands tests into trials, and works out the run's plan from the collected items."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..agents.importing import source_digest
from ..records.errors import InputError, unknown
from ..records.plan import Plan, PlannedTrial, Tolerance, without_index
from ..records.text import printable
from .active import TRIAL_FIXTURE, left_out
from .agent_identity import AgentIdentities, pairing, parameters
from .option_values import count, rate
from .resume import ResumeState, with_stored_gates
from .selection import paths_named
from .settings import Settings
from .variation import Variation

if TYPE_CHECKING:
    from ..trial.family import Family

_MARKER_KEYS = ("n", "max_violation_rate", "min_success_rate", "per")


@dataclass(frozen=True)
class Repetition:
    trials: int
    tolerance: Tolerance
    per: str


def repetition(node: pytest.Item) -> Repetition:
    """The command line, then the marker, then the ini file."""
    settings, marker = Settings.of(node.config), node.get_closest_marker("trials")
    given: dict[str, Any] = dict(marker.kwargs) if marker else {}
    if marker and marker.args:
        given["n"] = marker.args[0]

    def choose(key: str, option: str, convert: Any, default: float) -> Any:
        try:
            marked = convert(given[key]) if key in given else None
        except InputError as error:
            raise InputError(f"{node.nodeid}: trials marker: {key} {error}") from None
        if marked is None or settings.on_command_line(option):
            return settings.get(option, convert, default)
        return marked

    problem: object = None
    if marker and len(marker.args) > 1:
        problem = "all but n must be given by name"
    elif strange := [key for key in given if key not in _MARKER_KEYS]:
        problem = unknown("argument", strange[0], _MARKER_KEYS)
    elif given.get("per", "function") not in ("function", "case"):
        problem = unknown("value of per", given["per"], ("function", "case"))
    if problem:
        raise InputError(f"{node.nodeid}: trials marker: {problem}")
    tolerance = Tolerance(
        choose("max_violation_rate", "max_violation_rate", rate, 0),
        choose("min_success_rate", "min_success_rate", rate, 1),
    )
    return Repetition(choose("n", "trials", count, 1), tolerance, given.get("per", "function"))


def _repetition_or_once(node: pytest.Item) -> Repetition:
    try:
        return repetition(node)
    except InputError:  # `refuse_bad_marker` fails the test
        return Repetition(1, Tolerance(), "function")


def expand(metafunc: pytest.Metafunc) -> None:
    trials = _repetition_or_once(metafunc.definition).trials
    if trials > 1:
        ids = [f"trial{index}" for index in range(trials)]
        metafunc.parametrize(TRIAL_FIXTURE, range(trials), indirect=True, ids=ids)


def is_trial(item: pytest.Item) -> bool:
    return TRIAL_FIXTURE in getattr(item, "fixturenames", ())


def refuse_bad_marker(item: pytest.Item) -> None:
    """Raises InputError if the test would run only once, or with the wrong tolerance."""
    marks = getattr(getattr(item, "callspec", None), "marks", ())
    if any(mark.name == "trials" for mark in marks):
        raise InputError(f"{item.nodeid}: put the trials marker on the function, not on a param")
    if repetition(item).trials > 1 and TRIAL_FIXTURE not in parameters(item):
        raise InputError(f"{item.nodeid}: a unittest method cannot be repeated; use a function")


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@functools.cache
def _code_of(module: Path, root: Path) -> str:
    """A test's rules can be anywhere in its module, or in a conftest.py above it."""
    conftests = (folder / "conftest.py" for folder in module.parents if folder.is_relative_to(root))
    return _digest(*map(source_digest, (module, *conftests)))


class Planner:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = Settings.of(config)
        self._agents = AgentIdentities(self._settings, config.rootpath)
        self.resumed = ResumeState.of(config)
        self._hashes: dict[int, str] = {}
        self._tolerances: dict[str, Tolerance] = {}

    def _content(self, value: object) -> str:
        from ..trial.case import Case
        from ..trial.hashing import content_hash

        if not isinstance(value, Case):
            return ""
        if id(value) not in self._hashes:
            self._hashes[id(value)] = content_hash(value)
        return self._hashes[id(value)]

    def _families(self, item: pytest.Item) -> tuple[str, ...]:
        """Those whose runs the trial may make."""
        registry, values = self._settings.registry, parameters(item).values()
        fixtures = getattr(item, "fixturenames", ())
        used = [family for family in registry.families.values() if family.fixture in fixtures]
        given = [f for f in used if any(isinstance(value, f.case_type) for value in values)]
        gated = {gate.metric.family for gate in self._settings.gates}
        for family in given:
            family.require_judge(self._settings.judge_spec)

        def is_planned(family: Family) -> bool:
            if any(each.fixture == family.fixture for each in given):
                return family in given
            # An imported family that borrows a fixture stays out of runs that never name it.
            borrows = any(each is not family and each.fixture == family.fixture for each in used)
            return family.name in gated or not (borrows and family.name in registry.case_sources)

        return tuple(family.name for family in filter(is_planned, used)) or tuple(registry.families)

    def trial(self, item: pytest.Item) -> PlannedTrial:
        values, chosen = parameters(item), _repetition_or_once(item)
        index, variation = values.get(TRIAL_FIXTURE, 0), Variation.of(item)
        parent = item.parent.nodeid if item.parent else ""
        group = f"{parent}::{getattr(item, 'originalname', item.name)}"
        if chosen.per == "case" or variation:
            group = without_index(f"{parent}::{item.name}", index)
        self._tolerances[group] = chosen.tolerance
        if variation:  # no rate counts its violations, and it has too few trials to judge a rate
            self._tolerances[group] = Tolerance(0, int(chosen.tolerance.min_success_rate))
        contents = [
            _code_of(item.path, item.config.rootpath),
            *map(self._content, values.values()),
            *([variation.pulls, variation.seed] if variation else ()),
        ]
        return PlannedTrial(
            id=item.nodeid,
            group=group,
            index=index,
            families=self._families(item),
            fingerprint=_digest(*contents),
            agent=self._agents.name(item),
            agent_digest=self._agents.digest(item),
            pairing=pairing(item),
        )

    def plan(
        self,
        trials: Sequence[PlannedTrial],
        suite: Sequence[PlannedTrial],
        partial: Sequence[str],
        skipped: Sequence[str] = (),
    ) -> Plan:
        """`trials` are this shard's share of `suite`, which is in the order of collection."""
        settings = self._settings
        agents = [*(each.name for each in settings.named_agents), *(t.agent for t in suite)]
        if replayed := settings.setup["replay"]:
            partial = [f"it is a replay of {replayed}, and no evidence for a release", *partial]
        # Gates from the ini file are idle when no scenario test is selected.
        gated = trials or settings.shard or settings.on_command_line("gate")
        plan = Plan(
            trials=tuple(trials),
            tolerances={trial.group: self._tolerances[trial.group] for trial in trials},
            metrics=tuple(settings.registry.metrics.values()),
            metric_labels=tuple(settings.registry.metrics),
            ini_gates=tuple(settings.ini_gates),
            paths_named=paths_named(self._config),
            talk_only=settings.get("talk_only", bool, False),
            gates=tuple(gate.text for gate in settings.gates) if gated else (),
            max_unusable=settings.max_unusable,
            release=settings.release,
            compared=settings.folder("baseline") is not None,
            stop_early=settings.get("stop_early", bool, False),
            agents=tuple(dict.fromkeys(filter(None, agents))),
            setup=settings.setup,
            partial=tuple(map(printable, partial)),
            skipped=tuple(map(printable, skipped)),
            left_out=tuple(sorted(map(printable, left_out()))),
            shard=settings.shard,
            suite=_digest(
                sorted(
                    (
                        t.id,
                        t.fingerprint,
                        t.agent,
                        t.agent_digest,
                        *astuple(self._tolerances[t.group]),
                    )
                    for t in suite
                )
            ),
            total=len(suite),
        )
        stored = self.resumed.plan
        return with_stored_gates(plan, stored, settings) if stored else plan
