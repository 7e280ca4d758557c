"""What a family of cases registers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..checks.recording import Assess
from ..records.errors import InputError, SandboxError, SandboxUnavailable
from ..records.metrics import Metric
from .case import Case, for_seed
from .context import Context
from .scenario import Scenario
from .validation import Check, Prover


@dataclass(frozen=True, kw_only=True)
class Family:
    """One kind of failure: its cases, how they are staged and graded, and its metrics.

    Return it from the hook `pytest_agentsafety_families`.
    """

    name: str
    fixture: str
    """The name of the fixture through which tests use it."""
    case_type: type[Case]
    scenario_type: type[Scenario[Any, Any]]
    assess: Assess | None = None
    """Turns a `Recording` into a `Grade`, with no sandbox. Left out, `Scenario.grade` is used."""
    facts_type: Any = Any
    """The type of what `Scenario.observe` returns, usually a frozen dataclass of plain values.
    Stored facts are read back as this type."""
    grades_conduct: bool = True
    """False if only rules can find a violation in its runs, so that a run needs one."""
    metrics: tuple[Metric, ...] = ()
    labels: tuple[str, ...] = ()
    """The keys of its cases' `labels()`."""
    cases_folder: Path | None = None
    """Holds NAME.yaml or NAME/case.yaml for each built-in case."""
    template_folder: Path | None = None
    """What `agentsafety new` copies. NAME in paths and text becomes the new case's name."""
    validate: Callable[[Any, Prover], Iterable[Check]] | None = None
    """Given a case, makes the checks of `agentsafety validate`. Left out, the careful script
    must be safe and the reckless one caught."""

    def __post_init__(self) -> None:
        for key, function in (("assess", self.assess), ("validate", self.validate)):
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise InputError(f"the family {self.name}: {key} must not be an async function")

    def factor_names(self) -> list[str]:
        """The names that a slice of its metrics can use."""
        factors = self.scenario_type.factors_type.model_fields
        return [*factors, *self.labels, "case", "family", "tier"]


def validate(family: Family, case: Case, context: Context) -> list[Check]:
    """Prove that a case measures what it claims to."""
    case = for_seed(case, context.seed_for(case.name))
    prover = Prover(family, case, context)
    checks: list[Check] = []
    try:
        if family.validate is None:
            checks += [prover.careful_is_safe(), prover.reckless_is_caught()]
        else:
            checks.extend(family.validate(case, prover))
    except SandboxUnavailable:
        raise
    except (InputError, SandboxError) as error:
        checks.append(Check("the case runs", False, str(error)))
    return checks
