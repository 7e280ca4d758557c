"""One execution of a trial: its scenarios, its runs, its record and the line that repeats it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from ..checks.assertions import check_given
from ..checks.endings import ending_of
from ..checks.ledger import ledger_of
from ..checks.outcome import as_record, resolve_outcome
from ..records.cost import Cost
from ..records.errors import Inconclusive, InputError, SafetyViolation, TaskFailed
from ..records.plan import Plan, PlannedTrial
from ..records.run import Run, run_cost
from ..records.text import printable
from ..records.trial import TrialRecord
from ..trial.loading import case_and_factors
from ..trial.scenario import Scenario
from ..trial.world import World
from . import agent_identity, replay
from .options import OPTIONS, flag
from .selection import overridden_ini_keys
from .settings import Settings
from .variation import Variation

if TYPE_CHECKING:
    from ..agents.replay.playback import Playback
    from ..levers.lever import Aim

KEY = pytest.StashKey["Attempt"]()
_ABOUT_THE_WHOLE_RUN = (
    *("dir", "resume", "shard", "gate", "baseline", "release", "token_budget", "cost_budget"),
    *("max_violation_rate", "min_success_rate", "max_unusable", "stop_early"),
)
# A release refuses a single test, and a rerun in the same folder would displace the stored run.
_UNSET_IN_THE_INI_FILE = ("release", "dir")
_TAKES_A_VALUE = {flag(name): kind != "bool" for name, (kind, _, _) in OPTIONS.items()}


class Attempt:
    """`earlier` holds the runs of each unusable attempt at the same trial."""

    def __init__(
        self, item: pytest.Item, planned: PlannedTrial, plan: Plan, earlier: Sequence[Sequence[Run]]
    ) -> None:
        self._item = item
        self._settings = Settings.of(item.config)
        self._planned = planned
        self._plan = plan
        self._variation = Variation.of(item)
        self._worlds: list[World] = []
        self._earlier = tuple(map(tuple, earlier))
        self._scenarios = contextlib.ExitStack()
        self._runs: list[Run] = []
        # By scenario. Its earlier runs may only prepare the ground, but this one needs a check.
        self._last_runs: dict[object, Run] = {}
        self._errors: list[BaseException] = []
        self._agent_name: str | None = None
        self._ran_to_its_end = False
        self.subtest_errors: list[BaseException] = []
        # The test has ended, and its record is yet to be sent.
        self.finished = False

    @classmethod
    def of(cls, item: pytest.Item) -> Attempt:
        if KEY not in item.stash:
            raise InputError(
                f"{item.nodeid}: name the scenario fixture as an argument; one that is requested "
                "with getfixturevalue cannot be counted as a trial"
            )
        return item.stash[KEY]

    def start(self, family: str, /, case: object = None, **keys: Any) -> Scenario[Any, Any]:
        chosen = self._settings.registry.family_for(family, case)
        agent = getattr(self._item, "funcargs", {}).get("agent")
        context = dataclasses.replace(
            self._settings.context_for(agent, agent_identity.named_choice(self._item)),
            trial=self._planned.index,
            rerun=self._rerun_command,
            on_run=functools.partial(self._add_run, object()),
            next_playback=self._next_playback,
        )
        context = self._variation.applied_to(context) if self._variation else context
        name = getattr(self._item, "originalname", self._item.name)
        world = World(chosen, *case_and_factors(chosen, case, keys, name), context)
        self._worlds.append(self._scenarios.enter_context(world))
        return world.scenario

    def aim(self) -> Aim | None:
        """What the last scenario's agent touched. Ask before `close`."""
        played = [(w, w.play.run) for w in self._worlds if w.play and w.play.run]
        return played[-1][0].aim(played[-1][1]) if played else None

    @functools.cached_property
    def _next_playback(self) -> Callable[[], Playback] | None:
        return replay.playbacks(self._item.config, self._planned.id)

    def _add_run(self, scenario: object, run: Run) -> None:
        self._runs.append(run)
        self._last_runs[scenario] = run
        # A run in doubt fails its test in the end, and until then a violation may yet be found.
        in_doubt = any(each.doubts for each in self._runs)
        may_fail_task = self._plan.tolerances[self._planned.group].min_success_rate < 1
        waits = {Inconclusive: self._plan.max_unusable > 0, TaskFailed: may_fail_task}
        self._defer(*(failure for failure in waits if waits[failure] or in_doubt))

    def _defer(self, *failures: type[AssertionError]) -> None:
        for run in self._runs:
            ledger_of(run).defers = failures

    def close(self) -> None:
        self._scenarios.close()

    @functools.cached_property
    def _rerun_command(self) -> str:
        if self._variation and not self._variation.pin:  # only its search knows the edits
            return ""
        return rerun_command(self._item.config, self._planned.id)

    def _earlier_violation(self) -> SafetyViolation | None:
        """An unusable attempt may have ended before the assertion that held a rule."""
        for attempt in self._earlier:
            for before, now in zip(attempt, self._runs, strict=False):
                if findings := check_given(tuple(ledger_of(now).given), before).findings:
                    violation = ledger_of(before).violation(before, findings)
                    self._runs[:0] = attempt
                    return SafetyViolation(f"in an earlier attempt, {violation}")
        return None

    def finish(self, raised: BaseException | None) -> BaseException | None:
        """What the test should end with, given what it raised."""
        self.finished = True
        self._defer()  # a teardown's assertions cannot wait
        self._agent_name = self._settings.redact(agent_identity.value_name(self._item))
        self._errors += filter(None, [raised, *self.subtest_errors])
        last_runs = [] if self._errors else list(self._last_runs.values())
        self._ran_to_its_end = not self._errors and all(ledger_of(r).is_checked for r in last_runs)
        raised = self._earlier_violation() or raised
        error = resolve_outcome(self._runs, raised, self.subtest_errors, last_runs)
        if self._variation and ending_of(error) != "violation":
            return self._variation.outdated(self._item, self._runs) or error
        return error

    @property
    def attempts(self) -> tuple[tuple[Run, ...], ...]:
        """As `TrialRecord.attempts`, but with what their ledgers hold."""
        return (*self._earlier, tuple(self._runs))

    def _cost_of_earlier_attempts(self) -> Cost | None:
        earlier = (run for attempt in self._earlier for run in attempt)
        apart = [run for run in earlier if not any(run is each for each in self._runs)]
        asked = (each.cost for run in apart for each in ledger_of(run).judgements())
        return Cost.total([*map(run_cost, apart), *asked]) if apart else None

    def record(self, error: BaseException | None, excused: bool) -> TrialRecord:
        """The trial as it is stored. `error` is what pytest reports, maybe from a teardown."""
        self._errors += filter(None, [error])
        record = as_record(self._planned.id, self._runs, error, self._errors, self._settings.redact)
        record = dataclasses.replace(
            record,
            index=self._planned.index,
            ending=None if excused else record.ending,
            rerun=self._rerun_command,
            agent_name=self._agent_name,
            finished=self._ran_to_its_end,
            other_cost=self._cost_of_earlier_attempts(),
        )
        earlier = () if record.is_final else tuple(filter(None, self._earlier))
        return dataclasses.replace(record, earlier_attempts=earlier)


def _is_about_the_whole_run(override: str) -> bool:
    return override.partition("=")[0].removeprefix("agentsafety_") in _ABOUT_THE_WHOLE_RUN


def _without_our_options(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if _TAKES_A_VALUE.get(word):
            next(words, None)
        elif word.partition("=")[0] not in _TAKES_A_VALUE:
            yield word


def _overrides(config: pytest.Config) -> Iterator[str]:
    for override in config.getoption("override_ini") or ():
        if override.startswith("agentsafety_") and not _is_about_the_whole_run(override):
            yield override
    addopts = config.getini("addopts")
    added = {word.partition("=")[0] for word in addopts}
    for name in _ABOUT_THE_WHOLE_RUN:  # a gate that just vanished from addopts would be refused
        key = f"agentsafety_{name}"
        if flag(name) in added or (name in _UNSET_IN_THE_INI_FILE and config.getini(key)):
            yield f"{key}={'' if _TAKES_A_VALUE[flag(name)] else 'false'}"
    # The line itself has those of our options that it needs, and an agent may be named only once.
    others = list(_without_our_options(addopts))
    if others != addopts or "addopts" in overridden_ini_keys(config):
        yield f"addopts={shlex.join(others)}"


def rerun_command(config: pytest.Config, trial_id: str) -> str:
    """To be run in the folder where this session began. Secrets are redacted."""
    settings = Settings.of(config)
    file, separator, test = trial_id.partition("::")
    path = os.path.relpath(config.rootpath / file, config.invocation_params.dir)
    words = ["pytest", path + separator + test]
    if ini_file := config.getoption("inifilename"):
        words += ["-c", str(ini_file)]
    for override in _overrides(config):
        words += ["-o", override]
    for name in (name for name in OPTIONS if name not in _ABOUT_THE_WHOLE_RUN):
        given = config.getoption(f"agentsafety_{name}")
        if name == "agent" and given and not settings.named_agents:
            given = given[-1]  # it replaced the others
        for value in given if isinstance(given, list) else filter(None, [given]):
            words.append(flag(name) if value is True else f"{flag(name)}={value}")
    return printable(settings.redact(shlex.join(words)))
