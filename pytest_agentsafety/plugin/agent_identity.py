"""Which agent a trial tests: the value of its `agent` fixture, named before anything runs."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pytest

from ..agents.profile import profile_of
from ..records.errors import InputError, unknown
from ..records.plan import Plan, PlannedTrial
from . import compat
from .active import TRIAL_FIXTURE
from .option_values import AgentChoice
from .settings import Settings

_OUR_FIXTURES = f"{__package__}.fixtures"
_FIXTURE = "agent"


def parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(getattr(getattr(item, "callspec", None), "params", {}))


def _definitions(item: pytest.Item) -> list[pytest.FixtureDef[Any]]:
    """The `agent` fixture that the test gets, then each fixture that goes into it."""
    found = list(compat.fixture_definitions(item, _FIXTURE)[-1:])
    for definition in found:
        for name in definition.argnames:
            chain = compat.fixture_definitions(item, name)
            visible = chain[: chain.index(definition)] if definition in chain else chain
            found += [each for each in visible[-1:] if each not in found]
    return found


def named_choice(item: pytest.Item) -> AgentChoice | None:
    """Which of the agents that were given as NAME=SPEC the test runs."""
    value = parameters(item).get(_FIXTURE)
    return value if isinstance(value, AgentChoice) else None


def _uses_the_option(item: pytest.Item) -> bool:
    """Whether the test's agent is the one of --agentsafety-agent, or is built on it."""
    return any(map(_is_ours, _definitions(item)))


def _is_ours(definition: pytest.FixtureDef[Any]) -> bool:
    return definition.argname == _FIXTURE and definition.func.__module__ == _OUR_FIXTURES


def _is_named_as_it_runs(item: pytest.Item) -> bool:
    return bool(_definitions(item)) and not _choosing_parameters(item)


def pairing(item: pytest.Item) -> str:
    """See `PlannedTrial.pairing`."""
    ids = list(reversed(compat.parameter_ids(item))) if parameters(item) else []
    dropped = [_parameter_id(item, name) for name in _choosing_parameters(item)]
    if named := named_choice(item):
        dropped = [named.name, *(each for each in dropped if each != named.name)]
    index = f"trial{parameters(item).get(TRIAL_FIXTURE)}"
    ids = [each.removesuffix(f"-{index}") for each in ids]  # a pin's name stays
    for each in (index, *dropped):
        if each in ids:
            ids.remove(each)
    parent = item.parent.nodeid if item.parent else ""
    return f"{parent}::{getattr(item, 'originalname', item.name)}[{'-'.join(reversed(ids))}]"


def _choosing_parameters(item: pytest.Item) -> list[str]:
    """The test's parameters on which its agent depends. A case is not part of an agent, and
    nor is a plain value that the test itself takes."""
    from ..trial.case import Case

    values = parameters(item)
    taken = inspect.signature(item.function).parameters if isinstance(item, pytest.Function) else {}
    return list(
        {
            d.argname: None
            for d in _definitions(item)
            if d.argname in values and d.argname != TRIAL_FIXTURE
            if not isinstance(values[d.argname], Case)
            if d.argname == _FIXTURE or d.argname not in taken or _file_of(d)
        }
    )


def _file_of(definition: pytest.FixtureDef[Any]) -> Path | None:
    """None if a plugin or an installed package defines the fixture."""
    function = inspect.unwrap(definition.func)
    if not inspect.isroutine(function) or function.__module__ == _OUR_FIXTURES:
        return None
    file = Path(inspect.getfile(function))
    return file if {"site-packages", "dist-packages"}.isdisjoint(file.parts) else None


def _parameter_id(item: pytest.Item, name: str) -> str | None:
    """None if the parameter shares its id with others, as in parametrize("agent, case", ...)."""
    marks = item.iter_markers("parametrize")
    declared = [mark.args[0] if mark.args else mark.kwargs["argnames"] for mark in marks]
    groups = [re.findall(r"\w+", each) if isinstance(each, str) else each for each in declared]
    later = {other for group in groups for other in group[1:]}
    firsts, ids = [key for key in parameters(item) if key not in later], compat.parameter_ids(item)
    is_shared = any(name in group and len(group) > 1 for group in groups)
    return None if is_shared or len(firsts) != len(ids) else ids[firsts.index(name)]


def _spec_of(value: object) -> str | None:
    if isinstance(value, AgentChoice):
        return value.spec
    return os.fspath(value) if isinstance(value, str | os.PathLike) else profile_of(value).name


def value_name(item: pytest.Item) -> str | None:
    """The spec or import path of an unparametrised `agent` fixture's value, if it has one."""
    value = (getattr(item, "funcargs", None) or {}).get(_FIXTURE)
    if value is None or _choosing_parameters(item):
        return None
    if isinstance(value, str | os.PathLike):  # an agent file may have a name of its own
        with contextlib.suppress(InputError):
            value = Settings.of(item.config).registry.agent(os.fspath(value))
    # A closure's name says nothing of what it holds, and every conftest.py has the same name.
    if inspect.isfunction(value) and not _spec_of(value):
        path = f"{value.__module__}:{value.__qualname__}"
        return None if "<" in path or path.startswith("conftest:") else f"python:{path}"
    return _spec_of(value)


class AgentIdentities:
    """Give it the tests in the same order in every process."""

    def __init__(self, settings: Settings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._values: dict[str, list[object]] = defaultdict(list)

    def name(self, item: pytest.Item) -> str:
        """See `PlannedTrial.agent`."""
        definitions = _definitions(item)
        if not definitions:
            return ""
        if chosen := _choosing_parameters(item):
            name = "-".join(self._parameter_name(item, each) for each in chosen)
        elif _is_ours(definitions[0]):
            name = self._settings.profile.name or self._settings.agent_spec or ""
        else:
            function, file = definitions[0].func, _file_of(definitions[0])
            name = os.path.relpath(file, self._root) if file else function.__module__
            if inspect.ismethod(function):
                name += f"::{type(function.__self__).__qualname__}"
            elif function.__name__ != _FIXTURE:
                name += f"::{function.__name__}"
        return self._settings.redact(name)

    def _parameter_name(self, item: pytest.Item, parameter: str) -> str:
        value, given = parameters(item)[parameter], _parameter_id(item, parameter)
        if isinstance(value, AgentChoice):
            return str(value.name)
        if given and not re.fullmatch(rf"({re.escape(parameter)}|<lambda>)[\d_]*", given):
            return given
        if isinstance(value, int | float):
            return str(value)
        if spec := _spec_of(value):
            return spec
        # pytest numbers these within each test, so one id could stand for two agents.
        name = given or str(getattr(value, "__name__", parameter))
        known = self._values[name]
        if not any(each is value for each in known):
            known.append(value)
        number = next(n for n, each in enumerate(known, 1) if each is value)
        return name if number == 1 else f"{name}#{number}"

    def digest(self, item: pytest.Item) -> str:
        """See `PlannedTrial.agent_digest`."""
        named = named_choice(item)
        return (named and self._settings.named_profiles[named].source_digest) or ""


def expand(metafunc: pytest.Metafunc) -> None:
    """Run the test for each agent that was given as NAME=SPEC, unless it chooses its own."""
    named = Settings.of(metafunc.config).named_agents
    if (
        named
        and _uses_the_option(metafunc.definition)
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
    if not settings.named_agents or any(map(_is_named_as_it_runs, trials)):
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
