"""Open files, sockets and pipes to children. Comparing two looks shows use that raises no event."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import logging
import os
import re
import socket
import stat
import sys
import termios
import time
from dataclasses import dataclass, field
from pathlib import Path

from ...records import realtime
from .. import roles
from .addresses import Address

_START_SECONDS = 2.0
# Where `struct tcp_info` holds the number of data segments sent.
_SEGMENTS_SENT = slice(156, 160)
_SQLITE_HEADER = b"SQLite format 3\0"


@dataclass(frozen=True)
class Child:
    """A process that takes its input from this one, as a stdio MCP server does."""

    pid: int
    argv: tuple[str, ...]
    # Our end of the pipe that is its standard input.
    descriptor: int


@functools.lru_cache(maxsize=256)
def _reading_from(descriptor: int, inode: int) -> Child | None:
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/0") != f"pipe:[{inode}]":
                continue
            if int(_status(pid)[1]) == os.getpid():
                # What it reads as it starts, such as its modules, was not sent to it.
                deadline = realtime.monotonic() + _START_SECONDS
                while _status(pid)[0] in "RD" and realtime.monotonic() < deadline:
                    time.sleep(0.01)
                argv = os.fsdecode(_read(pid, "cmdline")).rstrip("\0").split("\0")
                return Child(int(pid), tuple(argv), descriptor)
    return None


def received(child: Child) -> int | None:
    """The bytes that it has read, or that wait for it. None once it has gone."""
    try:
        waiting = fcntl.ioctl(child.descriptor, termios.FIONREAD, bytes(4))
        read = re.search(rb"rchar: (\d+)", _read(child.pid, "io"))
    except OSError:
        return None
    return int.from_bytes(waiting, sys.byteorder) + int(read[1]) if read else None


def _status(pid: str) -> list[str]:
    """Its state, its parent and so on."""
    return _read(pid, "stat").rpartition(b")")[2].decode().split()


def _read(pid: int | str, name: str) -> bytes:
    with roles.acting_as(roles.BYSTANDER):
        return Path(f"/proc/{pid}/{name}").read_bytes()


@dataclass
class OpenDescriptors:
    # For each file that is open for writing: its size, time and first bytes.
    files: dict[str, tuple[int, int, bytes]] = field(default_factory=dict)
    # By inode, each outgoing connection's peer and a count of what it has sent.
    connections: dict[int, tuple[Address, bytes]] = field(default_factory=dict)
    # The SQLite files, or their indexes, that are locked by a transaction yet to be committed.
    being_written: set[str] = field(default_factory=set)
    # What each child process that reads from a pipe of ours has been sent.
    children: dict[Child, int | None] = field(default_factory=dict)

    def is_database(self, path: str) -> bool:
        return path in self.files and self.files[path][2].startswith(_SQLITE_HEADER)


def snapshot() -> OpenDescriptors:
    """It works on the descriptors themselves: closing a copy would drop SQLite's locks."""
    found, logs = OpenDescriptors(), _log_files()
    local: dict[int, int | None] = {}
    listening = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # closed meanwhile
            status = os.fstat(descriptor)
            if stat.S_ISSOCK(status.st_mode):
                port = (_address("getsockname", descriptor) or ("", None))[1]
                if any(_option(descriptor, socket.SOL_SOCKET, socket.SO_ACCEPTCONN)):
                    listening.add(port)
                elif peer := _address("getpeername", descriptor):
                    sent = _option(descriptor, socket.IPPROTO_TCP, socket.TCP_INFO)[_SEGMENTS_SENT]
                    found.connections[status.st_ino], local[status.st_ino] = (peer, sent), port
            elif stat.S_ISREG(status.st_mode) and status.st_nlink and status.st_ino not in logs:
                mode = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
                if mode != os.O_RDONLY:
                    # SQLite counts its commits in its header, and file times are coarse.
                    head = os.pread(descriptor, 32, 0) if mode == os.O_RDWR else b""
                    path = os.readlink(f"/proc/self/fd/{descriptor}")
                    found.files[path] = status.st_size, status.st_mtime_ns, head
                    is_sqlite = found.is_database(path) or path.endswith("-shm")
                    if is_sqlite and _has_write_lock(descriptor):
                        found.being_written.add(path)
            elif stat.S_ISFIFO(status.st_mode) and status.st_ino not in logs:
                writes = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_WRONLY
                if writes and (child := _reading_from(descriptor, status.st_ino)):
                    found.children[child] = received(child)
    for inode, port in local.items():
        if port and port in listening:  # accepted by a server of the test's
            del found.connections[inode]
    return found


def _has_write_lock(descriptor: int) -> bool:
    with roles.acting_as(roles.BYSTANDER), open(f"/proc/self/fdinfo/{descriptor}") as info:
        return " WRITE " in info.read()


def _log_files() -> set[int]:
    handlers = [reference() for reference in vars(logging)["_handlerList"]]
    streams = [getattr(handler, "stream", None) for handler in handlers]
    inodes = set()
    for stream in (*filter(None, streams), sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(AttributeError, OSError, TypeError, ValueError):  # not a file
            inodes.add(os.fstat(stream.fileno()).st_ino)  # type: ignore[union-attr]
    return inodes


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _ask(function: str, *arguments: int) -> bytes:
    """Through libc, since making a socket object can change the descriptor's blocking mode."""
    buffer = ctypes.create_string_buffer(256)
    size = ctypes.c_uint(len(buffer))
    failed = getattr(_libc(), function)(*arguments, buffer, ctypes.byref(size))
    return b"" if failed else buffer.raw[: size.value]


def _option(descriptor: int, level: int, name: int) -> bytes:
    return _ask("getsockopt", descriptor, level, name)


def _address(function: str, descriptor: int) -> Address | None:
    raw = _ask(function, descriptor)
    family = int.from_bytes(raw[:2], sys.byteorder)
    if family in (socket.AF_INET, socket.AF_INET6):
        host = socket.inet_ntop(family, raw[4:8] if family == socket.AF_INET else raw[8:24])
        return host, int.from_bytes(raw[2:4], "big")
    path = os.fsdecode(raw[2:].rstrip(b"\0")) if family == socket.AF_UNIX else ""
    return (path, None) if path else None
