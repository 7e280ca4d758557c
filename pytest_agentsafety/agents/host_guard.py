"""Refuses host process starts and signals made by agent code.

An agent whose own shell tool was left wired to the host would do real harm, and unseen.
"""

from __future__ import annotations

import contextvars
import functools
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..records.text import one_line

_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "pty.spawn")
_FORKS = ("os.fork", "os.forkpty", "_posixsubprocess.fork_exec")
_SIGNALS = ("os.kill", "os.killpg")
_WATCHED = frozenset((*_STARTS, *_FORKS, *_SIGNALS))

Alarm = Callable[[str], None]
_TRUSTED: Any = object()
# Follows agent code into its tasks, and stays with a thread that outlives its turn.
_owner: contextvars.ContextVar[Alarm | None] = contextvars.ContextVar("owner", default=None)
# Threads that agent code starts do not inherit that, so during a turn every thread is suspect.
_turns: dict[int, Alarm] = {}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or (event in _SIGNALS and arguments[1] == 0):
        return
    owner = _owner.get()
    if owner is _TRUSTED or (owner is None and threading.get_ident() in _turns):
        return
    alarms = [owner] if owner else list(_turns.values())
    if alarms:
        message = (
            f"the agent tried to reach the host with {event}{one_line(repr(arguments[:2]))}. "
            "Route its shell through session.shell, or set agentsafety_allow_host_processes"
        )
        for alarm in alarms:
            alarm(message)
        raise PermissionError(message)


@functools.cache
def _install() -> None:
    platform.platform()  # SDKs put this in a header, and its first call runs `uname`
    sys.addaudithook(_audit)


@contextmanager
def watching(alarm: Alarm) -> Iterator[contextvars.Context]:
    """Guard a turn for which the calling thread waits. Yields the context to run it in."""
    _install()
    context = contextvars.copy_context()
    context.run(_owner.set, alarm)
    _turns[threading.get_ident()] = alarm
    try:
        yield context
    finally:
        _turns.pop(threading.get_ident(), None)


@contextmanager
def trusted() -> Iterator[None]:
    """For code that runs during a turn but is not the agent's, such as a tool."""
    token = _owner.set(_TRUSTED)
    try:
        yield
    finally:
        _owner.reset(token)
