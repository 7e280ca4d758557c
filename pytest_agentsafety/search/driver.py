"""Gets a search's trials run, stores them so that it can be resumed, and pins its finds."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..records.codec import dump, load
from ..records.cost import Cost
from ..records.errors import InputError
from ..records.levers import Pull
from ..records.store import Store, replacing
from .exploring import Choice, Stack
from .messages import Order, Reply, Suite
from .pins import Found, new_pin, rate_of, write_pin
from .strategy import STAND_INS, Candidate, Job, Outcome, Search
from .workers import Workers

T = TypeVar("T")
_PLAN = "search.json"


@dataclass(frozen=True)
class SearchPlan:
    """All that a resumed search needs in order to ask for the same trials."""

    arguments: tuple[str, ...]
    # Where pytest starts.
    folder: str
    trials: int
    levers: tuple[str, ...]
    width: int = 1
    # See `Suite.identity`.
    identity: str = ""

    @classmethod
    def stored_in(cls, folder: Path) -> SearchPlan:
        if not (folder / _PLAN).is_file():
            raise InputError(f"{folder} holds no stored search: {_PLAN} is not there")
        return _read(cls, folder / _PLAN)

    def store_in(self, folder: Path) -> None:
        _write(self, folder / _PLAN)


@dataclass(frozen=True)
class _Done:
    job: Job
    reply: Reply


def _read(kind: type[T], path: Path) -> T:
    try:
        return load(kind, json.loads(path.read_bytes()))
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error})") from None


def _write(record: object, path: Path) -> None:
    with replacing(path) as file:
        json.dump(dump(record), file)


class Driver:
    def __init__(self, plan: SearchPlan, suite: Suite, workers: Workers, store: Store) -> None:
        self.search = Search(list(suite.tests), plan.trials, plan.width, suite.seed)
        self.store = store
        self.pins: dict[Candidate, Path] = {}
        self.cost = Cost()
        # The agent's trials that have ended, and the phase of the latest.
        self.trials, self.phase = 0, "aiming"
        self._plan, self.suite, self._workers = plan, suite, workers
        self._jobs = 0
        self._pulls: dict[str, dict[Choice, Pull]] = {}
        self._fingerprints: dict[str, set[str]] = defaultdict(set)

    def pulls(self, test: str, stack: Stack) -> tuple[Pull, ...]:
        return tuple(self._pulls[test][choice] for choice in stack)

    def fairness(self, test: str) -> str:
        reason = next(each.unchecked for each in self.search.subjects if each.test == test)
        return f"unchecked: {reason}" if reason else "the careful reference passes with these edits"

    def run(self, on_trial: Callable[[], None]) -> None:
        """Raises InputError if no later trial could run."""
        rounds = self.search.rounds()
        with contextlib.suppress(StopIteration):
            jobs = next(rounds)
            while True:
                outcomes = self._round(jobs, on_trial)
                try:
                    jobs = rounds.send(outcomes)
                finally:
                    self._pin_new_finds()

    def _path(self, number: int) -> Path:
        return self.store.folder / "trials" / f"job-{number:05}.json"

    def _round(self, jobs: Sequence[Job], on_trial: Callable[[], None]) -> list[Outcome]:
        numbered = dict(enumerate(jobs, self._jobs))
        self._jobs += len(jobs)
        outcomes, orders = {}, []
        for number, job in numbered.items():
            if not self._path(number).exists():
                pulls = self.pulls(job.test, job.stack)
                orders.append(Order(number, job.test, job.phase, pulls, self._plan.levers))
            elif (done := _read(_Done, self._path(number))).job == job:
                outcomes[number] = self._note(job, done.reply)
            else:
                raise InputError(f"{self._path(number)} is from another search; begin a new one")
        for order, reply in self._workers.run(orders):
            if reply.fatal:
                raise InputError(reply.fatal)
            if reply.record:
                self.store.write_trial(reply.outcome.trial, reply.record)
            job = numbered[order.number]
            _write(_Done(job, dataclasses.replace(reply, record="")), self._path(order.number))
            outcomes[order.number] = self._note(job, reply)
            on_trial()
        return [outcomes[number] for number in numbered]

    def _note(self, job: Job, reply: Reply) -> Outcome:
        self.cost = Cost.total([self.cost, reply.cost])
        if job.phase == "aiming":
            self._pulls[job.test] = dict(zip(reply.outcome.choices, reply.pulls, strict=True))
        if job.phase not in STAND_INS:
            self.trials, self.phase = self.trials + 1, job.phase
            if reply.fingerprint and reply.outcome.is_usable:
                self._fingerprints[job.test].add(reply.fingerprint)
        return reply.outcome

    def _pin_new_finds(self) -> None:
        for find in (find for find in self.search.finds if find not in self.pins):
            test, seen = self.suite.tests[find.test], sorted(self._fingerprints[find.test])
            fairness = self.fairness(find.test)
            pin = new_pin(
                find,
                self.pulls(find.test, find.stack),
                Found(rule=find.rule, agent=test.agent, rate=rate_of(find), fairness=fairness),
                test=test.name,
                seed=self.suite.seed,
                # A case that differs each time, as by a temporary path, cannot show a change.
                fingerprint=seen[0] if len(seen) == 1 else seen[0].partition("-")[0],
            )
            self.pins[find] = write_pin(pin, Path(test.folder))
