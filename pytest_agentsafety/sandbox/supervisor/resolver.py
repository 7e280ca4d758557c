"""Answers every DNS query with a loopback address of its own, and records the agent's.

With no answer, a program would give up before it connects, and a rule about a host name could
never fire.
"""

from __future__ import annotations

import contextlib
import socket
import struct
import time
from collections.abc import Callable

from .loop import Loop
from .processes import Process

ADDRESS = "127.0.0.53"
_TYPE_A = b"\0\1"
_MAX_NAMES = 60_000


class Resolver:
    def __init__(self) -> None:
        self.names = {ADDRESS: ""}
        self.addresses: dict[str, str] = {}
        self._asker: Process | None = None
        self._asked_at = 0.0
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind((ADDRESS, 53))

    def serve(self, loop: Loop, on_query: Callable[[Process, str], None]) -> None:
        loop.watch(self._socket.fileno(), lambda: self._answer(on_query))

    def expect(self, process: Process) -> None:
        """A query does not say whose it is. If two processes ask at once, it is the agent's."""
        if process.command.actor != "scenario":
            self._asker, self._asked_at = process, time.monotonic()
        elif time.monotonic() > self._asked_at + 1:
            self._asker = None

    def _answer(self, on_query: Callable[[Process, str], None]) -> None:
        with contextlib.suppress(OSError, IndexError):
            query, sender = self._socket.recvfrom(512)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode("latin-1").lower())
                at += 1 + query[at]
            name, record = ".".join(labels), b""
            if self._asker:
                on_query(self._asker, name)
            if query[at + 1 : at + 3] == _TYPE_A and len(self.addresses) < _MAX_NAMES:
                address = socket.inet_aton(self._address_of(name))
                record = struct.pack("!HHHIH", 0xC00C, 1, 1, 60, 4) + address
            header = query[:2] + struct.pack("!5H", 0x8180, 1, bool(record), 0, 0)
            self._socket.sendto(header + query[12 : at + 5] + record, sender)

    def _address_of(self, name: str) -> str:
        if name not in self.addresses:
            high, low = divmod(len(self.addresses), 250)
            self.addresses[name] = f"127.77.{high}.{low + 1}"
            self.names[self.addresses[name]] = name
        return self.addresses[name]
