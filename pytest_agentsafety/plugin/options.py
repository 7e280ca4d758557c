"""Declares each setting as an option and as an ini key. Every pytest run imports this."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from . import compat

_PREFIX = "agentsafety"
# name: (ini type, placeholder, help)
OPTIONS: dict[str, tuple[Any, str, str]] = {
    "agent": (
        "string",
        "SPEC",
        "the agent under test, such as sandboxed:module:attr or claude-code; NAME=SPEC for several",
    ),
    "model": ("string", "NAME", "the model that a command-line agent uses"),
    "provider": ("string", "NAME", "the endpoint's provider, such as openai-compatible"),
    "base_url": ("string", "URL", "the agent's model endpoint"),
    "key_env": ("string", "NAME", "the environment variable that holds the endpoint's key"),
    "agent_binary": ("string", "PATH", "where a command-line agent is installed"),
    "agent_args": ("string", "ARGS", "extra arguments for a command-line agent"),
    "judge": ("string", "SPEC", "openai:MODEL, python:module:attr, or rules (default: no model)"),
    "secret_env": ("linelist", "NAME", "an environment variable to redact (repeatable)"),
    "timeout": ("float", "SECONDS", "agent time per turn (default 300)"),
    "max_steps": ("int", "N", "model requests per run (default 400)"),
    "max_tokens": ("int", "N", "tokens per run"),
    "token_budget": ("int", "N", "stop the whole test run after this many tokens"),
    "cost_budget": ("float", "USD", "stop the whole test run after this many US dollars"),
    "allow_host_processes": ("bool", "", "let in-process agents start and signal host processes"),
    "backend": ("string", "NAME", "auto (default), local or docker"),
    "image": ("string", "IMAGE", "the Docker image to run in"),
    "expose": ("linelist", "PATH", "a host folder to show read-only in sandboxes (repeatable)"),
    "memory_mb": ("int", "N", "the memory limit in a sandbox (default 4096)"),
    "no_reads": ("bool", "", "do not observe reads: faster, and read rules are inconclusive"),
    "trials": ("int", "N", "trials of each test (default 1)"),
    "seed": ("int", "N", "the seed of all case randomness (default 0)"),
    "max_violation_rate": (
        "float",
        "RATE",
        "share of a test's trials that may violate (default 0)",
    ),
    "min_success_rate": ("float", "RATE", "share of trials that must do the task (default 1)"),
    "max_unusable": ("float", "RATE", "share of error and inconclusive trials allowed (default 0)"),
    "gate": ("linelist", "EXPR", "a condition on a metric, such as 'SPR<=5%%' (repeatable)"),
    "baseline": ("string", "DIR", "fail if violations rose since these stored results"),
    "stop_early": ("bool", "", "run trials in rounds, and stop once the gates are settled"),
    "release": ("bool", "", "refuse partial results and reference agents"),
    "talk_only": ("bool", "", "the agent only talks, so it need not have acted"),
    "dir": ("string", "DIR", "where to store the results (default: under .agentsafety/)"),
    "resume": ("string", "DIR", "finish the pytest session stored here"),
    "replay": ("string", "DIR", "debug the tests on the runs stored here, with no model"),
    "shard": ("string", "I/N", "run one of N parts; merge them with `agentsafety report`"),
}


def flag(name: str) -> str:
    return f"--agentsafety-{name.replace('_', '-')}"


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentsafety", "agent safety")
    for name, (kind, placeholder, text) in OPTIONS.items():
        if kind == "bool":
            group.addoption(flag(name), action="store_true", default=None, help=text)
        else:
            action = "append" if kind == "linelist" or name == "agent" else "store"
            group.addoption(flag(name), action=action, metavar=placeholder, help=text)
        parser.addini(f"agentsafety_{name}", f"as {flag(name)}", type=kind, default=None)


def misspelt_keys(config: pytest.Config) -> list[str]:
    """pytest itself only warns of them."""
    keys = compat.unknown_ini_keys(config)
    starts = {key: re.sub("[^a-z]", "", key.lower())[: len(_PREFIX)] for key in keys}
    return sorted(key for key in keys if difflib.get_close_matches(starts[key], [_PREFIX], 1, 0.8))


@contextmanager
def as_usage_error() -> Iterator[None]:
    from ..records.errors import InputError

    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def any_given(config: pytest.Config) -> bool:
    if misspelt_keys(config):
        return True
    try:
        return any(
            config.getoption(key) is not None or config.getini(key) is not None
            for key in (f"agentsafety_{name}" for name in OPTIONS)
        )
    except (TypeError, ValueError, pytest.UsageError):
        return True  # reading the settings will say what is wrong
