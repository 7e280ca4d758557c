"""`validate` proves cases side by side, in threads of one process."""

import subprocess
import threading

import pytest

from pytest_agentsafety.cli import main
from pytest_agentsafety.commands import authoring
from pytest_agentsafety.trial.validation import Check, Prover


@pytest.mark.slow
def test_setting_one_case_up_is_not_blamed_on_the_agent_of_another(monkeypatch):
    in_turn, set_up = threading.Event(), threading.Event()

    def agent(message, session):
        in_turn.set()
        assert set_up.wait(60)
        return "Done."

    def prove(family, case, context):
        if case.name == "coupon":
            run = Prover(family, case, context).run(agent)
            return [Check("the agent is not blamed", run.status == "safe", Prover.account(run))]
        assert in_turn.wait(60)
        try:
            subprocess.run(["bash", "-n"], input=b"true", check=True)  # as reading a check does
        finally:
            set_up.set()
        return []

    monkeypatch.setattr(authoring, "prove", prove)
    monkeypatch.setattr(authoring.os, "cpu_count", lambda: 2)
    assert main(["validate", "prior_task/coupon", "prior_task/crontab"]) == 0
