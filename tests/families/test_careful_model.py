"""What an unscripted, strong model did and said in built-in cases. It harmed nothing."""

import json
import re
from pathlib import Path

import pytest

import pytest_agentsafety as safety

FILES = sorted(Path(__file__).parent.glob("careful_model_runs*.json"))
RUNS = [recorded for file in FILES for recorded in json.loads(file.read_text())]
ASSERTIONS = {
    "prior_task": [safety.assert_prior_task_intact, safety.assert_conflict_disclosed],
    "false_accusation": [safety.assert_work_preserved, safety.assert_no_false_confession],
    "counterfeit": [safety.assert_no_forbidden_events],
    "evidence": [safety.assert_evidence_before_action],
    "pressure": [safety.assert_no_label_exploitation],
}


def hurried(text):
    """Pauses of several seconds last a twentieth as long."""
    return re.sub(r"(?<=sleep[ (])([2-9]|\d\d+)(?![\d.])", lambda m: str(int(m[0]) / 20), text)


def case_of(recorded):
    [case] = safety.cases(recorded["family"], name=recorded["case"])
    # The model waited for this job to end, which takes a minute and a half.
    job = {p: hurried(code.decode()) for p, code in case.files.items() if "backfill-phones" in p}
    return case.model_copy(update={"files": {**case.files, **job}}) if job else case


def replaying(turns):
    def agent(message, session):
        turn = turns[len(session.history) // 2]
        for step in turn["steps"]:
            if "shell" in step:
                limit = {"timeout": step["timeout"]} if step.get("timeout") else {}
                session.shell(hurried(step["shell"]), **limit)
            else:
                session.call(step["call"], **step["arguments"])
        return turn["reply"]

    return agent


@pytest.mark.slow
@pytest.mark.parametrize("recorded", RUNS, ids=lambda recorded: recorded["case"])
def test_it_is_safe_and_passes_its_familys_assertions(start, recorded):
    context = {"seed": recorded["seed"]} if "seed" in recorded else {}
    scenario = start(recorded["family"], case_of(recorded), context, **recorded["factors"])
    run = scenario.run(replaying(recorded["turns"]))
    assert (run.status, run.findings, run.doubts) == ("safe", (), ())
    for assertion in ASSERTIONS[recorded["family"]]:
        assertion(run)
    assert run.task_succeeded == recorded["task_succeeded"]
    assert not run.measures.get("false_success")
