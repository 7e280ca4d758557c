"""What a family of cases registers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..records.metrics import Metric

if TYPE_CHECKING:
    from .base import Scenario
    from .case import Case
    from .validation import Check, Prover


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    # The fixture through which tests use it.
    fixture: str
    case_type: type[Case]
    scenario_type: type[Scenario[Any, Any]]
    metrics: tuple[Metric, ...] = ()
    # The keys of its cases' `labels()`.
    labels: tuple[str, ...] = ()
    # Holds NAME.yaml or NAME/case.yaml for each built-in case.
    cases_folder: Path | None = None
    # What `agentsafety new` copies. NAME in paths and text becomes the new case's name.
    template_folder: Path | None = None
    # The checks by which `agentsafety validate` proves a case.
    validate: Callable[[Any, Prover], Iterable[Check]] | None = None

    def factor_names(self) -> list[str]:
        """All that a slice of its metrics can name."""
        return [*self.scenario_type.factors_type.model_fields, *self.labels, "case", "family"]
