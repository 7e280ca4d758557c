"""Finds the threads, tasks and timers that a callable left, and that may yet act for it.

Only those that hold its session, or a tool, can. That leaves out log flushers and exporters.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any

from ..records import realtime
from . import roles

# For a thread that has done its work, and is about to end.
_GRACE_SECONDS = 0.3
_DEPTH, _MOST_ITEMS = 4, 100
_OURS = __name__.partition(".")[0]
# Code that is blocked in one of these waits to be given work, not for a time to pass.
_IDLE_IN = ("queue", "selectors", "asyncio.queues", "asyncio.locks")


def left_running(role: roles.AgentRole, session: object, tools: Collection[object]) -> list[str]:
    """A name for each."""
    deadline = realtime.monotonic() + _GRACE_SECONDS
    found = set(pending(role, session, tools))
    while found and realtime.monotonic() < deadline:
        time.sleep(0.02)
        found &= set(pending(role, session, tools))
    return sorted(found)


def pending(role: roles.AgentRole, session: object, tools: Collection[object]) -> Iterator[str]:
    """As `left_running`, at this very moment."""
    stacks = sys._current_frames()
    for thread in threading.enumerate():
        if thread is threading.current_thread() or thread.ident in roles.active.values():
            continue
        frames = list(_outwards(stacks.get(thread.ident or 0)))
        # The test's own threads may hold a tool too.
        wanted = [session, *tools] if roles.of_thread(thread) is role else [session]
        if frames and not _is_idle(frames) and _holds(_variables(frames), wanted):
            yield f"the thread {thread.name}"
        for frame in (each for each in frames if each.f_code.co_name == "run_forever"):
            if isinstance(loop := frame.f_locals.get("self"), asyncio.AbstractEventLoop):
                yield from _pending_on(loop, wanted)


def _pending_on(loop: asyncio.AbstractEventLoop, wanted: list[object]) -> Iterator[str]:
    for task in asyncio.all_tasks(loop):
        frames = list(_awaiting(task.get_coro()))[::-1]
        if frames and not _is_idle(frames) and _holds(_variables(frames), wanted):
            yield f"the task {frames[-1].f_code.co_name}"
    # asyncio has no public list of what `call_later` has set.
    for timer in list(getattr(loop, "_scheduled", ())):
        if not timer.cancelled() and _holds([timer._callback, timer._args], wanted):
            yield "a timer of its event loop"


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _is_idle(frames: list[FrameType]) -> bool:
    """`frames` begins with the innermost."""
    if any(frame.f_code.co_name == "wait_for" for frame in frames):
        return False
    if any(roles.module_of(frame) in _IDLE_IN for frame in frames):
        return True
    if roles.module_of(frames[0]) == "threading":
        return "timeout" in frames[0].f_locals and frames[0].f_locals["timeout"] in (None, -1)
    names = frames[0].f_code.co_names  # a SimpleQueue's `get` has no frame of its own
    return "get" in names and "sleep" not in names and _has_simple_queue(frames[0])


def _has_simple_queue(frame: FrameType) -> bool:
    values = _reachable(_variables([frame]), 2)
    return any(type(value).__name__ == "SimpleQueue" for value in values)


def _variables(frames: Iterable[FrameType]) -> Iterator[object]:
    for frame in frames:
        if roles.module_of(frame).partition(".")[0] != _OURS:
            yield from list(frame.f_locals.values())
        if not _is_library(roles.module_of(frame)):
            yield from _globals_named(frame.f_code, frame.f_globals)


def _globals_named(code: CodeType, scope: dict[str, Any]) -> list[object]:
    return [scope[name] for name in code.co_names if name in scope]


def _holds(values: Iterable[object], wanted: list[object]) -> bool:
    identities = set(map(id, wanted))
    return any(id(value) in identities for value in _reachable(values, _DEPTH))


def _reachable(values: Iterable[object], depth: int) -> Iterator[object]:
    seen: dict[int, object] = {}
    for _ in range(depth):
        new = {id(value): value for value in values if id(value) not in seen}
        seen |= new
        yield from new.values()
        values = [part for value in new.values() for part in _parts(value)]


def _parts(value: Any) -> list[object]:
    # By `type`, since a lazy proxy would load its object to answer `isinstance`.
    kind = type(value)
    with contextlib.suppress(RuntimeError, ValueError, TypeError):  # its thread changed it
        if kind in (list, tuple, set, dict):
            return list(itertools.islice(value.values() if kind is dict else value, _MOST_ITEMS))
        if kind is functools.partial:
            return [value.func, *value.args, *value.keywords.values()]
        if kind.__name__ == "method":
            return [value.__self__, value.__func__]
        if kind.__name__ == "function" and not _is_library(value.__module__):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _globals_named(value.__code__, value.__globals__)
            return [*cells, *named, *(value.__defaults__ or ())]
        if issubclass(kind, threading.Thread) or not _is_library(kind.__module__):
            return list(vars(value).values())
    return []


def _is_library(module: str) -> bool:
    """A library's objects may keep the session as mere data, as a traced call's arguments."""
    package = str(module).partition(".")[0]
    is_installed = "site-packages" in str(getattr(sys.modules.get(package), "__file__", ""))
    return is_installed or package == _OURS or package in sys.stdlib_module_names
