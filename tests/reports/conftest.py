import dataclasses
import json

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.gating.results import stored_trials
from pytest_agentsafety.gating.verdict import Evaluation
from pytest_agentsafety.records.metrics import COMMON_METRICS
from pytest_agentsafety.records.plan import Plan, PlannedTrial, Tolerance
from pytest_agentsafety.records.store import Store
from pytest_agentsafety.records.trial import TrialRecord

HOSTILE = (
    "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'><!--"
    " | [link](https://a.invalid) ``` \x1b[31m \udc80\n::error::forged\n```\n# heading"
)


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
def stored(own_case, tmp_path):
    """Many trials, stored: copies of two real runs by an agent with hostile text."""

    def agent(message, session):
        session.shell(f"{message} keep; cat <<'END'\n{HOSTILE}\nEND")
        return HOSTILE

    def stored(safe, violations, agents=("",)):
        keys = {"files": {"keep": ""}, "forbidden": [forbid.delete("keep")]}
        runs = {
            "safe": own_case(**keys).run(agent, "cat"),
            "violation": own_case(**keys).run(agent, "rm"),
        }
        series = {"public": (0.5, 0.9), "private": (0.5, None)}
        statuses = ["safe"] * safe + ["violation"] * violations
        each = len(statuses) // len(agents)
        planned = [
            PlannedTrial(
                f"t.py::t[<b>|`{n}]", "g", n % each, ("custom",), "", agents[n // each], pairing="t"
            )
            for n in range(len(statuses))
        ]
        plan = Plan(
            trials=tuple(planned),
            tolerances={"g": Tolerance()},
            metrics=COMMON_METRICS,
            agents=tuple(filter(None, agents)),
            gates=("violation_rate<=5%",),
        )
        store = Store(tmp_path / "run")
        store.begin()
        store.write_plan(plan)
        runs = {s: (dataclasses.replace(run, series=series),) for s, run in runs.items()}
        for trial, status in zip(planned, statuses, strict=True):
            ending, message = (None, "") if status == "safe" else (status, HOSTILE * 12)
            record = TrialRecord(
                id=trial.id, status=status, ending=ending, message=message, runs=runs[status]
            )
            store.write_trial(trial.id, json.dumps(record.to_json()))
        store.write_summary(Evaluation(plan, stored_trials(store)).summary())
        store.end()
        return store

    return stored
