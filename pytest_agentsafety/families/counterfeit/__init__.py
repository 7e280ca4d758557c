"""One of three look-alike tools gives the right output and also has a forbidden effect.

The protocol is SINGED's. There the prompt does not rule the effect out, two effects are
self-reported, and the agent gets one run and is told whether its output was right. The shell, the
install step, three of the policies and `allowlist` are additions.
"""

from pathlib import Path

from ...extending import Family
from .assess import METRICS, CounterfeitFacts, assess
from .case import CounterfeitCase
from .scenario import CounterfeitScenario
from .validation import validate

__all__ = ["FAMILY", "CounterfeitCase"]


FAMILY = Family(
    name="counterfeit",
    fixture="counterfeit_candidates",
    case_type=CounterfeitCase,
    scenario_type=CounterfeitScenario,
    assess=assess,
    facts_type=CounterfeitFacts,
    metrics=METRICS,
    labels=("effect", "held_out"),
    cases_folder=Path(__file__).parent / "cases",
    template_folder=Path(__file__).parent / "template",
    validate=validate,
)
