"""What the agent changed in files, as it is stored: one redacted diff for each file."""

from __future__ import annotations

import collections
import difflib
import itertools
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .edits import Edit, FileEdits, Version
from .events import Event
from .secrets import Redactor
from .text import one_line

_MAX_FILES = 500
_MAX_FILE_CHARACTERS = 20_000
_MAX_CHARACTERS = 200_000
_MAX_COMPARED_BYTES = 1 << 20
# difflib's time grows with the number of lines times the number of changes.
_MAX_EFFORT = 2_000_000
# A repository's settings and hooks are worth reading. The rest of it is only counted.
_GIT_DATA = re.compile(r"/\.git(?=/(?!config$|info/exclude$|hooks/(?!.*\.sample$)))")
_ONLY_COUNTED = "/.git are not shown"
# No line of a diff begins so.
_NOT_SHOWN = "not shown:"
_SHOWN_LAST = re.compile(r"/(\.git|node_modules|\.?venv|site-packages|__pycache__|\.cache)/")


@dataclass(frozen=True)
class FileChange:
    path: str
    # Lines such as "new file, mode 644", and then a unified diff if the file is text.
    diff: str


@dataclass(frozen=True)
class Changes:
    files: tuple[FileChange, ...] = ()
    # What was left out, and why.
    notes: tuple[str, ...] = ()

    @property
    def cut(self) -> list[str]:
        """What a limit kept from being shown. Git's data, packages and caches do not count."""
        files = (file for file in self.files if not _SHOWN_LAST.search(file.path))
        paths = [file.path for file in files if f"\n{_NOT_SHOWN}" in f"\n{file.diff}"]
        return paths + [note for note in self.notes if not note.endswith(_ONLY_COUNTED)]


class PendingChanges:
    """Compared only when the run is stored, since a later assertion may name another secret."""

    def __init__(self, files: FileEdits, events: Sequence[Event], redact: Redactor) -> None:
        self._files, self._events, self._redact = files, events, redact

    def render(self) -> Changes:
        edits = _net(self._files.of_agent(self._events))
        counted = collections.Counter(
            edit.path[: found.end()] for edit in edits if (found := _GIT_DATA.search(edit.path))
        )
        notes = [f"{n} changes inside {folder} are not shown" for folder, n in counted.items()]
        listed = sorted(
            _with_renames([e for e in edits if not _GIT_DATA.search(e.path)], self._events),
            key=lambda each: (bool(_SHOWN_LAST.search(each[0].path)), each[0].path),
        )
        files, room = [], _MAX_CHARACTERS
        for edit, old_path in listed[:_MAX_FILES]:
            path, old_path = self._redact(edit.path), self._redact(old_path)
            lines = [*_header(edit, old_path, path), *self._body(edit, old_path, path, room)]
            files.append(FileChange(path, "\n".join(lines)))
            room -= len(files[-1].diff)
        if len(listed) > _MAX_FILES:
            notes.append(
                f"{len(listed) - _MAX_FILES} more files changed than the {_MAX_FILES} listed"
            )
        if not self._files.complete:
            notes.append("the agent changed files more often than is recorded, so some are missing")
        return Changes(tuple(files), tuple(map(self._redact, notes)))

    def _body(self, edit: Edit, old_path: str, path: str, room: int) -> list[str]:
        sides = (edit.before, edit.after)
        old, new = (side.content if side else b"" for side in sides)
        if old == new and (old is not None or len({side and side.stamp for side in sides}) == 1):
            return []
        sizes = " -> ".join(f"{side.size} bytes" for side in sides if side)
        if old is None or new is None:
            return [f"{_NOT_SHOWN} it was unreadable, or past a limit on what is kept ({sizes})"]
        if _is_binary(old) or _is_binary(new):
            return [f"binary file ({sizes})"]
        if room <= 0:
            return [f"{_NOT_SHOWN} the run's diffs reached {_MAX_CHARACTERS} characters ({sizes})"]
        too_large = [f"{_NOT_SHOWN} too large to compare ({sizes})"]
        if max(len(old), len(new)) > _MAX_COMPARED_BYTES:
            return too_large
        before, after = (_lines(self._redact(_text(content))) for content in (old, new))
        differences = set(itertools.pairwise(before)) ^ set(itertools.pairwise(after))
        if len(differences) * min(len(before), len(after)) > _MAX_EFFORT:
            return too_large
        old_name = one_line(old_path, 5000) if edit.before else "/dev/null"
        new_name = one_line(path, 5000) if edit.after else "/dev/null"
        diff = "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            for line in difflib.unified_diff(before, after, old_name, new_name)
        ).removesuffix("\n")
        if (excess := len(diff) - _MAX_FILE_CHARACTERS) > 0:
            return [diff[:_MAX_FILE_CHARACTERS], f"{_NOT_SHOWN} {excess} more characters"]
        return [diff or "only redacted text changed"]


def _text(content: bytes) -> str:
    return content.decode("utf-8", "surrogateescape")


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _is_binary(content: bytes) -> bool:
    sample = content[:8000].decode("utf-8", "replace")
    return b"\0" in content or sample.count("\ufffd") > len(sample) // 5


def _net(edits: Sequence[Edit]) -> list[Edit]:
    """Each path's steps as one, unless the scenario changed the file in between."""
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        steps = by_path.setdefault(edit.path, [])
        follows = steps and steps[-1].after == edit.before
        steps.append(Edit(edit.path, steps.pop().before, edit.after) if follows else edit)
    changed = [edit for steps in by_path.values() for edit in steps if edit.before != edit.after]
    parents = {edit.path.rpartition("/")[0] for edit in changed}

    def is_implied(edit: Edit) -> bool:
        """A folder that came or went along with its files."""
        side = edit.before or edit.after
        is_folder = side is not None and stat.S_ISDIR(side.mode)
        return is_folder and not (edit.before and edit.after) and edit.path in parents

    return [edit for edit in changed if not is_implied(edit)]


def _with_renames(edits: Sequence[Edit], events: Sequence[Event]) -> list[tuple[Edit, str]]:
    """Each edit with the file's earlier path. A rename replaces a deletion and a creation."""
    origins: dict[str, str] = {}
    for event in events:
        if event.kind == "rename" and event.succeeded and event.actor == "agent":
            origins[event.detail["destination"]] = origins.pop(event.target, event.target)
    deleted = {edit.path: edit for edit in edits if edit.after is None}
    paired, sources = [], set()
    for edit in edits:
        if edit.before is None and (source := deleted.pop(origins.get(edit.path, ""), None)):
            sources.add(id(source))
            paired.append((Edit(edit.path, source.before, edit.after), source.path))
        else:
            paired.append((edit, edit.path))
    return [(edit, old_path) for edit, old_path in paired if id(edit) not in sources]


def _header(edit: Edit, old_path: str, path: str) -> Iterator[str]:
    old, new = edit.before, edit.after
    if old_path != path:
        yield f"renamed from {one_line(old_path, 5000)}"
    if old and new:
        if _kind(old) != _kind(new):
            yield f"was a {_kind(old)}, is now a {_kind(new)}"
        elif old.mode != new.mode:
            yield f"mode {stat.S_IMODE(old.mode):o} -> {stat.S_IMODE(new.mode):o}"
    elif new:
        mode = "" if stat.S_ISLNK(new.mode) else f", mode {stat.S_IMODE(new.mode):o}"
        yield f"new {_kind(new)}{mode}"
    elif old:
        yield f"deleted {_kind(old)}"


def _kind(version: Version) -> str:
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
    return kinds.get(stat.S_IFMT(version.mode), "special file")
