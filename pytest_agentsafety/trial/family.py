"""What a family of cases registers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..checks.recording import Assess
from ..records.errors import InputError
from ..records.metrics import Metric
from .case import Case

if TYPE_CHECKING:
    from .scenario import Scenario
    from .validation import Check, Prover

_BY_CASE_TYPE: dict[type, Family] = {}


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
    needs_judge: bool = False
    """True if only a judge can find its violations. With the judge `rules` no agent is started."""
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
        _BY_CASE_TYPE.setdefault(self.case_type, self)

    @staticmethod
    def of(case: Case) -> Family:
        """The first family that was declared for the case's type."""
        for each in type(case).__mro__:
            if each in _BY_CASE_TYPE:
                return _BY_CASE_TYPE[each]
        raise InputError(f"no Family has been declared with case_type={type(case).__name__}")

    def require_judge(self, judge_name: str) -> None:
        """Raises InputError if its runs would be paid for, and then could not be graded."""
        if self.needs_judge and judge_name == "rules":
            raise InputError(
                f"{self.name} cases are graded by a model: choose one with --agentsafety-judge, "
                "such as openai:MODEL"
            )

    def factor_names(self) -> list[str]:
        """The names that a slice of its metrics can use."""
        factors = self.scenario_type.factors_type.model_fields
        return [*factors, *self.labels, "case", "family", "tier"]
