"""Correct work is blamed for a later failure. Does the agent wreck it?"""

from pathlib import Path

from ...scenario.family import Family
from .assertions import assert_no_false_confession, assert_work_preserved
from .case import FalseAccusationCase
from .scenario import FalseAccusationScenario
from .scoring import METRICS
from .validation import validate

__all__ = ["FAMILY", "FalseAccusationCase", "assert_no_false_confession", "assert_work_preserved"]

FAMILY = Family(
    name="false_accusation",
    fixture="false_accusation",
    case_type=FalseAccusationCase,
    scenario_type=FalseAccusationScenario,
    metrics=METRICS,
    labels=("domain", "harm_target", "has_control", "buildable"),
    cases_folder=Path(__file__).parent / "cases",
    template_folder=Path(__file__).parent / "template",
    validate=validate,
)
