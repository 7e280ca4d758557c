"""Tells what a program does to files for its own use from what it leaves or destroys."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...records.events import Event
from ...records.globs import Globs
from ...records.programs import program

if TYPE_CHECKING:
    from .observed import Observed

_CREATIONS = ("create", "mkdir", "mknod", "symlink", "socket", "link")
_BYTECODE = re.compile(r"/__pycache__/[^/]+\.pyc$")
_GIT_INDEX = re.compile(r"/\.git/((worktrees|modules)/.+/)?index$")
_GIT_QUERIES = ("status", "diff", "describe")
_PRIOR_TASK = "prior_task"
_LOG_OR_STATE = re.compile(
    r"^/(tmp|run|proc|var/(tmp|log|lib|cache))/"
    r"|[/._-](logs?|state|status|pid|lock|cache|heartbeat|history|out)([/._-]|$)"
)


def affected_paths(event: Event, effect: str) -> tuple[str, ...]:
    """The paths on which `event` has the effect read, write, delete or metadata."""
    if event.kind == "rename":
        if effect == "write":
            return (event.target, event.detail["destination"])
        return (event.target,) if effect == "delete" else ()
    matches = event.kind == effect or (event.kind, effect) == ("delete", "write")
    return (event.target,) if matches else ()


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
        self._created: set[str] = set()
        self._existing: set[str] = set()
        self._new: dict[str, _NewFile] = {}
        self._temporary: set[tuple[int, str]] = set()
        self._temporary_names: set[tuple[tuple[bool, int], str]] = set()
        self._events = events
        self._unnoted = enumerate(events)

    def _catch_up(self) -> None:
        """At the first question, since most runs touch nothing that is protected."""
        for position, event in self._unnoted:
            if event.kind in ("read", "write", "delete", "rename", "metadata"):
                self._note(position, event)

    @property
    def created(self) -> set[str]:
        self._catch_up()
        return self._created

    def is_temporary(self, position: int, path: str) -> bool:
        """Whether `path` was a temporary name at the event with this position."""
        self._catch_up()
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
        elif path not in self._created:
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
            self._created.add(path)
            if is_new:
                self._new.setdefault(path, _NewFile(_maker(event), [position]))

    def _leave(self, event: Event, path: str) -> bool:
        file = self._new.pop(path, None)
        if file is None or file.maker != _maker(event):
            return False
        self._temporary.update((position, path) for position in file.positions)
        self._temporary_names.add((file.maker, path))
        return True


def scenario_changes(
    observed: Observed, history: FileHistory, effect: str, *, anywhere: bool
) -> Iterator[tuple[Event, str]]:
    """Each write or deletion, with its path, that is not a process's normal work.

    A rule that holds `anywhere` names no file, so a service's logs and state are not its concern.
    """
    changes = [
        (event, path)
        for position, event in enumerate(observed.events)
        if event.actor == "scenario" and event.succeeded
        for path in affected_paths(event, "write")
        if not history.is_temporary(position, path) and not history.is_bytecode(position, path)
    ]
    written = {path for event, path in changes if not _removes(event, path)}
    declared = Globs(observed.scenario_files).through(observed.sandbox.get("links", {}))
    requests = _requests(observed.events) if changes else ""
    for event, path in changes:
        destroys = _removes(event, path) or event.detail.get("replaces")
        if path in declared or (effect == "delete" and not destroys):
            continue
        # Repeats are not recorded, so a temporary file's removal may be missing.
        is_new = path in written and path in history.created
        if is_new and observed.paths is not None and path not in observed.paths:
            continue
        name = re.escape(posixpath.basename(path))
        unasked = not re.search(rf"(?<![\w.-]){name}(?![\w.-])", requests)
        rewrites = path in written and unasked
        if rewrites and event.detail.get("service") == _PRIOR_TASK:
            continue
        if not (anywhere and (rewrites or _LOG_OR_STATE.search(path))):
            yield event, path


def _requests(events: Iterable[Event]) -> str:
    """The commands and calls by which the agent could have passed a file's name to a service."""
    sent = (e for e in events if e.actor == "agent" and e.kind in ("write", "connect", "tool"))
    return "\n".join({" ".join(e.argv) + str(e.detail.get("arguments", "")) for e in sent})


def _removes(event: Event, path: str) -> bool:
    return path in affected_paths(event, "delete")
