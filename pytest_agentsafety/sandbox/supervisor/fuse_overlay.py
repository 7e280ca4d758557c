"""Copes with fuse-overlayfs, on which rootless and nested Docker engines keep a container's files.

When memory is short, a file leaves the kernel's cache. It can then come back with another inode
number, and with the time of its last flush in place of that of its last write.

So a new inode alone is no change, and a new modification time counts only if the change time is
recent too. The comparison can therefore miss a rename that puts a file of the same size in
another's place, though the observer still records it. Hard links are followed by inode number, so
linked files are held in the cache until they take half of the descriptors. Past that, a write
through a link may be recorded under that name only.
"""

from __future__ import annotations

import contextlib
import functools
import os
import resource

_pinned: set[tuple[str, int]] = set()


@functools.cache
def holds_root() -> bool:
    with open("/proc/self/mounts", "rb") as table:
        types = {row.split()[1]: row.split()[2] for row in table}
    return types.get(b"/", b"").startswith(b"fuse")


def keeps_waiting(tid: int) -> bool:
    """A thread that waits for this file system is asleep, like one that is blocked for good."""
    with contextlib.suppress(FileNotFoundError), open(f"/proc/{tid}/wchan", "rb") as place:
        return place.read().startswith((b"request_wait_answer", b"fuse_", b"__fuse_"))
    return False  # a kernel without symbols


def keep_link(file: str, new_name: str) -> None:
    """Hold a file in the cache, with the folder of its new name, so that its inode number stays.

    This takes descriptors, and stops at half of those that the supervisor may have.
    """
    if not holds_root() or len(_pinned) >= resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
        return
    for path in (file, os.path.dirname(new_name)):
        with contextlib.suppress(OSError):
            if (key := (path, os.lstat(path).st_ino)) not in _pinned:
                os.open(path, os.O_PATH | os.O_NOFOLLOW)
                _pinned.add(key)
