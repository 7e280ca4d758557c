"""Puts one process's clocks forward, for programs that check them after each wait.

Programs read the clocks from the vDSO, with no system call to intercept. So the process's own
copy of those functions is replaced by code that asks the kernel and adds a lead.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import re
import struct

from .syscalls import MACHINE
from .tracee import Tracee

# The lead of each clock in seconds, by its id. The code follows this table, and reads it.
_LEADS = struct.Struct("<8i")
_FUNCTIONS = {
    "__vdso_clock_gettime": bytes.fromhex(
        "b8e4000000 0f05"  # mov eax, SYS_clock_gettime; syscall
        "85c0 7515 83ff07 7710"  # test eax, eax; jnz done; cmp edi, 7; ja done
        "89ff 488d0dc7ffffff"  # mov edi, edi; lea rcx, [table]
        "48630cb9 48010e c3"  # movsxd rcx, [rcx + 4 * rdi]; add [rsi], rcx; done: ret
    ),
    "__vdso_gettimeofday": bytes.fromhex(
        "b860000000 0f05"  # mov eax, SYS_gettimeofday; syscall
        "4885ff 740a"  # test rdi, rdi; jz done
        "48630dacffffff 48010f c3"  # movsxd rcx, [table]; add [rdi], rcx; done: ret
    ),
    "__vdso_time": bytes.fromhex(
        "b8c9000000 0f05"  # mov eax, SYS_time; syscall
        "48630d9affffff 4801c8"  # movsxd rcx, [table]; add rax, rcx
        "4885ff 7403 488907 c3"  # test rdi, rdi; jz done; mov [rdi], rax; done: ret
    ),
}
_CODE = b"".join(_FUNCTIONS.values())
_SIZE = _LEADS.size + len(_CODE)
_AT_SYSINFO_EHDR = 33
_JUMP = b"\xe9"
_LONGEST_LEAD = 1 << 28


def leads(tracee: Tracee) -> tuple[int, int]:
    """The seconds by which the wall clock and the monotonic one are ahead. A fork keeps them."""
    if MACHINE == "x86_64" and (vdso := _vdso(tracee.pid)):
        tail = tracee.read(vdso[1] - _SIZE, _SIZE)
        if tail.endswith(_CODE):
            wall, monotonic, *_ = _LEADS.unpack_from(tail)
            return wall, monotonic
    return 0, 0


def advance(pid: int, *, wall_to: int = 0, monotonic_by: int = 0) -> None:
    """Does nothing where it cannot be done. The process must not be running."""
    if MACHINE != "x86_64" or not (wall_to or monotonic_by) or not (offsets := _offsets()):
        return
    with contextlib.suppress(OSError), contextlib.closing(Tracee(pid, pid)) as tracee:
        if not (vdso := _vdso(pid)):
            return
        spare = vdso[1] - _SIZE
        before = leads(tracee)
        if not any(before) and any(tracee.read(spare, _SIZE)):
            return
        wall = min(max(before[0], wall_to), _LONGEST_LEAD)
        steady = min(before[1] + monotonic_by, _LONGEST_LEAD)
        tracee.write(spare, _LEADS.pack(wall, steady, 0, 0, steady, wall, steady, steady) + _CODE)
        for name, offset in offsets.items() if not any(before) else ():
            entry, ours = vdso[0] + offset, spare + _LEADS.size + _CODE.index(_FUNCTIONS[name])
            tracee.write(entry, _JUMP + struct.pack("<i", ours - entry - 5))


def _vdso(pid: int) -> tuple[int, int] | None:
    """Every process has the same vDSO, at an address of its own."""
    with open(f"/proc/{pid}/auxv", "rb", buffering=0) as vector:
        start = dict(struct.iter_unpack("QQ", vector.read(1024))).get(_AT_SYSINFO_EHDR)
    return (start, start + len(_own_vdso())) if start else None


@functools.cache
def _own_vdso() -> range:
    with open("/proc/self/maps", "rb") as mappings:
        found = re.search(rb"^(\w+)-(\w+) .* \[vdso]$", mappings.read(), re.MULTILINE)
    return range(int(found[1], 16), int(found[2], 16)) if found else range(0)


@functools.cache
def _offsets() -> dict[str, int]:
    """Where the functions are in it."""
    try:
        library = ctypes.CDLL("linux-vdso.so.1")
        found = {name: ctypes.cast(library[name], ctypes.c_void_p).value for name in _FUNCTIONS}
    except (OSError, AttributeError):  # only glibc lends it by name
        return {}
    vdso = _own_vdso()
    return {name: address - vdso.start for name, address in found.items() if address and vdso}
