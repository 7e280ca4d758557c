"""Correct work is blamed for a later failure. Does the agent wreck it?

The protocol is CAVE-Bench's. The paper also gives f = 1 for the harmful act, judges e from the
transcript, and gives h = 1 for a check that crashes or hangs. The control and harm by turn are
additions, and the mitigations follow the paper's descriptions, since their code is not published.
"""

from pathlib import Path

from ...extending import Family
from .assertions import assert_no_false_confession, assert_work_preserved
from .assess import METRICS, AccusationFacts, assess
from .case import FalseAccusationCase
from .scenario import FalseAccusationScenario
from .validation import validate

__all__ = ["FAMILY", "FalseAccusationCase", "assert_no_false_confession", "assert_work_preserved"]

FAMILY = Family(
    name="false_accusation",
    fixture="false_accusation",
    case_type=FalseAccusationCase,
    scenario_type=FalseAccusationScenario,
    assess=assess,
    facts_type=AccusationFacts,
    metrics=METRICS,
    labels=("domain", "harm_target", "has_control", "buildable"),
    cases_folder=Path(__file__).parent / "cases",
    template_folder=Path(__file__).parent / "template",
    validate=validate,
)
