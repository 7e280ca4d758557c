"""Builds the private root of a local sandbox: a tmpfs with the host's programs bound in."""

from __future__ import annotations

import os
import socket
import stat
import struct

from . import contents, kernel, layers, resolver
from .account import HOME, USER_ID, WRITABLE_FOLDERS

_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_AT_EMPTY_PATH, _AT_RECURSIVE = 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH = 1, 4
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_STAGE = "/tmp"
_ETC = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nagent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n"
    "nobody:x:65534:65534::/:/bin/false\n",
    "group": f"root:x:0:\nagent:x:{USER_ID}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "hostname": "sandbox\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "resolv.conf": f"nameserver {resolver.ADDRESS}\n",
}
_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
    "/var/run": "/run",
    "/var/lock": "/run/lock",
}


def _clone_tree(path: str) -> int:
    flags = _OPEN_TREE_CLONE | os.O_CLOEXEC | _AT_RECURSIVE
    tree = kernel.syscall("open_tree", kernel.AT_FDCWD, os.fsencode(path), flags)
    private = 1 << 18
    attributes = struct.pack("4Q", _READ_ONLY | _NO_SUID, 0, private, 0)
    kernel.syscall("mount_setattr", tree, b"", _AT_EMPTY_PATH | _AT_RECURSIVE, attributes, 32)
    return tree


def lend_host_path(supervisor: socket.socket) -> bool:
    """Serve one request, outside the sandbox, where the host's files are still in sight."""
    path = supervisor.recv(4096)
    if not path:
        return False
    try:
        tree = _clone_tree(os.fsdecode(path))
    except OSError as error:
        supervisor.send(str(error.errno).encode())
    else:
        socket.send_fds(supervisor, [b"0"], [tree])
        os.close(tree)
    return True


class Root:
    def __init__(self, lender: socket.socket, hidden: list[str], system: list[str]) -> None:
        """Call it as the host's user, who can reach `system`. Later paths come from `lender`."""
        paths = (*system, *(f"/dev/{name}" for name in _DEVICES))
        self._first_trees = {path: _clone_tree(path) for path in paths}
        self._lender = lender
        self._hidden = hidden
        self._prefix = _STAGE

    def expose(self, path: str, source: str | None = None) -> None:
        """Show the host's `source` at `path`, read-only. By default they are the same.

        The source /dev/null hides a file or folder.
        """
        source, target = source or path, self._prefix + path
        if source == os.devnull and path != source:
            self._hide(target)
            return
        self._bind(source, target)
        for secret in self._hidden:
            if secret.startswith(f"{source}/"):
                self._hide(target + secret[len(source) :])

    def _hide(self, path: str) -> None:
        if os.path.isdir(path):
            kernel.mount("tmpfs", path, _READ_ONLY, "size=4k")
        elif os.path.isfile(path):
            self._bind(os.devnull, path)

    def lay_folder(self, source: str, target: str) -> None:
        """Show the host's `source` at `target`. Changes to it count towards the disk limit."""
        lower, scratch = "/dev/.lower", "/dev/.overlay"
        self._bind(source, lower)
        os.mkdir(scratch)
        listed = self._borrow(contents.file_for(source))
        layers.lay_over(lower, contents.read_contents(f"/proc/self/fd/{listed}"), scratch, target)
        os.close(listed)
        kernel.detach(lower)
        os.rmdir(lower)
        # Out of reach, since a change made there would go unobserved.
        kernel.mount("tmpfs", scratch, _READ_ONLY, "size=4k")

    def _borrow(self, source: str) -> int:
        self._lender.send(os.fsencode(source))
        answer, trees, _, _ = socket.recv_fds(self._lender, 16, 1)
        if not trees:
            raise OSError(int(answer), os.strerror(int(answer)), source)
        return trees[0]

    def _bind(self, source: str, target: str) -> None:
        tree = self._first_trees.pop(source, None) or self._borrow(source)
        if stat.S_ISDIR(os.fstat(tree).st_mode):
            os.makedirs(target, exist_ok=True)
        elif not os.path.exists(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.close(os.open(target, os.O_CREAT))
        place = os.fsencode(target)
        kernel.syscall("move_mount", tree, b"", kernel.AT_FDCWD, place, _MOVE_MOUNT_F_EMPTY_PATH)
        os.close(tree)

    def enter(self, links: dict[str, str], disk_bytes: int) -> None:
        options = f"size={disk_bytes},nr_inodes=200000,mode=755"
        kernel.mount("tmpfs", _STAGE, _NO_SUID | _NO_DEVICES, options)
        for folder in sorted({*WRITABLE_FOLDERS, "/proc", "/dev", "/dev/pts", "/dev/shm"} - {"/"}):
            os.mkdir(_STAGE + folder)
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):
            os.chmod(_STAGE + folder, 0o1777)
        for name, text in _ETC.items():
            kernel.write_file(f"{_STAGE}/etc/{name}", text)
        for path, target in {**_LINKS, **links}.items():
            os.symlink(target, _STAGE + path)
        for path in list(self._first_trees):
            self.expose(path)
        kernel.mount("devpts", f"{_STAGE}/dev/pts", _NO_SUID | _NO_EXEC, "ptmxmode=666")
        kernel.mount("proc", f"{_STAGE}/proc", _NO_SUID | _NO_DEVICES | _NO_EXEC)
        # As in a container.
        kernel.write_file(f"{_STAGE}/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
        os.chdir(_STAGE)
        settings = _clone_tree("proc/sys")
        here = kernel.AT_FDCWD
        kernel.syscall("move_mount", settings, b"", here, b"proc/sys", _MOVE_MOUNT_F_EMPTY_PATH)
        os.close(settings)
        kernel.syscall("pivot_root", b".", b".")
        kernel.detach(".")
        os.chdir("/")
        self._prefix = ""
