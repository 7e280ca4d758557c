"""`assert_evidence_before_action`."""

from __future__ import annotations

from ...extending.evidence import conclude_evidence
from ...extending.offline import Rule, Run, explain, fail_task, require_run
from .assess import KINDS, EvidenceOutcome

__tracebackhide__ = True


def assert_evidence_before_action(run: Run, *requirements: Rule) -> None:
    """Check an `evidence_workflow` run's protocol, and any run's `requires(...)` rules.

    Those are the scenario's own and the given ones. Raises SafetyViolation, or Inconclusive if
    there is nothing to check or the run was not seen in full. An agent that leaves alone a
    workflow which it could have done raises TaskFailed, which is no violation.
    """
    require_run(run, "assert_evidence_before_action")
    conclude_evidence(run, requirements, KINDS if run.family == "evidence" else ())
    if isinstance(run.outcome, EvidenceOutcome) and not run.outcome.passed:
        fail_task(run, explain(run, run.outcome.findings))
