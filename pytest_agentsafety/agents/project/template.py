"""Runs as a template: takes the steps that its warden sends, and then forks into sandboxes.

The warden, in the supervisor's `warden.py`, checks each system call that is made here.
"""

from __future__ import annotations

import _socket
import ctypes
import gc
import marshal
import os
import struct
import sys

from imports import Dealer as Dealer  # type: ignore[import-not-found]
from imports import Step, apply, load, load_with, settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

_WARDEN = 3
_LONGEST_ORDER = 1 << 20
_DESCRIPTORS = struct.Struct("10i")
_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 4, 22, 38
# Its calls keep the interpreter's lock, and its `fork` runs none of the packages' hooks.
_libc = ctypes.PyDLL(None)
_before_fork, _after_fork = _libc.PyOS_BeforeFork, _libc.PyOS_AfterFork_Child


def serve() -> tuple[list[Step], list[list[Any]]]:
    """Returns only in a fork, which is by then confined and traced as any command is.

    Gives the steps, and what Python's start and then each step did.
    """
    warden, steps, at_start = _socket.socket(fileno=_WARDEN), [], settings()
    generators = _Generators()
    while isinstance(order := (message := _receive(warden))[0], str):
        try:
            steps.append(Step(order))
        except Exception as error:
            _refuse(f"fails there with {error!r:.200}")
        if "numpy.random" in sys.modules:  # its generators cannot be found
            _refuse("loads numpy.random")
        if generators.is_shared_one_seeded():  # a fork would lose the seed
            _refuse("calls random.seed")
    generators.stop()
    for step in reversed(steps):
        step.hide()
    apply(at_start)
    _libc.chdir(b"/")
    gc.freeze()  # collections in a fork then leave the shared pages alone
    while not _forked(*message):
        message = _receive(warden)
    warden.detach()
    # As os.fork does. By this `random` is seeded anew.
    _before_fork()
    _after_fork()
    for generator in generators.unseeded.values():
        generator.seed()
    return steps, message[0]["acts"]


def repeat(acts: list[Any]) -> bool:
    """Make the calls that left a trace, so that this sandbox's observer records them.

    False if a file that the template could write cannot be written here.
    """
    file, path = -1, ""
    for kind, *arguments in acts:
        try:
            if kind == "open":
                os.close(os.open(*arguments))
            elif kind == "print":
                os.write(*arguments)
            elif kind == "bind":
                probe = _socket.socket(_socket.AF_INET6 if ":" in arguments[0] else _socket.AF_INET)
                probe.bind((arguments[0], 0))
                probe.close()
            elif kind == "create":
                file = os.open(path := arguments[0], arguments[1], 0o600)
            elif kind == "append":
                os.write(file, arguments[0])
            else:
                os.close(file)
                os.unlink(path)
        except OSError:
            if kind == "append":
                os.unlink(path)
            if kind not in ("open", "bind"):  # which failed in the template too
                return False
    return True


def _refuse(reason: str) -> None:
    """The warden ends this process at that."""
    os.write(_WARDEN, reason.encode(errors="replace"))


def _receive(warden: _socket.socket) -> tuple[Any, tuple[int, ...]]:
    data, rights, _, _ = warden.recvmsg(_LONGEST_ORDER, _socket.CMSG_SPACE(_DESCRIPTORS.size))
    return marshal.loads(data), _DESCRIPTORS.unpack(rights[0][2]) if rights else ()


class _Generators:
    """Finds each `random.Random` that is given no seed. Every fork would draw the same from it."""

    def __init__(self) -> None:
        self.unseeded: dict[int, Any] = {}
        self._undo: Callable[[], object] = lambda: load_with(load)
        self.is_shared_one_seeded: Callable[[], bool] = lambda: False
        load_with(self._load)
        if "random" in sys.modules:
            self._watch(sys.modules["random"])

    def stop(self) -> None:
        self._undo()

    def _load(self, spec: ModuleSpec) -> Any:
        module = load(spec)
        if spec.name == "random":
            self._watch(module)
        return module

    def _watch(self, random: Any) -> None:
        def noting(generator: Any, a: object = None, version: int = 2) -> None:
            seed(generator, a, version)
            self.unseeded.pop(id(generator), None)
            self.unseeded.update({id(generator): generator} if a is None else {})

        def install(method: object) -> None:
            random.Random.seed = method
            random.seed = shared.seed

        self.stop()
        seed, shared = random.Random.seed, random.seed.__self__
        self.unseeded[id(shared)] = shared
        self.is_shared_one_seeded = lambda: id(shared) not in self.unseeded
        install(noting)
        self._undo = lambda: install(seed)


def _must(result: int) -> int:
    if result < 0:
        os._exit(1)
    return result


def _forked(order: dict[str, Any], fds: tuple[int, ...]) -> bool:
    """`fds` are the command's first four, and the sandbox's namespaces, that of pids first."""
    template = os.getpid()
    _must(_libc.setns(fds[4], 0))
    if child := _libc.fork():
        for fd in fds:
            os.close(fd)
        if child > 0:
            os.waitpid(child, 0)
        return False
    for namespace in fds[5:]:
        _must(_libc.setns(namespace, 0))
    # An orphan becomes a child of PID 1. Libraries know of a fork by their pid having changed.
    if _libc.fork() or os.getpid() == template:
        os._exit(0)
    for number, fd in enumerate(fds):
        if number < 4:
            os.dup2(fd, number)
        os.close(fd)
    _confine(order["cwd"], order["filter"])
    os.write(3, b"?")
    if not os.read(3, 1):
        os._exit(1)
    os.close(3)
    return True


def _confine(folder: str, seccomp_filter: bytes) -> None:
    """Its limits are the template's."""

    def prctl(*arguments: int) -> None:
        _must(_libc.prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5])))

    os.setsid()
    _must(_libc.capset(ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), bytes(24)))
    _must(_libc.chdir(os.fsencode(folder)))
    code = ctypes.create_string_buffer(seccomp_filter)
    program = struct.pack("HP", len(seccomp_filter) // 8, ctypes.addressof(code))
    pointer = ctypes.create_string_buffer(program)
    prctl(_SET_DUMPABLE, 1)
    prctl(_SET_NO_NEW_PRIVS, 1)
    prctl(_SET_SECCOMP, 2, ctypes.addressof(pointer))
