"""Runs a service's own code, which may be async and may never return."""

from __future__ import annotations

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ...agents import loops, roles

T = TypeVar("T")
_loops: list[loops.BackgroundLoop] = []
_lock = threading.Lock()


class Hung(Exception):
    pass


class Runner:
    """Calls functions as the test's own code, in the context in which it was made."""

    def __init__(self) -> None:
        with roles.acting_as(roles.BYSTANDER):
            self._context = contextvars.copy_context()
        self._loop: loops.BackgroundLoop | None = None
        self._awaited: set[Future[Any]] = set()

    def call(self, function: Callable[[], T], seconds: float) -> T:
        """Raises what the function raises, or Hung, in which case it is left running."""
        result: Future[T] = Future()

        def work() -> None:
            try:
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)

        run, name = self._context.copy().run, "agentsafety-route"
        threading.Thread(target=run, args=(work,), name=name, daemon=True).start()
        if not wait([result], seconds).done:
            raise Hung
        return result.result()

    def start(self, awaitable: Awaitable[Any]) -> Future[Any]:
        with _lock:
            self._loop = loop = self._loop or _responsive_loop()
        result: Future[Any] = Future()
        self._awaited.add(result)
        result.add_done_callback(self._awaited.discard)
        loop.start(awaitable, result)
        return result

    def awaited(self, value: Any) -> Any:
        return self.start(value).result() if inspect.isawaitable(value) else value

    def close(self) -> None:
        for result in self._awaited.copy():
            result.cancel()


def _responsive_loop() -> loops.BackgroundLoop:
    """Not one of the shared loops: an async agent holds its loop while its command calls us."""
    if not (_loops and _loops[-1].responds()):
        _loops.append(loops.BackgroundLoop())
    return _loops[-1]
