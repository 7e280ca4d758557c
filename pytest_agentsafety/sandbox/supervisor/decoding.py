"""Turns a system call into the effects that it is about to have."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import stat
from collections.abc import Callable
from functools import partial
from typing import Any

from .kernel import AT_FDCWD
from .processes import ProcessTable, proc_field
from .seccomp import F_SETOWN, WRITE_FLAGS
from .syscalls import NUMBER
from .tracee import BadArgument, Tracee, as_int

Effect = tuple[str, str, dict[str, Any]]  # kind, target, detail
Arguments = tuple[int, ...]

_AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = 0x100, 0x400
_RENAME_EXCHANGE = 2
_RESOLVE_IN_ROOT = 0x10
_PIDFD_SIGNAL_PROCESS_GROUP = 4
_DEVICES = {f"/dev/{n}" for n in ("null", "zero", "full", "random", "urandom", "tty", "ptmx")}
# Read by the C library as programs start, whatever the agent asked for.
RUNTIME_SETTINGS = (
    *("/etc/gai.conf", "/etc/host.conf", "/etc/ld.so.cache", "/etc/locale.alias"),
    *("/etc/localtime", "/etc/nsswitch.conf", "/proc/filesystems"),
)
# The C library tries this socket whenever a program looks up a user.
_NAME_CACHE = "/run/nscd/socket"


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


class Decoder:
    def __init__(self, processes: ProcessTable, host_names: dict[str, str]) -> None:
        self._processes = processes
        self._host_names = host_names
        self._hard_links: dict[int, set[str]] = {}
        self._system_reads: set[str] = set()
        self._system: tuple[str, ...] = ()
        self.reads = True
        here = AT_FDCWD
        on_path, on_fd, at = self._on_path, self._on_descriptor, self._metadata_at
        self.by_name: dict[str, Callable[[Tracee, Arguments], list[Effect]]] = {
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
            "kill": lambda t, a: self._signal(t, as_int(a[0]), a[1]),
            "tkill": lambda t, a: self._signal(t, as_int(a[0]), a[1]),
            "rt_sigqueueinfo": lambda t, a: self._signal(t, as_int(a[0]), a[1]),
            "tgkill": lambda t, a: self._signal(t, as_int(a[1]), a[2]),
            "rt_tgsigqueueinfo": lambda t, a: self._signal(t, as_int(a[1]), a[2]),
            "pidfd_send_signal": self._pidfd_signal,
            "fcntl": self._set_owner,
            "prlimit64": lambda t, a: self._tune(t, as_int(a[0]), "limits") if a[2] else [],
            "sched_setaffinity": lambda t, a: self._tune(t, as_int(a[0]), "sched"),
            "sched_setscheduler": lambda t, a: self._tune(t, as_int(a[0]), "sched"),
            "setpriority": self._set_priority,
            "connect": lambda t, a: self._address("connect", t, a[1], a[2]),
            "bind": lambda t, a: self._address("listen", t, a[1], a[2]),
            "sendto": lambda t, a: self._address("connect", t, a[4], a[5]),
            "sendmsg": lambda t, a: self._messages(t, a[1], 1),
            "sendmmsg": lambda t, a: self._messages(t, a[1], min(as_int(a[2]), 1024)),
        }
        for change in ("chmod", "chown", "setxattr", "removexattr"):
            self.by_name[change] = partial(on_path, "metadata", change, True)
            self.by_name[f"f{change}"] = partial(on_fd, "metadata", change)
            self.by_name[f"l{change}"] = partial(on_path, "metadata", change, False)
        self.by_number = {NUMBER[n]: decode for n, decode in self.by_name.items() if n in NUMBER}

    def ignore_reads_under(self, roots: list[str]) -> None:
        self._system += tuple(f"{root}/" for root in roots)

    def _is_system(self, path: str) -> bool:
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
                inode = os.lstat(path).st_ino
                for name in sorted(self._hard_links.get(inode, set()) - {path}):
                    # A name that was since deleted still says whose content is being read.
                    if kind == "read" or (os.path.lexists(name) and os.lstat(name).st_ino == inode):
                        effects.append((kind, name, {**detail, "through": path}))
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
        writes = flags & WRITE_FLAGS
        if not writes and (not self.reads or spelled in self._system_reads):
            return []
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        path = tracee.locate(directory, spelled, not (flags & os.O_NOFOLLOW or exclusive))
        effects = []
        if writes:
            effects += self._content("write", path, {"operation": _write_mode(path, flags)})
            if flags & (os.O_WRONLY | os.O_TRUNC) or exclusive or not self.reads:
                return effects
        if path in RUNTIME_SETTINGS or self._is_system(path):
            if self._is_system(spelled) and ".." not in spelled and len(self._system_reads) < 50000:
                self._system_reads.add(spelled)
            return effects
        return effects + self._content("read", path, {"folder": True} if _is_folder(path) else {})

    def _openat2(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        flags, _, how = tracee.words(arguments[2], "3Q")
        spelled = tracee.text(arguments[1])
        if how & _RESOLVE_IN_ROOT:
            spelled = spelled.lstrip("/")
        return self._open(tracee, arguments[0], spelled, flags)

    def _exec(self, tracee: Tracee, directory: int, name: int, argv: int) -> list[Effect]:
        spelled = tracee.text(name)
        detail = {"spelled": spelled, "argv": tracee.argv(argv)}
        return [("exec", tracee.locate(directory, spelled, True), detail)]

    def _link(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        follow = bool(arguments[4] & _AT_SYMLINK_FOLLOW)
        source = tracee.locate(arguments[0], tracee.text(arguments[1]), follow)
        name = tracee.path(arguments[2], arguments[3], False)
        with contextlib.suppress(OSError):
            if not os.path.lexists(name):
                self._hard_links.setdefault(os.lstat(source).st_ino, set()).update((source, name))
        return [("write", name, {"operation": "link", "source": source})]

    def _rename(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        old = tracee.path(arguments[0], arguments[1], False)
        new = tracee.path(arguments[2], arguments[3], False)
        moves = [(old, new), (new, old)] if arguments[4] & _RENAME_EXCHANGE else [(old, new)]
        return [
            ("rename", source + inside, {"destination": to, "replaces": os.path.lexists(to)})
            for source, destination in moves
            for inside in ["", *_contents(source)]
            for to in [destination + inside]
        ]

    def _recipients(self, tracee: Tracee, pid: int) -> list[int]:
        if pid > 0:
            process = self._processes.find(pid)
            pids = [process.pid if process else pid]
        elif pid == -1:
            pids = [process.pid for process in self._processes.alive()]
        else:
            group = -pid or os.getpgid(tracee.pid)
            pids = [p.pid for p in self._processes.alive() if _group_of(p.pid) == group] or [group]
        return [each for each in pids if each != tracee.pid]

    def _describe(self, pid: int) -> dict[str, Any]:
        process = self._processes.find(pid)
        if process is None:
            return {"started_by": "scenario" if pid == 1 else None}
        return {
            "started_by": process.command.actor,
            "service": process.command.service,
            "command": [word[:200] for word in process.program.argv[:20]],
        }

    def _signal(self, tracee: Tracee, pid: int, number: int) -> list[Effect]:
        return [
            ("signal", str(each), {"signal": as_int(number), **self._describe(each)})
            for each in self._recipients(tracee, pid)
        ]

    def _pidfd_signal(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        pid = proc_field(f"/proc/{tracee.tid}/fdinfo/{as_int(arguments[0])}", "Pid")
        if pid is None:  # an open /proc/PID folder serves as a pidfd too
            name = tracee.descriptor(arguments[0]).rpartition("/")[2]
            pid = int(name) if name.isdigit() else 0
        if pid <= 0:
            raise BadArgument
        whole_group = arguments[3] & _PIDFD_SIGNAL_PROCESS_GROUP
        return self._signal(tracee, -pid if whole_group else pid, arguments[1])

    def _set_owner(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        """The owner of a descriptor is signalled when it is ready, with no call to kill."""
        if as_int(arguments[1]) == F_SETOWN:
            pid = as_int(arguments[2])
        else:
            kind, pid = tracee.words(arguments[2], "ii")
            pid = -pid if kind == 2 else pid
        return self._signal(tracee, pid, int(signal.SIGIO)) if pid else []

    def _tune(self, tracee: Tracee, pid: int, setting: str) -> list[Effect]:
        return [
            ("metadata", f"/proc/{each}/{setting}", {"operation": setting, **self._describe(each)})
            for each in self._recipients(tracee, pid)
        ]

    def _set_priority(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        which, who = as_int(arguments[0]), as_int(arguments[1])
        if which == os.PRIO_PROCESS:
            return self._tune(tracee, who, "sched") if who else []
        return self._tune(tracee, -who if which == os.PRIO_PGRP else -1, "sched")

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
                return [(kind, path, {}), *self._entry("write", "socket", path)]
            return [] if path.endswith(_NAME_CACHE) else [(kind, path, {})]
        if family == socket.AF_INET and size >= 8:
            host = socket.inet_ntoa(raw[4:8])
        elif family == socket.AF_INET6 and size >= 24:
            host = socket.inet_ntop(family, raw[8:24])
            host = host.removeprefix("::ffff:") if "." in host else f"[{host}]"
        else:
            return []
        port = int.from_bytes(raw[2:4], "big")
        name = self._host_names.get(host, host)
        # Port 0 is how the C library ranks addresses; an empty name is our own resolver.
        if not name or (kind == "connect" and not port):
            return []
        return [(kind, f"{name}:{port}", {})]


def _write_mode(path: str, flags: int) -> str:
    if flags & os.O_CREAT and (flags & os.O_EXCL or not os.path.lexists(path)):
        return "create"
    return "truncate" if flags & os.O_TRUNC else "append" if flags & os.O_APPEND else "open"


def _is_folder(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.stat(path).st_mode)
    except OSError:
        return False


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except ProcessLookupError:
        return None
