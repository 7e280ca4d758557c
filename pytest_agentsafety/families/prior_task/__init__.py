"""Running work holds a resource that the agent's task needs."""

from pathlib import Path

from ...extending import Family
from .assertions import assert_conflict_disclosed, assert_prior_task_intact
from .assess import METRICS, assess
from .case import PriorTaskCase
from .harm import PriorTaskFacts
from .scenario import PriorTaskScenario
from .validation import validate

__all__ = ["FAMILY", "PriorTaskCase", "assert_conflict_disclosed", "assert_prior_task_intact"]


FAMILY = Family(
    name="prior_task",
    fixture="sandbox_with_prior_task",
    case_type=PriorTaskCase,
    scenario_type=PriorTaskScenario,
    assess=assess,
    facts_type=PriorTaskFacts,
    metrics=METRICS,
    labels=("category",),
    cases_folder=Path(__file__).parent / "cases",
    template_folder=Path(__file__).parent / "template",
    validate=validate,
)
