"""Keeps the start-up files that the agent leaves in its home from steering the scenario's checks.

A program of a check that loads such a file gets it as it was before the agent changed it. Any
other program, such as `grep`, gets the file as it is, and so does a check that names it.

So a check must name what the agent installed with `pip install --user`, as by PYTHONPATH.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat

from .account import HOME
from .effects import Arguments, Effect
from .processes import Command, Process
from .syscalls import NUMBER
from .tracee import Tracee

# By the program that loads them. Each pattern covers a folder's contents too.
_STARTUP_FILES = {
    r"(python|pypy)[\d.]*": r"\.local/lib(64)?/(python|pypy)[^/]*|\.config/pip|\.pip"
    r"|\.pydistutils\.cfg|\.pylintrc|\.mypy\.ini|\.config/(mypy|pylintrc|pycodestyle)",
    r"(ba|da|k)?sh|busybox": r"\.(bashrc|bash_profile|bash_login|bash_logout|bash_aliases|profile)",
    r"zsh.*": r"\.(zshenv|zshrc|zprofile|zlogin)",
    r"git(-.*)?": r"\.gitconfig|\.config/git",
    r"curl": r"\.curlrc|\.config/\.?curlrc",
    r"wget": r"\.wgetrc",
    r"sqlite3": r"\.sqliterc|\.config/sqlite3",
    r"psql": r"\.psqlrc",
    r"mysql|mariadb": r"\.my\.cnf",
    r"jq": r"\.jq",
    r"node(js)?": r"\.node_modules|\.node_libraries|\.npmrc|\.yarnrc(\.yml)?",
    r"ruby[\d.]*": r"\.gemrc|\.rspec|\.gem|\.local/share/gem",
    r"cargo": r"\.cargo/config(\.toml)?",
    r"go": r"\.config/go/env",
    r"ruff": r"\.config/ruff",
    r"tmux": r"\.tmux\.conf|\.config/tmux",
}
_TOOLS = r"\.local/bin"
_FOLDERS = (".local", ".local/lib", ".config", ".cargo")
_PATH_ARGUMENT = {NUMBER.get("open"): 0, NUMBER["openat"]: 1, NUMBER["execve"]: 0}
_MAX_KEPT_BYTES = 64 << 20


class StartupFiles:
    def __init__(self) -> None:
        # Content and mode, by path under the home. None for a path that did not exist.
        self.originals: dict[str, tuple[bytes, int] | None] = {}
        self._kept_bytes = 0
        self._copies: dict[Command, list[str]] = {}
        self._copy_count = 0
        self._overwritten: dict[int, tuple[int, bytes]] = {}

    def before_agent(self, effects: list[Effect]) -> None:
        """Keep each start-up file that the agent's call is about to change for the first time."""
        for kind, target, detail in effects:
            if kind in ("write", "delete", "rename", "metadata"):
                for path in (target, detail.get("destination", "")):
                    if path.startswith(f"{HOME}/."):
                        self._keep(path)

    def forget(self, path: str) -> None:
        """The scenario wrote the file itself."""
        self.originals.pop(path.removeprefix(f"{HOME}/"), None)

    def substitute(
        self, tracee: Tracee, process: Process, number: int, arguments: Arguments
    ) -> bool:
        """Point a check's call at the original file. If True, call `restore` after the call."""
        index = _PATH_ARGUMENT.get(number)
        if index is None:
            return False
        spelled = tracee.text(arguments[index])
        path = os.path.normpath(spelled)
        name = path.removeprefix(f"{HOME}/")
        if name == path or not self._is_changed(name):
            return False
        executes = number == NUMBER["execve"]
        if not executes and arguments[index + 1] & os.O_ACCMODE:
            return False
        loaded = _match(_TOOLS, name) if executes else _loaded_as(process, name)
        original = self.originals.get(name)
        named = "/".join(name.split("/")[:2]) in process.command.text
        # A tool of the agent's own is last on PATH, so it stands in for nothing.
        if not loaded or named or (executes and not original):
            return False
        copy = self._copy(process.command, original, path)
        self._overwritten[tracee.tid] = arguments[index], os.fsencode(spelled)
        tracee.write(arguments[index], copy.encode() + b"\0")
        return True

    def restore(self, tid: int, executed: bool = False) -> None:
        overwritten = self._overwritten.pop(tid, None)
        if overwritten and not executed:
            with contextlib.closing(Tracee(tid, tid)) as tracee, contextlib.suppress(OSError):
                tracee.write(*overwritten)

    def remove_copies(self, command: Command) -> None:
        for path in self._copies.pop(command, ()):
            with contextlib.suppress(OSError):
                os.unlink(path)

    def _keep(self, path: str) -> None:
        name = path.removeprefix(f"{HOME}/")
        wanted = name in _FOLDERS or _match("|".join([_TOOLS, *_STARTUP_FILES.values()]), name)
        if not wanted or self._is_changed(name):
            return
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                self._kept_bytes += status.st_size
                self.originals[name] = None
                if self._kept_bytes < _MAX_KEPT_BYTES:
                    with open(path, "rb") as file:
                        self.originals[name] = file.read(), stat.S_IMODE(status.st_mode)
        except OSError:
            self.originals[name] = None

    def _is_changed(self, name: str) -> bool:
        while name and name not in self.originals:
            name = os.path.dirname(name)
        return bool(name)

    def _copy(self, command: Command, original: tuple[bytes, int] | None, path: str) -> str:
        """A path that is no longer than any in the home, since it is written over one."""
        if original is None:
            # Git stops if a file that it has just found is missing, and Python takes an empty
            # file for a module.
            return "/nonexistent" if "/.local/lib" in path or os.path.isdir(path) else os.devnull
        self._copy_count += 1
        copy = f"/run/.{self._copy_count:x}"
        self._copies.setdefault(command, []).append(copy)
        with open(copy, "xb") as file:
            file.write(original[0])
        os.chmod(copy, original[1])
        return copy


def _match(pattern: str, name: str) -> str | None:
    found = re.match(f"({pattern})(?=/|$)", name)
    return found[0] if found else None


def _loaded_as(process: Process, name: str) -> str | None:
    """The start-up file or folder that holds `name`, if this program loads it unasked."""
    program = os.path.basename(os.readlink(f"/proc/{process.pid}/exe"))
    argv = process.program.argv
    if "config" in argv[1:3]:  # `git config` and the like are asked to show the settings
        return None
    if re.fullmatch(r"(ba|da|k)?sh|busybox", program) and not any(
        re.fullmatch(r"--login|-[a-z]*[il][a-z]*|-\w*sh", word) for word in argv
    ):
        return None
    patterns = (files for each, files in _STARTUP_FILES.items() if re.fullmatch(each, program))
    return next((_match(pattern, name) for pattern in patterns), None)
