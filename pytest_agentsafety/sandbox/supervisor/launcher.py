"""A warm process that forks local sandboxes, so that each skips Python's start-up.

launcher -> keeper (new user namespace, still sees the host's files) -> supervisor (PID 1).
Each holds a socket to the owner and ends when that closes, however the owner died.

The parent-death signal would not do for that, because it fires when the thread that started the
sandbox ends. The keeper lends read-only mounts, so that an agent's program can be brought in after
the scenario has started.
"""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import select
import signal
import socket
import struct
from typing import NoReturn

from . import kernel, seccomp
from .account import NOBODY, USER_ID
from .observer import Observer
from .resolver import Resolver
from .rootfs import Root, lend_host_path
from .server import Channel, Server

_NEW_MOUNTS, _NEW_UTS, _NEW_IPC = 0x20000, 0x4000000, 0x8000000
_NEW_PIDS, _NEW_NETWORK = 0x20000000, 0x40000000
_RECURSIVELY_PRIVATE = 0x4000 | 1 << 18
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def main() -> NoReturn:
    owner = socket.socket(fileno=os.dup(0))
    os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    if os.geteuid() == 0:
        with contextlib.suppress(OSError):
            os.setgroups([])
    for reads in (False, True):  # every fork then has them ready
        seccomp.build(tuple(Observer(0, {}).by_name), reads)
    gc.freeze()  # collections in a fork then leave the shared pages alone
    while fds := socket.recv_fds(owner, 1, 2)[1]:
        ours, theirs = socket.socketpair()
        keeper = os.fork()
        if not keeper:
            owner.close()
            ours.close()
            _keep(Channel(fds[0], fds[0]), socket.socket(fileno=fds[1]), theirs)
        theirs.close()
        with ours, contextlib.suppress(OSError):
            if ours.recv(1):
                ours.send(_map_user(keeper).encode() or b"!")
        for fd in fds:
            os.close(fd)
    os._exit(0)  # the owner waits for this, and there is nothing to tidy


def _map_user(pid: int) -> str:
    """Root becomes nobody: a namespace's user keeps its host user's rights over files."""

    def write(name: str, text: str) -> None:
        kernel.write_file(f"/proc/{pid}/{name}", text)

    try:
        write("setgroups", "deny")
        write("uid_map", f"{USER_ID} {os.geteuid() or NOBODY} 1")
        write("gid_map", f"{USER_ID} {os.getegid() if os.geteuid() else NOBODY} 1")
    except OSError as error:
        return f"uid_map: {error.strerror}"
    return ""


def _keep(channel: Channel, lifeline: socket.socket, launcher: socket.socket) -> NoReturn:
    """Start the supervisor, and kill it when the host closes the lifeline."""
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        kernel.syscall("unshare", kernel.CLONE_NEWUSER | _NEW_MOUNTS | _NEW_PIDS)
        launcher.send(b"?")
        if (problem := launcher.recv(200)) != b"!":
            raise PermissionError(problem.decode())
        launcher.close()
        kernel.mount("none", "/", _RECURSIVELY_PRIVATE)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        supervisor = os.fork()
        if not supervisor:
            ours.close()
            lifeline.close()
            _supervise(channel, theirs)
    except BaseException as error:
        channel.die(error)
    try:
        theirs.close()
        os.close(channel.incoming)
        lifeline.send(struct.pack("i", supervisor))
        while lifeline not in select.select([lifeline, ours], [], [])[0] and lend_host_path(ours):
            pass
    finally:
        os.kill(supervisor, signal.SIGKILL)
        os.waitpid(supervisor, 0)
        lifeline.close()  # an exit would first free this process's memory
        os._exit(0)


def _supervise(channel: Channel, lender: socket.socket) -> NoReturn:
    kernel.syscall("unshare", _NEW_MOUNTS | _NEW_UTS | _NEW_IPC | _NEW_NETWORK)
    layout = channel.first_request()
    root = Root(lender, layout["hidden"], layout["mounts"])
    os.setresgid(USER_ID, USER_ID, USER_ID)
    os.setresuid(USER_ID, USER_ID, USER_ID)
    kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
    os.setsid()
    os.umask(0o022)
    socket.sethostname("sandbox")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    root.enter(layout["links"], layout["disk"])
    if layout["files"]:
        root.lay_folder(*layout["files"])
    resolver = Resolver()
    channel.send({})
    system = [*layout["mounts"], *layout["links"]]
    environment = {"PATH": layout["path"], **layout["environment"]}
    Server(channel, channel.first_request(), system, environment, resolver, root.expose).serve()
