"""Reads the memory of a stopped task, and resolves paths as that task would."""

from __future__ import annotations

import errno
import os
import struct
from collections.abc import Callable

from . import kernel
from .kernel import AT_FDCWD

_PAGE = 4096
_SHORT_TEXT = 256
_MAX_LINKS = 40
# A function may use this much below its stack pointer.
_RED_ZONE = 128
_MAX_ARGUMENT = 128 << 10
_MAX_ARGV_BYTES = 1 << 20
_FOUND = {0: "folder", errno.ENOTDIR: "no folder", errno.ENOENT: "nothing"}


class BadArgument(Exception):
    """The kernel will refuse this call too, so there is nothing to record."""


def as_int(word: int) -> int:
    word &= 0xFFFFFFFF
    return word - (1 << 32) if word >> 31 else word


def resolve(path: str, follow: bool, pid: int = 1, tid: int = 1) -> str:
    """Like realpath, but /proc/self is the given task, and a missing tail is kept."""
    return _find("", path, follow, pid, tid)[0]


def _find(resolved: str, path: str, follow: bool, pid: int, tid: int) -> tuple[str, str | None]:
    """From the real path of a folder: where `path` leads, and what is there if that is known."""
    # Most paths meet no link, and one question to the kernel says so.
    plain = os.path.normpath(f"{resolved}/{path.lstrip('/')}")
    if ".." not in path and (found := _FOUND.get(kernel.reach_folder(plain))):
        return plain, found
    remaining = path.split("/")[::-1]
    links = 0
    while remaining:
        name = remaining.pop()
        if name in ("", "."):
            continue
        if name == "..":
            resolved = resolved.rpartition("/")[0]
            continue
        if resolved == "/proc" and name in ("self", "thread-self"):
            resolved = f"/proc/{pid}" if name == "self" else f"/proc/{pid}/task/{tid}"
            continue
        candidate = f"{resolved}/{name}"
        if (remaining or follow) and links < _MAX_LINKS:
            try:
                target = os.readlink(candidate)
            except OSError:
                pass
            else:
                links += 1
                if target.startswith("/"):
                    resolved = ""
                remaining += target.split("/")[::-1]
                continue
        resolved = candidate
    return resolved or "/", None


class Tracee:
    def __init__(self, pid: int, tid: int) -> None:
        self.pid = pid
        self.tid = tid
        self._memory = -1
        self.begin_call(must_wait=True)

    def begin_call(self, must_wait: bool) -> None:
        """`must_wait` says that even a read may be refused or changed."""
        # The path, as spelled, that its call opens only to read.
        self.reading = ""
        self._must_wait = must_wait
        # The path that was located last, and what was found there.
        self.located: tuple[str, str | None] = "", None
        # Whether it has been resumed already, to stop again after its call.
        self.released = False
        # To be called when its call has ended.
        self.undo: list[Callable[[], object]] = []

    def close(self) -> None:
        if self._memory >= 0:
            os.close(self._memory)
            self._memory = -1

    def read(self, address: int, size: int) -> bytes:
        if self._memory < 0:
            self._memory = os.open(f"/proc/{self.tid}/mem", os.O_RDONLY)
        if address < _PAGE:
            raise BadArgument
        data = os.pread(self._memory, size, address)
        if size and not data:
            raise ProcessLookupError
        return data

    def write(self, address: int, data: bytes) -> None:
        with open(f"/proc/{self.tid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def substitute(self, index: int, data: bytes) -> None:
        """Point an argument of its call at `data`. Other threads may be using the original."""
        address = (kernel.stack_pointer(self.tid) - _RED_ZONE - len(data)) & ~15
        self.write(address, data)
        before = kernel.set_argument(self.tid, index, address)
        self.undo.append(lambda: kernel.set_argument(self.tid, index, before))

    def words(self, address: int, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def text(self, address: int, limit: int = _PAGE) -> str:
        data, end, _ = self.read(address, _SHORT_TEXT).partition(b"\0")
        while not end and len(data) < limit:
            head, end, _ = self.read(address + len(data), _PAGE).partition(b"\0")
            data += head
        return data.decode("utf-8", "surrogateescape")

    def argv(self, address: int) -> tuple[list[str], bool]:
        """The arguments, and whether they are all there are."""
        arguments: list[str] = []
        size = 0
        while address and size < _MAX_ARGV_BYTES:
            (pointer,) = self.words(address + 8 * len(arguments), "Q")
            if not pointer:
                return arguments, True
            arguments.append(self.text(pointer, _MAX_ARGUMENT))
            size += len(arguments[-1]) + 8
        return arguments, not address

    def descriptor(self, word: int) -> str:
        fd = as_int(word)
        name = "cwd" if fd == AT_FDCWD else f"fd/{fd}"
        try:
            return os.readlink(f"/proc/{self.tid}/{name}")
        except FileNotFoundError:
            raise BadArgument from None

    def locate(self, directory: int, spelled: str, follow: bool) -> str:
        base = "" if spelled[:1] == "/" else self.descriptor(directory)
        if not spelled:
            return base
        if base and self.reading and not self._must_wait:
            # Nothing refuses or replaces a relative read, so it can run while we work. No call that
            # changes a path is let through meanwhile.
            kernel.resume(self.tid, stop_after_call=True)
            self.released = True
        self.located = _find(base.rstrip("/"), spelled, follow, self.pid, self.tid)
        return self.located[0]

    def path(self, directory: int, address: int, follow: bool) -> str:
        spelled = self.text(address)
        if not spelled:
            raise BadArgument
        return self.locate(directory, spelled, follow)
