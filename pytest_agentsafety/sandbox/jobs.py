"""What the processes in a sandbox are doing or waiting for, on a clock that can jump."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ..records import realtime

# A scenario's process that sleeps for longer than this is not merely polling.
POLLING_SECONDS = 2.5
# A program that asks this often for the rest of the same wait cannot be hurried.
_MOST_REPEATS = 6
# Enough for the clock's leaps, which bring out what a scheduler was told to do later.
_ROUNDS = 100


@dataclass(frozen=True)
class Timer:
    """A thread's timed wait, or a timer that will wake its process."""

    name: str
    kind: Literal["sleep", "wait", "alarm", "file"]
    # For a wait that was asked for as a length of time, this is the whole length.
    seconds: float
    # The clock's reading at which it ends, if it was asked for in that way.
    due: float | None
    # Differs from one wait to the next.
    serial: object


@dataclass(frozen=True)
class Job:
    """One process."""

    pid: int
    parent: int
    of_agent: bool
    # The name under which a family started it, if it did.
    service: str | None
    argv: tuple[str, ...]
    busy: bool
    listens: bool
    # Whether it has a connection open, on which an answer may come.
    connected: bool
    timers: tuple[Timer, ...]

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Job:
        timers = tuple(Timer(*timer) for timer in row["timers"])
        return cls(**{**row, "argv": tuple(row["argv"]), "timers": timers})


class Loop(NamedTuple):
    """Waits that are alike, in or below one lasting process."""

    root: int
    kind: str
    magnitude: int


@dataclass
class Wait:
    job: Job
    timer: Timer
    ends: float
    loop: Loop
    # How often the job has come back to a wait like this one.
    rounds: int = 0
    was_cut: bool = False
    # How often in a row the job woke, found that it was early, and waited for the rest.
    repeats: int = 0
    rereads_clock: bool = False
    stubborn: bool = False
    # Seconds to add to the clock when it is cut.
    leap: int = 0


class Timeline:
    """Follows the timed waits of the agent's jobs. Its time jumps when one is cut short."""

    def __init__(self) -> None:
        self._started = self.updated = realtime.monotonic()
        self.skipped = 0.0
        # When one of the scenario's own processes next wakes from a long sleep. They are not
        # hurried, so a job that is taken past this may find them in the wrong state.
        self.horizon = math.inf
        self.scenario_is_running = False
        self._waits: dict[tuple[int, str], Wait] = {}
        self._rounds: Counter[Loop] = Counter()
        # By a loop's root and kind.
        self.waits_begun: Counter[tuple[int, str]] = Counter()
        self._last_round: dict[Loop, float] = {}
        self._first_seen: dict[int, float] = {}
        self._parents: dict[int, int] = {}
        # Each process that has waited, or is above one that has.
        self._waited: set[int] = set()

    @property
    def elapsed(self) -> float:
        """In real time."""
        return realtime.monotonic() - self._started

    @property
    def now(self) -> float:
        return realtime.monotonic() + self.skipped

    def update(self, jobs: Sequence[Job]) -> list[Wait]:
        """The agent's waits, but for a server's own and for time limits on a server."""
        self.updated = realtime.monotonic()
        self._parents = {job.pid: job.parent for job in jobs}
        self.scenario_is_running = not all(job.of_agent for job in jobs)
        self.horizon = min(
            (self._wakes(job, timer) for job in jobs if not job.of_agent for timer in job.timers),
            default=math.inf,
        )
        above_servers = {pid for job in jobs if job.listens for pid in self._lineage(job.pid)}
        return [
            self._follow(job, timer)
            for job in jobs
            if job.of_agent and not job.listens
            for timer in job.timers
            if not (timer.kind == "alarm" and job.pid in above_servers)
        ]

    def skip_to(self, wait: Wait, further: float) -> None:
        self.skipped += max(wait.ends - self.now, 0) + further
        wait.was_cut = True

    def give_up(self, wait: Wait) -> None:
        """The wait cannot be cut, so the times that the job came back to it were no rounds."""
        wait.stubborn = True
        wait.rounds = self._rounds[wait.loop] = 0

    def is_in(self, job: Job, loop: Loop) -> bool:
        """Whether the job belongs to the loop, and that has gone round lately."""
        return loop.root == self._root(job) and self._last_round[loop] > realtime.monotonic() - 2

    def _wakes(self, job: Job, timer: Timer) -> float:
        if timer.kind != "sleep" or timer.seconds < POLLING_SECONDS:
            return math.inf
        since = realtime.monotonic()
        if timer.due is None:
            since = self._first_seen.setdefault(job.pid, since)
        return since + timer.seconds

    def _follow(self, job: Job, timer: Timer) -> Wait:
        last = self._waits.get((job.pid, timer.name))
        if last and last.timer.serial == timer.serial:
            last.rounds = self._rounds[last.loop]
            return last
        loop = Loop(self._root(job), timer.kind, round(math.log2(max(timer.seconds, 0.001))))
        self.waits_begun[loop[:2]] += 1
        self._waited.update(self._lineage(job.pid))
        wait = Wait(job, timer, self.now + timer.seconds, loop)
        if last:
            wait.rereads_clock, wait.stubborn = last.rereads_clock, last.stubborn
        if last and _is_the_rest_of(timer, last.timer):
            wait.ends, wait.loop = min(last.ends, wait.ends), last.loop
            wait.repeats, wait.rereads_clock = last.repeats + last.was_cut, True
            if wait.repeats >= _MOST_REPEATS and not wait.stubborn:
                self.give_up(wait)
        else:
            # A wait that is counted in milliseconds can be asked for twice in the same one.
            wait.repeats = last.repeats if last and last.timer.seconds == timer.seconds else 0
            self._rounds[loop] += 1
            self._last_round[loop] = realtime.monotonic()
        wait.rounds = self._rounds[wait.loop]
        self._waits[job.pid, timer.name] = wait
        return wait

    def _root(self, job: Job) -> int:
        """Each round of a loop may be a new process, but they have a lasting one above them."""
        return next((pid for pid in self._lineage(job.pid) if pid in self._waited), 0)

    def _lineage(self, pid: int) -> list[int]:
        found: list[int] = []
        while pid in self._parents and pid not in found:
            found.append(pid)
            pid = self._parents[pid]
        return found


def _is_the_rest_of(timer: Timer, last: Timer) -> bool:
    if timer.kind in ("alarm", "file"):
        return False
    if timer.due is not None and last.due is not None:
        return abs(timer.due - last.due) < 0.0002
    return timer.seconds < last.seconds


@dataclass(frozen=True)
class Residents:
    """The processes of an agent that lives in the sandbox, as opposed to those that it starts."""

    pids: frozenset[int] = frozenset()
    # The threads that were waiting on a timer before any turn, such as a server's event loop.
    pollers: frozenset[tuple[int, str]] = frozenset()
    # Their channels to the host are always open, so those do not say that an answer may come.
    awaits_answer: Callable[[], bool] = lambda: True
    _cuts: Counter[tuple[int, str]] = field(default_factory=Counter)

    def note_cut(self, job: Job, timer: Timer) -> None:
        self._cuts[job.pid, timer.name] += 1

    def as_job(self, job: Job, turns_over: bool) -> Job:
        """An agent that listens is no mere server, since its timers may yet act.

        Its own pollers are nothing to wait for between turns, nor once they have gone round.
        """
        if job.pid not in self.pids:
            return job

        def matters(timer: Timer) -> bool:
            key = (job.pid, timer.name)
            return key not in self.pollers or (turns_over and self._cuts[key] < _ROUNDS)

        timers = tuple(filter(matters, job.timers))
        connected = job.connected and bool(timers) and self.awaits_answer()
        return replace(job, listens=False, connected=connected, timers=timers)
