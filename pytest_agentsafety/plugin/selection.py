"""The ways in which a run can be less than the whole suite."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from . import compat

_PICKS = {"keyword": "-k", "lf": "--lf", "deselect": "--deselect", "stepwise": "--stepwise"}
_IGNORES = {"ignore": "--ignore", "ignore_glob": "--ignore-glob"}
_COLLECTION_KEYS = {
    *("python_files", "python_classes", "python_functions", "norecursedirs", "testpaths")
}


def overridden_ini_keys(config: pytest.Config) -> set[str]:
    return {each.partition("=")[0] for each in config.getoption("override_ini") or ()}


def partial_options(config: pytest.Config) -> list[str]:
    """The options that pick only some of the tests. What the ini file ignores defines the suite."""
    used = [flag for name, flag in _PICKS.items() if config.getoption(name, None)]
    addopts = [] if "addopts" in overridden_ini_keys(config) else config.getini("addopts")
    for name, flag in _IGNORES.items():
        given = config.getoption(name)
        if given and Counter(given) - Counter(compat.parse_options(config, addopts)[name] or ()):
            used.append(flag)
    standing = compat.parse_options(config, addopts)["override_ini"] or ()
    overridden = overridden_ini_keys(config) - {each.partition("=")[0] for each in standing}
    used += [f"-o {key}" for key in sorted(overridden & _COLLECTION_KEYS)]
    named = ["single tests were named"] if any("::" in arg for arg in config.args) else []
    return [f"{flag} was used" for flag in used] + named


def paths_named(config: pytest.Config) -> bool:
    """Whether collection starts anywhere but at the project's root or its `testpaths`."""
    starts = {(config.invocation_params.dir / arg).resolve() for arg in config.args}
    suite = {(config.rootpath / path).resolve() for path in config.getini("testpaths") or ["."]}
    covered = all(any(map(folder.is_relative_to, starts)) for folder in suite)
    return config.args_source != config.ArgsSource.TESTPATHS and not covered


def skipped_modules(config: pytest.Config, skipped: Iterable[Path]) -> list[str]:
    """The `skipped` files and folders, and the test modules that a conftest.py leaves out.

    Nobody can tell what they would have tested, or whether another run would collect them.
    """
    starts = [(config.invocation_params.dir / arg).resolve() for arg in config.args]
    patterns = [Path(pattern).name for pattern in config.getini("python_files")]
    ignored = {
        module
        for path in _ignored_by_conftests(config)
        for module in (path.rglob("*.py") if path.is_dir() else [path] * path.exists())
        if any(fnmatch(module.name, pattern) for pattern in patterns)
        if any(map(module.resolve().is_relative_to, starts))
    }
    return [os.path.relpath(path, config.rootpath) for path in sorted({*skipped, *ignored})]


def _ignored_by_conftests(config: pytest.Config) -> Iterator[Path]:
    for plugin in config.pluginmanager.get_plugins():
        if (file := Path(getattr(plugin, "__file__", None) or "")).stem == "conftest":
            yield from (file.parent / entry for entry in getattr(plugin, "collect_ignore", ()))
            for glob in getattr(plugin, "collect_ignore_glob", ()):
                pattern = str(file.parent / glob)
                yield from (p for p in file.parent.rglob("*.py") if fnmatch(str(p), pattern))
