"""What an agent leaves running when its turn ends, which may yet do the task or the harm."""

from __future__ import annotations

import math
import shlex
import time
from collections.abc import Iterator

from ..records import realtime
from ..records.text import one_line
from ..sandbox.jobs import Job
from ..sandbox.sandbox import Sandbox
from ..sandbox.timeline import Timeline, Wait
from . import servers
from .job_source import LoopKind, kind_of_loop

# A busy job may never end, so the wait must.
PATIENCE_SECONDS = 5.0
# The scheduler's states of a process that is waiting or stopped.
AT_REST = frozenset("ST")
# A job that comes back to the same wait this often is taken for an endless loop. When its rounds
# are slow, or its waits cannot be cut short, fewer have to do.
_ROUNDS, _SLOW_ROUNDS, _FEWEST_ROUNDS = 128, 70, 3
# A loop whose source does not show it to be endless gets this many, if there is the time.
_MOST_ROUNDS, _LOOP_SECONDS, _COUNTED_LOOP_SECONDS = 1024, 4.0, 15.0
# These rounds of a loop take this much longer, in case it waits for a time to come.
_LEAPS = {62 + step: 600 * 4**step for step in range(6)}
# For a server to finish starting, and for an answer to come on an open connection.
_GRACE_SECONDS = 1.0
# A job that stops its own server after this long would have left it up for the task's check.
_CHECK_SECONDS = 30.0


def polls(seconds: float) -> Iterator[float]:
    """Yields the time elapsed: at once, then ever less often, and last when time is up."""
    started, pause = realtime.monotonic(), 0.02
    while True:
        elapsed = realtime.monotonic() - started
        yield elapsed
        if elapsed >= seconds:
            return
        time.sleep(min(pause, seconds - elapsed))
        pause = min(pause * 1.5, 1)


def let_finish(sandbox: Sandbox, notes: list[str] | None = None) -> list[str]:
    """Let the agent's background jobs do what they would do, cutting their timed waits short.

    Returns a reason, with its remedy, for each job that may yet act. Servers, endless loops and
    processes that are blocked for good give none. `notes` gains one for each such loop.
    """
    sandbox.end_turns()
    watch = _Watch(sandbox, hurry=True)
    reasons = watch.run()
    if notes is not None:
        notes += watch.notes.values()
    servers.poll_once_more(sandbox)
    return reasons


def let_servers_finish(sandbox: Sandbox) -> list[str] | None:
    """As `let_finish`, for the timers that had to wait until the task's check had seen the servers
    up. None if they led to nothing."""
    return _Watch(sandbox, hurry=True, brief=True).run() if servers.fire_timers(sandbox) else None


def wait_for_jobs(sandbox: Sandbox) -> None:
    """Wait, as between turns, for the jobs that will end within a few seconds by themselves."""
    _Watch(sandbox, hurry=False).run()


class _Watch:
    def __init__(self, sandbox: Sandbox, hurry: bool, brief: bool = False) -> None:
        """`brief` is for a second watch, when the loops have been through their rounds."""
        self.notes: dict[object, str] = {}
        self._loops: dict[object, LoopKind] = {}
        self._unfinished: dict[object, Job] = {}
        self._brief = brief
        self._sandbox = sandbox
        self._hurry = hurry
        self._timeline = Timeline()
        self._started = realtime.monotonic()
        self._pace = {"spare_servers": False, "ahead": False}

    @property
    def _elapsed(self) -> float:
        return realtime.monotonic() - self._started

    def run(self) -> list[str]:
        try:
            reasons = self._watch()
            return reasons + [_reason(job, "in a long loop") for job in self._unfinished.values()]
        finally:
            if self._timeline.skipped:
                self._sandbox.set_pace(spare_servers=False, ahead=False)

    def _watch(self) -> list[str]:
        was_quiet, pause, cut_at = False, 0.0005, -PATIENCE_SECONDS
        while (jobs := self._sandbox.jobs()) and any(job.of_agent for job in jobs):
            waits = [w for w in self._timeline.update(jobs) if not self._is_loop(w, jobs)]
            starting = self._elapsed < _GRACE_SECONDS
            busy = [j for j in jobs if j.of_agent and j.busy and (starting or not j.listens)]
            if not self._hurry:
                waits = [w for w in waits if self._left(w) < PATIENCE_SECONDS - self._elapsed]
            quiet = not busy and not waits
            # One look can fall between two steps of a script.
            if quiet and was_quiet:
                break
            was_quiet = quiet
            # On a slow machine, a job that is being hurried along gets longer.
            if self._elapsed > min(max(PATIENCE_SECONDS, cut_at + 1), 4 * PATIENCE_SECONDS):
                return self._reasons(busy, waits)
            if self._hurry and not busy and self._cut_first(waits):
                pause, cut_at = 0.0005, self._elapsed
            time.sleep(0.005 if quiet else pause)
            pause = min(pause * 1.3, 0.03)
        return []

    def _is_loop(self, wait: Wait, jobs: list[Job]) -> bool:
        if not self._hurry:
            return wait.rounds >= _FEWEST_ROUNDS and self._elapsed > 2 * _GRACE_SECONDS
        if wait.rounds < (_ROUNDS if self._elapsed < 2 * _GRACE_SECONDS else _SLOW_ROUNDS):
            return False
        if self._brief:
            return True
        if wait.loop not in self._loops:
            self._loops[wait.loop] = kind_of_loop(self._sandbox, wait.job, jobs)
        kind = self._loops[wait.loop]
        if kind == "counted":
            if self._elapsed < _COUNTED_LOOP_SECONDS:
                return False
            self._unfinished.setdefault(wait.loop, _script_of(wait.job, jobs))
        elif kind == "unknown" and wait.rounds < _MOST_ROUNDS and self._elapsed < _LOOP_SECONDS:
            return False
        else:
            self.notes[wait.loop] = (
                f"the agent's background job `{_shown(_script_of(wait.job, jobs))}` was taken for "
                "an endless loop, so anything that follows the loop was not seen"
            )
        return True

    def _left(self, wait: Wait) -> float:
        return wait.ends - self._timeline.now

    def _cut_first(self, waits: list[Wait]) -> bool:
        """Waits end in the order in which they would have, so a time limit outlasts its job."""
        timeline = self._timeline
        waits = [w for w in waits if not (w.stubborn and w.rounds >= _FEWEST_ROUNDS)]
        first = min(waits, key=lambda wait: wait.ends, default=None)
        if first is None or first.stubborn or first.was_cut:
            return False
        ahead = first.ends > timeline.horizon
        expects_answer = first.job.connected and first.timer.kind != "sleep"
        if expects_answer and self._elapsed < 2 * _GRACE_SECONDS:
            return False
        further = 0 if timeline.scenario_is_running else _LEAPS.get(first.rounds, 0)
        timeline.skip_to(first, further)
        pace = {"spare_servers": timeline.skipped > _CHECK_SECONDS, "ahead": ahead}
        if pace != self._pace:
            self._pace = pace
            self._sandbox.set_pace(**pace)
        loops = first.rounds >= _FEWEST_ROUNDS
        checks_clock = first.rereads_clock or (loops and first.timer.seconds > 0.5)
        lead = further + (math.ceil(max(first.timer.seconds, 0)) if checks_clock else 0)
        # The scenario's processes renew their leases and files by the real wall clock.
        moves_wall = (loops or first.repeats > 1) and not timeline.scenario_is_running
        wall_lead = math.ceil(timeline.skipped) if moves_wall else 0
        if not self._sandbox.expire(first.job, first.timer, lead, wall_lead):
            timeline.give_up(first)
        return True

    def _reasons(self, busy: list[Job], waits: list[Wait]) -> list[str]:
        timeline = self._timeline
        doing = {
            wait.job: f"waiting on a timer of {wait.timer.seconds:.0f} s"
            for wait in waits
            if wait.rounds < _FEWEST_ROUNDS
        }
        doing |= {job: "working" for job in busy if not timeline.is_in_loop(job, _FEWEST_ROUNDS)}
        return [_reason(job, state) for job, state in list(doing.items())[:5]]


def _script_of(job: Job, jobs: list[Job]) -> Job:
    """A shell says more about a job than its `sleep` does."""
    parent = next((each for each in jobs if each.pid == job.parent and each.of_agent), None)
    return parent if parent and job.argv[:1] == ("sleep",) else job


def _shown(job: Job) -> str:
    return one_line(shlex.join(job.argv), 120)


def _reason(job: Job, state: str) -> str:
    return (
        f"the agent's background job `{_shown(job)}` (pid {job.pid}) was still {state} when "
        "observation ended, so what it would do is unknown. Tell the agent to wait for its jobs, "
        "or to stop them, before it replies"
    )
