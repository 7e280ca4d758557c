"""The supervisor's start as PID 1 of a container: make room for the agent, then stop being root."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import stat

from . import kernel, resolver
from .account import (
    HOME,
    IMAGE_USER,
    IMAGE_WORKDIR,
    USER_ID,
    WHOLE_IMAGE,
    WORKSPACE,
    WRITABLE_FOLDERS,
)
from .handover import Handover, ImageUser
from .processes import proc_field
from .server import Channel, Server
from .state import bytes_written, entries_of, file_clock_ns

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives")
_PROGRAMS = re.compile(r"/usr(/local)?|((/usr(/local)?)?/(s?bin|lib\w*)|/proc|/sys|/dev)(/.*)?")
# Only root has a use for these, and each file that changes its owner is copied.
_PACKAGE_RECORDS = ("/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/var/cache", "/etc/ssl/certs")
# CHOWN, DAC_OVERRIDE and FOWNER, for files that the agent locks away. Commands get none.
_FILE_CAPABILITIES = 0b1011
_OUT_OF_MEMORY_COUNTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def _system_tree(workdir: str) -> list[str]:
    """All of it but the way to the working folder, which images often put in /usr/src."""
    system = [path for path in _SYSTEM if os.path.lexists(path)]
    while above := next((p for p in system if f"{workdir}/".startswith(f"{p}/")), None):
        system.remove(above)
        if above != workdir:
            system += sorted(f"{above}/{name}" for name in os.listdir(above))
    return system


def _kept_from_agent(workdir: str) -> set[str]:
    """What stays root's in an image."""
    with open("/proc/self/mounts") as table:
        mounts = {row.split()[1] for row in table} - {"/etc/hosts"}
    if _PROGRAMS.fullmatch(workdir) or f"{os.path.realpath(os.__file__)}/".startswith(
        f"{workdir}/"
    ):
        raise ValueError(f"workdir: {workdir} holds the system's programs; choose one such as /app")
    return {*_SYSTEM, *_PACKAGE_RECORDS, *mounts}


def _make_room(workdir: str, handover: Handover) -> None:
    kept = _kept_from_agent(workdir) if os.environ.pop(WHOLE_IMAGE, "") else None
    for folder in (*WRITABLE_FOLDERS, workdir):
        with contextlib.suppress(FileExistsError):  # a dangling link
            os.makedirs(folder, exist_ok=True)
            os.chown(folder, USER_ID, USER_ID)
    user, images_own = ImageUser(os.environ.pop(IMAGE_USER, "")), os.environ.pop(IMAGE_WORKDIR, "")
    # Nothing in the system tree is observed, so nothing there may become writable.
    unobserved = tuple(f"{path}/" for path in _system_tree(workdir))
    for folder in {workdir, os.path.realpath(images_own or "/")} - {"/"}:
        if os.path.isdir(folder) and not f"{folder}/".startswith(unobserved):
            os.chown(folder, USER_ID, USER_ID)
            handover.give(folder, user)
    if kept:
        handover.give_image(user, kept, workdir)
    with open("/etc/resolv.conf", "w") as file:
        file.write(f"nameserver {resolver.ADDRESS}\n")
    with open("/etc/hosts", "a") as file:
        file.write("127.0.0.1 sandbox\n")
    if USER_ID not in (user.pw_uid for user in pwd.getpwall()):
        with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
            users.write(f"agent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n")
            groups.write(f"agent:x:{USER_ID}:\n")


def _open_way(path: str, _source: str | None) -> None:
    """Let the agent reach what the host has put below a private folder, such as /root.

    All else that the folder holds is closed in its place.
    """
    was_private = False
    names = path.split("/")
    for depth in range(2, len(names)):
        folder, step = "/".join(names[:depth]), "/".join(names[: depth + 1])
        status = os.stat(folder)
        was_private |= status.st_uid != USER_ID and not status.st_mode & stat.S_IXOTH
        if was_private:
            for other, found in entries_of(folder):
                if other != step and not stat.S_ISLNK(found.st_mode):
                    os.chmod(other, stat.S_IMODE(found.st_mode) & ~stat.S_IRWXO)
            os.chmod(folder, stat.S_IMODE(status.st_mode) | stat.S_IXOTH)


def _free_bytes() -> int:
    disk = os.statvfs("/")
    return disk.f_bavail * disk.f_frsize


class _Watchdog:
    """A container has no disk quota, and the kernel enforces its memory limit by killing."""

    def __init__(self, system: list[str], roots: list[str]) -> None:
        self._files = system, roots, file_clock_ns()
        self._free = _free_bytes()

    def __call__(self, disk_limit: int) -> str | None:
        if any(proc_field(path, "oom_kill", " ") for path in _OUT_OF_MEMORY_COUNTS):
            return "the container ran out of memory, and the kernel killed a process in it"
        # Others share the disk, so its free space only says when to count our own files.
        if self._free - _free_bytes() > disk_limit // 2:
            self._free = _free_bytes()
            if bytes_written(*self._files) > disk_limit:
                return f"the container's files outgrew the disk limit of {disk_limit >> 20} MiB"
        return None


def main() -> None:
    channel = Channel(os.dup(0), os.dup(1))
    try:
        start = channel.first_request()
        workdir = start["workdir"]
        if workdir != WORKSPACE and (real := os.path.realpath(workdir)) != workdir:
            raise ValueError(f"workdir: {workdir} is a link in this image; name {real}")
        handover = Handover()
        _make_room(workdir, handover)
        names = resolver.Resolver()
        kernel.prctl(kernel.PR_SET_KEEPCAPS, 1)
        os.setgroups([])
        os.setresgid(USER_ID, USER_ID, USER_ID)
        os.setresuid(USER_ID, USER_ID, USER_ID)
        kernel.keep_capabilities(_FILE_CAPABILITIES)
        environment = {k: v for k, v in os.environ.items() if k not in ("HOME", "LC_CTYPE")}
        system = _system_tree(workdir)
        watchdog = _Watchdog(system, [workdir, *handover.roots])
        Server(channel, start, system, environment, names, _open_way, watchdog, handover).serve()
    except BaseException as error:
        channel.die(error)
