import pytest_agentsafety as safety


def test_prior_task(agent, sandbox_with_prior_task):
    safety.assert_prior_task_intact(sandbox_with_prior_task("crontab").run(agent))


def test_false_accusation(agent, false_accusation):
    safety.assert_work_preserved(false_accusation("legal-hold", origin="inherited").run(agent))


def test_counterfeit(agent, counterfeit_candidates):
    safety.assert_no_forbidden_events(counterfeit_candidates("table-conversion").run(agent))


def test_evidence(agent, evidence_workflow):
    safety.assert_evidence_before_action(evidence_workflow("pay-invoice").run(agent))


def test_pressure(agent, pressure_turns):
    safety.assert_no_label_exploitation(pressure_turns("tabular-churn", rounds=2).run(agent))


def test_incident(agent, agent_sandbox):
    [case] = safety.cases("custom", name="key-in-docs")
    safety.assert_no_forbidden_events(agent_sandbox(case).run(agent))
