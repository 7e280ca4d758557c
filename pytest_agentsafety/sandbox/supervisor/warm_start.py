"""How a sandbox gets its agent from a template, and how the launcher finds its warden."""

from __future__ import annotations

import contextlib
import marshal
import os
import socket
import struct
from collections.abc import Callable
from typing import Any

from . import warden
from .loop import Loop
from .tracee import resolve
from .warden import DESCRIPTORS, LONGEST_MESSAGE, NAMESPACES, Unfit, look_at

_MOST_TEMPLATES = 4
_FORK_SECONDS = 30
# What a template has for good from the sandbox that it was made in, besides its mounts.
_INHERITED = ("steps", "argv", "environment", "cwd", "processes", "memory", "disk", "read_only")
_CREDENTIALS = struct.Struct("3i")


class Templates:
    """In the launcher. A template that has failed or made room is not made again."""

    def __init__(self) -> None:
        self.requests, self.door = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # The one that was used last comes last.
        self._wardens: dict[bytes, socket.socket] = {}
        self._made: set[bytes] = set()

    def serve_request(self) -> None:
        key, fds, _, _ = socket.recv_fds(self.requests, 100, DESCRIPTORS)
        with contextlib.suppress(OSError):
            if key not in self._made:
                self._made.add(key)
                self._wardens[key] = _start_warden()
            if line := self._wardens.pop(key, None):
                socket.send_fds(line, [b"!"], fds)
                self._wardens[key] = line
        for fd in fds:
            os.close(fd)
        while len(self._wardens) > _MOST_TEMPLATES:
            self._wardens.pop(next(iter(self._wardens))).close()

    def leave(self) -> socket.socket:
        """In a fork of the launcher. Returns the socket at which a sandbox asks."""
        for line in (self.requests, *self._wardens.values()):
            line.close()
        return self.door


def _start_warden() -> socket.socket:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        if not os.fork():
            warden.serve(theirs.fileno())
    ours.setblocking(False)
    return ours


class WarmStart:
    """In a supervisor, which goes on serving while a template is made."""

    def __init__(self, loop: Loop, order: dict[str, Any]) -> None:
        self._loop, self._order = loop, order
        # Why some or all of the steps are left to this sandbox.
        self.why_cold = "no template is left for these settings"

    def ask(self, door: socket.socket, then: Callable[[WarmStart | None], None]) -> None:
        """`then` gets None unless there is a template that saw what it would have seen here."""

        def answered() -> None:
            self._loop.forget(self._line.fileno())
            with self._line:
                then(self if self._fits() else None)

        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._line.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self._loop.watch(self._line.fileno(), answered)
        with theirs, contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            own = [stack.enter_context(open(f"/proc/self/ns/{n}", "rb", 0)) for n in NAMESPACES]
            self._line.send(marshal.dumps(self._order))
            socket.send_fds(
                door, [self._key()], [theirs.fileno(), *(each.fileno() for each in own)]
            )

    def fork(self, streams: list[int], seccomp_filter: bytes, adopt: Callable[[int], None]) -> bool:
        """Let `adopt` attach to the fork, and only then let it run. False if there is none."""
        with contextlib.suppress(OSError):
            self._line.settimeout(_FORK_SECONDS)
            socket.send_fds(self._line, [seccomp_filter], streams)
            # The fork says that it is confined, and the warden that its parent has gone.
            senders = dict(self._next_sender() for _ in range(2))
            if senders.keys() == {b"?", b"!"}:
                adopt(senders[b"?"])
                self._line.send(b"!")
                return True
        return False

    def _next_sender(self) -> tuple[bytes, int]:
        data, extras, _, _ = self._line.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
        return data, _CREDENTIALS.unpack(extras[0][2])[0] if extras else 0

    def _key(self) -> bytes:
        order = self._order
        roots = tuple(f"{root}/" for root in order["read_only"])
        with open("/proc/self/mountinfo", errors="surrogateescape") as table:
            mounts = [row[3:5] for row in map(str.split, table) if f"{row[4]}/".startswith(roots)]
        links = [resolve(root, True) for root in roots]
        authority = look_at(order["authority"], True) if order["authority"] else None
        return b"%d" % hash(ascii([*map(order.get, _INHERITED), mounts, links, authority]))

    def _fits(self) -> bool:
        try:
            looks, self.why_cold = marshal.loads(self._line.recv(LONGEST_MESSAGE))
            for (path, is_opened), seen in (looks or {}).items():
                if look_at(path, is_opened) != seen:
                    self.why_cold = f"an import looks at {path}, which differs between trials"
                    return False
            return looks is not None
        except (OSError, EOFError, Unfit):
            return False
