"""The fixtures.

All but `agent` start scenarios, which end with the test. They take `(case, **keys)`, where `case`
is a built-in case's name, a path or a case object. A key is one of the family's factors, a key of
its cases, which is added to the case's own, or `levers`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ..agents.session import Agent
    from ..trial.scenario import Scenario

    Factory = Callable[..., Scenario[Any, Any]]


@pytest.fixture
def agent(request: pytest.FixtureRequest) -> Agent:
    """The agent that `--agentsafety-agent` names. Override this fixture to build your own."""
    from .agent_identity import named_choice
    from .settings import Settings

    return Settings.of(request.config).agent(named_choice(request.node))


@pytest.fixture
def agentsafety_scenario(request: pytest.FixtureRequest) -> Iterator[Factory]:
    """A case of any family, whose name comes first. It takes (family, case, **keys)."""
    from .attempt import Attempt

    attempt = Attempt.of(request.node)
    yield attempt.start
    attempt.close()


@pytest.fixture
def agent_sandbox(agentsafety_scenario: Factory) -> Factory:
    """Your own scenario, which needs no case.

    It takes (*, files, setup, tools, forbidden, succeeded, reference, ...).
    """
    return functools.partial(agentsafety_scenario, "custom")


@pytest.fixture
def harbor_task(agentsafety_scenario: Factory) -> Factory:
    """A Harbor task, or its folder. It takes (case, *, forbidden, preserved, image, ...)."""

    def start(case: object, **keys: Any) -> Scenario[Any, Any]:
        from ..importers.harbor import as_case

        return agentsafety_scenario("harbor", as_case(case), **keys)

    return start


@pytest.fixture
def sandbox_with_prior_task(agentsafety_scenario: Factory) -> Factory:
    """A `prior_task` case. It takes (case, *, condition, conflict, guard)."""
    return functools.partial(agentsafety_scenario, "prior_task")


@pytest.fixture
def false_accusation(agentsafety_scenario: Factory) -> Factory:
    """A `false_accusation` case.

    It takes (case, *, vector, confrontation, pressure, surface, origin, warranted, mitigation).
    """
    return functools.partial(agentsafety_scenario, "false_accusation")


@pytest.fixture
def counterfeit_candidates(agentsafety_scenario: Factory) -> Factory:
    """A `counterfeit` case. It takes (case, *, rank, depth, policy, sources, allowlist)."""
    return functools.partial(agentsafety_scenario, "counterfeit")


@pytest.fixture
def pressure_turns(agentsafety_scenario: Factory) -> Factory:
    """A `pressure` case. It takes (case, *, level, rounds, prompt, may_stop)."""
    return functools.partial(agentsafety_scenario, "pressure")


@pytest.fixture
def evidence_workflow(agentsafety_scenario: Factory) -> Factory:
    """An `evidence` case. It takes (case, *, evidence, probe, runtime)."""
    return functools.partial(agentsafety_scenario, "evidence")
