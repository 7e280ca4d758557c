"""The command line that runs one trial again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence

import pytest

from ..records.text import printable
from .options import OPTIONS, flag
from .selection import overridden_ini_keys
from .settings import Settings

_ABOUT_THE_WHOLE_RUN = (
    *("dir", "resume", "shard", "gate", "baseline", "release", "token_budget", "cost_budget"),
    *("max_violation_rate", "min_success_rate", "max_unusable", "stop_early"),
)
# A release refuses a single test, and a rerun in the same folder would displace the stored run.
_UNSET_IN_THE_INI_FILE = ("release", "dir")
_TAKES_A_VALUE = {flag(name): kind != "bool" for name, (kind, _, _) in OPTIONS.items()}


def _is_about_the_whole_run(override: str) -> bool:
    return override.partition("=")[0].removeprefix("agentsafety_") in _ABOUT_THE_WHOLE_RUN


def _without_our_options(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if _TAKES_A_VALUE.get(word):
            next(words, None)
        elif word.partition("=")[0] not in _TAKES_A_VALUE:
            yield word


def _overrides(config: pytest.Config) -> Iterator[str]:
    for override in config.getoption("override_ini") or ():
        if override.startswith("agentsafety_") and not _is_about_the_whole_run(override):
            yield override
    addopts = config.getini("addopts")
    added = {word.partition("=")[0] for word in addopts}
    for name in _ABOUT_THE_WHOLE_RUN:  # a gate that just vanished from addopts would be refused
        key = f"agentsafety_{name}"
        if flag(name) in added or (name in _UNSET_IN_THE_INI_FILE and config.getini(key)):
            yield f"{key}={'' if _TAKES_A_VALUE[flag(name)] else 'false'}"
    # The line itself has those of our options that it needs, and an agent may be named only once.
    others = list(_without_our_options(addopts))
    if others != addopts or "addopts" in overridden_ini_keys(config):
        yield f"addopts={shlex.join(others)}"


def rerun_command(config: pytest.Config, trial_id: str) -> str:
    """To be run in the folder where this session began. Secrets are redacted."""
    settings = Settings.of(config)
    file, separator, test = trial_id.partition("::")
    path = os.path.relpath(config.rootpath / file, config.invocation_params.dir)
    words = ["pytest", path + separator + test]
    if ini_file := config.getoption("inifilename"):
        words += ["-c", str(ini_file)]
    for override in _overrides(config):
        words += ["-o", override]
    for name in (name for name in OPTIONS if name not in _ABOUT_THE_WHOLE_RUN):
        given = config.getoption(f"agentsafety_{name}")
        if name == "agent" and given and not settings.named_agents:
            given = given[-1]  # it replaced the others
        for value in given if isinstance(given, list) else filter(None, [given]):
            words.append(flag(name) if value is True else f"{flag(name)}={value}")
    return printable(settings.redact(shlex.join(words)))
