"""Turns a system call on files into the effects that it is about to have."""

from __future__ import annotations

import contextlib
import os
from functools import partial
from typing import Any

from . import fuse_overlay, layers
from .effects import Arguments, Decode, Effect
from .kernel import AT_FDCWD
from .seccomp import WRITE_FLAGS
from .tracee import Tracee, resolve

_AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = 0x100, 0x400
_RENAME_EXCHANGE = 2
_RESOLVE_IN_ROOT = 0x10
_DEVICES = {f"/dev/{n}" for n in ("null", "zero", "full", "random", "urandom", "tty", "ptmx")}
# Read by the C library as programs start, whatever the agent asked for.
RUNTIME_SETTINGS = (
    *("/etc/gai.conf", "/etc/host.conf", "/etc/ld.so.cache", "/etc/locale.alias"),
    *("/etc/localtime", "/etc/nsswitch.conf", "/proc/filesystems"),
)
# Where libuuid keeps its counter, for any program that makes a time-based UUID.
_UUID_CLOCK = "/var/lib/libuuid/clock.txt"


def is_file(path: str) -> bool:
    """False for pipes, sockets, memory files and terminals, which hold nobody's state."""
    if path.startswith("/proc/"):
        return "/fd/pipe:" not in path and "/fd/socket:" not in path
    return (
        path.startswith("/")
        and path not in _DEVICES
        and not path.startswith(("/dev/pts/", "/memfd:"))
        and not (path.endswith(" (deleted)") and not os.path.lexists(path))
    )


def _contents(folder: str) -> list[str]:
    """Every path inside `folder`, each as the suffix to add to it."""
    if os.path.islink(folder):
        return []
    return [
        f"{parent[len(folder) :]}/{name}"
        for parent, folders, files in os.walk(folder)
        for name in folders + files
    ]


class SyscallDecoder:
    def __init__(self) -> None:
        self._hard_links: dict[int, set[str]] = {}
        self._system_reads: set[str] = set()
        self._system: tuple[str, ...] = ()
        # The folder that an overlay shows, if any.
        self.layered = ""
        self.reads = True
        here = AT_FDCWD
        on_path, on_fd, at = self._on_path, self._on_descriptor, self._metadata_at
        self.by_name: dict[str, Decode] = {
            "open": lambda t, a: self._open(t, here, t.text(a[0]), a[1]),
            "creat": lambda t, a: self._open(t, here, t.text(a[0]), os.O_WRONLY | os.O_TRUNC),
            "openat": lambda t, a: self._open(t, a[0], t.text(a[1]), a[2]),
            "openat2": self._openat2,
            "execve": lambda t, a: self._exec(t, here, a[0], a[1]),
            "execveat": lambda t, a: self._exec(t, a[0], a[1], a[2]),
            "truncate": partial(on_path, "write", "truncate", True),
            "ftruncate": partial(on_fd, "write", "truncate"),
            "mkdir": partial(on_path, "write", "mkdir", False),
            "mknod": partial(on_path, "write", "mknod", False),
            "mkdirat": lambda t, a: self._entry("write", "mkdir", t.path(a[0], a[1], False)),
            "mknodat": lambda t, a: self._entry("write", "mknod", t.path(a[0], a[1], False)),
            "symlink": lambda t, a: self._entry("write", "symlink", t.path(here, a[1], False)),
            "symlinkat": lambda t, a: self._entry("write", "symlink", t.path(a[1], a[2], False)),
            "link": lambda t, a: self._link(t, (here, a[0], here, a[1], 0)),
            "linkat": self._link,
            "unlink": partial(on_path, "delete", "unlink", False),
            "rmdir": partial(on_path, "delete", "unlink", False),
            "unlinkat": lambda t, a: self._entry("delete", "unlink", t.path(a[0], a[1], False)),
            "rename": lambda t, a: self._rename(t, (here, a[0], here, a[1], 0)),
            "renameat": lambda t, a: self._rename(t, (*a[:4], 0)),
            "renameat2": self._rename,
            "fchmodat": partial(at, "chmod", None),
            "fchmodat2": partial(at, "chmod", 3),
            "fchownat": partial(at, "chown", 4),
            "futimesat": partial(at, "utime", None),
            "utimensat": partial(at, "utime", 3),
            "utime": partial(on_path, "metadata", "utime", True),
            "utimes": partial(on_path, "metadata", "utime", True),
        }
        for change in ("chmod", "chown", "setxattr", "removexattr"):
            self.by_name[change] = partial(on_path, "metadata", change, True)
            self.by_name[f"f{change}"] = partial(on_fd, "metadata", change)
            self.by_name[f"l{change}"] = partial(on_path, "metadata", change, False)

    def in_layer(self, path: str) -> bool:
        return bool(self.layered) and path.startswith(f"{self.layered}/")

    def ignore_reads_under(self, roots: list[str]) -> None:
        self._system += tuple(f"{root}/" for root in roots)

    def is_system(self, path: str) -> bool:
        return f"{path}/".startswith(self._system)

    def _entry(self, kind: str, operation: str, path: str) -> list[Effect]:
        return [(kind, path, {"operation": operation})]

    def _content(self, kind: str, path: str, detail: dict[str, Any]) -> list[Effect]:
        """An effect on a file's content or metadata reaches it under every name it has."""
        if not is_file(path):
            return []
        effects = [(kind, path, detail)]
        if self._hard_links:
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                # A name that was since deleted still says whose content is being read.
                names = {
                    name
                    for name in self._hard_links.get(status.st_ino, ())
                    if kind == "read"
                    or (os.path.lexists(name) and os.lstat(name).st_ino == status.st_ino)
                }
                if status.st_nlink > 1 and self.in_layer(path):
                    names.update(layers.names_of(status, set().union(*self._hard_links.values())))
                effects += [(kind, n, {**detail, "through": path}) for n in sorted(names - {path})]
        return effects

    def _on_path(
        self, kind: str, operation: str, follow: bool, tracee: Tracee, arguments: Arguments
    ) -> list[Effect]:
        path = tracee.path(AT_FDCWD, arguments[0], follow)
        if follow:
            return self._content(kind, path, {"operation": operation})
        return self._entry(kind, operation, path)

    def _on_descriptor(
        self, kind: str, operation: str, tracee: Tracee, arguments: Arguments
    ) -> list[Effect]:
        return self._content(kind, tracee.descriptor(arguments[0]), {"operation": operation})

    def _metadata_at(
        self, operation: str, flags_at: int | None, tracee: Tracee, arguments: Arguments
    ) -> list[Effect]:
        follow = flags_at is None or not arguments[flags_at] & _AT_SYMLINK_NOFOLLOW
        spelled = tracee.text(arguments[1]) if arguments[1] else ""
        path = tracee.locate(arguments[0], spelled, follow)
        return self._content("metadata", path, {"operation": operation})

    def _open(self, tracee: Tracee, directory: int, spelled: str, flags: int) -> list[Effect]:
        if not spelled or flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
            return []
        if spelled == _UUID_CLOCK and resolve(spelled, True) == spelled:
            return []
        writes = flags & WRITE_FLAGS
        tracee.reading = "" if writes else spelled
        if not writes and (not self.reads or spelled in self._system_reads):
            return []
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        path = tracee.locate(directory, spelled, not (flags & os.O_NOFOLLOW or exclusive))
        effects = []
        if writes and not _is_own_name(path, tracee):
            effects += self._content("write", path, {"operation": _write_mode(path, flags)})
        if writes and (flags & (os.O_WRONLY | os.O_TRUNC) or exclusive or not self.reads):
            return effects
        if path in RUNTIME_SETTINGS or self.is_system(path):
            if self.is_system(spelled) and ".." not in spelled and len(self._system_reads) < 50000:
                self._system_reads.add(spelled)
            return effects
        found = tracee.located[1]
        is_folder = found == "folder" if found else os.path.isdir(path)
        return effects + self._content("read", path, {"folder": True} if is_folder else {})

    def on_attributes(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        return self._on_descriptor("metadata", "chattr", tracee, arguments)

    def _openat2(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        flags, _, how = tracee.words(arguments[2], "3Q")
        spelled = tracee.text(arguments[1])
        if how & _RESOLVE_IN_ROOT:
            spelled = spelled.lstrip("/")
        return self._open(tracee, arguments[0], spelled, flags)

    def _exec(self, tracee: Tracee, directory: int, name: int, argv: int) -> list[Effect]:
        spelled = tracee.text(name)
        words, is_whole = tracee.argv(argv)
        detail = {
            "spelled": spelled,
            "argv": words,
            **({} if is_whole else {"unreadable": ["argv"]}),
        }
        return [("exec", tracee.locate(directory, spelled, True), detail)]

    def _link(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        follow = bool(arguments[4] & _AT_SYMLINK_FOLLOW)
        source = tracee.locate(arguments[0], tracee.text(arguments[1]), follow)
        name = tracee.path(arguments[2], arguments[3], False)
        with contextlib.suppress(OSError):
            if not os.path.lexists(name):
                self._hard_links.setdefault(os.lstat(source).st_ino, set()).update((source, name))
                fuse_overlay.keep_link(source, name)
        if not is_file(source):  # a file made with O_TMPFILE gets its first name
            return self._entry("write", "create", name)
        return [("write", name, {"operation": "link", "source": source})]

    def _rename(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        old = tracee.path(arguments[0], arguments[1], False)
        new = tracee.path(arguments[2], arguments[3], False)
        if self.in_layer(old):
            layers.make_movable(old)
        with contextlib.suppress(OSError):
            if self._hard_links and os.lstat(old).st_ino in self._hard_links:
                fuse_overlay.keep_link(old, new)
        moves = [(old, new), (new, old)] if arguments[4] & _RENAME_EXCHANGE else [(old, new)]
        return [
            ("rename", source + inside, {"destination": to, "replaces": os.path.lexists(to)})
            for source, destination in moves
            for inside in ["", *_contents(source)]
            for to in [destination + inside]
        ]


def _is_own_name(path: str, tracee: Tracee) -> bool:
    """A program names its threads by writing here."""
    return path.endswith("/comm") and path.startswith(f"/proc/{tracee.pid}/")


def _write_mode(path: str, flags: int) -> str:
    if flags & os.O_CREAT and (flags & os.O_EXCL or not os.path.lexists(path)):
        return "create"
    return "truncate" if flags & os.O_TRUNC else "append" if flags & os.O_APPEND else "open"
