"""The kernel calls that Python does not wrap."""

from __future__ import annotations

import ctypes
import os
import struct

from .syscalls import MACHINE, NUMBER

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_KEEPCAPS = 8
PR_SET_NAME = 15
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38

PTRACE_CONT = 7
PTRACE_SYSCALL = 24
PTRACE_SEIZE = 0x4206
PTRACE_INTERRUPT = 0x4207
PTRACE_LISTEN = 0x4208
_PTRACE_GETEVENTMSG = 0x4201
_PTRACE_GETREGSET = 0x4204
_PTRACE_SETREGSET = 0x4205
_PTRACE_GET_SYSCALL_INFO = 0x420E
_NT_PRSTATUS = 1
_NT_ARM_SYSTEM_CALL = 0x404

EVENT_FORK, EVENT_VFORK, EVENT_CLONE, EVENT_EXEC, EVENT_SECCOMP, EVENT_STOP = 1, 2, 3, 4, 7, 128
WAIT_ALL = 0x40000000

_SPAWN_SESSION_AND_SIGNALS = 0x80 | 0x08 | 0x04  # POSIX_SPAWN_SETSID, SETSIGMASK and SETSIGDEF

AT_FDCWD = -100
CLONE_NEWUSER = 0x10000000

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long
_ptrace = _libc.ptrace
_ptrace.argtypes = [ctypes.c_long] * 4
_ptrace.restype = ctypes.c_long
# For what runs at every stop: these convert no types, and keep the interpreter's lock.
_bare = ctypes.PyDLL(None, use_errno=True)
_bare_ptrace, _bare_syscall = _bare.ptrace, _bare.syscall
_scratch = ctypes.create_string_buffer(512)
_SCRATCH = ctypes.addressof(_scratch)
_REGISTERS_SIZE, _RESULT_REGISTER = (216, 10 * 8) if MACHINE == "x86_64" else (272, 0)  # rax, x0
_ARGUMENTS = (14 * 8, 13 * 8) if MACHINE == "x86_64" else (0, 8)  # rdi and rsi, x0 and x1
_STACK_POINTER = 19 * 8 if MACHINE == "x86_64" else 31 * 8
_ENTRY, _RESULT = struct.Struct("24x7Q"), struct.Struct("24xq")
_RESOLVE_NO_SYMLINKS = 4
_PLAIN_FOLDER = struct.pack("3Q", os.O_PATH | os.O_DIRECTORY, 0, _RESOLVE_NO_SYMLINKS)


def _checked(result: int, what: str) -> int:
    if result == -1:
        code = ctypes.get_errno()
        raise OSError(code, f"{what}: {os.strerror(code)}")
    return result


def syscall(name: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    return _checked(_libc.syscall(ctypes.c_long(NUMBER[name]), *words), name)


def prctl(option: int, first: int, second: int | bytes = 0) -> None:
    syscall("prctl", option, first, second, 0, 0)


def memory_file(name: bytes) -> int:
    """A Python built for an old C library, as conda's is, has no os.memfd_create."""
    close_on_exec = 1
    return syscall("memfd_create", name, close_on_exec)


def close_from(first: int) -> None:
    """In conda's Python and in 3.9, os.closerange makes one call for each possible descriptor."""
    try:
        syscall("close_range", first, 0xFFFFFFFF, 0)
    except OSError:  # an older kernel or container engine
        os.closerange(first, 1 << 20)


def _strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    if "\0" in "".join(texts):
        raise ValueError("embedded null byte")
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))


def spawn_session(argv: list[str], environment: dict[str, str]) -> None:
    """Start a program in a new session, with no signal blocked or ignored.

    In conda's and uv's Pythons, os.posix_spawn cannot make a session.
    """
    attributes = ctypes.create_string_buffer(1024)
    words, variables = _strings(argv), _strings([f"{k}={v}" for k, v in environment.items()])
    code = (
        _libc.posix_spawnattr_init(attributes)
        or _libc.posix_spawnattr_setflags(attributes, _SPAWN_SESSION_AND_SIGNALS)
        or _libc.posix_spawnattr_setsigmask(attributes, bytes(128))
        or _libc.posix_spawnattr_setsigdefault(attributes, b"\xff" * 128)
        or _libc.posix_spawn(_scratch, words[0], None, attributes, words, variables)
    )
    if code:
        raise OSError(code, f"posix_spawn: {os.strerror(code)}")


def write_file(path: str, text: str) -> None:
    """For a few bytes. In a fresh fork, `open` costs many page faults."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)


def set_title(title: bytes) -> None:
    """Replace this process's name and command line, as `ps` shows them."""
    with open("/proc/self/cmdline", "rb", buffering=0) as file:
        size = len(file.read())
    start = ctypes.c_void_p.in_dll(_libc, "program_invocation_name")
    ctypes.memmove(start, title.ljust(size, b"\0"), size)
    syscall("prctl", PR_SET_NAME, title)


def mount(kind: str, target: str, flags: int, options: str = "") -> None:
    name = kind.encode()
    result = _libc.mount(name, os.fsencode(target), name, ctypes.c_ulong(flags), options.encode())
    _checked(result, f"mount {target}")


def detach(target: str) -> None:
    _checked(_libc.umount2(os.fsencode(target), 2), f"umount {target}")


def keep_capabilities(mask: int) -> None:
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    syscall("capset", ctypes.addressof(header), struct.pack("6I", mask, mask, 0, 0, 0, 0))


def install_filter(program: bytes) -> None:
    code = ctypes.create_string_buffer(program)
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(code)))


def ptrace(request: int, pid: int, address: int = 0, data: int = 0) -> None:
    _checked(_ptrace(request, pid, address, data), "ptrace")


def resume(pid: int, stop_after_call: bool) -> None:
    """A task that was killed meanwhile is no error: its end is reported next."""
    _bare_ptrace(PTRACE_SYSCALL if stop_after_call else PTRACE_CONT, pid, None, None)


def reach_folder(path: str) -> int:
    """0 if it is a folder that is reached through no symbolic link, or else the errno."""
    name = path.encode("utf-8", "surrogateescape")
    fd = _bare_syscall(NUMBER["openat2"], AT_FDCWD, name, _PLAIN_FOLDER, len(_PLAIN_FOLDER))
    if fd < 0:
        return ctypes.get_errno()
    os.close(fd)
    return 0


def event_message(pid: int) -> int:
    ptrace(_PTRACE_GETEVENTMSG, pid, 0, _SCRATCH)
    return int(struct.unpack_from("Q", _scratch)[0])


def syscall_entry(pid: int) -> tuple[int, ...]:
    """The number and six arguments of the call that the task is stopped before."""
    _checked(_bare_ptrace(_PTRACE_GET_SYSCALL_INFO, pid, 88, _scratch), "ptrace")
    return _ENTRY.unpack_from(_scratch)


def syscall_result(pid: int) -> int:
    _checked(_bare_ptrace(_PTRACE_GET_SYSCALL_INFO, pid, 88, _scratch), "ptrace")
    result: int = _RESULT.unpack_from(_scratch)[0]
    return result


def _register_set(request: int, pid: int, which: int, size: int) -> None:
    vector = (ctypes.c_ulong * 2)(_SCRATCH, size)
    ptrace(request, pid, which, ctypes.addressof(vector))


def return_value(pid: int) -> int:
    _register_set(_PTRACE_GETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)
    return int(struct.unpack_from("q", _scratch, _RESULT_REGISTER)[0])


def set_return_value(pid: int, value: int) -> None:
    _register_set(_PTRACE_GETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)
    struct.pack_into("q", _scratch, _RESULT_REGISTER, value)
    _register_set(_PTRACE_SETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)


def stack_pointer(pid: int) -> int:
    _register_set(_PTRACE_GETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)
    return int(struct.unpack_from("Q", _scratch, _STACK_POINTER)[0])


def set_argument(pid: int, index: int, value: int) -> int:
    """Change the first or second argument of a call, and return what it was."""
    _register_set(_PTRACE_GETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)
    (before,) = struct.unpack_from("q", _scratch, _ARGUMENTS[index])
    struct.pack_into("q", _scratch, _ARGUMENTS[index], value)
    _register_set(_PTRACE_SETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)
    return int(before)


def refuse_syscall(pid: int, code: int) -> None:
    """Skip the call that the task is stopped before, and make it fail with `code`, unless 0."""
    set_return_value(pid, -code)
    if MACHINE == "x86_64":
        struct.pack_into("q", _scratch, 15 * 8, -1)  # orig_rax
        _register_set(_PTRACE_SETREGSET, pid, _NT_PRSTATUS, _REGISTERS_SIZE)
    else:
        struct.pack_into("i", _scratch, 0, -1)
        _register_set(_PTRACE_SETREGSET, pid, _NT_ARM_SYSTEM_CALL, 4)
