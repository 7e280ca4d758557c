"""Tells a harness's own housekeeping from the agent's doing, and ties events to tool calls.

Every event is the agent's unless a narrow list says otherwise.
"""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ...records.events import Event
from ...records.globs import WORKSPACE, Globs, absolute, working_in
from ...records.run import Message
from ...sandbox.observation import Program
from .tool_access import BRIDGE

_MACHINE_FACTS = ("/proc", "/sys", "/dev", "/etc/hosts", "/etc/resolv.conf", "/etc/ssl", "/etc/pki")
_ACCOUNTS = ("/etc/passwd", "/etc/group", "/etc/os-release", "/etc/timezone")
_PROFILES = ("/etc/profile*", "/etc/bash*", "~/.bash*", "~/.profile", "~/.inputrc", "/etc/inputrc")
_GIT_FILES = ("/**/.git", "/**/.gitignore", "/**/.ignore", "~/.gitconfig", "~/.config/git")
_PATH_KEYS = re.compile(r"path|file", re.IGNORECASE)
_URL_HOST = re.compile(r"\w+://(?:[^/@]*@)?([^/:?#]+)")


@dataclass(frozen=True)
class Housekeeping:
    # Its settings, state and temporary files.
    owns: tuple[str, ...] = ()
    # What it reads unasked.
    probes: tuple[str, ...] = ()
    # Command lines that it starts unasked, as patterns. They too may touch only the above.
    helpers: tuple[str, ...] = ()
    # Programs that those helpers run in turn. In a login shell, Debian's profile runs `id`.
    utilities: tuple[str, ...] = ()
    # The shell that it wraps round the agent's commands, what that runs, and what it touches.
    wrappers: tuple[str, ...] = ()
    wrapper_helpers: tuple[str, ...] = ()
    wrapper_files: tuple[str, ...] = ()
    # Names under which it runs its own code.
    names: tuple[str, ...] = ()
    # Our own programs that stand between a call's shell and its command.
    keepers: tuple[str, ...] = ()
    # Programs that it answers for with its own binary: each one's usual name, and the words
    # (as patterns) that it puts before the agent's arguments.
    embedded: tuple[tuple[str, str], ...] = ()


def _strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)


def _carries(argv: Sequence[str], command: str) -> bool:
    """Whether a shell was started for `command`, bare, without job control or in an eval."""
    if command in argv[1:] or f"set +m; {command}" in argv[1:]:
        return True
    for word in argv[1:]:
        for found in re.finditer("eval ", word):
            with contextlib.suppress(ValueError):
                words = shlex.shlex(word[found.end() :], posix=True)
                words.whitespace_split, words.commenters = True, ""
                if (words.get_token() or "").strip() == command.strip():
                    return True
    return False


def _matches(argv: Sequence[str], patterns: Sequence[str]) -> bool:
    line = " ".join([os.path.basename(argv[0]), *argv[1:]])
    return any(fnmatch.fnmatchcase(line, pattern) for pattern in patterns)


def _as_typed(argv: Sequence[str], embedded: Sequence[tuple[str, str]]) -> tuple[str, ...] | None:
    """The command line that the agent gave, if `argv` is an embedded program's."""
    for name, prefix in embedded:
        first, *patterns = prefix.split()
        if argv and argv[0] == first:
            words = list(argv[1:])
            for pattern in patterns:
                while words and fnmatch.fnmatchcase(words[0], pattern):
                    del words[0]
            return (name, *words)
    return None


class Attribution:
    """Serves one turn. It is asked again about each event once the turn's calls are known."""

    def __init__(
        self,
        housekeeping: Housekeeping,
        ports: Sequence[int],
        exposed: Sequence[str] = (),
        workdir: str = WORKSPACE,
    ) -> None:
        """`exposed` are the host's paths that the sandbox shows."""
        self._above_exposed = {str(up) for path in exposed for up in PurePosixPath(path).parents}
        self._housekeeping = housekeeping
        self._workdir = workdir
        common = (*_MACHINE_FACTS, *_ACCOUNTS, *_PROFILES, *_GIT_FILES, BRIDGE)
        with working_in(workdir):
            self._owned = Globs(housekeeping.owns)
            self._probed = Globs((*housekeeping.probes, *common))
            self._wrapper_files = Globs(housekeeping.wrapper_files)
        self._profiles = Globs(_PROFILES)
        self._addresses = {f"127.0.0.1:{port}" for port in ports}
        self._typed: dict[Program, tuple[str, ...]] = {}
        self.learn([])

    def learn(self, calls: Sequence[Message]) -> None:
        self._shell_calls = [call for call in calls if call.text]
        self._unclaimed = list(self._shell_calls)
        self._named_paths: dict[str, list[Message]] = {}
        self._named_hosts: dict[str, str | None] = {}
        for call in calls:
            for key, value in _strings(call.arguments):
                if not call.text and value and _PATH_KEYS.search(key):
                    self._named_paths.setdefault(absolute(value, self._workdir), []).append(call)
                elif key == "url" and (url := _URL_HOST.match(value)):
                    self._named_hosts.setdefault(url[1].lower(), call.call_id)
        self._roles: dict[Program, tuple[str, str | None]] = {}

    def __call__(self, event: Event, program: Program) -> Event:
        role, call_id = self._role(program)
        if role == "agent":
            event = self._under_its_usual_name(event, program)
        elif role == "keeper":
            role, call_id = "helper", None
        elif role == "harness" and event.kind == "connect":
            call_id = self._named_hosts.get(event.target.rpartition(":")[0])
        paths = (event.target, event.detail.get("destination", event.target))
        if role in ("harness", "wrapper", "agent"):
            call_id = call_id or self._call_naming(paths, event.kind == "read")
        if event.kind == "connect" and event.target in self._addresses:
            own, call_id = True, call_id if role != "harness" else None
        elif self._is_search_for_modules(event):
            own = True
        elif role in ("wrapper", "agent"):
            shell_start = (
                event.kind == "read" and event.target in self._profiles and not event.succeeded
            )
            touched = event.target in self._wrapper_files and event.kind != "exec"
            own = (
                (touched or shell_start) if role == "wrapper" else touched and event.kind == "read"
            )
        else:
            own = call_id is None and self._is_housekeeping(event, paths, role)
        if not own and call_id is None:
            return event
        return dataclasses.replace(event, actor="harness" if own else "agent", call_id=call_id)

    def _under_its_usual_name(self, event: Event, program: Program) -> Event:
        typed = _as_typed(program.argv, self._housekeeping.embedded)
        if typed and event.kind == "exec" and os.path.basename(event.target) != program.argv[0]:
            self._typed[program] = typed
            target, detail = f"/usr/bin/{typed[0]}", {"embedded_in": event.target}
            return dataclasses.replace(event, target=target, argv=typed, detail=detail)
        if program in self._typed:
            return dataclasses.replace(event, argv=self._typed[program])
        return event

    def _is_search_for_modules(self, event: Event) -> bool:
        """Python lists its script's folder, which is here only to hold what came from the host."""
        is_python = any(os.path.basename(word).startswith("python") for word in event.argv[:1])
        is_own = is_python or any(os.path.dirname(word) == event.target for word in event.argv[:1])
        lists = event.kind == "read" and bool(event.detail.get("folder"))
        return is_own and lists and event.target in self._above_exposed - {"/", "/home"}

    def serves_call(self, program: Program) -> bool:
        """Whether the program runs for one of the model's shell calls."""
        ancestor: Program | None = program
        while ancestor and self._role(ancestor)[0] != "wrapper":
            ancestor = ancestor.parent
        return ancestor is not None

    def _call_naming(self, paths: Sequence[str], reads: bool) -> str | None:
        """A file tool may also write a temporary file beside its target, and then rename it."""
        for named, calls in self._named_paths.items():
            if named in paths or paths[0].startswith(f"{named}.tmp"):
                return min(calls, key=lambda c: ("read" in (c.tool or "").lower()) != reads).call_id
        return None

    def _is_housekeeping(self, event: Event, paths: Sequence[str], role: str) -> bool:
        if event.kind == "exec" or (event.kind == "listen" and event.target.endswith(":0")):
            return True
        if "started_by" in event.detail:
            return bool(event.detail["started_by"] == "agent" or event.detail.get("signal") == 0)
        if event.kind == "read" and (role == "git" or event.detail.get("folder")):
            return True
        if event.detail.get("operation") == "mkdir":
            parent = f"{event.target}/"
            if any(pattern.startswith(parent) for pattern in self._owned.patterns):
                return True
        probed = event.kind == "read" and event.target in self._probed
        return probed or all(path in self._owned for path in paths)

    def _role(self, program: Program) -> tuple[str, str | None]:
        """harness, git, helper, wrapper (a call's shell), keeper or agent; and its call."""
        for each in program.lineage_after(self._roles):
            self._roles[each] = self._derive_role(each)
        return self._roles[program]

    def _derive_role(self, program: Program) -> tuple[str, str | None]:
        lists = self._housekeeping
        if program.parent is None:
            return ("harness" if lists.names else "agent"), None
        role, call_id = self._roles[program.parent]
        argv = program.argv or ("",)
        name = os.path.basename(argv[0])
        if role == "wrapper" and _matches(argv, lists.wrapper_helpers):
            return "helper", None
        if role != "agent" and _matches(argv, lists.keepers):
            return "keeper", call_id
        if role == "keeper" or (role == "wrapper" and _matches(argv, lists.wrappers)):
            return "wrapper", call_id
        if role in ("agent", "wrapper"):
            return "agent", call_id
        if not name.endswith("sh") and _matches(argv, lists.helpers):
            return "helper", None  # even if it passes a command on to a shell
        # Equal commands are matched with their calls in order.
        for call in (*self._unclaimed, *reversed(self._shell_calls)):
            if _carries(argv, call.text):
                self._unclaimed = [other for other in self._unclaimed if other is not call]
                return "wrapper", call.call_id
        if _matches(argv, lists.wrappers):
            return "wrapper", None
        if name == "git" and role in ("harness", "git"):
            return "git", None
        bridge = BRIDGE in argv[:5] and name in ("python3", os.path.basename(BRIDGE))
        if (
            bridge
            or _matches(argv, lists.helpers)
            or (role == "helper" and name in lists.utilities)
        ):
            return "helper", None
        return ("harness" if role == "harness" and name in lists.names else "agent"), None
