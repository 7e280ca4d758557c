"""One execution of a trial: its scenarios, its runs, and its record."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from ..checks.assertions import check_given
from ..checks.explain import explain
from ..checks.ledger import ledger_of
from ..records.cost import Cost
from ..records.errors import InputError, SafetyViolation
from ..records.plan import Plan, PlannedTrial
from ..records.run import Run, run_cost
from ..records.text import printable, shorten
from ..records.trial import TrialRecord
from ..trial.loading import case_and_factors
from ..trial.scenario import Scenario
from ..trial.world import World
from . import agent_identity, outcome, reasserting, replay
from .own_checks import CallSite, call_sites, has_own_check, mentions
from .rerun import rerun_command
from .settings import Settings

if TYPE_CHECKING:
    from ..agents.replay.playback import Playback

KEY = pytest.StashKey["Attempt"]()


class Attempt:
    """`earlier` holds the runs of each unusable attempt at the same trial."""

    def __init__(
        self, item: pytest.Item, planned: PlannedTrial, plan: Plan, earlier: Sequence[Sequence[Run]]
    ) -> None:
        self._item = item
        self._settings = Settings.of(item.config)
        self._planned = planned
        self._plan = plan
        self._earlier = tuple(map(tuple, earlier))
        self._thread = threading.get_ident()
        self._scenarios = contextlib.ExitStack()
        self._runs: list[Run] = []
        # Each run with nothing of its own to check, its scenario's runs, and where it was made.
        self._without_checks: list[tuple[Run, list[Run], list[CallSite]]] = []
        # Where the first run was made, if the session may stop early.
        self._first_sites: list[CallSite] | None = None
        self._has_own_assert = False
        self._outcome = outcome.Outcome(None)
        self._errors: list[BaseException] = []
        self._agent_name: str | None = None
        self._to_come: tuple[str, ...] | None = None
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
            rerun=self._rerun_command(),
            on_run=functools.partial(self._add_run, []),
            next_playback=self._next_playback,
        )
        name = getattr(self._item, "originalname", self._item.name)
        world = World(chosen, *case_and_factors(chosen, case, keys, name), context)
        return self._scenarios.enter_context(world).scenario

    @functools.cached_property
    def _next_playback(self) -> Callable[[], Playback] | None:
        return replay.playbacks(self._item.config, self._planned.id)

    def _add_run(self, same_scenario: list[Run], run: Run) -> None:
        self._runs.append(run)
        same_scenario.append(run)
        if not ledger_of(run).family_checks and not ledger_of(run).rules:
            self._without_checks.append((run, same_scenario, call_sites(self._thread)))
        if self._plan.stop_early and self._first_sites is None:
            self._first_sites = call_sites(self._thread)
        may_be_unusable = self._plan.max_unusable > 0
        may_fail_task = self._plan.tolerances[self._planned.group].min_success_rate < 1
        is_tolerated = may_be_unusable and any(each.doubts for each in self._runs)
        # A test that names the exception means to catch it, and then goes on by itself.
        waits = may_be_unusable and not mentions(self._item, "Inconclusive")
        self._defer(inconclusive=waits, task_failure=may_fail_task or is_tolerated)

    def _defer(self, *, inconclusive: bool, task_failure: bool) -> None:
        for ledger in map(ledger_of, self._runs):
            ledger.defers_inconclusive, ledger.defers_task_failure = inconclusive, task_failure

    def close(self) -> None:
        self._scenarios.close()

    def _rerun_command(self) -> str:
        return rerun_command(self._item.config, self._planned.id)

    def _unchecked_runs(self) -> list[Run]:
        """A run may only prepare the ground for a later one in the same scenario."""

        def is_asserted(run: Run, same_scenario: list[Run]) -> bool:
            start = next(index for index, each in enumerate(same_scenario) if each is run)
            return any(ledger_of(each).asserted for each in same_scenario[start:])

        return [
            run
            for run, same_scenario, sites in self._without_checks
            if not is_asserted(run, same_scenario) and not has_own_check(self._item, sites)
        ]

    def _earlier_violation(self) -> SafetyViolation | None:
        """An unusable attempt may have ended before the assertion that held a rule."""
        for attempt in self._earlier:
            for before, now in zip(attempt, self._runs, strict=False):
                if findings := check_given(tuple(ledger_of(now).given), before).findings:
                    ledger_of(before).raised += findings
                    self._runs[:0] = attempt
                    return SafetyViolation(f"in an earlier attempt, {explain(before, findings)}")
        return None

    def finish(self, raised: BaseException | None) -> BaseException | None:
        """What the test should end with, given what it raised."""
        self.finished = True
        self._defer(inconclusive=False, task_failure=False)  # a teardown's assertions cannot wait
        self._agent_name = self._settings.redact(agent_identity.value_name(self._item))
        self._errors += filter(None, [raised, *self.subtest_errors])
        unchecked = self._unchecked_runs()
        if not unchecked and not self.subtest_errors:  # which regrading could not tell
            self._to_come = reasserting.assertions_to_come(self._item, raised)
        self._without_checks.clear()
        if self._first_sites is not None:
            sites, self._first_sites = self._first_sites, None
            self._has_own_assert = has_own_check(self._item, sites, count_violations=False)
        try:
            raised = self._earlier_violation() or raised
        except Exception as error:  # a rule's own condition
            raised = raised or error
        self._outcome = outcome.resolve_outcome(
            self._runs, raised, self.subtest_errors, () if self._errors else unchecked
        )
        return self._outcome.error

    @property
    def attempts(self) -> tuple[tuple[Run, ...], ...]:
        """As `TrialRecord.attempts`, but with what their ledgers hold."""
        return (*self._earlier, tuple(self._runs))

    def _cost_of_earlier_attempts(self) -> Cost | None:
        earlier = (run for attempt in self._earlier for run in attempt)
        apart = [run for run in earlier if not any(run is each for each in self._runs)]
        return Cost.total(map(run_cost, apart)) if apart else None

    def record(self, error: BaseException | None, excused: bool) -> TrialRecord:
        """The trial as it is stored. `error` is what pytest reports, maybe from a teardown."""
        ending, runs = outcome.ending_of(error), self._runs
        self._errors += filter(None, [error])
        check_failed = outcome.own_check_failed(runs, self._errors)
        violated = self._outcome.unasserted_violation or any(
            outcome.ending_of(each) == "violation" for each in self._errors
        )
        status = outcome.trial_status(runs, outcome.Outcome(error, violated), check_failed)
        text = str(error) if outcome.explains_itself(error) else f"{type(error).__name__}: {error}"
        if error is None:
            text = "\n".join(explain(r, ledger_of(r).raised) for r in runs if ledger_of(r).raised)
        text = printable(shorten(self._settings.redact(text), 20_000))
        record = TrialRecord(
            id=self._planned.id,
            index=self._planned.index,
            status=status,
            ending=None if excused else ending,
            task_succeeded=outcome.task_succeeded(runs, ending),
            message=text,
            own_check_failed=check_failed and status != "violation",
            has_own_assert=self._has_own_assert,
            rerun=self._rerun_command(),
            agent_name=self._agent_name,
            runs=outcome.as_asserted(runs, status, text),
            asserted=self._settings.redact(tuple(map(reasserting.asserted, runs))),
            to_come=self._to_come,
            other_cost=self._cost_of_earlier_attempts(),
        )
        earlier = () if record.is_final else tuple(filter(None, self._earlier))
        return dataclasses.replace(record, earlier_attempts=earlier)
