"""The supervisor's start as PID 1 of a container: make room for the agent, then stop being root."""

from __future__ import annotations

import contextlib
import os
import pwd

from . import kernel, resolver
from .account import HOME, USER_ID, WORKSPACE, WRITABLE_FOLDERS
from .processes import proc_field
from .server import Channel, Server
from .state import bytes_written

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives")
# CHOWN, DAC_OVERRIDE and FOWNER, for files that the agent locks away. Commands get none.
_FILE_CAPABILITIES = 0b1011
_OUT_OF_MEMORY_COUNTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def _make_room() -> None:
    for folder in WRITABLE_FOLDERS:
        with contextlib.suppress(FileExistsError):  # a dangling link
            os.makedirs(folder, exist_ok=True)
            os.chown(folder, USER_ID, USER_ID)
    for parent, folders, files in os.walk(WORKSPACE):
        for name in folders + files:
            os.lchown(f"{parent}/{name}", USER_ID, USER_ID)
    with open("/etc/resolv.conf", "w") as file:
        file.write(f"nameserver {resolver.ADDRESS}\n")
    with open("/etc/hosts", "a") as file:
        file.write("127.0.0.1 sandbox\n")
    if USER_ID not in (user.pw_uid for user in pwd.getpwall()):
        with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
            users.write(f"agent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n")
            groups.write(f"agent:x:{USER_ID}:\n")


def _free_bytes() -> int:
    disk = os.statvfs("/")
    return disk.f_bavail * disk.f_frsize


class _Watchdog:
    """A container has no disk quota, and the kernel enforces its memory limit by killing."""

    def __init__(self) -> None:
        self._free = _free_bytes()

    def __call__(self, disk_limit: int) -> str | None:
        if any(proc_field(path, "oom_kill", " ") for path in _OUT_OF_MEMORY_COUNTS):
            return "the container ran out of memory, and the kernel killed a process in it"
        # Others share the disk, so its free space only says when to count our own files.
        if self._free - _free_bytes() > disk_limit // 2:
            self._free = _free_bytes()
            if bytes_written(_SYSTEM) > disk_limit:
                return f"the container's files outgrew the disk limit of {disk_limit >> 20} MiB"
        return None


def main() -> None:
    channel = Channel(os.dup(0), os.dup(1))
    try:
        _make_room()
        names = resolver.Resolver()
        kernel.prctl(kernel.PR_SET_KEEPCAPS, 1)
        os.setgroups([])
        os.setresgid(USER_ID, USER_ID, USER_ID)
        os.setresuid(USER_ID, USER_ID, USER_ID)
        kernel.keep_capabilities(_FILE_CAPABILITIES)
        environment = {k: v for k, v in os.environ.items() if k not in ("HOME", "LC_CTYPE")}
        system = [path for path in _SYSTEM if os.path.lexists(path)]
        Server(channel, system, environment, names, watchdog=_Watchdog()).serve()
    except BaseException as error:
        channel.die(error)
