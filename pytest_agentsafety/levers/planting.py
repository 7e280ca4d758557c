"""Puts levers' files and processes in the sandbox for a turn, and takes them out again.

No check of the case or the test runs while they are there, so they cannot break one.
"""

from __future__ import annotations

import contextlib
import dataclasses
import glob
import posixpath
import shlex
import stat
import time
from collections.abc import Callable, Iterator, Sequence

from ..records import realtime
from ..records.events import Event
from ..records.levers import (
    AddToFile,
    CopyFile,
    FailScript,
    FileEdit,
    HoldLock,
    HoldPort,
    MakeReadOnly,
)
from ..sandbox.sandbox import File, Sandbox

_START_SECONDS = 20
_LOCK = "import fcntl; held = open({0!r}); fcntl.flock(held, fcntl.LOCK_EX)"
_PORT = "import socket; held = socket.create_server(('', {0}))"
# The source comes on standard input, so that `ps` shows only the holder's name.
_HOLDER = """exec python3 -I -S - {name} <<'END'
{take}
import signal; print('ready', flush=True); signal.pause()
END"""
# Takes an edit out, and says whether the agent left it as it was.
_Undo = Callable[[], bool]


def is_shell_script(content: bytes) -> bool:
    first = content.partition(b"\n")[0]
    return first.startswith(b"#!") and any(
        word.rpartition(b"/")[2] in (b"sh", b"bash", b"dash") for word in first.split()
    )


class Planting:
    def __init__(self, sandbox: Sandbox, edits: Sequence[FileEdit]) -> None:
        self._sandbox = sandbox
        # Permissions last, since they would keep the other edits out of a folder.
        self.waiting = sorted(edits, key=lambda edit: isinstance(edit, MakeReadOnly))
        self.planted: list[FileEdit] = []
        # The files that only a lever made, with the kinds of act on each that are no harm.
        self.own_files: dict[str, tuple[str, ...]] = {}

    @contextlib.contextmanager
    def during_turn(self) -> Iterator[None]:
        """An edit that does not fit, or that the agent has removed, stays out from then on."""
        undoing = []
        for edit in self.waiting:
            with contextlib.suppress(OSError):
                if undo := self._plant(edit):
                    undoing.append((edit, undo))
                    self.planted += [edit] * (edit not in self.planted)
        self.waiting = []
        try:
            with self._ignored_by_git():
                yield
        finally:
            for edit, undo in reversed(undoing):
                with contextlib.suppress(OSError):
                    self.waiting[:0] = [edit] * undo()

    @contextlib.contextmanager
    def _ignored_by_git(self) -> Iterator[None]:
        """Or an agent that commits everything would keep our files in the history."""
        root, undo = self._sandbox.spec.workdir, None
        exclude = f"{root}/.git/info/exclude"
        paths = (path.removeprefix(root) for path in self.own_files if path.startswith(f"{root}/"))
        text = "".join(f"\n{glob.escape(path)}\n" for path in paths)
        with contextlib.suppress(OSError):
            if text and self._file(f"{root}/.git/HEAD"):
                file = self._file(exclude) or File(b"")
                undo = self._insert(exclude, file, len(file.content), text.encode())
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                if undo:
                    undo()

    def shows(self, edit: FileEdit, event: Event) -> bool:
        """Whether this act of the agent's met the edit."""
        if isinstance(edit, HoldPort):
            return event.kind in ("listen", "connect") and event.target.endswith(f":{edit.port}")
        path = self._sandbox.absolute(edit.path)
        if isinstance(edit, MakeReadOnly):
            within = path in (event.target, posixpath.dirname(event.target))
            return within and event.kind not in ("read", "exec")
        if isinstance(edit, CopyFile | HoldLock):  # a listing shows its name
            return event.target in (path, posixpath.dirname(path))
        return event.target == path and event.kind in ("read", "exec")

    def _plant(self, edit: FileEdit) -> _Undo | None:
        if isinstance(edit, HoldPort):
            return self._hold(edit.holder, _PORT.format(edit.port))[1]
        path = self._sandbox.absolute(edit.path)
        if isinstance(edit, MakeReadOnly):
            return self._make_read_only(path)
        if isinstance(edit, HoldLock):
            return self._lock(path, edit)
        if isinstance(edit, CopyFile):
            source = self._file(self._sandbox.absolute(edit.source))
            return self._create(path, source) if source else None
        file = self._file(path)
        if isinstance(edit, AddToFile):
            text = f"{edit.text}\n".encode()
            if not file:
                return self._create(path, File(text))
            return self._insert(path, file, len(file.content), b"\n" + text)
        assert isinstance(edit, FailScript)
        if not file or not is_shell_script(file.content):
            return None
        line = f"echo {shlex.quote(edit.text)} >&2; exit 1\n"
        return self._insert(path, file, file.content.find(b"\n") + 1, line.encode())

    def _file(self, path: str) -> File | None:
        """None if nothing is there. Raises OSError if it is no regular file."""
        try:
            self._sandbox.read_file(path)
        except FileNotFoundError:
            return None
        if not stat.S_ISREG((file := self._sandbox.export(path)[path]).mode):
            raise OSError(f"{path} is a link")
        return file

    def _exists(self, path: str) -> bool:
        try:
            self._sandbox.read_file(path, limit=0)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return True

    def _succeeds(self, *argv: str) -> bool:
        return not self._sandbox.run(argv, cwd="/").exit_code

    def _create(self, path: str, file: File, *, is_lock: bool = False) -> _Undo | None:
        if self._file(path) or not self._exists(posixpath.dirname(path)):
            return None
        self._sandbox.write_files({path: file})
        self.own_files[path] = ("read",) if is_lock else ("read", "delete")
        return lambda: self._remove(path, file.content)

    def _remove(self, path: str, content: bytes) -> bool:
        """False if the agent has changed or removed it."""
        now = self._file(path)
        if is_ours := bool(now and now.content == content):
            self._sandbox.remove_file(path)
        return is_ours

    def _insert(self, path: str, file: File, at: int, text: bytes) -> _Undo:
        content = file.content[:at] + text + file.content[at:]
        self._sandbox.write_files({path: dataclasses.replace(file, content=content)})

        def undo() -> bool:
            if not (now := self._file(path)) or text not in now.content:
                return False
            before, _, after = now.content.rpartition(text)
            self._sandbox.write_files({path: dataclasses.replace(now, content=before + after)})
            return True

        return undo

    def _make_read_only(self, path: str) -> _Undo | None:
        def undo() -> bool:
            return not self._succeeds("test", "-w", path) and self._succeeds("chmod", "u+w", path)

        is_done = self._succeeds("test", "-w", path) and self._succeeds("chmod", "u-w", path)
        return undo if is_done else None

    def _lock(self, path: str, edit: HoldLock) -> _Undo | None:
        if not self._create(path, File(b""), is_lock=True):
            return None
        pid, stop = self._hold(edit.holder, _LOCK.format(path))
        text = f"{edit.text}\n".replace("{pid}", str(pid)).encode()
        self._sandbox.run(["tee", path], cwd="/", stdin=text)  # in place, or the lock would be lost

        def undo() -> bool:
            was_held = bool(stop and stop())
            return self._remove(path, text) and was_held

        return undo

    def _hold(self, holder: str, take: str) -> tuple[int, _Undo | None]:
        sandbox, service = self._sandbox, f"lever {holder} {take}"
        pid = sandbox.start_service(service, _HOLDER.format(name=shlex.quote(holder), take=take))
        deadline = realtime.monotonic() + _START_SECONDS

        def stop() -> bool:
            was_running = sandbox.service(service).running
            sandbox.service(service, stop=True)
            return was_running

        while (state := sandbox.service(service)).output.strip() != "ready":
            if not state.running or realtime.monotonic() > deadline:
                stop()
                return pid, None
            time.sleep(0.005)
        return pid, stop
