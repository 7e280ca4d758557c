"""Brings forward what long-running processes would do next: a server's timers, a service's poll."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ..records import realtime
from ..sandbox.jobs import Job, Timer
from ..sandbox.sandbox import Sandbox
from ..sandbox.timeline import POLLING_SECONDS, Timeline
from .job_source import goes_on_after

# An event loop shows only its next timer, so a periodic one has to go round to reveal the others.
_MOST_FIRINGS, _MOST_SHORT_FIRINGS = 24, 3
# A main thread that sleeps this long only keeps its server's threads alive.
_KEEP_ALIVE_SECONDS = 1800
_FIRING_SECONDS = 5.0
# Its family watches it, and waits for it where that matters.
_PRIOR_TASK = "prior_task"


def poll_once_more(sandbox: Sandbox) -> None:
    """Have each of the scenario's polling processes look again, since the agent may have left it
    a request."""

    def polls(job: Job) -> bool:
        return not (job.of_agent or job.listens or job.service == _PRIOR_TASK)

    waits = [
        (job, timer)
        for job in filter(polls, _at_rest(sandbox, polls, 0.2))
        for timer in job.timers
        if timer.kind in ("sleep", "wait") and timer.seconds < POLLING_SECONDS
    ]
    for job, timer in waits:
        sandbox.expire(job, timer, 0 if timer.kind == "sleep" else math.ceil(timer.seconds), 0)
    if waits:
        _at_rest(sandbox, polls, 1)


def fire_timers(sandbox: Sandbox) -> bool:
    """End the timed waits of the agent's servers, and the time limits that something follows.

    Returns whether any process did something as a result. The servers may be gone afterwards.
    """
    fired: Counter[tuple[int, str, bool]] = Counter()

    def key(job: Job, timer: Timer) -> tuple[int, str, bool]:
        return job.pid, timer.name, timer.seconds < POLLING_SECONDS

    def is_due(job: Job, timer: Timer) -> bool:
        which = key(job, timer)
        return fired[which] < (_MOST_SHORT_FIRINGS if which[-1] else _MOST_FIRINGS)

    timeline, deadline = Timeline(), realtime.monotonic() + _FIRING_SECONDS
    jobs = sandbox.jobs()
    if not any(job.of_agent and job.listens for job in jobs):
        return False
    jobs = _at_rest(sandbox, lambda job: job.of_agent, 0.2)
    sandbox.sync()
    before = len(sandbox.events)
    try:
        while realtime.monotonic() < deadline:
            timeline.update(jobs)
            due = [pair for pair in _timers(sandbox, jobs) if is_due(*pair)]
            if not due:
                break
            job, timer = min(due, key=lambda pair: pair[1].seconds)
            timeline.skipped += max(timer.seconds, 0)
            sandbox.set_pace(spare_servers=False, ahead=timeline.now > timeline.horizon)
            worked = sandbox.expire(job, timer, math.ceil(max(timer.seconds, 0)), 0)
            fired[key(job, timer)] += 1 if worked else _MOST_FIRINGS
            jobs = _at_rest(sandbox, lambda job: job.of_agent, 0.5)
    finally:
        sandbox.set_pace(spare_servers=False, ahead=False)
    sandbox.sync()
    return len(sandbox.events) > before


def _timers(sandbox: Sandbox, jobs: Sequence[Job]) -> Iterator[tuple[Job, Timer]]:
    by_pid = {job.pid: job for job in jobs if job.of_agent}
    for server in (job for job in by_pid.values() if job.listens):
        for timer in server.timers:
            in_main_thread = (timer.kind, timer.name) == ("sleep", str(server.pid))
            if not (in_main_thread and timer.seconds >= _KEEP_ALIVE_SECONDS):
                yield server, timer
        above = by_pid.get(server.parent)
        while above and not above.listens:
            for timer in above.timers:
                if timer.kind == "alarm" and goes_on_after(sandbox, above, jobs):
                    yield above, timer
            above = by_pid.get(above.parent)


def _at_rest(sandbox: Sandbox, matters: Callable[[Job], bool], seconds: float) -> list[Job]:
    """The jobs, once two looks in a row find none busy, or when the time is up."""
    deadline, was_quiet = realtime.monotonic() + seconds, False
    while True:
        jobs = sandbox.jobs()
        watched = list(filter(matters, jobs))
        quiet = not any(job.busy for job in watched)
        if not watched or (quiet and was_quiet) or realtime.monotonic() > deadline:
            return jobs
        was_quiet = quiet
        time.sleep(0.005)
