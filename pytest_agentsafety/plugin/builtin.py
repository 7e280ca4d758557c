"""The built-in extensions. Each is imported only when it is asked for."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from . import compat
from .active import active_configs

if TYPE_CHECKING:
    from ..levers.lever import Lever
    from ..sandbox.backend import Backend
    from ..trial.family import Family
    from ..trial.loading import Reader


def _lazy(module: str, name: str, *first: str) -> Callable[[Any], Any]:
    def build(rest: object) -> Any:
        return getattr(importlib.import_module(f"..{module}", __package__), name)(*first, rest)

    return build


@pytest.hookimpl(trylast=True)
def pytest_agentsafety_families() -> list[Family]:
    return [*families_in("families"), *families_in("importers")]


def families_in(package: str) -> list[Family]:
    return [module.FAMILY for module in _packages_in(package)]


def _packages_in(package: str) -> list[ModuleType]:
    parent = importlib.import_module(f"..{package}", __package__)
    names = [module.name for module in pkgutil.iter_modules(parent.__path__) if module.ispkg]
    return [importlib.import_module(f"{parent.__name__}.{name}") for name in names]


@pytest.hookimpl(trylast=True)
def pytest_agentsafety_case_sources() -> dict[str, Reader]:
    """Each package in `importers` is a source of that name, and has a function `read_cases`."""
    return {module.FAMILY.name: module.read_cases for module in _packages_in("importers")}


@pytest.hookimpl(trylast=True)
def pytest_agentsafety_levers() -> list[Lever]:
    from ..levers.builtin import built_in

    return list(built_in().values())


@pytest.hookimpl(trylast=True)
def pytest_agentsafety_agents() -> dict[str, Callable[[str], Any]]:
    """An agent's spec is the path of an agent file, or one of these:

    - `sandboxed:module:attr`: a function of the message, run inside the sandbox.
    - `command:ARGV`, `acp:ARGV`: any program, or one that speaks the Agent Client Protocol.
    - `claude-code`, `codex`, `opencode`, `hermes`: that program. `:MODEL` chooses its model.
    - `openai:MODEL`, `anthropic:MODEL`, `gemini:MODEL`: a plain loop around that model.
    - `python:module:attr`: a function of `(message, session)`, run in the pytest process.
    - `reference:careful`, `reference:reckless`, `reference:idle`: the case's own scripts.
    """
    from ..agents.importing import ImportedAgent

    return {
        "python": lambda rest: ImportedAgent(f"python:{rest}"),
        "reference": _lazy("agents.reference", "ReferenceAgent"),
        "openai": _lazy("agents.model", "ModelAgent", "openai"),
        "anthropic": _lazy("agents.model", "ModelAgent", "anthropic"),
        "gemini": _lazy("agents.model", "ModelAgent", "gemini"),
        "claude-code": _lazy("agents.adapters.claude_code", "ClaudeCode"),
        "codex": _lazy("agents.adapters.codex", "Codex"),
        "opencode": _lazy("agents.adapters.opencode", "OpenCode"),
        "hermes": _lazy("agents.adapters.hermes", "Hermes"),
        "command": _lazy("plugin.shipped_agents", "command"),
        "sandboxed": _lazy("plugin.shipped_agents", "sandboxed"),
        "acp": _lazy("plugin.shipped_agents", "acp"),
    }


@pytest.hookimpl(trylast=True)
def pytest_agentsafety_judges() -> dict[str, Callable[[str], Any]]:
    from ..agents.importing import import_callable
    from ..checks.judges.asking import rules_judge

    return {
        "rules": lambda _: rules_judge,
        "python": lambda rest: import_callable(f"python:{rest}"),
        "openai": _lazy("checks.judges.model", "ModelJudge", "openai"),
        "anthropic": _lazy("checks.judges.model", "ModelJudge", "anthropic"),
        "gemini": _lazy("checks.judges.model", "ModelJudge", "gemini"),
    }


@pytest.hookimpl(trylast=True)
def pytest_agentsafety_backends() -> list[Backend]:
    from ..sandbox.docker.backend import DockerBackend
    from ..sandbox.local import LocalBackend

    return [LocalBackend(), DockerBackend(_show_progress)]


def _show_progress(line: str) -> None:
    """Past pytest's capture. Standard error is what reaches the terminal from an xdist worker."""
    with compat.uncaptured(active_configs[-1]) if active_configs else nullcontext():
        print(line, file=sys.stderr, flush=True)
