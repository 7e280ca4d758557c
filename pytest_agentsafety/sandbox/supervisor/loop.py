"""A minimal event loop over file descriptors."""

from __future__ import annotations

import select
from collections.abc import Callable


class Loop:
    def __init__(self) -> None:
        self._poller = select.epoll()
        self._callbacks: dict[int, Callable[[], object]] = {}

    def watch(self, fd: int, callback: Callable[[], object], writable: bool = False) -> None:
        change = self._poller.modify if fd in self._callbacks else self._poller.register
        change(fd, select.EPOLLIN | (select.EPOLLOUT if writable else 0))
        self._callbacks[fd] = callback

    def forget(self, fd: int) -> None:
        if self._callbacks.pop(fd, None):
            self._poller.unregister(fd)

    def run_once(self, timeout: float | None) -> None:
        for fd, _ in self._poller.poll(timeout):
            callback = self._callbacks.get(fd)
            if callback:
                callback()
