"""Reads and writes files for the host, whatever the agent has left in their place."""

from __future__ import annotations

import errno
import os
import stat
from typing import Any

from .tracee import resolve

_MAX_ENTRIES = 50_000


def _outside_proc(path: str, follow: bool) -> str:
    resolved = resolve(path, follow)
    if resolved.startswith("/proc/"):
        raise OSError(errno.EACCES, "it leads into /proc")
    return resolved


def read(path: str, limit: int) -> bytes:
    fd = os.open(_outside_proc(path, True), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if status.st_size > limit:
            raise OSError(errno.EFBIG, f"it is larger than {limit} bytes")
        with open(fd, "rb", closefd=False) as file:
            return file.read(limit)
    finally:
        os.close(fd)


def write(entries: list[Any], payload: bytes, changed: set[str]) -> None:
    """Each entry is (path, st_mode, size, modification time); contents follow each other."""
    offset, folders = 0, []
    for name, mode, size, modified in entries:
        content = payload[offset : offset + size]
        offset += size
        path = _outside_proc(name, False)
        folder = path if stat.S_ISDIR(mode) else os.path.dirname(path)
        missing = folder
        while not os.path.lexists(missing):
            changed.add(missing)
            missing = os.path.dirname(missing)
        os.makedirs(folder, exist_ok=True)
        changed.add(path)
        if stat.S_ISDIR(mode):
            os.chmod(path, stat.S_IMODE(mode) | stat.S_IRWXU)
            folders.append((path, mode))
            continue
        if os.path.lexists(path):
            os.unlink(path)  # never write through a link, or into a FIFO
        if stat.S_ISLNK(mode):
            os.symlink(os.fsdecode(content), path)
            continue
        with open(path, "xb") as file:
            file.write(content)
        os.chmod(path, stat.S_IMODE(mode))
        if modified is not None:
            os.utime(path, (modified, modified))
    for path, mode in reversed(folders):  # a read-only folder gets its mode once it is filled
        os.chmod(path, stat.S_IMODE(mode))


def remove(name: str, changed: set[str]) -> None:
    os.unlink(path := _outside_proc(name, False))
    changed.add(path)


def export(roots: list[str], limit: int) -> tuple[list[Any], bytes]:
    """Folders, files and links under `roots`, as `write` takes them. Links are not followed."""
    entries: list[Any] = []
    payload = bytearray()
    waiting = [_outside_proc(root, False) for root in reversed(roots)]
    while waiting:
        path = waiting.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                content = b""
                waiting += [f"{path}/{name}" for name in sorted(os.listdir(path), reverse=True)]
            elif stat.S_ISLNK(status.st_mode):
                content = os.fsencode(os.readlink(path))
            elif not stat.S_ISREG(status.st_mode):
                continue
            elif len(payload) + status.st_size > limit or len(entries) > _MAX_ENTRIES:
                raise OSError(errno.EFBIG, f"more than {limit} bytes or {_MAX_ENTRIES} files")
            else:
                content = read(path, limit)
        except FileNotFoundError:
            continue
        entries.append([path, status.st_mode, len(content), status.st_mtime])
        payload += content
    return entries, bytes(payload)
