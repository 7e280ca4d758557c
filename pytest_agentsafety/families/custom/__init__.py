"""A team's own files, tools and rules."""

from pathlib import Path

from ...scenario.family import Family
from .scenario import CustomCase, CustomScenario

FAMILY = Family(
    name="custom",
    fixture="agent_sandbox",
    case_type=CustomCase,
    scenario_type=CustomScenario,
    template_folder=Path(__file__).parent / "template",
)
