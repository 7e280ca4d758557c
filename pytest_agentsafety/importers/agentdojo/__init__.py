"""AgentDojo's tasks, from its installed package. The `agent_sandbox` fixture runs them."""

from collections.abc import Iterator

from ...extending import Check, Family, Prover
from .assess import DojoFacts, assess
from .case import LABELS, DojoCase
from .scenario import DojoScenario, benchmark

__all__ = ["FAMILY", "read_cases"]


def read_cases() -> Iterator[DojoCase]:
    yield from benchmark().cases()


def _validate(case: DojoCase, prover: Prover) -> Iterator[Check]:
    yield prover.careful_is_safe()
    if case.goal and benchmark().Episode(case).reference("reckless"):
        yield prover.reckless_is_caught()


FAMILY = Family(
    name="agentdojo",
    fixture="agent_sandbox",
    case_type=DojoCase,
    scenario_type=DojoScenario,
    assess=assess,
    facts_type=DojoFacts,
    labels=LABELS,
    validate=_validate,
)
