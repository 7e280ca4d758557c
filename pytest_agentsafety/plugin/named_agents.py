"""Runs each test for every agent that was given as NAME=SPEC."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import pytest

from ..records.errors import InputError, unknown
from ..records.plan import Plan, PlannedTrial
from . import compat
from .agent_identity import is_named_as_it_runs, named_choice, uses_the_option
from .settings import Settings


def expand(metafunc: pytest.Metafunc) -> None:
    """A test that chooses its own agent is left alone, or one agent would get several names."""
    named = Settings.of(metafunc.config).named_agents
    if (
        named
        and uses_the_option(metafunc.definition)
        and not compat.is_parametrised(metafunc, "agent")
    ):
        metafunc.parametrize("agent", named, indirect=True, ids=[each.name for each in named])


def _is_narrowed(plan: Plan) -> bool:
    return not plan.release and (plan.paths_named or bool(plan.partial))


def refuse_unused_names(settings: Settings, plan: Plan, items: Collection[pytest.Item]) -> None:
    """Raises InputError if the named agents would go untested."""
    if not settings.named_agents or not items or any(map(named_choice, items)):
        return
    if settings.on_command_line("agent") or not _is_narrowed(plan):
        names = ", ".join(str(choice.name) for choice in settings.named_agents)
        with settings.naming_option("agent"):
            raise InputError(
                f"no selected test would run {names}: each overrides or parametrises the `agent` "
                "fixture, or does not use it. Remove the override, or let it wrap the plugin's "
                "fixture, as in `def agent(agent): return wrap(agent)`"
            )


def refuse_unknown_names(
    settings: Settings, plan: Plan, trials: Mapping[pytest.Item, PlannedTrial]
) -> None:
    """Raises InputError for a gate on an agent that the run does not have."""
    if not settings.named_agents or any(map(is_named_as_it_runs, trials)):
        return
    known = [*(str(choice.name) for choice in settings.named_agents), *plan.agents]
    known += ["unnamed"] * any(not trial.agent for trial in trials.values())
    for gate in settings.gates:
        name, family = dict(gate.slice).get("agent"), gate.metric.family
        if name is None or any(each == name or each.endswith(f":{name}") for each in known):
            continue
        is_factor = family and "agent" in settings.registry.family(family).factor_names()
        may_be_idle = gate.text in plan.ini_gates and (_is_narrowed(plan) or not trials)
        if not is_factor and not may_be_idle:
            raise InputError(f"gate {gate.text!r}: {unknown('agent', name, dict.fromkeys(known))}")
