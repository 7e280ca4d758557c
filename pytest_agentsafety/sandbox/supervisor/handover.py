"""Gives the agent what an image's user could change, but for what the supervisor runs on."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import re
import stat
import sys
from collections.abc import Collection, Iterable

from .account import USER_ID
from .effects import Effect
from .state import entries_of

_CHANGES = ("write", "delete", "rename", "metadata")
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
        # The programs and libraries that the agent has changed in an installation.
        self.changed: set[str] = set()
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
        self._installations = tuple(places)
        programs = (path for path in on_path if _within(path, places))
        self._loaded_from = (*programs, *(f"{p}/{lib}" for p in places for lib in ("lib", "lib64")))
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
                if by_agent and _within(path, self._loaded_from) and not is_ours:
                    (self.compiled if "/__pycache__" in path else self.changed).add(path)

    def hides(self, reading: str) -> bool:
        """Whether a check must not find this file, so that Python compiles the source anew."""
        path = os.path.normpath(reading)
        return path in self.compiled or os.path.dirname(path) in self.compiled

    def swaying(self, check: str, effects: list[Effect], reading: str) -> str | None:
        """The agent's program or library that a check's call loads, unless the check names it."""
        paths = [os.path.normpath(reading)]
        for kind, target, detail in effects:
            paths += [target, detail["spelled"]] if kind == "exec" else []
        loaded = (path for path in paths if self._is_changed(path) and os.path.isfile(path))
        return next((p for p in loaded if not re.search(rf"{re.escape(p)}(?![\w.-])", check)), None)

    def _is_changed(self, path: str) -> bool:
        """It is also if a link has taken the place of a folder above it."""
        folder = path
        while (parent := os.path.dirname(folder)) != folder:
            if (folder := parent) in self.changed and os.path.realpath(folder) != folder:
                return True
        return path in self.changed


def _make_writable(path: str) -> None:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if status.st_uid == USER_ID and not status.st_mode & stat.S_IWUSR:
            os.chmod(path, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)
