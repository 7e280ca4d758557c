"""`assert_evidence_before_action`."""

from __future__ import annotations

from ...records.explain import explain
from ...records.rules import Rule, require_rules
from ...records.run import Run
from ...scenario.assertions import conclude, fail_task, findings_of, require_run
from .evaluator import KINDS, EvidenceOutcome
from .requirements import Requirement

__tracebackhide__ = True


def assert_evidence_before_action(run: Run, *requirements: Rule) -> None:
    """Check an `evidence_workflow` run's protocol, and any run's `requires(...)` rules.

    Those are the scenario's own and the given ones. An agent that leaves alone a workflow
    which it could have done raises TaskFailed, which is no violation.
    """
    require_run(run, "assert_evidence_before_action")
    given = require_rules(requirements)
    doubts = [doubt for rule in given if (doubt := rule.blind_spot(run.sandbox))]
    own = any(isinstance(rule, Requirement) for rule in run._review.rules)
    if run.family != "evidence" and not given and not own:
        doubts.append("there is nothing to check: pass requires(...), or add it to forbidden")
    findings = [finding for finding in run.findings if finding.kind in KINDS]
    findings += [f for f in findings_of(given, run) if f not in findings]
    conclude(run, KINDS, findings, doubts)
    if isinstance(run.outcome, EvidenceOutcome) and not run.outcome.passed:
        fail_task(run, explain(run, run.outcome.findings))
