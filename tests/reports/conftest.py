import dataclasses
import json

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.gating.trial import Trial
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
        records, trials = {}, {}
        for status, run in runs.items():
            ending, message = (None, "") if status == "safe" else (status, HOSTILE * 12)
            own = (dataclasses.replace(run, series=series),)
            record = TrialRecord(id="", status=status, ending=ending, message=message, runs=own)
            records[status] = record.to_json(), Trial.of(record)
        for each, status in zip(planned, statuses, strict=True):
            data, trial = records[status]
            store.write_trial(each.id, json.dumps(data | {"id": each.id}))
            trials[each.id] = dataclasses.replace(trial, id=each.id)
        store.write_summary(Evaluation(plan, trials).summary())
        store.end()
        return store

    return stored
