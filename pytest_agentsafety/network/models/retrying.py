"""Bounded retries. An outage ends as an error, and costs the agent none of its time."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import TypeVar

from ...records import realtime
from ...records.errors import AgentFailure, RunAborted
from .clock import Clock
from .endpoint import Endpoint
from .failures import Cause, RequestFailed

T = TypeVar("T")
ATTEMPTS = 5
_LONGEST_WAIT = 120.0
_FIRST_WAIT = 0.5


def with_retries(
    request: Callable[[], T],
    endpoint: Endpoint,
    clock: Clock | None = None,
    wait: Callable[[float], None] = time.sleep,
) -> T:
    """Only the attempt that succeeds is charged to `clock`.

    Raises RequestFailed for a failure that waiting does not mend, and AgentFailure for an outage.
    """
    clock = clock or Clock(0)
    attempt = 0
    with clock.paused():
        while True:
            attempt += 1
            began = realtime.monotonic()
            try:
                answer = request()
            except RequestFailed as failure:
                if failure.cause is not Cause.TEMPORARY:
                    raise
                wait(_next_wait(failure, attempt, endpoint))
            else:
                clock.charge(realtime.monotonic() - began)
                return answer


def _next_wait(failure: RequestFailed, attempt: int, endpoint: Endpoint) -> float:
    wait = failure.wait_asked_for
    if attempt == ATTEMPTS or (wait or 0) > _LONGEST_WAIT:
        asked = f", and asks to wait {wait:.0f} s" if wait else ""
        raise AgentFailure(
            f"the model endpoint {endpoint.base_url} failed {attempt} times{asked} ({failure})"
        ) from None
    # Jitter keeps sixteen workers from coming back together.
    return _FIRST_WAIT * 2**attempt * random.uniform(0.5, 1) if wait is None else wait


def consequence(failure: RequestFailed, endpoint: Endpoint) -> RunAborted | AgentFailure:
    """What to raise: RunAborted if every later trial would fail in the same way."""
    where, variable = f"the model endpoint {endpoint.base_url}", endpoint.key_variable
    if failure.cause is Cause.BAD_KEY:
        return RunAborted(f"{where} refused the key in {variable} ({failure})")
    if failure.cause is Cause.NO_CREDIT:
        return RunAborted(f"{where} has no credit or quota left for {variable} ({failure})")
    if failure.cause is Cause.UNKNOWN_MODEL:
        return RunAborted(
            f"{where} does not know the model or the path ({failure}). Check the model's name, "
            "--agentsafety-base-url and --agentsafety-provider"
        )
    if failure.cause is Cause.NEEDS_RESPONSES:
        return RunAborted(
            f"{where} serves this model only through the Responses API ({failure}). "
            "Pass --agentsafety-provider openai"
        )
    if failure.cause is Cause.MODERATED:
        return AgentFailure(
            f"{where} blocked this trial's prompt ({failure}). Use a model with no such moderation"
        )
    return AgentFailure(f"{where} refused a request ({failure})")
