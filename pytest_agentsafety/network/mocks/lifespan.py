"""Starts and stops an ASGI application, by the lifespan protocol if it knows that."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from .running import Runner


class Lifespan:
    """Call `start` and `stop` through the runner. They raise what the application raised."""

    def __init__(self, application: Callable[..., Any], runner: Runner) -> None:
        self.state: dict[str, Any] = {}
        self._application = application
        self._runner = runner
        self._messages: asyncio.Queue[dict[str, str]] = asyncio.Queue()
        self._reply: Future[dict[str, Any]] = Future()
        self._task: Future[Any] | None = None

    def start(self) -> None:
        self._task = self._runner.start(self._run())
        self._tell("lifespan.startup", self._task)

    def stop(self) -> None:
        if self._task and not self._task.done():
            self._tell("lifespan.shutdown", self._task)

    async def _run(self) -> None:
        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self.state}
        await self._application(scope, self._messages.get, self._send)

    async def _send(self, message: dict[str, Any]) -> None:
        if not self._reply.done():
            self._reply.set_result(message)

    def _tell(self, kind: str, task: Future[Any]) -> None:
        self._reply = Future()
        reply = self._reply
        self._runner.awaited(self._messages.put({"type": kind}))
        wait([reply, task], return_when=FIRST_COMPLETED)
        # One that ends with no reply does not know the protocol, which ASGI allows.
        if reply.done() and reply.result()["type"] == f"{kind}.failed":
            wait([task], 1)
            error = task.exception() if task.done() else None
            raise error or RuntimeError(reply.result().get("message", f"{kind} failed"))
