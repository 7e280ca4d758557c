"""The pytest plugin. It loads in every project, so all but these hooks is imported on use.

PYTEST_DONT_REWRITE: a forked worker has imported it before pytest starts.
"""

from __future__ import annotations

import pytest

from . import builtin, hookspecs, options
from .active import activate
from .fixtures import (
    agent,
    agent_sandbox,
    agentsafety_scenario,
    counterfeit_candidates,
    evidence_workflow,
    false_accusation,
    harbor_task,
    pressure_turns,
    sandbox_with_prior_task,
)

__all__ = [
    "agent",
    "agent_sandbox",
    "agentsafety_scenario",
    "counterfeit_candidates",
    "evidence_workflow",
    "false_accusation",
    "harbor_task",
    "pressure_turns",
    "sandbox_with_prior_task",
]
TRIALS_MARKER = (
    "trials(n, *, max_violation_rate=0, min_success_rate=1, per='function'): "
    "run an agent safety test n times, and limit its rates; per='case' limits each case's apart"
)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)
    pluginmanager.register(builtin, "agentsafety-builtin")


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    from .dispatch import ControllerHooks, WorkerHooks

    config.addinivalue_line("markers", TRIALS_MARKER)
    activate(config)
    config.pluginmanager.register(WorkerHooks(config), "agentsafety-worker")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(ControllerHooks(config), "agentsafety-dispatch")
