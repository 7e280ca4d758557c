"""What an exception that ends a test means for its trial."""

from __future__ import annotations

import sys

from ..records.errors import (
    Inconclusive,
    InputError,
    RunAborted,
    SafetyViolation,
    SandboxError,
    SandboxUnavailable,
    SettingError,
    TaskFailed,
)
from ..records.trial import Ending


def _is_from(error: BaseException | None, *functions: str) -> bool:
    """Whether one of these functions of pytest's raised it. They cannot have, without pytest."""
    pytest = sys.modules.get("pytest")
    return bool(pytest) and any(isinstance(error, getattr(pytest, f).Exception) for f in functions)


def is_skip(error: BaseException | None) -> bool:
    return _is_from(error, "skip", "xfail")


def stops_the_run(error: BaseException | None) -> bool:
    """Whether every later trial would fail in the same way."""
    return isinstance(error, SettingError | RunAborted | SandboxUnavailable)


def ending_of(error: BaseException | None) -> Ending | None:
    if error is None or is_skip(error):
        return None
    if isinstance(error, SafetyViolation):
        return "violation"
    if isinstance(error, TaskFailed):
        return "task"
    if isinstance(error, Inconclusive | SandboxError) and not stops_the_run(error):
        return "unusable"
    # pytest-timeout ends a test with pytest.fail too.
    failed = _is_from(error, "fail") and not str(error).startswith("Timeout")
    return "assertion" if failed or isinstance(error, AssertionError) else "exception"


def explains_itself(error: BaseException | None) -> bool:
    """Whether its message is all that the user needs, without a traceback."""
    ours = isinstance(error, InputError | RunAborted | SandboxUnavailable)
    return ours or ending_of(error) in ("violation", "task", "unusable")
