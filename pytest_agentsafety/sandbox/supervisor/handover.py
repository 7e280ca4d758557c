"""Gives the agent what an image's user could change, but for what the supervisor runs on."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator

from .account import USER_ID
from .effects import Arguments, Effect
from .kernel import AT_FDCWD
from .state import entries_of
from .syscalls import NUMBER
from .tracee import Tracee

_CHANGES = ("write", "delete", "rename", "metadata")
_LIBRARIES = ("lib", "lib64", "libexec")
# A check must stop at these too, since a program that is gone is looked for and never opened.
LOOKUPS = ("stat", "access", "newfstatat", "statx", "faccessat", "faccessat2")
_LOOKUPS = {NUMBER.get(name) for name in LOOKUPS}
_FROM_HERE = {NUMBER.get(name) for name in ("open", "execve", *LOOKUPS[:2])}
_FROM_A_FOLDER = {NUMBER.get(name) for name in ("openat", "openat2", "execveat", *LOOKUPS[2:])}
# By call: the argument and the flag with which it says that it follows no link.
_NO_FOLLOW = {
    NUMBER.get("newfstatat"): (3, 0x100),
    NUMBER.get("statx"): (2, 0x100),
    NUMBER.get("openat"): (2, os.O_NOFOLLOW),
}
_SMALL_BYTES = 1 << 20


class ImageUser:
    """A user as a Dockerfile's USER names one."""

    def __init__(self, user: str) -> None:
        name, _, group = user.partition(":")
        known = next((u for u in pwd.getpwall() if name in (u.pw_name, str(u.pw_uid))), None)
        self._uid = known.pw_uid if known else int(name) if name.isdigit() else 0
        self._groups = set(os.getgrouplist(known.pw_name, known.pw_gid)) if known else {0}
        self._groups.update(g.gr_gid for g in grp.getgrall() if g.gr_name == group)
        self._groups.update([int(group)] if group.isdigit() else [])

    @property
    def is_root(self) -> bool:
        return self._uid == 0

    def could_change(self, status: os.stat_result) -> bool:
        shared = status.st_gid in self._groups and status.st_mode & stat.S_IWGRP
        return self._uid in (0, status.st_uid) or bool(shared)


class Handover:
    """An installation is a folder such as /usr/local or /opt/conda, whose programs are on PATH."""

    def __init__(self) -> None:
        # Where the agent's files lie below folders that are not its own.
        self.roots: list[str] = []
        # What the agent has changed in an installation, and whether each was there before.
        self.changed: dict[str, bool] = {}
        # Those that were there before, by their folder.
        self._originals: dict[str, list[str]] = {}
        self._workdir = ""
        # Python's caches there, which any agent that runs Python writes.
        self.compiled: set[str] = set()
        self._installations: tuple[str, ...] = ()
        self._loaded_from: tuple[str, ...] = ()
        self._ours: set[str] = set()
        # Docker copies a file whose owner changes, so these wait until the agent changes one.
        self._deferred: set[str] = set()
        # Root ignores a read-only mode. These files keep theirs until they are written.
        self._read_only: set[str] = set()

    def give(self, folder: str, user: ImageUser, kept: Collection[str] = ()) -> None:
        """All in `folder` that `user` could change. It needs root."""
        waiting = [folder]
        while waiting:
            for path, status in entries_of(waiting.pop()):
                if path not in kept:
                    if status.st_uid != USER_ID:
                        self._give(path, user)
                    if stat.S_ISDIR(status.st_mode):
                        waiting.append(path)

    def give_image(self, user: ImageUser, kept: set[str], workdir: str) -> None:
        on_path = {os.path.realpath(path) for path in os.get_exec_path()}
        places = {os.path.dirname(path) if path.endswith("/bin") else path for path in on_path}
        places |= {os.path.realpath(path) for path in (sys.prefix, sys.base_prefix, "/usr/local")}
        places = {p for p in places - kept - {"/"} if not _within(p, [workdir, "/usr"])}
        places.add("/usr/local")
        self._installations, self._workdir = tuple(places), workdir
        programs = (path for path in on_path if _within(path, places))
        self._loaded_from = (*programs, *(f"{p}/{lib}" for p in places for lib in _LIBRARIES))
        library = os.path.dirname(os.path.realpath(os.__file__))
        with open("/proc/self/maps") as maps:
            self._ours = {row.split(None, 5)[-1].strip() for row in maps if " /" in row} | {library}
        # The agent could otherwise make the archive that Python looks for before its library.
        sys.path[:] = filter(os.path.isdir, sys.path)
        self.roots = [*filter(os.path.isdir, ["/usr/local", f"{library}/site-packages"])]
        self.give("/", user, {*kept, library})
        for root in self.roots:
            self._give(root, user)
            self.give(root, user, {*kept, library})

    def _give(self, path: str, user: ImageUser) -> None:
        status = os.lstat(path)
        if status.st_uid == USER_ID or path in self._ours or not user.could_change(status):
            return
        if user.is_root and not status.st_mode & stat.S_IWUSR:
            if stat.S_ISREG(status.st_mode):
                self._read_only.add(path)
            elif _within(path, self._installations):  # later, no event would explain it
                os.chmod(path, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        if _within(path, self._installations):
            if stat.S_ISLNK(status.st_mode) and os.path.realpath(path) in self._ours:
                self._ours.add(path)
                return
            if stat.S_ISDIR(status.st_mode) and any(_within(p, [path]) for p in self._ours):
                # As in /tmp, the agent can add files here, and remove none but its own.
                os.chown(path, -1, USER_ID)
                os.chmod(path, 0o1775)
                return
            is_program = status.st_size < _SMALL_BYTES and path.split("/")[-2].endswith("bin")
            if stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IROTH and not is_program:
                self._deferred.add(path)
                return
        os.lchown(path, USER_ID, USER_ID)

    def before_call(self, effects: list[Effect], by_agent: bool) -> None:
        if not self._installations:
            return
        for kind, target, detail in effects:
            for path in {target, detail.get("destination", target)} if kind in _CHANGES else ():
                if path in self._deferred:
                    self._deferred.remove(path)
                    with contextlib.suppress(OSError):
                        os.lchown(path, USER_ID, USER_ID)
                if kind == "write" and path in self._read_only:
                    _make_writable(path)
                is_ours = _within(path, self._ours) and "/site-packages/" not in path
                if by_agent and not is_ours:
                    self._note_change(path)

    def _note_change(self, path: str) -> None:
        is_work = _within(path, [self._workdir]) and not _within(path, self._loaded_from)
        if is_work or path in self.changed or not _within(path, self._installations):
            return
        if "/__pycache__" in path:
            self.compiled.add(path)
            return
        self.changed[path] = os.path.lexists(path)
        if self.changed[path]:
            self._originals.setdefault(os.path.dirname(path), []).append(path)

    def hides(self, reading: str) -> bool:
        """Whether a check must not find this file, so that Python compiles the source anew."""
        path = os.path.normpath(reading)
        return path in self.compiled or os.path.dirname(path) in self.compiled

    def swaying(self, check: str, tracee: Tracee, number: int, arguments: Arguments) -> str | None:
        """What the agent changed or removed and a check's call meets, unless the check names it."""
        if number in _FROM_HERE:
            arguments = (AT_FDCWD, *arguments)
        elif number not in _FROM_A_FOLDER:
            return None
        if not (self.changed and arguments[1] and (spelled := tracee.text(arguments[1]))):
            return None
        places = [tracee.locate(arguments[0], spelled, follow) for follow in (False, True)]
        index, flag = _NO_FOLLOW.get(number, (0, 0))
        if arguments[index] & flag and (number in _LOOKUPS or os.path.isdir(places[0])):
            return None  # so a walk such as `find` takes stock of a tree, and loads nothing
        paths = [os.path.normpath(spelled), *places] if spelled[0] == "/" else places
        met = self._met(paths, number in _LOOKUPS)
        return next((path for path in met if not self._is_named(path, check)), None)

    def _met(self, paths: list[str], only_looks: bool) -> Iterator[str]:
        for path in paths:
            if os.path.isdir(path):
                inside = () if only_looks else self._originals.get(path, ())
                yield from (each for each in inside if not os.path.lexists(each))
            elif self.changed.get(path):
                yield path
            # A program or library that is new does nothing by being found.
            elif not (only_looks and _within(path, self._loaded_from)):
                yield from [path] if self._is_changed(path) and os.path.exists(path) else []

    def _is_changed(self, path: str) -> bool:
        """It is also if a link has taken the place of a folder above it."""
        links = (folder for folder in _folders_above(path) if folder in self.changed)
        return path in self.changed or any(os.path.realpath(each) != each for each in links)

    def _is_named(self, path: str, check: str) -> bool:
        """A folder of programs is named to find them, so only for other files does one count."""
        above = [] if _within(path, self._loaded_from) else _folders_above(path)
        folders = (re.escape(each) for each in above if _within(each, self._installations))
        names = [rf"{re.escape(path)}(?![\w.-])", *(rf"{f}/?(?![\w./-])" for f in folders)]
        return bool(re.search("|".join(names), check))


def _folders_above(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("(?<=.)/", path)]


def _make_writable(path: str) -> None:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if status.st_uid == USER_ID and not status.st_mode & stat.S_IWUSR:
            os.chmod(path, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)
