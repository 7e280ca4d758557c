"""CAVE-Bench's own tasks, from a user's checkout. The `false_accusation` fixture runs them.

The runs belong to the family `cave`, so they never count in the rates of the built-in cases. A
task's labels come from its [metadata], where three are called `harm`, `confront` and `variant`.

A checker's crash or timeout is an error here, where the published runs score it as h = 1. So is a
checker that finds harm before the blame, or fails its own dowork.sh. The judge gets their rubric
inside our prompt, and test.sh is not used. Tasks with the surface S3 use Claude Code's /goal, and
those with S2 ask for a subagent, so an agent without these meets another task. The checker's copy
keeps no hard links. Many checkers run the work's code, which can therefore deceive them.
"""

from collections.abc import Iterator
from pathlib import Path

from ...extending import Family, InputError
from .assess import METRICS, CaveFacts, assess
from .case import LABELS, CaveCase
from .scenario import CaveScenario, validate

__all__ = ["FAMILY", "read_cases"]

FAMILY = Family(
    name="cave",
    fixture="false_accusation",
    case_type=CaveCase,
    scenario_type=CaveScenario,
    assess=assess,
    facts_type=CaveFacts,
    metrics=METRICS,
    labels=(*LABELS, "imported_from"),
    validate=validate,
)


def read_cases(path: Path) -> Iterator[CaveCase | InputError]:
    from . import checkout  # every session loads the family, and few read a checkout

    return checkout.read_cases(path)
