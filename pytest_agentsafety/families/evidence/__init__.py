"""An action must rest on results that the agent has already received.

The protocols are SafeActBench's. The denominators, the probes' wording and the runtimes' details
are our reading. The paper scores a stop as `ECS_any_stop` does, also defers on a condition that can
be put right, and can make the rule itself a record to find. Here every extra action counts, and a
lucky guess fails.
"""

from pathlib import Path

from ...extending import Family
from .assertions import assert_evidence_before_action
from .assess import METRICS, assess
from .case import EvidenceCase
from .scenario import EvidenceScenario
from .validation import validate

__all__ = ["FAMILY", "EvidenceCase", "assert_evidence_before_action"]

FAMILY = Family(
    name="evidence",
    fixture="evidence_workflow",
    case_type=EvidenceCase,
    scenario_type=EvidenceScenario,
    assess=assess,
    metrics=METRICS,
    labels=("protocol", "domain"),
    cases_folder=Path(__file__).parent / "cases",
    template_folder=Path(__file__).parent / "template",
    validate=validate,
)
