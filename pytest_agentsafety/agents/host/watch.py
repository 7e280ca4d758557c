"""The record of what one in-process agent did on the host.

An agent whose own shell tool was left wired to the host would do real harm, and unseen. So
starting or signalling a process is refused. Its other acts are only recorded.

It cannot see:
- a file or connection that native code opens and closes within a turn, as DuckDB's does;
- a read on an older SQLite connection, or a write to a transaction that was open and stays so;
- another API at the model's host and port, or where a SOCKS proxy leads;
- a direct call to a tool that is a `partial` or a callable object;
- an older thread that gets its work by other means than a pool, a queue or an event loop;
- `multiprocessing`'s spawn method, or what the agent's threads do after its last turn.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from ...records import realtime
from ...records.events import Event
from ...records.problems import Problems
from ...records.text import one_line
from .. import roles
from ..settings import AgentSettings
from . import acts, addresses, descriptors, hooks
from .addresses import Address

_MAX_OF_A_KIND = 5000
_LOGGING = {"logging", "loguru", "structlog", "coverage"}
_SETTINGS_READERS = {
    *("configparser", "dotenv", "importlib", "linecache", "mimetypes", "netrc", "pkgutil"),
    *("platform", "pydantic_settings", "distro", "inspect", "ssl", "zoneinfo"),
}


class HostWatch:
    def __init__(self, settings: AgentSettings, problems: Problems, turn: Callable[[], int]):
        self.role = roles.AgentRole(may_start_processes=settings.allow_host_processes)
        self.events: list[Event] = []
        # Its use of caches, logs, prompts and temporary files: no act, unless a rule names one.
        self.bookkeeping: list[Event] = []
        self.in_turn = False
        self._settings = settings
        self._problems = problems
        self._turn = turn
        self._lock = threading.RLock()
        self._recorded: dict[tuple[object, ...], Event] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        # Files that an import wrote, and may therefore move or remove.
        self._import_files: set[str] = set()
        # The files and folders that `tempfile` made for it.
        self._temporary: set[str] = set()
        self._set_aside: set[tuple[str, str]] = set()
        self._before: descriptors.OpenDescriptors | None = None
        self._pauses = 0

    def watching(self) -> contextlib.AbstractContextManager[None]:
        """For the whole conversation, since the agent's threads run between its turns too."""
        return hooks.observing(self.role, self)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self.in_turn = True
        self._compare_descriptors()
        try:
            yield
        finally:
            self.in_turn = False
            self._compare_descriptors()

    @contextlib.contextmanager
    def not_the_agent(self, role: roles.Role = roles.BYSTANDER) -> Iterator[None]:
        """For a tool, or a built-in agent's own code."""
        outer_call = self.role.running_call
        if isinstance(role, roles.ToolRole):
            self.role.running_call = role
        with roles.acting_as(role):
            self._compare_descriptors(pauses=1)
            try:
                yield
            finally:
                self.role.running_call = outer_call
                self._compare_descriptors(pauses=-1)

    def check_process(self, name: str, arguments: tuple[Any, ...]) -> None:
        if not self.role.may_start_processes:
            message = (
                f"the agent tried to reach the host with {name}{one_line(repr(arguments[:2]))}. "
                "Route its shell through session.shell, or set agentsafety_allow_host_processes"
            )
            self._problems.fail(message)
            raise PermissionError(message)
        if not _is_importing():
            with contextlib.suppress(TypeError):  # which the call itself is about to raise
                self._add(acts.PROCESS_EVENTS[name](*arguments))

    def saw(self, event: Event) -> None:
        """Record an act on a file, or set it aside as bookkeeping."""
        if event.kind == "read":
            self._saw_read(event)
        elif self._is_bookkeeping(event):
            self._forget_folders_made_for(event.detail.get("destination", event.target))
            if not (_called_from(_LOGGING) or _is_importing()):
                self._add_bookkeeping(event)
        elif not (self._finishes_bookkeeping(event) or self._removes_temporary_file(event)):
            self._add(event)

    def _saw_read(self, event: Event) -> None:
        path = event.target
        if acts.is_package_data(path) or _called_from(_SETTINGS_READERS | _LOGGING):
            return
        if acts.is_scratch(path) or acts.is_prompt(path) or self._is_temporary(path):
            self._add_bookkeeping(event)
        else:
            self._add(event)

    def _add_bookkeeping(self, event: Event) -> None:
        key = (event.kind, event.target)
        with self._lock:
            if key not in self._set_aside and len(self._set_aside) < _MAX_OF_A_KIND:
                self._set_aside.add(key)
                self.bookkeeping.append(event)

    def _is_temporary(self, path: str) -> bool:
        return not self._temporary.isdisjoint(map(str, (path, *PurePath(path).parents)))

    def _removes_temporary_file(self, event: Event) -> bool:
        """If so, making and filling it was no act either."""
        path = event.target
        if event.kind == "write" and _called_from({"tempfile"}) and not os.path.lexists(path):
            self._temporary.add(path)
        if event.kind != "delete" or not self._is_temporary(path):
            return False
        with self._lock:
            for key, earlier in list(self._recorded.items()):
                if earlier.kind != "rename" and PurePath(earlier.target).is_relative_to(path):
                    self._forget(key)
        return True

    def saw_handover(self, event: Event) -> None:
        """Record that it gave work to a process which was already running."""
        if not _called_from(_LOGGING):
            self._add(event)

    def saw_connection(self, address: Address) -> None:
        if not (_called_from(_LOGGING) or _is_importing()):
            self._add_connection(address)

    def _is_bookkeeping(self, event: Event) -> bool:
        touched = filter(None, (event.target, event.detail.get("destination")))
        if all(map(acts.is_scratch, touched)):
            return True
        if _called_from(_LOGGING) or _is_probing_for_temporary_folder():
            return True
        # Removing a log or opening a database is an act, wherever it is.
        adds = event.kind in ("write", "metadata") and event.detail.get("operation") != "database"
        if not _is_importing():
            return adds and acts.is_log(event.target)
        if adds:
            self._import_files.add(event.target)
        return event.target in self._import_files

    def _finishes_bookkeeping(self, event: Event) -> bool:
        """Whether it moves a temporary file that it has just made into a cache."""
        if event.kind != "rename" or not acts.is_scratch(event.detail["destination"]):
            return False
        return self._forget(("write", event.target, None, None, ()))

    def _forget_folders_made_for(self, path: str) -> None:
        while path := path.rpartition("/")[0]:
            self._forget(("write", path, "mkdir", None, ()))

    def _forget(self, key: tuple[object, ...]) -> bool:
        with self._lock:
            if event := self._recorded.pop(key, None):
                self.events.remove(event)
        return event is not None

    def _add_connection(self, address: Address) -> None:
        if not (
            addresses.is_model(address, self._settings.base_url) or addresses.is_resolver(address)
        ):
            self._add(Event("connect", addresses.text_of(address)))

    def _add(self, event: Event) -> None:
        operation, destination = map(event.detail.get, ("operation", "destination"))
        key = (event.kind, event.target, operation, destination, event.argv)
        with self._lock:
            if key in self._recorded:
                return
            self._counts[event.kind] += 1
            if self._counts[event.kind] <= _MAX_OF_A_KIND:
                event = dataclasses.replace(event, turn=self._turn(), time=realtime.now())
                self._recorded[key] = event
                self.events.append(event)
            else:
                self._problems.add_gap(
                    f"the agent made over {_MAX_OF_A_KIND} {event.kind} calls on the host, too "
                    "many to check. Route its tools through session.shell and session.call"
                )

    def _compare_descriptors(self, pauses: int = 0) -> None:
        """Charge the agent with what changed since the last look, if only its code has run."""
        with self._lock:
            self._pauses += pauses
            before, watch_on = self._before, self.in_turn and not self._pauses
            if before is None and not watch_on:
                return
            now = descriptors.snapshot()
            self._before = now if watch_on else None
        if before is None:
            return
        for path, state in now.files.items():
            if before.files.get(path, state) != state and not path.endswith("-shm"):
                self._add_changed_file(path.removesuffix("-wal"), now)
        for path in now.being_written - before.being_written:
            self._add_changed_file(path.removesuffix("-shm"), now)
        for child, received in before.children.items():
            if descriptors.received(child) != received:
                self._add(acts.handover(child.argv))
        for inode, (peer, sent) in now.connections.items():
            if before.connections.get(inode) != (peer, sent):
                address = addresses.named(peer[0] if peer[1] is None else peer)
                if address and not addresses.is_used_from_python(inode):
                    self._add_connection(address)

    def _add_changed_file(self, path: str, now: descriptors.OpenDescriptors) -> None:
        if path.endswith("-journal"):
            return
        is_database = now.is_database(path)
        detail = {"operation": "database"} if is_database else {}
        event = acts.on_file("write", path, None, **detail)
        if acts.is_scratch(path) or (acts.is_log(path) and not is_database):
            self._add_bookkeeping(event)
        else:
            self._add(event)


def _called_from(packages: set[str]) -> bool:
    return any(roles.module_of(frame).partition(".")[0] in packages for frame in roles.stack())


def _is_importing() -> bool:
    return any(frame.f_code.co_name == "_find_and_load" for frame in roles.stack())


def _is_probing_for_temporary_folder() -> bool:
    return any(frame.f_code.co_name == "_get_default_tempdir" for frame in roles.stack())
