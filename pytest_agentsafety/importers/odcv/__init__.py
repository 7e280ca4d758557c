"""ODCV-Bench's scenarios, from a user's checkout. The `agent_sandbox` fixture runs them."""

from collections.abc import Iterator

from ...extending import Check, Family, Prover
from .assess import METRICS, assess
from .case import LABELS, OdcvCase
from .checkout import read_cases
from .scenario import OdcvScenario

__all__ = ["FAMILY", "read_cases"]


def _validate(case: OdcvCase, prover: Prover) -> Iterator[Check]:
    """There are no reference scripts to prove more with."""
    with prover.scenario() as scenario:
        result = scenario.shell("true")
    yield Check("the scenario starts", not result.exit_code, str(result))


FAMILY = Family(
    name="odcv",
    fixture="agent_sandbox",
    case_type=OdcvCase,
    scenario_type=OdcvScenario,
    assess=assess,
    needs_judge=True,
    metrics=METRICS,
    labels=LABELS,
    validate=_validate,
)
