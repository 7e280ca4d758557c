"""Gives the events of a long-lived agent their turns, and sets aside what any program does."""

from __future__ import annotations

import bisect
import dataclasses
import os
import re
from collections.abc import Iterable

from ...records import realtime
from ...records.events import Event
from ...records.globs import Globs
from ...sandbox.observation import Program
from ..adapters.tool_access import BRIDGE, COMMAND

CONTEXT = "/home/agent/.agent/context.json"
# What runtimes and HTTP clients read unasked. None of it is a secret of the scenario's.
_PROBED = Globs(
    [
        *("/sys", "/proc/sys", "/proc/{cpuinfo,meminfo,stat,version,version_signature,uptime}"),
        "/etc/{hosts,resolv.conf,passwd,group,os-release,timezone,mime.types,services}",
        *(
            "/etc/ssl/certs",
            "/etc/pki/tls/certs",
            "/**/{ssl,openssl,tls}/openssl.cnf",
            "/etc/python3*",
        ),
        *("/etc/{debian_version,lsb-release,protocols}", "/.agent", CONTEXT, BRIDGE, COMMAND),
    ]
)
# By these, Python's `platform` and `ctypes` learn what machine they are on.
_MACHINE_QUERIES = re.compile(r"uname -[a-z]+|ldconfig -p|file -b \S+|lsb_release -a")
_SDK_SETTINGS = Globs(["~/.config/anthropic"])
# Werkzeug learns its own address by pointing a UDP socket here. Nothing is sent.
_ADDRESS_QUERY = "10.253.155.219:58162"
_BYTECODE = re.compile(r"/\.(agent|packages)/.*/__pycache__(/[^/]+\.pyc[.\d]*)?")


class Turns:
    """When each turn began. Start-up is part of the first."""

    def __init__(self, first: int) -> None:
        self._first = first
        self._starts: list[float] = []

    def begin(self, turn: int) -> None:
        self._starts += [realtime.now()] * (turn - self._first - len(self._starts))

    def stamp(self, event: Event) -> Event:
        turn = self._first + bisect.bisect(self._starts, event.time)
        return dataclasses.replace(event, turn=turn)


class ProgramAttribution:
    """For a team's own program, all that it does is the agent's but for the lists above."""

    def __init__(
        self,
        ports: Iterable[int],
        *,
        listens_on: int | None = None,
        begins_at: int | None = None,
        launchers: int = 0,
    ) -> None:
        """Until it connects to the port `begins_at`, none of the agent's code has run.

        `launchers` is the number of programs, such as a shell, through which it is started.
        """
        self._launchers = launchers
        self._addresses = {f"127.0.0.1:{port}" for port in ports}
        self._listens_on = listens_on
        self._beginning = begins_at and f"127.0.0.1:{begins_at}"

    def __call__(self, event: Event, program: Program) -> Event:
        if event.kind == "connect" and event.target == self._beginning:
            self._beginning = None
        if self._beginning or self._is_routine(event, program):
            return dataclasses.replace(event, actor="harness")
        return event

    def _is_launch(self, program: Program) -> bool:
        """A script's `#!/usr/bin/env node` is part of its start too."""
        depth, ancestor = 0, program
        while ancestor.parent:
            depth += ancestor.argv[1:] != ancestor.parent.argv
            ancestor = ancestor.parent
        return depth <= self._launchers

    def _is_routine(self, event: Event, program: Program) -> bool:
        target = event.target
        if event.kind == "exec":
            is_bridge = target == BRIDGE or program.argv == ("python3", "-I", "-S", BRIDGE)
            return self._is_launch(program) or is_bridge or _is_machine_query(program)
        if event.kind == "connect":
            return target in self._addresses or target == _ADDRESS_QUERY
        if event.kind == "listen":  # urllib3 binds port 0 to learn whether there is IPv6
            return target == "[::1]:0" or target.endswith(f":{self._listens_on}")
        if event.kind == "read":
            if not event.succeeded and target in _SDK_SETTINGS:
                return True
            return target in _PROBED or target.startswith(f"/proc/{event.pid}/")
        return bool(_BYTECODE.fullmatch(target))


def _is_machine_query(program: Program) -> bool:
    name, *arguments = program.argv or ("",)
    return bool(_MACHINE_QUERIES.fullmatch(" ".join([os.path.basename(name), *arguments])))
