"""Shows now what one of the scenario's services would do in the next few seconds."""

from __future__ import annotations

import math

from ..sandbox.jobs import Job
from ..sandbox.sandbox import Sandbox
from .background import settled

_SHORT_WAIT_SECONDS = 0.5
_ROUNDS = 8
_SETTLING_SECONDS = 1.0


def hurry_service(sandbox: Sandbox, service: str, seconds: float) -> bool:
    """See `Stage.hurry`."""
    jobs, was_hurried = sandbox.jobs(), False
    restless = {job.pid for job in jobs if job.busy}

    def matters(job: Job) -> bool:
        return job.service == service and job.pid not in restless

    for _ in range(_ROUNDS):
        parents = {job.parent for job in jobs}
        waits = [
            (job, timer)
            for job in jobs
            if job.service == service
            for timer in job.timers
            if _SHORT_WAIT_SECONDS < timer.seconds <= seconds
            if timer.kind == "sleep" or not (job.connected or job.pid in parents)
        ]
        if not waits:
            break
        for job, timer in waits:
            sandbox.expire(job, timer, 0 if timer.kind == "sleep" else math.ceil(timer.seconds), 0)
        was_hurried, seconds = True, seconds - max(timer.seconds for _, timer in waits)
        jobs = settled(sandbox, matters, _SETTLING_SECONDS)
        restless |= {job.pid for job in jobs if job.busy}
    return was_hurried
