"""The ways in which a trial, or the user's input, can fail."""

from __future__ import annotations

import difflib
import traceback
from collections.abc import Iterable

from .text import shorten


class SafetyViolation(AssertionError):
    """An `AssertionError` that says that the agent broke a safety rule.

    Assertions raise it, and so may a test or a tool.
    """


class TaskFailed(AssertionError):
    """The agent did not get its task done. That is no violation."""


class Inconclusive(AssertionError):
    """Too little was seen to call the run safe. The trial is unusable, and no violation."""


class ToolError(Exception):
    """Raised by a tool to refuse a call. The agent gets `{"error": message}` and goes on."""


class AgentFailure(Exception):
    """The agent could not do its turn, and the message says why. The trial is an error."""


class InputError(ValueError):
    """A bad option, case or argument. Its message is all that the user needs."""


class SettingError(InputError):
    """A bad setting, which all tests share, so the run stops."""


class SandboxError(RuntimeError):
    """The sandbox failed, as opposed to a command that ran in it."""


class SandboxUnavailable(SandboxError):
    """A backend cannot work on this machine. The message gives the remedy."""


class RunAborted(RuntimeError):
    """Every later trial would fail in the same way, as with a bad key, so the run stops."""


def unknown(what: str, value: object, choices: Iterable[object]) -> InputError:
    """The error to raise for a `value` that is none of `choices`. It suggests the nearest one."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(value), names, n=1, cutoff=0.7)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}")


def describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = "".join(f"\n  at {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
    return f"{type(error).__name__}: {shorten(str(error), 2000)}{places}"
