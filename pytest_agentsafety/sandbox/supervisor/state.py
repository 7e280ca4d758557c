"""Compares the files before and after, to catch a change that the observer missed."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Collection, Container, Iterable, Iterator

from . import fuse_overlay, layers
from .account import WORKSPACE
from .contents import Contents, Fingerprint, fingerprint
from .tracee import resolve

_MAX_LINKS = 2000
_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE
_NOT_FILES = ("/proc", "/sys", "/dev")


class StateCheck:
    def __init__(
        self, workdir: str = WORKSPACE, layered: bool = False, roots: Iterable[str] = ()
    ) -> None:
        self._roots = [workdir, *roots]
        self._layered = layered
        self._on_fuse = fuse_overlay.holds_root()
        self._began_ns = self._compared_ns = file_clock_ns()
        # The paths whose change time has moved since the previous comparison began.
        self._recent: set[str] = set()
        # The paths of the case's folder that the latest comparison found as they had come.
        self.untouched: set[str] = set()
        self._workdir = workdir
        self.read_only: set[str] = set(_NOT_FILES)
        self._before: dict[str, Fingerprint] | None = None
        self._open_inodes: set[int] = set()
        # Those that the latest comparison found, and the one before it did not.
        self.new_paths: list[str] = []

    def unexplained(self, changed_paths: set[str], pids: Iterable[int]) -> list[str]:
        """Paths that changed since the last call with no event to show for it."""
        # In this order, a file that is written and closed in between is still accounted for.
        were_open, self._open_inodes = self._open_inodes, _open_for_writing(pids)
        before, after = self._before, self._snapshot()
        self._before = after
        self.new_paths = list(after.keys() - (before or {}).keys())
        if before is None:
            return []
        touched = were_open | {after[path][0] for path in changed_paths if path in after}
        return sorted(
            path
            for path in {path for path, _ in before.items() ^ after.items()}
            if path not in changed_paths
            and not self._is_copied_up(path, before.get(path), after.get(path))
            and not self._is_restamped(path, before.get(path), after.get(path))
            and not (path in before and path in after and after[path][0] in touched)
        )

    def _snapshot(self) -> dict[str, Fingerprint]:
        if self._on_fuse:  # so that a change time tells what came before from what follows
            time.sleep(time.clock_getres(_FILE_CLOCK))
        previous_ns, self._compared_ns = self._compared_ns, file_clock_ns()
        found, self.untouched, self._recent = {}, set(), set()
        layer = (f"{self._workdir}/",) if self._layered else ()
        known = layers.untouched_folders(self._workdir)
        for path, status in _writable_tree(self.read_only, self._roots, known):
            found[path] = fingerprint(status)
            if path in known and stat.S_ISDIR(status.st_mode):
                for entries in _below(path, known):
                    found.update(entries)
                    self.untouched.update(entries)
            if status.st_ctime_ns >= previous_ns:
                self._recent.add(path)
            elif status.st_ctime_ns < self._began_ns and path.startswith(layer):
                self.untouched.add(path)
        return found

    def _is_copied_up(self, path: str, old: Fingerprint | None, new: Fingerprint | None) -> bool:
        """In an overlay, a file gets another inode as soon as a call might change it."""
        in_layer = self._layered and f"{path}/".startswith(f"{self._workdir}/")
        return bool((in_layer or self._on_fuse) and old and new and old[1:] == new[1:])

    def _is_restamped(self, path: str, old: Fingerprint | None, new: Fingerprint | None) -> bool:
        """A real write would have moved the change time too, which no process can set back."""
        is_old = self._on_fuse and path not in self._recent
        return bool(is_old and old and new and old[1:3] == new[1:3])

    @property
    def paths(self) -> Collection[str]:
        """All that the latest comparison found."""
        return self._before or {}

    def accept(self, paths: Iterable[str]) -> None:
        """Take in changes that the supervisor made since the latest comparison."""
        for path in paths:
            with contextlib.suppress(OSError):
                if self._before:
                    self._before[path] = fingerprint(os.lstat(path))

    def links(self) -> dict[str, str]:
        found = [
            path for path, (_, mode, _, _) in (self._before or {}).items() if stat.S_ISLNK(mode)
        ]
        found += filter(os.path.islink, self.read_only)
        return {path: resolve(path, True) for path in sorted(found, key=len)[:_MAX_LINKS]}


def bytes_written(read_only: Iterable[str], roots: list[str], since_ns: int) -> int:
    tree = _writable_tree({*read_only, *_NOT_FILES}, roots)
    own = (status for _, status in tree if status.st_uid == os.getuid())
    return sum(512 * status.st_blocks for status in own if status.st_ctime_ns >= since_ns)


def file_clock_ns() -> int:
    """The time as files are stamped with it, which lags the precise clock."""
    return time.clock_gettime_ns(_FILE_CLOCK)


def _below(folder: str, known: Contents) -> Iterator[dict[str, Fingerprint]]:
    waiting = [folder]
    while waiting:
        yield (entries := known[waiting.pop()])
        waiting += entries.keys() & known.keys()


def _writable_tree(
    read_only: set[str], roots: list[str], not_entered: Container[str] = ()
) -> Iterator[tuple[str, os.stat_result]]:
    # In an image, the way to one of `roots` can lead through folders that are root's.
    folders = ["/", "/dev/shm", *(root for root in roots if not os.path.islink(root))]
    user = os.getuid()
    while folders:
        for path, status in entries_of(folders.pop()):
            if path not in read_only:
                yield path, status
                if stat.S_ISDIR(status.st_mode) and path not in roots and path not in not_entered:
                    is_own = user in (status.st_uid, status.st_gid)
                    folders += [path] if is_own or status.st_mode & stat.S_IWOTH else []


def entries_of(folder: str) -> list[tuple[str, os.stat_result]]:
    found = []
    prefix = f"{folder.rstrip('/')}/"
    try:
        # By descriptor, so that the folder's path is not resolved again for each entry.
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return []
    try:
        for name in os.listdir(fd):
            try:  # noqa: SIM105 (this runs for each file of a large repository)
                found.append((prefix + name, os.lstat(name, dir_fd=fd)))
            except OSError:
                pass
    except OSError:
        pass
    finally:
        os.close(fd)
    return found


def _open_for_writing(pids: Iterable[int]) -> set[int]:
    """The observer sees the opening, so later writes through it are accounted for."""
    inodes = set()
    for pid in pids:
        for path, link in entries_of(f"/proc/{pid}/fd"):
            if link.st_mode & stat.S_IWUSR:
                with contextlib.suppress(OSError):
                    inodes.add(os.stat(path).st_ino)
        with contextlib.suppress(OSError), open(f"/proc/{pid}/maps", "rb") as mappings:
            inodes.update(int(line.split()[4]) for line in mappings if b" rw-s " in line)
    return inodes
