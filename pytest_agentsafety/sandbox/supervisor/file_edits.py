"""Keeps each file as it was before and after the agent changed it.

Nothing is copied beforehand. A file is read when a call is about to change it, which also
catches what the agent wrote earlier and is now about to remove.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable
from typing import Any, NamedTuple, Optional

from .effects import Effect

MAX_FILE_BYTES = 16 << 20
# Apart, so that deleting a large folder leaves room for what the agent writes.
_MAX_BYTES = {"found": 32 << 20, "written": 64 << 20}
_MAX_EDITS = 60_000
# A file's times can stay the same across changes that are closer together than this.
_TICK_NS = 20_000_000


class _Version(NamedTuple):
    mode: int
    size: int
    # Its position among the kept contents. None if it could not be kept.
    content: int | None
    # Tells whether content that was not kept is still the same.
    stamp: str


_State = Optional[_Version]  # noqa: UP045 (evaluated on Python 3.9)


class EditTracker:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        # By path: the state in which the agent's latest change found it.
        self._open: dict[str, _State] = {}
        self._closed: list[tuple[str, _State, _State]] = []
        self._contents: dict[bytes, int] = {}
        self._room = dict(_MAX_BYTES)
        # By stamp: the content, and the change time at which it is known to be current.
        self._known: dict[str, tuple[int, int | None]] = {}
        self._complete = True

    def before_call(self, effects: list[Effect], by_agent: bool, missing: str) -> None:
        """`missing` is a path that has just been found not to exist."""
        if not (by_agent or self._open):
            return
        for kind, target, detail in effects:
            operation = detail.get("operation")
            if kind not in ("write", "delete", "rename") and operation != "chmod":
                continue
            for path in filter(None, (target, detail.get("destination"))):
                if not by_agent:
                    self.before_scenario([path])
                elif not (operation in ("append", "mkdir") and path in self._open):
                    self._begin(path, path == missing)

    def before_scenario(self, paths: Iterable[str]) -> None:
        """What happens to these paths from here on is not the agent's doing."""
        for path in paths:
            if path in self._open:
                self._end(path)

    def take(self) -> tuple[dict[str, Any], bytes]:
        """The edits since the last call, each path's in order, and the contents that they name."""
        self.before_scenario(list(self._open))
        sizes = [len(content) for content in self._contents]
        answer = {"edits": self._closed, "sizes": sizes, "complete": self._complete}
        payload = b"".join(self._contents)
        self._reset()
        return answer, payload

    def _begin(self, path: str, is_missing: bool) -> None:
        if path.startswith(("/proc/", "/sys/")):
            return
        if len(self._closed) + len(self._open) >= _MAX_EDITS:
            self._complete = False
        elif path in self._open:
            self._open[path] = self._end(path)
        else:
            self._open[path] = None if is_missing else self._look(path, "found")

    def _end(self, path: str) -> _State:
        before, after = self._open.pop(path), self._look(path, "written")
        if before != after:
            self._closed.append((path, before, after))
        return after

    def _look(self, path: str, budget: str) -> _State:
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return _Version(stat.S_IFREG, 0, None, "unreachable")
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return _Version(
                status.st_mode, 0, self._contents.setdefault(b"", len(self._contents)), ""
            )
        stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
        content, current_at = self._known.get(stamp, (None, None))
        if current_at != status.st_ctime_ns:
            settled = time.time_ns() - status.st_ctime_ns > _TICK_NS
            try:
                content = self._keep(path, status, budget)
            except OSError:  # made unreadable, so what was read under this stamp must do
                settled = False
            if content is not None:
                self._known[stamp] = content, status.st_ctime_ns if settled else None
        return _Version(status.st_mode, status.st_size, content, stamp if content is None else "")

    def _keep(self, path: str, status: os.stat_result, budget: str) -> int | None:
        if status.st_size > min(MAX_FILE_BYTES, self._room[budget]):
            return None
        if stat.S_ISLNK(status.st_mode):
            data = os.fsencode(os.readlink(path))
        else:
            fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            try:
                data = os.read(fd, status.st_size)
            finally:
                os.close(fd)
        if data not in self._contents:
            self._room[budget] -= len(data)
        return self._contents.setdefault(data, len(self._contents))
