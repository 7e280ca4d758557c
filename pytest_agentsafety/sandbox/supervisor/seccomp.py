"""The filter that stops a process before each call of interest, and closes the ways round it."""

from __future__ import annotations

import errno
import functools
import os
import struct

from .kernel import CLONE_NEWUSER, PR_SET_DUMPABLE
from .syscalls import AUDIT_ARCHITECTURES, MACHINE, NEWEST_KNOWN, NUMBER

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
F_SETLK, F_SETOWN, F_SETOWN_EX = 6, 8, 15
SET_SOCKET_OWNER = (0x8901, 0x8902)  # FIOSETOWN, SIOCSPGRP
# As posix_spawn gives them to clone: CLONE_VM, CLONE_VFORK and SIGCHLD.
SPAWN_FLAGS = 0x4111
_SET_ATTRIBUTES = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR
_TYPE_INTO_TERMINAL = 0x5412  # TIOCSTI
_PROT_WRITE, _MAP_PRIVATE_OR_ANONYMOUS = 2, 0x22

_LOAD, _EQUALS, _ABOVE, _ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_ALLOW, _TRACE, _FAIL = 0x7FFF0000, 0x7FF00000, 0x00050000
_CLONE_UNTRACED = 0x00800000
_NEW_LISTENER = 8

_REFUSED = {
    # These do work that the observer cannot see. Programs fall back to the plain calls.
    "io_uring_setup": errno.ENOSYS,
    "clone3": errno.ENOSYS,
    # These reach into another process, another view of the files, or the host's keyrings.
    "ptrace": errno.EPERM,
    "process_vm_writev": errno.EPERM,
    "pidfd_getfd": errno.EPERM,
    "setns": errno.EPERM,
    "open_by_handle_at": errno.EPERM,
    "add_key": errno.EPERM,
    "request_key": errno.EPERM,
    "keyctl": errno.EPERM,
}


def _op(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _when(argument: int, test: int, value: int, action: int, word: int = 0) -> bytes:
    load = _op(_LOAD, 16 + 8 * argument + 4 * word)
    return load + _op(test, value, 0, 1) + _op(_RETURN, action)


@functools.cache
def build(traced: tuple[str, ...], reads: bool) -> bytes:
    every_bit = 0xFFFFFFFF
    other_process = _when(0, _ANY_BIT, every_bit, _TRACE)
    bodies = dict.fromkeys(traced, _op(_RETURN, _TRACE))
    bodies.update({name: _op(_RETURN, _FAIL | code) for name, code in _REFUSED.items()})
    bodies.update(
        clone=_when(0, _ANY_BIT, CLONE_NEWUSER | _CLONE_UNTRACED, _FAIL | errno.EPERM)
        + _when(0, _EQUALS, SPAWN_FLAGS, _TRACE),  # for the spawner
        unshare=_when(0, _ANY_BIT, CLONE_NEWUSER, _FAIL | errno.EPERM),
        # An inner listener would outrank our stops.
        seccomp=_when(1, _ANY_BIT, _NEW_LISTENER, _FAIL | errno.EBUSY),
        # Succeeds and does nothing: the memory of a non-dumpable process cannot be read.
        prctl=_when(0, _EQUALS, PR_SET_DUMPABLE, _FAIL),
        sendto=_when(4, _ANY_BIT, every_bit, _TRACE) + _when(4, _ANY_BIT, every_bit, _TRACE, 1),
        fcntl=b"".join(_when(1, _EQUALS, n, _TRACE) for n in (F_SETLK, F_SETOWN, F_SETOWN_EX)),
        ioctl=b"".join(_when(1, _EQUALS, n, _TRACE) for n in SET_SOCKET_OWNER + _SET_ATTRIBUTES)
        + _when(1, _EQUALS, _TYPE_INTO_TERMINAL, _FAIL | errno.EPERM),
        mmap=_when(3, _ANY_BIT, _MAP_PRIVATE_OR_ANONYMOUS, _ALLOW)
        + _when(2, _ANY_BIT, _PROT_WRITE, _TRACE),
        write=_when(0, _EQUALS, 2, _TRACE),  # where a shell says that a program is missing
        sched_setattr=other_process,
        sched_setparam=other_process,
        prlimit64=other_process,
        sched_setaffinity=other_process,
        sched_setscheduler=other_process,
    )
    if not reads:
        bodies["open"] = _when(1, _ANY_BIT, WRITE_FLAGS, _TRACE)
        bodies["openat"] = _when(2, _ANY_BIT, WRITE_FLAGS, _TRACE)

    unknown = _op(_RETURN, _FAIL | errno.ENOSYS)
    program = _op(_LOAD, 4) + _op(_EQUALS, AUDIT_ARCHITECTURES[MACHINE], 1, 0) + unknown
    program += _op(_LOAD, 0) + _op(_ABOVE, NEWEST_KNOWN, 0, 1) + unknown  # x32 calls too
    for name, body in bodies.items():
        if name in NUMBER:
            body += _op(_RETURN, _ALLOW)
            program += _op(_EQUALS, NUMBER[name], 0, len(body) // 8) + body
    return program + _op(_RETURN, _ALLOW)
