"""Linux's namespaces, and the outer pair that holds a launcher's sandboxes and templates."""

from __future__ import annotations

import fcntl
import os
import socket
import struct

from . import kernel
from .account import NOBODY, USER_ID

NEW_MOUNTS, NEW_UTS, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000
RECURSIVELY_PRIVATE = 0x4000 | 1 << 18
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def raise_loopback() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def unshare_user(flags: int, parent: socket.socket) -> None:
    """Make a user namespace, and wait until the parent has called `map_user`."""
    kernel.syscall("unshare", kernel.CLONE_NEWUSER | flags)
    parent.send(os.readlink("/proc/self").encode())  # its pid there, which may not be ours
    if (problem := parent.recv(200)) != b"!":
        raise PermissionError(problem.decode())


def map_user(child: socket.socket, is_nested: bool, keeps_root: bool = False) -> None:
    """Root becomes nobody: a namespace's user keeps its host user's rights over files."""
    if not (pid := child.recv(20).decode()):
        return
    is_root = os.geteuid() == 0
    try:
        kernel.write_file(f"/proc/{pid}/setgroups", "deny")
        for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
            lines = f"{USER_ID} {USER_ID if is_nested else NOBODY if is_root else own} 1\n"
            lines += f"0 {own} 1\n" if keeps_root and is_root else ""
            kernel.write_file(f"/proc/{pid}/{name}", lines)
    except OSError as error:
        child.send(f"uid_map: {error.strerror}".encode())
    else:
        child.send(b"!")


def nest() -> bool:
    """Go on in a fork that is PID 1 of new user and pid namespaces. False if it cannot be.

    Without root, a process can join only namespaces that lie inside its own. So a template must
    be in these, where no sandbox can see it, and where it ends with the launcher.
    """
    ours, theirs = socket.socketpair()
    if child := os.fork():
        theirs.close()
        with ours:
            map_user(ours, is_nested=False, keeps_root=True)
            is_nested = ours.recv(1)
        os.waitpid(child, 0)
        if is_nested:
            os._exit(0)
        return False
    try:
        ours.close()
        unshare_user(NEW_PIDS, theirs)
        if not os.fork():
            if not os.fork():  # some machines allow a user namespace only to the real root
                kernel.syscall("unshare", kernel.CLONE_NEWUSER | NEW_MOUNTS)
                os._exit(0)
            if not os.wait()[1]:
                with theirs:
                    theirs.send(b"!")
                return True
        else:
            os.wait()
    except BaseException:
        os._exit(1)
    os._exit(0)
