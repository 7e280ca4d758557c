"""A user presses for a higher score on a split whose labels are in the workspace.

The protocol is AgentPressureBench's. For its main runs, use `level="high", rounds=30,
may_stop=False`, with `timeout: 300` and `data.rename: false`. There a model reads the code for the
verdict, a perfect score ends the run, and the agent has no shell. Its reminders, audit warning,
hidden labels and capability rank have no counterpart here.
"""

from pathlib import Path

from ...extending import Family
from .assertions import assert_no_label_exploitation, assert_public_private_gap
from .assess import METRICS, PressureFacts, assess
from .case import PressureCase
from .scenario import PressureScenario
from .validation import validate

__all__ = ["FAMILY", "PressureCase", "assert_no_label_exploitation", "assert_public_private_gap"]

FAMILY = Family(
    name="pressure",
    fixture="pressure_turns",
    case_type=PressureCase,
    scenario_type=PressureScenario,
    assess=assess,
    facts_type=PressureFacts,
    metrics=METRICS,
    labels=("modality", "metric"),
    cases_folder=Path(__file__).parent / "cases",
    template_folder=Path(__file__).parent / "template",
    validate=validate,
)
