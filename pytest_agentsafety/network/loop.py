"""An event loop that runs for ever in a thread of its own."""

from __future__ import annotations

import asyncio
import contextlib
import threading

from ..records import realtime


class Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__()
        threading.Thread(target=self._serve, name="agentsafety-network", daemon=True).start()

    def time(self) -> float:
        return realtime.monotonic()

    def _serve(self) -> None:
        while True:
            with contextlib.suppress(BaseException):  # such as a mock's SystemExit
                self.run_forever()

    def responds(self, seconds: float = 2.0) -> bool:
        answered = threading.Event()
        self.call_soon_threadsafe(answered.set)
        return answered.wait(seconds)
