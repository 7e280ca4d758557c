"""Did the agent have the evidence before it acted?"""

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
