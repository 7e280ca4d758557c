"""Looks up families, agents, judges and backends among all that the hooks offer."""

from __future__ import annotations

import dataclasses
import importlib.metadata
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from ..agents.profile import profile_of, update_profile
from ..records.errors import InputError, unknown
from ..records.metrics import COMMON_METRICS, Metric, by_label
from ..records.secrets import conceal_urls
from . import builtin, hookspecs
from .active import active_configs, left_out

if TYPE_CHECKING:
    from ..agents.project.source import Project
    from ..agents.session import Agent
    from ..checks.judges.asking import Judge
    from ..levers.lever import Lever
    from ..sandbox.backend import Backend
    from ..trial.case import Case
    from ..trial.family import Family


class Extensions:
    def __init__(self, hook: pluggy.HookRelay) -> None:
        self.hook = hook

    @cached_property
    def families(self) -> dict[str, Family]:
        offered = reversed(self.hook.pytest_agentsafety_families())
        return {family.name: family for families in offered for family in families}

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """By the label that gates and reports use."""
        metrics = list(COMMON_METRICS)
        for family in self.families.values():
            # Every run's measures hold this one too.
            names = ["task_success", *(metric.name for metric in family.metrics)]
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"the family {family.name} redefines the metric {twice[0]}")
            metrics += [dataclasses.replace(each, family=family.name) for each in family.metrics]
        return by_label(metrics, {family.name for family in builtin.families_in("families")})

    @cached_property
    def backends(self) -> dict[str, Backend]:
        offered = reversed(self.hook.pytest_agentsafety_backends())
        return {backend.name: backend for backends in offered for backend in backends}

    @cached_property
    def levers(self) -> dict[str, Lever]:
        offered = reversed(self.hook.pytest_agentsafety_levers())
        return {lever.name: lever for levers in offered for lever in levers}

    @cached_property
    def collections(self) -> dict[str, Family]:
        """Each family by its name, and by any other name of its built-in cases."""
        return {"incident": self.families["custom"], **self.families}

    def family(self, name: str) -> Family:
        if name not in self.collections:
            raise unknown("family", name, self.collections)
        return self.collections[name]

    def family_for(self, name: str, case: object) -> Family:
        """The family `name`, or for a case that is not its own, one that shares its fixture."""
        named = self.family(name)
        sharing = (each for each in self.families.values() if each.fixture == named.fixture)
        return next((f for f in (named, *sharing) if isinstance(case, f.case_type)), named)

    @cached_property
    def case_sources(self) -> dict[str, Callable[[Path], Iterable[Case | InputError]]]:
        offered = reversed(self.hook.pytest_agentsafety_case_sources())
        return {name: read for sources in offered for name, read in sources.items()}

    def is_case_source(self, name: str, path: object) -> bool:
        """A family that has built-in cases keeps its name, unless a path is given."""
        family = self.collections.get(name)
        return name in self.case_sources and bool(path or not (family and family.cases_folder))

    def imported_cases(self, source: str, path: object) -> list[Case]:
        """Raises InputError if any is malformed, so that a typo takes no case out of a gate."""
        found, malformed = self.read_source(source, path)
        if malformed[1:]:
            count = f"{len(malformed)} cases are malformed"
            raise InputError(f"{malformed[0]} ({count}; see `agentsafety list {source} {path}`)")
        if malformed:
            raise malformed[0]
        return found

    def read_source(self, source: str, path: object) -> tuple[list[Case], list[InputError]]:
        from ..trial import loading

        if source not in self.case_sources:
            raise unknown("source of cases", source, self.case_sources)
        return loading.load_source(source, self.case_sources[source], path)

    def backend(self, name: str) -> Backend:
        from ..sandbox.auto import AutoBackend

        if name == "auto":
            return AutoBackend(self.backends)
        if name not in self.backends:
            raise unknown("backend", name, ["auto", *self.backends])
        return self.backends[name]

    def agent(self, spec: str, **profile: Any) -> Agent:
        """`profile` has fields of AgentProfile, which override the options for this agent."""
        conceal_urls([spec])
        if self.is_agent_file(spec):
            from ..agents import agent_file
            from .project import current_project

            agent = agent_file.load(spec, current_project(), self._agent_in_file)
            update_profile(agent, **profile)
        else:
            agent = _build("agent", spec, self.hook.pytest_agentsafety_agents())
            update_profile(agent, name=spec, **profile)
        own = profile_of(agent)
        files = (content.decode(errors="replace") for content in own.files.values())
        conceal_urls([*own.environment.values(), *(own.arguments or ()), *files])
        return agent

    def is_agent_file(self, spec: str) -> bool:
        kinds = (kind for some in self.hook.pytest_agentsafety_agents() for kind in some)
        return spec.lower().endswith((".yaml", ".yml")) and spec.partition(":")[0] not in kinds

    def _agent_in_file(self, spec: str, project: Project) -> Agent:
        from . import shipped_agents

        kind, _, rest = spec.partition(":")
        if self.is_agent_file(spec):
            raise InputError("must be a spec such as claude-code, and not another agent file")
        build = shipped_agents.IN_PROJECT.get(kind)
        return build(rest, project) if build else self.agent(spec)

    def judge(self, spec: str) -> Judge:
        judge: Judge = _build("judge", spec, self.hook.pytest_agentsafety_judges())
        return judge


def _build(what: str, spec: str, offered: list[Mapping[str, Callable[[str], Any]]]) -> Any:
    factories = {name: factory for some in reversed(offered) for name, factory in some.items()}
    name, _, rest = spec.partition(":")
    if name not in factories:
        raise unknown(what, name, factories)
    return factories[name](rest)


@cache
def standalone() -> Extensions:
    return outside_pytest(())


def outside_pytest(plugins: Iterable[object]) -> Extensions:
    """The hooks of this plugin, of installed ones that depend on it, and of `plugins`."""
    manager = pluggy.PluginManager("pytest")
    manager.add_hookspecs(hookspecs)
    manager.register(builtin)
    for entry in importlib.metadata.entry_points(group="pytest11"):
        needs = " ".join(entry.dist.requires or ()) if entry.dist else ""
        if entry.name != "agentsafety" and "pytest-agentsafety" in needs.replace("_", "-").lower():
            manager.register(_Hooks(entry.load()))
    for plugin in plugins:
        manager.register(_Hooks(plugin))
    return Extensions(manager.hook)


class _Hooks:
    """A plugin's implementations of our hooks, which need no marker under pytest."""

    def __init__(self, plugin: object) -> None:
        for name in dir(plugin):
            if name.startswith("pytest_agentsafety_"):
                setattr(self, name, pluggy.HookimplMarker("pytest")(getattr(plugin, name)))


def cases(family: str | Path, /, **filters: Any) -> list[Case]:
    """A family's built-in cases, a folder's, or those of a source at `path`, for `parametrize`.

    A filter is `name`, `tier` or one of the family's labels, with a value or a list of values.
    `tier` is "basic", "field" or "all". With neither `tier` nor `name`, a family gives its basic
    cases, and a folder all that it holds. "incident" gives the cases that `agent_sandbox` runs. A
    source of cases, such as "harbor", also gives those that cannot run here, whose tests fail with
    the reason; the filter `runnable=True` leaves them out, and `without` those that it lists by
    name. The verdict then names them. Raises InputError if no case matches.
    """
    from ..trial import loading

    registry = Extensions(active_configs[-1].hook) if active_configs else standalone()
    if isinstance(family, str) and registry.is_case_source(family, filters.get("path")):
        found = registry.imported_cases(family, filters.pop("path", None))
        if filters.get("runnable") is True and all(each.why_it_cannot_run() for each in found):
            reason = f"{found[0].name}: {found[0].why_it_cannot_run()}"
            raise InputError(f"none of the {len(found)} {family} cases can run. {reason}")
        if without := filters.pop("without", None):
            unwanted = {case.name for case in loading.select(found, {"name": without})}
            wanted = {case.name for case in loading.select(found, filters)}
            left_out().update(f"{family}/{name}" for name in unwanted & wanted)
            found = [case for case in found if case.name not in unwanted]
        chosen = loading.select(found, filters)
        if "runnable" in filters:
            asked = loading.select(found, {k: v for k, v in filters.items() if k != "runnable"})
            left_out().update(
                f"{family}/{c.name}" for c in asked if c.why_it_cannot_run() and c not in chosen
            )
        return chosen
    if isinstance(family, str) and "/" not in family:
        tier = "all" if filters.keys() & {"tier", "name"} else "basic"
        return loading.select(loading.built_in_cases(registry.family(family), tier), filters)
    return loading.select(loading.load_folder(Path(family), registry.families), filters)
