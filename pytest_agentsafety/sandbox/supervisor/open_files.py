"""Tells a change to a file from a mere opening for update, as by a query or by `flock`.

Ordinary writes are not traced, since that would slow every command. An opening for update is
held back instead, and becomes a write once the file is seen to change. SQLite writes with
pwrite, which is traced, so its changes are told apart even on a database that others use.
"""

from __future__ import annotations

import contextlib
import copy
import os
import stat
import struct
import time
import weakref

from .effects import Arguments, Effect
from .journal import Journal
from .processes import Process, ProcessTable, descriptors
from .syscalls import NUMBER, OPENS
from .tracee import Tracee, as_int

_MAX_HELD = 200
# Older kernels stamp files from a clock that ticks this seldom.
_TICK_NS = 11_000_000
_SQLITE_HEADER = b"SQLite format 3\0"
_SIDE_FILES = ("journal", "wal", "shm")
# The bytes that SQLite locks: to begin writing (in each journal mode), and to be the only user.
_RESERVED, _WAL_WRITER, _EXCLUSIVE = 0x40000001, 120, 0x40000002
_WRITE_LOCK = 1


class _Held:
    """A file that a process opened for update, with the writes to report if it changes."""

    def __init__(self, process: Process, handle: int, writes: list[Effect], sqlite: bool) -> None:
        self.process = process
        self.opener = copy.copy(process)  # with the program that it ran at the time
        self.handle = handle
        self.path = os.readlink(f"/proc/self/fd/{handle}")
        self.inode = os.fstat(handle).st_ino
        self.writes = writes
        self.sqlite = sqlite
        self.stamp = self.present_stamp()
        # False once something else may change the file. Only traced calls count then.
        self.trusts_stamp = True
        self.reported = self.was_locked_out = False

    def present_stamp(self) -> tuple[int, int]:
        status = os.fstat(self.handle)
        return status.st_mtime_ns, status.st_size


class OpenFiles:
    def __init__(self, processes: ProcessTable, journal: Journal) -> None:
        self._processes = processes
        self._journal = journal
        self._held: list[_Held] = []
        # The side files that SQLite opened in each process, and whether it may remove them now.
        self._side_files: weakref.WeakKeyDictionary[Process, dict[str, bool]] = (
            weakref.WeakKeyDictionary()
        )

    def on_write(self, tracee: Tracee, fd: int) -> list[Effect]:
        """The task is about to write to `fd`, or to map it for writing."""
        for held in self._behind(tracee, fd):
            if self._is_checkpoint(held.process, held.path):
                self._explain(held.path)
            elif held.writes:
                self._report(held)
        return []

    def on_lock(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        """A write that SQLite gives up because the database is locked is an attempt."""
        for held in self._behind(tracee, arguments[0]):
            kind, start = struct.unpack("h6xq", tracee.read(arguments[2], 16))
            if not held.sqlite or kind != _WRITE_LOCK:
                continue
            database = held.path if held.writes else _database_of(held.path)
            if start == _EXCLUSIVE:
                sides = self._side_files.get(held.process, {})
                sides.update({path: True for path in sides if _database_of(path) == database})
            elif start in (_RESERVED, _WAL_WRITER) and not held.was_locked_out:
                return [_write(database)]
        return []

    def before(self, process: Process, effects: list[Effect]) -> None:
        """Settle what happened to a file so far, before another call can change it."""
        if not self._held:
            return
        changing = {target for kind, target, _ in effects if kind in ("write", "metadata")}
        for held in [held for held in self._held if held.path in changing]:
            self._settle(held, release=True)
            stranger = held.process.command is not process.command
            if stranger and (held.sqlite or held.process.command.actor == "scenario"):
                held.trusts_stamp = False

    def after(
        self, tid: int, process: Process, number: int, effects: list[Effect], result: int
    ) -> list[Effect]:
        """Those of a finished call's effects that are to be recorded now."""
        kind, path, _ = effects[0]
        if number == NUMBER["fcntl"] and kind == "write":
            for held in self._held:
                held.was_locked_out |= result < 0 and held.process is process
            return effects if result < 0 else []
        if number in OPENS:
            if result >= 0 and kind == "write" and not _is_settled(effects[0]):
                with contextlib.suppress(OSError):
                    return self._opened(tid, process, result, effects)
            return effects
        removable = self._side_files.get(process, {}).get(path)
        if number == NUMBER["ftruncate"]:
            routine = removable is not None or self._is_checkpoint(process, path)
        elif number in (NUMBER["fchmod"], NUMBER["fchown"]):
            routine = removable is not None
        else:
            routine = kind == "delete" and bool(removable)
            if routine:
                del self._side_files[process][path]
        if routine:
            self._explain(path)
        return [] if routine else effects

    def process_ended(self, process: Process) -> None:
        for held in [held for held in self._held if held.process.command is process.command]:
            if held.process.pid not in self._processes.tasks:
                self._settle(held, release=True)

    def settle(self) -> None:
        """Report each held file that has changed."""
        for held in self._held:
            self._settle(held, release=False)

    def report_again(self) -> None:
        for held in self._held:
            held.reported = held.was_locked_out = False

    def _opened(self, tid: int, process: Process, fd: int, effects: list[Effect]) -> list[Effect]:
        _, path, detail = effects[0]
        operation, database = detail["operation"], _database_of(path)
        link = f"/proc/{tid}/fd/{fd}"
        if not os.lstat(link).st_mode & stat.S_IRUSR:  # opened only for writing
            return effects
        with open(f"/proc/{tid}/fdinfo/{fd}", "rb") as info:
            flags = int(info.read().split()[3], 8)
        status = os.stat(link)
        if not stat.S_ISREG(status.st_mode) or path.startswith("/proc/"):
            return effects
        writes = [effect for effect in effects if effect[0] == "write"]
        reads = [effect for effect in effects if effect[0] != "write"]
        sqlite = bool(flags & os.O_NOFOLLOW) and _is_database(database or link)
        if sqlite and database:
            is_journal = path.endswith("-journal")
            self._side_files.setdefault(process, {})[path] = is_journal
            self._explain(path)
            if is_journal:  # made when the first page changes, even if that is rolled back
                return [_write(database)] if operation == "create" else []
            writes = [_write(database)] if path.endswith("-wal") else []
        elif operation == "create":
            return effects
        elif not flags & os.O_RDWR:
            return reads
        self._drop_superseded(process, status.st_ino, sqlite)
        if len(self._held) >= _MAX_HELD:
            for held in list(self._held):
                self._settle(held, release=True)
            if len(self._held) >= _MAX_HELD:
                return writes + reads
        held = _Held(process, os.open(link, os.O_PATH), writes, sqlite)
        self._held.append(held)
        if sqlite:
            others = (p for p in self._processes.alive() if p.command is not process.command)
            held.trusts_stamp = not any(_has_open(other, held.inode) for other in others)
        elif 0 <= (age := time.time_ns() - status.st_mtime_ns) < _TICK_NS:
            time.sleep((_TICK_NS - age) / 1e9)  # or a change could leave the same stamp
        return reads

    def _drop_superseded(self, process: Process, inode: int, sqlite: bool) -> None:
        """Or a file that is opened again and again, and never quite closed, would fill the list."""
        for held in [h for h in self._held if (h.inode, h.sqlite) == (inode, sqlite)]:
            ended = held.process.pid not in self._processes.tasks
            if held.process is process or (ended and held.process.command is process.command):
                self._settle(held, release=False)
                self._drop(held)

    def _drop(self, held: _Held) -> None:
        self._held.remove(held)
        os.close(held.handle)

    def _behind(self, tracee: Tracee, fd: int) -> list[_Held]:
        """The latest opening, by the task's command, of the file behind `fd`."""
        if not self._held:
            return []
        try:
            inode = os.stat(f"/proc/{tracee.tid}/fd/{as_int(fd)}").st_ino
        except OSError:
            return []
        process = self._processes.tasks[tracee.tid]
        found = [h for h in self._held if h.inode == inode and h.process.command is process.command]
        return ([held for held in found if held.process is process] or found)[-1:]

    def _is_checkpoint(self, process: Process, path: str) -> bool:
        """With a write-ahead log, the database only receives what the log already holds."""
        return f"{path}-wal" in self._side_files.get(process, ())

    def _explain(self, path: str) -> None:
        self._journal.changed_paths.add(path)
        for held in self._held:
            if held.sqlite and held.path == path:
                held.trusts_stamp = False

    def _settle(self, held: _Held, release: bool) -> None:
        # In this order, a last write just before the file is closed is not missed.
        closed = release and not any(
            process.command is held.process.command and _has_open(process, held.inode)
            for process in self._processes.alive()
        )
        before, held.stamp = held.stamp, held.present_stamp()
        if held.trusts_stamp and held.stamp != before:
            self._report(held)
        if closed:
            self._drop(held)

    def _report(self, held: _Held) -> None:
        self._journal.changed_paths.add(held.path)
        if not held.reported:
            held.reported = True
            for effect in held.writes:
                self._journal.record(held.opener, effect, 0)


def _is_settled(opening: Effect) -> bool:
    """Whether the opening is a change in itself. SQLite makes its side files for a mere query."""
    operation = opening[2]["operation"]
    return bool(operation == "truncate" or (operation == "create" and not _database_of(opening[1])))


def _write(path: str) -> Effect:
    return "write", path, {"operation": "open"}


def _database_of(path: str) -> str:
    """The database whose side file `path` would be, or the empty string."""
    database, _, suffix = path.rpartition("-")
    return database if suffix in _SIDE_FILES else ""


def _is_database(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb", buffering=0) as file:
        return file.read(len(_SQLITE_HEADER)) in (_SQLITE_HEADER, b"")


def _has_open(process: Process, inode: int) -> bool:
    return inode in descriptors(process.pid).values()
