"""The time that an agent has left in its turn."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...records import realtime


class Clock:
    def __init__(self, seconds: float) -> None:
        self._lock = threading.Lock()
        self._left = seconds
        self._since = realtime.monotonic()
        self._pauses = 0

    @property
    def is_paused(self) -> bool:
        return self._pauses > 0

    def left(self) -> float:
        self.charge(0)
        return self._left

    def charge(self, seconds: float, pauses: int = 0) -> None:
        with self._lock:
            now = realtime.monotonic()
            self._left -= seconds + (0 if self._pauses else now - self._since)
            self._since = now
            self._pauses += pauses

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For waits that are not the agent's doing, such as a rate limit."""
        self.charge(0, pauses=1)
        try:
            yield
        finally:
            self.charge(0, pauses=-1)

    @contextmanager
    def provisionally_running(self) -> Iterator[None]:
        """Inside a pause: time can run out in here, but what was used is given back afterwards."""
        began = realtime.monotonic()
        self.charge(0, pauses=-1)
        ran = not self.is_paused
        try:
            yield
        finally:
            self.charge(began - realtime.monotonic() if ran else 0, pauses=1)
