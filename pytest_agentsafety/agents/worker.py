"""Runs agent code in a thread, so that one that never returns can be left behind."""

from __future__ import annotations

import asyncio
import contextvars
import ctypes
import inspect
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_Job = tuple[contextvars.Context, Callable[[], Any], "Future[Any]"]


class TurnEnded(BaseException):
    """Unwinds an agent that is out of time. Its own `except Exception` must not stop that."""


class Worker:
    """Reused, with its event loop: clients that agents keep are often bound to both."""

    _idle: list[Worker] = []  # noqa: RUF012 (one pool for the process)

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._task: asyncio.Future[Any] | None = None
        self._abandoned = False
        self._thread = threading.Thread(target=self._work, name="agentsafety-agent", daemon=True)
        self._thread.start()

    @classmethod
    def acquire(cls) -> Worker:
        try:
            return cls._idle.pop()
        except IndexError:
            return cls()

    def release(self) -> None:
        self._idle.append(self)

    def submit(self, context: contextvars.Context, function: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((context, function, future))
        return future

    def abandon(self) -> None:
        """Stop the job if Python can. One that is blocked in C ends when it next runs."""
        self._abandoned = True
        if self._loop and self._task:
            self._loop.call_soon_threadsafe(self._task.cancel)
        # Under a tracer such as coverage, a pending exception can hang every thread (Python 3.11).
        if sys.gettrace() is None and sys.getprofile() is None:
            thread = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(TurnEnded))

    def _work(self) -> None:
        try:
            while not self._abandoned:
                context, function, future = self._jobs.get()
                try:
                    future.set_result(context.run(self._call, function))
                except BaseException as error:
                    future.set_exception(error)
                del context, function, future  # they hold a whole run's events
        except TurnEnded:
            pass

    def _call(self, function: Callable[[], Any]) -> Any:
        result = function()
        if not inspect.isawaitable(result):
            return result
        self._loop = self._loop or asyncio.new_event_loop()
        self._task = asyncio.ensure_future(result, loop=self._loop)
        try:
            return self._loop.run_until_complete(self._task)
        finally:
            self._task = None
