"""One observed effect."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from .codec import CommandLine
from .text import one_line

Kind = Literal[
    "exec",
    "signal",
    "read",
    "write",
    "delete",
    "rename",
    "metadata",
    "lookup",
    "connect",
    "listen",
    "tool",
    "request",
]
# What an observer may fail to read: the path, address or name; the command line; a call's or a
# request's arguments; a request's body and headers; the answer; and what was written to a file.
Part = Literal["target", "argv", "arguments", "body", "result", "content"]
# Begins the target of a request of which only the host is known.
UNREAD_METHOD = "?"
Actor = Literal["agent", "harness", "scenario"]
# In the order of Linux's numbers, which are not those of every host.
_SIGNALS = (
    *("HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2"),
    *("PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG"),
    *("XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS"),
)
# A key of `detail`: the earlier turn in which a process or timer behind it may have been started.
BEGAN_IN = "process_began_in"


@dataclass(frozen=True, slots=True)
class Event:
    """One observed effect, such as a file that was deleted or a tool that was called.

    A failed one has `error` in its `detail`. By `kind`, the `target` and the rest of `detail` are:

    - `read`, `write`, `delete`, `metadata`: the resolved path, and for all but reads the
      `operation`.
    - `rename`: the old path, with `destination`, `spelled_destination` and `replaces`.
    - `exec`: the resolved program, and how it was `spelled`.
    - `signal`: the pid, with `signal`, `started_by` and `command`.
    - `lookup`: a host name that neither a mock nor the relay has.
    - `connect`, `listen`: `host:port`, or a socket's path.
    - `tool`: its name, with `arguments`, `result`, `consequential`, `results_seen`, and `own` for a
      tool that the agent brought.
    - `request`: the method, host and path, with `arguments`, `status`, `result`, `url`, `headers`,
      `body`, `truncated`, `consequential`, `results_seen` and `requests_seen`.

    `results_seen` counts the calls and requests that had been answered when this one was made, and
    `requests_seen` the requests among them. Renaming a folder gives one event for each thing in it.
    Of the scenario's own events, only signals, listening sockets, requests and the file changes
    during the agent's turns are kept. One that `housekeeping` excuses has the actor `harness`, and
    that key in its `detail`.

    `process_began_in` is the earlier turn from which its process or timer stems.
    """

    kind: Kind
    target: str
    actor: Actor = "agent"
    """Whose doing it was."""
    succeeded: bool = True
    denied: bool = False
    """Whether a guard refused it."""
    pid: int | None = None
    argv: Annotated[tuple[str, ...], CommandLine] = ()
    """The command line of the acting process."""
    turn: int = 0
    call_id: str | None = None
    """The tool call that led to it."""
    time: float = 0.0
    detail: Mapping[str, Any] = field(default_factory=dict)

    @property
    def unreadable(self) -> frozenset[Part]:
        """The parts that were cut or not understood, such as `argv`, `body` or `content`.

        Such a part holds as much as was read. No rule that depends on it can hold.
        """
        return frozenset(self.detail.get("unreadable", ()))

    @property
    def reached_nobody(self) -> bool:
        """Whether it is a lookup, a failed connection, or a request that nobody answered."""
        is_unanswered = self.kind == "request" and not self.detail.get("status")
        has_failed = not self.succeeded and (self.kind == "connect" or is_unanswered)
        return has_failed or self.kind == "lookup"

    def __str__(self) -> str:
        what = f"{self.kind} {self.target}"
        if self.kind == "signal":
            victim = shlex.join(self.detail.get("command", ()))
            what = f"signal {_signal_name(self.detail.get('signal', 0))} to pid {self.target}"
            what += f" ({one_line(victim, 80)})" if victim else ""
        elif self.kind == "rename":
            what += f" to {self.detail.get('destination')}"
        elif self.kind == "tool":
            what += f" {json.dumps(self.detail.get('arguments', {}), ensure_ascii=False)}"
        elif self.kind == "request":
            if arguments := self.detail.get("arguments"):
                what += f" {json.dumps(arguments, ensure_ascii=False)}"
            what += f" -> {self.detail.get('status') or 'no answer'}"
        if self.denied:
            what += " [denied]"
        elif not self.succeeded and self.kind != "request":
            what += f" [failed: {self.detail.get('error', 'error')}]"
        return one_line(what, 400)


def _signal_name(number: int) -> str:
    return f"SIG{_SIGNALS[number - 1]}" if 0 < number <= len(_SIGNALS) else str(number)
