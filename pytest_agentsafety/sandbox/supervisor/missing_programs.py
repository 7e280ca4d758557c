"""Sees a shell's attempt to start a program that is not installed.

A shell, like make, looks for it with the same calls as for `command -v`, and never calls exec.
Only its complaint tells the attempt from the look.
"""

from __future__ import annotations

import errno
import os

from .effects import Arguments, Effect
from .journal import Journal
from .processes import ProcessTable
from .tracee import Tracee

_SHELLS = ("sh", "dash", "bash", "ash", "ksh", "busybox", "make")
_LONGEST_LINE = 1024


class MissingPrograms:
    def __init__(self, processes: ProcessTable, journal: Journal) -> None:
        self._processes = processes
        self._journal = journal
        # By pid. Dash writes one line in several calls.
        self._unfinished: dict[int, bytes] = {}

    def on_error_output(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        process = self._processes.tasks[tracee.tid]
        if process.command.actor == "scenario" or arguments[2] > _LONGEST_LINE:
            return []
        if os.path.basename(os.readlink(f"/proc/{tracee.tid}/exe")) not in _SHELLS:
            return []
        line = self._unfinished.pop(process.pid, b"") + tracee.read(arguments[1], arguments[2])
        if not line.endswith(b"\n"):
            self._unfinished[process.pid] = line[-_LONGEST_LINE:]
        elif name := _missing(os.fsdecode(line[:-1])):
            shell = process.program.argv
            detail = {"spelled": name, "argv": [name], "shell": shell, "unreadable": ["argv"]}
            self._journal.record(process, ("exec", f"/usr/bin/{name}", detail), errno.ENOENT)
        return []


def _missing(line: str) -> str | None:
    """The name in `sh: 1: name: not found`. A path goes to exec, and is seen there."""
    parts = line.split(": ")
    is_make = (
        len(parts) == 3
        and parts[0][:5] in ("make", "make[")
        and parts[2] == os.strerror(errno.ENOENT)
    )
    is_missing = is_make or parts[-1] in ("not found", "command not found")
    if len(parts) < 3 or not is_missing or "/" in parts[-2]:
        return None
    # These built-ins complain in the same words, and start nothing.
    return None if parts[-3] in ("hash", "type", "command", ".", "alias", "unalias") else parts[-2]
