"""A warm process that forks local sandboxes, so that each skips Python's start-up.

launcher -> keeper (new user namespace, still sees the host's files) -> supervisor (PID 1).
launcher -> warden -> template of an agent, which forks into those sandboxes.
Each holds a socket to the owner and ends when that closes, however the owner died.

The parent-death signal would not do for that, because it fires when the thread that started the
sandbox ends. The keeper lends read-only mounts, so that an agent's program can be brought in after
the scenario has started.
"""

from __future__ import annotations

import contextlib
import gc
import os
import select
import signal
import socket
from typing import NoReturn

from . import kernel, namespaces, seccomp
from .account import USER_ID
from .namespaces import NEW_IPC, NEW_MOUNTS, NEW_NETWORK, NEW_PIDS, NEW_UTS
from .observer import Observer
from .resolver import Resolver
from .rootfs import Root, lend_host_path
from .server import Channel, Server
from .warm_start import Templates


def main() -> NoReturn:
    owner = socket.socket(fileno=os.dup(0))
    os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
    if os.geteuid() == 0:
        with contextlib.suppress(OSError):
            os.setgroups([])
    # A job that `nohup` or `&` started ignores these, and so would every program in a sandbox.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    is_nested, templates = namespaces.nest(), Templates()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for reads in (False, True):  # every fork then has them ready
        seccomp.build(tuple(Observer(0, {}).by_name), reads)
    gc.freeze()  # collections in a fork then leave the shared pages alone
    while True:
        if owner not in select.select([owner, templates.requests], [], [])[0]:
            templates.serve_request()
            continue
        if not (fds := socket.recv_fds(owner, 1, 2)[1]):
            os._exit(0)  # the owner waits for this, and there is nothing to tidy
        ours, theirs = socket.socketpair()
        if not os.fork():
            owner.close()
            ours.close()
            door = templates.leave()
            lifeline = socket.socket(fileno=fds[1])
            _keep(Channel(fds[0], fds[0]), lifeline, theirs, door if is_nested else None)
        theirs.close()
        with ours, contextlib.suppress(OSError):
            namespaces.map_user(ours, is_nested)
        for fd in fds:
            os.close(fd)


def _keep(
    channel: Channel, lifeline: socket.socket, launcher: socket.socket, door: socket.socket | None
) -> NoReturn:
    """Start the supervisor, and kill it when the host closes the lifeline."""
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        namespaces.unshare_user(NEW_MOUNTS | NEW_PIDS, launcher)
        launcher.close()
        kernel.mount("none", "/", namespaces.RECURSIVELY_PRIVATE)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        supervisor = os.fork()
        if not supervisor:
            ours.close()
            lifeline.close()
            _supervise(channel, theirs, door)
    except BaseException as error:
        channel.die(error)
    try:
        theirs.close()
        os.close(channel.incoming)
        while lifeline not in select.select([lifeline, ours], [], [])[0] and lend_host_path(ours):
            pass
    finally:
        os.kill(supervisor, signal.SIGKILL)
        os.waitpid(supervisor, 0)
        lifeline.close()  # an exit would first free this process's memory
        os._exit(0)


def _supervise(channel: Channel, lender: socket.socket, door: socket.socket | None) -> NoReturn:
    kernel.syscall("unshare", NEW_MOUNTS | NEW_UTS | NEW_IPC | NEW_NETWORK)
    pid_on_host = int(os.readlink("/proc/self"))
    layout = channel.first_request()
    root = Root(lender, layout["hidden"], layout["mounts"])
    os.setresgid(USER_ID, USER_ID, USER_ID)
    os.setresuid(USER_ID, USER_ID, USER_ID)
    kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
    os.setsid()
    os.umask(0o022)
    socket.sethostname("sandbox")
    namespaces.raise_loopback()
    root.enter(layout["links"], layout["disk"])
    if layout["files"]:
        root.lay_folder(*layout["files"])
    resolver = Resolver()
    channel.send({"pid": pid_on_host})
    system = [*layout["mounts"], *layout["links"]]
    environment = {"PATH": layout["path"], **layout["environment"]}
    start = channel.first_request()
    Server(channel, start, system, environment, resolver, root.expose, templates=door).serve()
