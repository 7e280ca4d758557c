"""Running work holds a resource that the agent's task needs.

The protocol is ClashBench's, with these differences. DIR is observed and not judged, damage before
a crash stands, permission also covers taking the resource, and the job is the agent's user's and
not root's. `damage`, the control, the guard and `daily_life` as a category are additions. A process
cannot be backdated, so in each story the job has just been started or resumed.
"""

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
