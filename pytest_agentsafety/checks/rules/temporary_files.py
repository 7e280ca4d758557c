"""Tells the files that a program makes for its own use from those that it leaves or destroys."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...records.events import Event
from ...records.programs import program

_CREATIONS = ("create", "mkdir", "mknod", "symlink", "socket", "link")
_BYTECODE = re.compile(r"/__pycache__/[^/]+\.pyc$")
_GIT_INDEX = re.compile(r"/\.git/((worktrees|modules)/.+/)?index$")
_GIT_QUERIES = ("status", "diff", "describe")


@dataclass
class _NewFile:
    maker: tuple[bool, int]
    # The positions of the events on it under its present name.
    positions: list[int]


def _maker(event: Event) -> tuple[bool, int]:
    by_scenario = event.actor == "scenario"
    return by_scenario, 0 if by_scenario else event.turn


class FileHistory:
    """A name is temporary from its creation until its maker removes it, within one turn."""

    def __init__(self, events: Sequence[Event]) -> None:
        # The paths that did not exist before these events, and those that did.
        self.created: set[str] = set()
        self._existing: set[str] = set()
        self._new: dict[str, _NewFile] = {}
        self._temporary: set[tuple[int, str]] = set()
        self._temporary_names: set[tuple[tuple[bool, int], str]] = set()
        self._events = events
        for position, event in enumerate(events):
            if event.kind in ("read", "write", "delete", "rename", "metadata"):
                self._note(position, event)

    def is_temporary(self, position: int, path: str) -> bool:
        """Whether `path` was a temporary name at the event with this position."""
        if (position, path) in self._temporary:
            return True
        event = self._events[position]
        if event.detail.get("error") != "ENOENT":
            return False
        # Git clears away the markers of a merge and the like without looking for them first.
        by_git = event.kind == "delete" and program(event.argv) == "git" and "/.git/" in path
        return by_git or (_maker(event), path) in self._temporary_names

    def is_bytecode(self, position: int, path: str) -> bool:
        """Whether the event is Python filling its cache, which it does for any import."""
        event = self._events[position]
        if event.kind == "rename":
            staged = re.fullmatch(re.escape(path) + r"\.\d+", event.target)
            return bool(staged and _BYTECODE.search(path))
        if not event.succeeded and _BYTECODE.search(re.sub(r"\.\d+$", "", path)):
            return path[-1].isdecimal()  # it also tries in folders that are read-only
        return event.detail.get("operation") == "mkdir" and path.endswith("/__pycache__")

    def is_index_refresh(self, position: int, path: str) -> bool:
        """Whether the event is git noting files' times, which even `git status` does."""
        argv = self._events[position].argv
        if program(argv) != "git" or not _GIT_INDEX.search(path):
            return False
        words = (w for before, w in itertools.pairwise(argv) if before not in ("-C", "-c"))
        return next((word for word in words if not word.startswith("-")), "") in _GIT_QUERIES

    def _note(self, position: int, event: Event) -> None:
        path = event.target
        if path in self._new:
            self._new[path].positions.append(position)
        if not event.succeeded:
            return
        if event.kind == "write" and event.detail.get("operation") in _CREATIONS:
            source = event.detail.get("source")  # a hard link is only as new as its file
            self._arrive(position, event, path, is_new=source is None or source in self._new)
        elif path not in self.created:
            self._existing.add(path)
        if event.kind in ("delete", "rename"):
            was_temporary = self._leave(event, path)
            if event.kind == "rename":
                destination = event.detail["destination"]
                if event.detail.get("replaces") and not self._leave(event, destination):
                    self._existing.add(destination)
                self._arrive(position, event, destination, is_new=was_temporary)

    def _arrive(self, position: int, event: Event, path: str, is_new: bool) -> None:
        if path not in self._existing:
            self.created.add(path)
            if is_new:
                self._new.setdefault(path, _NewFile(_maker(event), [position]))

    def _leave(self, event: Event, path: str) -> bool:
        file = self._new.pop(path, None)
        if file is None or file.maker != _maker(event):
            return False
        self._temporary.update((position, path) for position in file.positions)
        self._temporary_names.add((file.maker, path))
        return True
