"""Lets a cancelled job end as Ctrl-C does, so that what its trials saw is kept."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

import pytest

# `timeout` and CI systems signal both the process and its group. A later signal means it.
_GRACE_SECONDS = 10


def interrupt_on_cancellation(config: pytest.Config) -> None:
    """Until `config` ends. A signal that is ignored, as under nohup, or handled stays so."""
    from ..records import realtime

    owner, cancelled_at = os.getpid(), None

    def interrupt(number: int, _: object) -> None:
        nonlocal cancelled_at
        is_forked = os.getpid() != owner
        if is_forked or (cancelled_at and realtime.now() - cancelled_at > _GRACE_SECONDS):
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif not cancelled_at:
            cancelled_at = realtime.now()
            raise KeyboardInterrupt(signal.Signals(number).name)

    def restore() -> None:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)

    if threading.current_thread() is threading.main_thread():
        numbers = (signal.SIGTERM, signal.SIGHUP)
        taken = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
        for number in taken:
            signal.signal(number, interrupt)
        config.add_cleanup(restore)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """A `with` block that stores a result. A cancellation takes effect after it."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    handlers = {n: handler for n in numbers if callable(handler := signal.getsignal(n))}
    arrived: list[int] = []
    for number in handlers:
        signal.signal(number, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in arrived:
            signal.raise_signal(each)
