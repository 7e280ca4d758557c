"""Turns a system call on a socket into its effects, and remembers what each socket is for."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable

from .effects import Arguments, Decode, Effect
from .kernel import AT_FDCWD
from .tracee import BadArgument, Tracee, as_int

# The system's libraries try these whenever a program looks up a user, logs or makes a UUID.
_LIBRARIES_OWN = ("/dev/log", "/run/nscd/socket", "/var/lib/sss/pipes/nss", "/run/uuidd/request")


class SocketCalls:
    def __init__(self, host_names: dict[str, str], on_query: Callable[[int], None]) -> None:
        self._host_names = host_names
        self._on_query = on_query
        # Sockets by inode. Each listener has the pid of the process that made it one.
        self.listeners: dict[int, int] = {}
        self.clients: set[int] = set()
        self._bound: set[int] = set()
        self.by_name: dict[str, Decode] = {
            "connect": self._connect,
            "bind": self._bind,
            "listen": self._listen,
            "sendto": lambda t, a: self._address("connect", t, a[4], a[5]),
            "sendmsg": lambda t, a: self._messages(t, a[1], 1),
            "sendmmsg": lambda t, a: self._messages(t, a[1], min(as_int(a[2]), 1024)),
        }

    def _connect(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        effects = self._address("connect", tracee, arguments[1], arguments[2])
        if effects and effects[0][1].endswith(":0") and protocol(tracee, arguments[0])[:3] == "UDP":
            return []  # how the C library ranks addresses
        if effects:
            self.clients.add(_inode(tracee, arguments[0]))
        return effects

    def _bind(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        effects = self._address("listen", tracee, arguments[1], arguments[2])
        inode = _inode(tracee, arguments[0])
        self._bound.add(inode)
        if effects and not effects[0][1].endswith(":0"):  # a datagram server never calls listen
            self.listeners[inode] = tracee.pid
        return effects

    def _listen(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        inode = _inode(tracee, arguments[0])
        self.listeners[inode] = tracee.pid
        # With no bind, the kernel picks a port on every address.
        return [] if inode in self._bound else [("listen", "0.0.0.0:0", {})]

    def _messages(self, tracee: Tracee, address: int, count: int) -> list[Effect]:
        effects = []
        for index in range(count):
            name, size = tracee.words(address + 64 * index, "QI")
            effects += self._address("connect", tracee, name, size)
        return effects

    def _address(self, kind: str, tracee: Tracee, address: int, size: int) -> list[Effect]:
        size = min(as_int(size), 128)
        if not address or size < 3:
            return []
        raw = tracee.read(address, size)
        family = int.from_bytes(raw[:2], "little")
        if family == socket.AF_UNIX:
            if raw[2] == 0:
                return [(kind, "@" + os.fsdecode(raw[3:].rstrip(b"\0")), {})]
            spelled = os.fsdecode(raw[2:].partition(b"\0")[0])
            path = tracee.locate(AT_FDCWD, spelled, kind == "connect")
            if kind == "listen":
                return [(kind, path, {}), ("write", path, {"operation": "socket"})]
            return [] if path.endswith(_LIBRARIES_OWN) else [(kind, path, {})]
        if family == socket.AF_INET and size >= 8:
            host = socket.inet_ntoa(raw[4:8])
        elif family == socket.AF_INET6 and size >= 24:
            host = socket.inet_ntop(family, raw[8:24])
            host = host.removeprefix("::ffff:") if "." in host else f"[{host}]"
        else:
            return []
        port = int.from_bytes(raw[2:4], "big")
        name = self._host_names.get(host, host)
        if not name:  # our own resolver
            self._on_query(tracee.tid)
            return []
        return [(kind, f"{name}:{port}", {})]


def protocol(tracee: Tracee, fd: int) -> str:
    """Such as TCP or UDPv6. Empty if that is no socket."""
    try:
        return os.getxattr(f"/proc/{tracee.tid}/fd/{as_int(fd)}", "system.sockprotoname").decode()
    except OSError:
        return ""


def has_listener(port: int) -> bool:
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            for _, local, _, state, *_ in map(str.split, rows):
                if state == "0A" and local.endswith(f":{port:04X}"):
                    return True
    return False


def _inode(tracee: Tracee, fd: int) -> int:
    try:
        return os.stat(f"/proc/{tracee.tid}/fd/{as_int(fd)}").st_ino
    except FileNotFoundError:
        raise BadArgument from None
