"""CAVE-Bench's own tasks, from a user's checkout. The `false_accusation` fixture runs them."""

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
