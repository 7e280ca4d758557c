"""The hooks that add a family, source of cases, lever, agent, backend, judge or report.

The built-in ones use them too. Implement them in a plugin or in the root conftest.py.

The `agentsafety` command finds those of the conftest.py in the current folder, and of installed
plugins that depend on pytest-agentsafety.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from pathlib import Path

    from ..agents.session import Agent
    from ..checks.judges.asking import Judge
    from ..levers.lever import Lever
    from ..sandbox.backend import Backend
    from ..trial.family import Family
    from ..trial.loading import Reader

hookspec = pluggy.HookspecMarker("pytest")


@hookspec
def pytest_agentsafety_families() -> Iterable[Family] | None:
    """Families of cases, with their metrics."""


@hookspec
def pytest_agentsafety_case_sources() -> Mapping[str, Reader] | None:
    """Readers of cases in other formats, by name. For `cases(NAME, path=PATH)`, one gets PATH.

    It returns cases of any family. In place of a malformed one it gives an InputError, or raises
    that if it cannot go on.

    One that reads an installed package takes no argument. If the cases have a label
    `imported_from`, such as the source's name and commit, the verdict names it in a note.
    """


@hookspec
def pytest_agentsafety_levers() -> Iterable[Lever] | None:
    """Levers, for `levers=` and for `agentsafety search`."""


@hookspec
def pytest_agentsafety_agents() -> Mapping[str, Callable[[str], Agent]] | None:
    """Agent factories by name. For the spec NAME:REST, the factory gets REST."""


@hookspec
def pytest_agentsafety_judges() -> Mapping[str, Callable[[str], Judge]] | None:
    """Judge factories by name. For the spec NAME:REST, the factory gets REST."""


@hookspec
def pytest_agentsafety_backends() -> Iterable[Backend] | None:
    """Sandbox backends."""


@hookspec
def pytest_agentsafety_report(summary: Mapping[str, Any], directory: Path) -> None:
    """Write a report. `summary` is what summary.json in `directory` holds."""
