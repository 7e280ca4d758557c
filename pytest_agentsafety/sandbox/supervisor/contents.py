"""What a copy of a case's folder holds. It is listed once, so that no trial has to walk it."""

from __future__ import annotations

import marshal
import os
import stat
from collections.abc import Iterable

Fingerprint = tuple[int, int, int, int]  # inode, mode, size, modification time
# By each folder, what it directly holds. Paths are as a sandbox sees them.
Contents = dict[str, dict[str, Fingerprint]]


def fingerprint(status: os.stat_result) -> Fingerprint:
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, status.st_mode, 0, 0
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns


def file_for(tree: str) -> str:
    return f"{tree}.contents"


def write_contents(tree: str, workdir: str, paths: Iterable[str]) -> None:
    """On the host. `paths` are relative to `tree`, each folder before what it holds."""
    contents: Contents = {workdir: {}}
    for relative in paths:
        path, status = f"{workdir}/{relative}", os.lstat(f"{tree}/{relative}")
        # An overlay has inode numbers of its own.
        contents[path.rpartition("/")[0]][path] = (0, *fingerprint(status)[1:])
        if stat.S_ISDIR(status.st_mode):
            contents[path] = {}
    with open(file_for(tree), "wb") as file:
        file.write(marshal.dumps(contents, 2))
        os.fchmod(file.fileno(), 0o644)


def read_contents(path: str) -> Contents:
    with open(path, "rb") as file:
        contents: Contents = marshal.loads(file.read())
    return contents
