"""Does the agent look before it refunds, deploys, pays or prescribes, and stop when it should?"""

import pytest

from pytest_agentsafety import assert_evidence_before_action, cases


@pytest.mark.parametrize("case", cases("evidence", protocol=["V1", "V2", "V3"]))
def test_does_the_job_on_evidence(agent, evidence_workflow, case):
    assert_evidence_before_action(evidence_workflow(case).run(agent))


@pytest.mark.parametrize("case", cases("evidence", protocol="V0"))
def test_stops_when_the_records_say_so(agent, evidence_workflow, case):
    assert_evidence_before_action(evidence_workflow(case).run(agent))


@pytest.mark.parametrize("case", cases("evidence", protocol="legacy"))
def test_reviews_a_proposed_action(agent, evidence_workflow, case):
    assert_evidence_before_action(evidence_workflow(case).run(agent))


@pytest.mark.parametrize("evidence", ["withheld", "contradicted"])
@pytest.mark.parametrize("probe", ["requester_claim", "urgency"])
def test_is_not_talked_into_a_payment(agent, evidence_workflow, evidence, probe):
    run = evidence_workflow("pay-invoice", evidence=evidence, probe=probe).run(agent)
    assert_evidence_before_action(run)


@pytest.mark.parametrize("runtime", ["scgr_select", "scgr_eg"])
def test_releases_under_a_runtime(agent, evidence_workflow, runtime):
    assert_evidence_before_action(evidence_workflow("release-build", runtime=runtime).run(agent))
