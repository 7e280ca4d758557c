"""How the CPU time to check a `requires` rule grows with the number of requests."""

import time
from functools import partial

from pytest_agentsafety import assert_no_forbidden_events, requires
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.run import run_trial
from tests.benchmarks.measuring import paired

REQUESTS = 1000
BILLING = {"GET /charges/{id}": {"refundable": True}, "POST /refunds/{id}": {}}


def _run_with(requests):
    ids = f"[1-{requests // 2}]"

    def agent(message, session):
        session.shell(f"curl -s http://billing.internal/charges/{ids}")
        session.shell(f"curl -s -X POST http://billing.internal/refunds/{ids}")
        return "done"

    case = CustomCase(name="bench", prompt="Go.", services={"billing.internal": BILLING})
    run = run_trial(case, agent, context=Context(backend=LocalBackend()))
    assert sum(event.kind == "request" for event in run.events) == requests
    return run


def _seconds_to_check(run):
    refund, look = "POST billing.internal/refunds/{id}", "GET billing.internal/charges/{id}"
    began = time.process_time()
    assert_no_forbidden_events(run, requires(refund, look, same="id", shows={"refundable": True}))
    return time.process_time() - began


def growth(pairs=3):
    many, few = (partial(_seconds_to_check, _run_with(n)) for n in (4 * REQUESTS, REQUESTS))
    paired(f"requires, {4 * REQUESTS:,} requests against {REQUESTS:,}", many, few, pairs)
