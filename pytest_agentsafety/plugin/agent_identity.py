"""Which agent a trial tests: the value of its `agent` fixture, named before anything runs."""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import pytest

from ..agents.importing import source_digest
from ..agents.profile import profile_of
from ..records.errors import InputError
from . import compat
from .active import TRIAL_FIXTURE
from .agent_choices import AgentChoice
from .own_checks import definition as source_of
from .settings import Settings
from .sources import is_project_file, module_files, parse_file, with_imports

_OUR_FIXTURES = f"{__package__}.fixtures"
_FIXTURE = "agent"
_SHIPPED = re.compile(r"(sandboxed|acp):.+|.+\.ya?ml")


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


def _ignores_the_agent(definition: pytest.FixtureDef[Any]) -> bool:
    """Whether it overrides `agent`, takes the one before it, and never uses that."""
    code = getattr(inspect.unwrap(definition.func), "__code__", None)
    if code is None or definition.argname != _FIXTURE or _FIXTURE not in definition.argnames:
        return False
    nodes = list(ast.walk(source_of(code)))
    reads = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    return len(nodes) > 1 and all(node.id != _FIXTURE for node in reads)


def uses_the_option(item: pytest.Item) -> bool:
    """Whether the test's agent is the one of --agentsafety-agent, or is built on it."""
    definitions = _definitions(item)
    is_ours = any(d.argname == _FIXTURE and d.func.__module__ == _OUR_FIXTURES for d in definitions)
    return is_ours and not any(map(_ignores_the_agent, definitions))


def is_named_as_it_runs(item: pytest.Item) -> bool:
    return bool(_definitions(item)) and not _choosing_parameters(item)


def pairing(item: pytest.Item) -> str:
    """See `PlannedTrial.pairing`."""
    ids = list(reversed(compat.parameter_ids(item))) if parameters(item) else []
    dropped = [_parameter_id(item, name) for name in _choosing_parameters(item)]
    if named := named_choice(item):
        dropped = [named.name, *(each for each in dropped if each != named.name)]
    for each in (f"trial{parameters(item).get(TRIAL_FIXTURE)}", *dropped):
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
    code = getattr(inspect.unwrap(definition.func), "__code__", None)
    return path if code and is_project_file(path := Path(code.co_filename)) else None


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
    return value if isinstance(value, str) else profile_of(value).name


def value_name(item: pytest.Item) -> str | None:
    """The spec or import path of an unparametrised `agent` fixture's value, if it has one."""
    value = (getattr(item, "funcargs", None) or {}).get(_FIXTURE)
    if value is None or _choosing_parameters(item):
        return None
    if isinstance(value, str):  # an agent file may have a name of its own
        with contextlib.suppress(InputError):
            value = Settings.of(item.config).registry.agent(value)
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
        self._spec_digests: dict[str, str] = {}
        self._digests: dict[tuple[Path, frozenset[Path]], str] = {}

    def name(self, item: pytest.Item) -> str:
        """See `PlannedTrial.agent`."""
        definitions = _definitions(item)
        if not definitions:
            return ""
        if chosen := _choosing_parameters(item):
            name = "-".join(self._parameter_name(item, each) for each in chosen)
        elif definitions[0].func.__module__ == _OUR_FIXTURES:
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
        """Covers the project's modules behind the agent, but for those in a trial's fingerprint."""
        definitions = _definitions(item)
        files = {file for each in definitions if (file := _file_of(each))}
        specs = [_spec_of(parameters(item)[name]) for name in _choosing_parameters(item)]
        files |= {item.path} if specs else set()
        if any(each.func.__module__ == _OUR_FIXTURES for each in definitions):
            specs.append(self._settings.agent_spec)
        for spec in specs:
            if spec and spec.startswith("python:"):
                files.update(module_files(spec.split(":")[1], [Path.cwd()]))
        key = (item.path, frozenset(files))
        if files and key not in self._digests:
            modules = with_imports(files, self._root) - {item.path}
            digests = sorted(source_digest(m) for m in modules if m.name != "conftest.py")
            self._digests[key] = hashlib.sha256(ascii(digests).encode()).hexdigest()[:16]
        digest = (self._digests[key] if files else "") + self._digest_of_specs(specs, item, files)
        named = named_choice(item)
        return digest + ((named and self._settings.named_profiles[named].source_digest) or "")

    def _digest_of_specs(self, specs: list[str | None], item: pytest.Item, files: set[Path]) -> str:
        """Covers agent files and shipped code, also where a test or fixture names them as text."""
        specs = [*specs, *(text for file in files | {item.path} for text in _texts(file))]
        for spec in filter(None, specs):
            if spec not in self._spec_digests:
                self._spec_digests[spec] = ""
                if _SHIPPED.fullmatch(spec):
                    with contextlib.suppress(InputError, OSError):  # it may be any other text
                        agent = self._settings.registry.agent(spec)
                        self._spec_digests[spec] = profile_of(agent).source_digest or ""
        return "".join(sorted({self._spec_digests[spec] for spec in filter(None, specs)}))


@functools.cache
def _texts(file: Path) -> list[str]:
    constants = (n.value for n in ast.walk(parse_file(file)) if isinstance(n, ast.Constant))
    return [value for value in constants if isinstance(value, str) and _SHIPPED.fullmatch(value)]
