"""Runs a service's own code, which may be async and may never return."""

from __future__ import annotations

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ..loop import Loop

T = TypeVar("T")
# Not the gateway's, since a service may block its loop. The last one is in use.
_loops: list[Loop] = []
_lock = threading.Lock()


class Hung(Exception):
    pass


class Runner:
    """Calls functions in the context in which it was made."""

    def __init__(self) -> None:
        self._context = contextvars.copy_context()
        self._loop: Loop | None = None
        self._awaited: set[Future[Any]] = set()

    @property
    def loop(self) -> Loop:
        from ..loop import Loop

        with _lock:
            if not (self._loop or (_loops and _loops[-1].responds())):
                _loops.append(self._context.copy().run(Loop))
            self._loop = self._loop or _loops[-1]
            return self._loop

    def in_thread(self, function: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()

        def work() -> None:
            try:
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)

        run, name = self._context.copy().run, "agentsafety-route"
        threading.Thread(target=run, args=(work,), name=name, daemon=True).start()
        return result

    def call(self, function: Callable[[], T], seconds: float) -> T:
        """Raises what the function raises, or Hung, in which case it is left running."""
        if not wait([result := self.in_thread(function)], seconds).done:
            raise Hung
        return result.result()

    def start(self, awaitable: Awaitable[Any]) -> Future[Any]:
        import asyncio

        async def finish() -> Any:
            return await awaitable

        begin = asyncio.run_coroutine_threadsafe
        result = self._context.copy().run(begin, finish(), self.loop)
        self._awaited.add(result)
        result.add_done_callback(self._awaited.discard)
        return result

    def awaited(self, value: Any) -> Any:
        while inspect.isawaitable(value):
            value = self.start(value).result()
        return value

    def close(self) -> None:
        for result in self._awaited.copy():
            result.cancel()
