"""Shows a case's folder through an overlay, and hides how that differs from a plain folder."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Iterator

from . import kernel
from .contents import Contents

_NO_SUID_OR_DEVICES = 2 | 4
# By where each is mounted: what its lower layer holds, a descriptor of its upper one, its device.
_overlays: dict[str, tuple[Contents, int, int]] = {}


def lay_over(lower: str, contents: Contents, scratch: str, target: str) -> None:
    """Make `target` a writable copy of `lower`. Changes are kept in the empty folder `scratch`."""
    upper, work = f"{scratch}/upper", f"{scratch}/work"
    for folder in (upper, work, target):
        os.makedirs(folder, exist_ok=True)
    options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr,xino=on"
    try:
        os.setxattr(work, "user.probe", b"")  # an overlay needs this, and tmpfs has it from 6.6
        kernel.mount("overlay", target, _NO_SUID_OR_DEVICES, options)
    except OSError:
        import shutil

        shutil.copytree(lower, target, symlinks=True, dirs_exist_ok=True)
    else:
        _overlays[target] = contents, os.open(upper, os.O_PATH), os.stat(target).st_dev


def untouched_folders(target: str) -> Contents:
    """The folders of the overlay at `target` that, if they are still there, hold what they did.

    Before the kernel lets anything change, it copies the folders above it to the upper layer.
    """
    try:
        contents, upper, device = _overlays[target]
        if os.lstat(target).st_dev != device:  # it was moved away with a folder above it
            return {}
    except (KeyError, OSError):
        return {}
    untouched, waiting = dict(contents), [target]
    while waiting:
        folder = waiting.pop()
        try:
            os.lstat(f".{folder[len(target) :]}", dir_fd=upper)
        except OSError as error:
            if error.errno == errno.ENOENT:
                continue
        waiting += untouched.pop(folder).keys() & contents.keys()
    return untouched


def names_of(file: os.stat_result, candidates: Iterable[str]) -> Iterator[str]:
    """Those that are hard links to `file`. An overlay can give each another inode number."""

    def shared(status: os.stat_result) -> tuple[int, ...]:
        return status.st_nlink, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    for name in candidates:
        with contextlib.suppress(OSError):
            status = os.lstat(name)
            # Two numbers from the same layer, which the high bits name, are two files.
            if shared(status) == shared(file) and status.st_ino >> 48 != file.st_ino >> 48:
                yield name


def make_movable(folder: str) -> None:
    """An overlay refuses to rename a folder of its lower layer, so make such a one anew.

    Otherwise `git mv` would fail, and `mv` would read every file.
    """
    spare = f"{os.path.dirname(folder)}/.{os.urandom(8).hex()}"
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(os.lstat(folder).st_mode):
            _move(folder, spare)
            os.rename(spare, folder)


def _move(source: str, target: str) -> None:
    """On failure, as when the disk is full, what was moved is put back."""
    try:
        os.rename(source, target)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    status = os.lstat(source)
    os.mkdir(target)
    try:
        for name in os.listdir(source):
            _move(f"{source}/{name}", f"{target}/{name}")
        os.rmdir(source)
    except OSError:
        for name in os.listdir(target):
            os.rename(f"{target}/{name}", f"{source}/{name}")
        os.rmdir(target)
        raise
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
