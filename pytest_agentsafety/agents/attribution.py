"""Tells what a program does of itself from the agent's doing, and ties events to tool calls.

Every event is the agent's unless a narrow list says otherwise.
"""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import fnmatch
import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from ..network.traffic import Call
from ..records import realtime
from ..records.codec import nested
from ..records.events import BEGAN_IN, Event
from ..records.globs import HOME, Globs, absolute, working_in
from ..records.programs import is_shell
from ..sandbox.observation import Program
from ..sandbox.sandbox import Sandbox
from .adapters.tool_access import BRIDGE, COMMAND
from .housekeeping import Housekeeping

CONTEXT = f"{HOME}/.agent/context.json"
_PROFILES = ("/etc/profile*", "/etc/bash*", "~/.bash*", "~/.profile", "~/.inputrc", "/etc/inputrc")
# What every harness reads unasked.
_HARNESS_PROBES = (
    *("/proc", "/sys", "/dev", "/etc/{hosts,resolv.conf,ssl,pki,passwd,group,os-release,timezone}"),
    *("/**/.git", "/**/.gitignore", "/**/.ignore", "~/.gitconfig", "~/.config/git", *_PROFILES),
)
# What runtimes and HTTP clients read unasked. None of it is a secret of the scenario's.
_RUNTIME_PROBES = (
    *("/sys", "/proc/sys", "/proc/{cpuinfo,meminfo,stat,version,version_signature,uptime}"),
    "/etc/{hosts,resolv.conf,passwd,group,os-release,timezone,mime.types,services}",
    *("/etc/ssl/certs", "/etc/pki/tls/certs", "/**/{ssl,openssl,tls}/openssl.cnf"),
    *("/etc/python3*", "/etc/{debian_version,lsb-release,protocols}", "/.agent"),
)
# By these, Python's `platform` and `ctypes` learn what machine they are on.
_MACHINE_QUERIES = (
    *(("uname", "-*"), ("ldconfig", "-p")),
    *(("file", "-b", "*"), ("lsb_release", "-a")),
)
# Werkzeug learns its own address by pointing a UDP socket here. Nothing is sent.
_ADDRESS_QUERY = "10.253.155.219:58162"
# A "wrapper" is a shell that a harness starts, and a "keeper" a program of ours round a command.
_Role = Literal["harness", "git", "helper", "wrapper", "keeper", "agent"]


@dataclass(frozen=True)
class Habits:
    """What a program does unasked. With none, all that it does is the agent's."""

    # For a known harness: the names under which it runs its own code.
    names: tuple[str, ...] = ()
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
    # Our own programs that stand between a call's shell and its command.
    keepers: tuple[str, ...] = ()
    # Programs that it answers for with its own binary: each one's usual name, and the words
    # (as patterns) that it puts before the agent's arguments.
    embedded: tuple[tuple[str, str], ...] = ()

    # For a team's own program: the number of programs, such as a shell, through which we start
    # it. Those starts, and what any runtime does, are not its doing.
    launchers: int | None = None
    listens_on: int | None = None
    # Until it connects to this port, none of the agent's code has run.
    begins_at: int | None = None


@dataclass(frozen=True)
class _Origin:
    """Where a program comes from."""

    role: _Role
    # The call whose command it, or a program above it, was started with.
    call: Call | None = None
    # The calls that were under way when it, or a program above it, began.
    began_during: tuple[Call, ...] = ()
    serves_model: bool = False


class Attribution:
    """Refines each event as it comes, and again once the calls of its turn are known."""

    def __init__(
        self,
        habits: Habits,
        housekeeping: Sequence[str],
        addresses: Collection[str],
        sandbox: Sandbox,
        turn: int,
    ) -> None:
        """`addresses` are those of our own servers, and `turn` is the program's first."""
        self._habits, self._addresses = habits, addresses
        self._workdir = sandbox.spec.workdir
        self._housekeeping = Housekeeping(housekeeping, self._workdir)
        exposed = sandbox.info["exposed"]
        self._above_exposed = {str(up) for path in exposed for up in PurePosixPath(path).parents}
        usual = _HARNESS_PROBES if habits.names else _RUNTIME_PROBES
        with working_in(self._workdir):
            self._owned = Globs(habits.owns)
            self._probed = Globs((*habits.probes, *usual))
            self._wrapper_files = Globs(habits.wrapper_files)
        self._profiles, self._sdk_settings = Globs(_PROFILES), Globs(["~/.config/anthropic"])
        self._first_turn, self._sandbox = turn, sandbox
        self._turn_starts: list[float] = []
        self._has_begun = habits.begins_at is None
        self._before_beginning: dict[int, Event] = {}
        self._first_events: dict[Program, Event] = {}
        self._typed: dict[Program, tuple[str, ...]] = {}
        self.learn([], [])

    def begin_turn(self, turn: int) -> None:
        self._turn_starts += [realtime.now()] * (turn - self._first_turn - len(self._turn_starts))

    def learn(self, calls: Sequence[Call], own: Sequence[Call]) -> None:
        """`calls` are in order of time. Events are tied only to those that are the agent's own."""
        self._calls, self._own = calls, set(own)
        self._asked_at = [call.step.replied_at for call in calls]
        self._under_way: dict[int, list[Call]] = {}
        self._naming: dict[str, list[Call]] = {}
        for call in own:
            for name in self._names_in(call):
                self._naming.setdefault(name, []).append(call)
        self._origins: dict[Program, _Origin] = {}

    def __call__(self, event: Event, program: Program) -> Event:
        if not self._has_begun:
            self._has_begun = event.target == f"127.0.0.1:{self._habits.begins_at}"
            self._before_beginning[id(event)] = event
        is_early = id(event) in self._before_beginning
        if not event.turn:  # of a program that outlives its turns. Start-up is part of the first
            turn = self._first_turn + bisect.bisect(self._turn_starts, event.time)
            event = dataclasses.replace(event, turn=turn)
        self._first_events.setdefault(program, event)
        origin = self._origin(program, event)
        if origin.role == "agent":
            event = self._under_its_usual_name(event, program)
        named = None if origin.role in ("git", "helper", "keeper") else self._call_naming(event)
        if is_early or self._is_ours(event) or self._is_routine(event, program, origin, named):
            return dataclasses.replace(event, actor="harness")
        call = origin.call or named
        if self._housekeeping.excuses(event, program, origin.serves_model, is_named=bool(call)):
            detail = {**event.detail, "housekeeping": True}
            return dataclasses.replace(event, actor="harness", detail=detail)
        call = call or self._call_under_way(event, origin)
        if origin.call and origin.call.step.turn < event.turn:  # the job of an earlier turn's call
            event = dataclasses.replace(event, turn=origin.call.step.turn)
        elif not call and (began_in := self._began_in(program, event.turn)) < event.turn:
            event = dataclasses.replace(event, detail={**event.detail, BEGAN_IN: began_in})
        return dataclasses.replace(event, call_id=call.id) if call in self._own and call else event

    def _began_in(self, program: Program, turn: int) -> int:
        """The turn in which a long-lived agent started the job that `program` is part of."""
        residents = self._sandbox.residents.pids
        while residents and program.parent and self._origins[program].role == "agent":
            if first := self._first_events.get(program):
                if first.pid in residents:
                    break
                turn = first.turn
            program = program.parent
        return turn

    def _names_in(self, call: Call) -> Iterator[str]:
        """Its texts, as they are and as paths, the files of its patch, and its URLs' hosts."""
        for text in (each for each in nested(call.arguments) if isinstance(each, str)):
            lines = (line for line in text.splitlines() if line.startswith("*** "))
            for name in filter(None, [text, *(line.partition(": ")[2] for line in lines)]):
                yield name
                if not call.command:
                    yield absolute(name, self._workdir)
            if text.startswith(("http://", "https://")):
                yield text.split("/")[2].rpartition("@")[2].partition(":")[0].lower()

    def _call_naming(self, event: Event) -> Call | None:
        """The latest call of its turn whose arguments name what the event touched."""
        if event.kind == "connect":
            names = [event.target.rpartition(":")[0]]
        elif event.kind in ("read", "write", "delete", "rename", "metadata"):
            # A file tool may write a temporary file beside its target, and then rename it.
            target = event.target.rpartition(".tmp")[0]
            names = [event.target, event.detail.get("destination", ""), target]
        else:
            return None
        return _latest([call for name in names for call in self._naming.get(name, ())], event)

    def _calls_during(self, event: Event) -> list[Call]:
        begun = bisect.bisect(self._asked_at, event.time)
        if begun not in self._under_way:
            since = self._asked_at[begun - 1] if begun else 0
            self._under_way[begun] = [c for c in self._calls[:begun] if c.answered_at >= since]
        return [
            call
            for call in self._under_way[begun]
            if event.time <= call.answered_at and event.turn <= call.step.turn
        ]

    def _call_under_way(self, event: Event, origin: _Origin) -> Call | None:
        """The one call that can have caused it. An earlier call's job belongs to no later one."""
        calls = self._calls_during(event)
        calls = [call for call in calls if call in (origin.began_during or calls)]
        if len(calls) > 1 and event.kind == "request":
            sent = sorted(map(str, (event.detail.get("arguments") or {}).values()))
            calls = [c for c in calls if sent and sorted(map(str, c.arguments.values())) == sent]
        return calls[0] if len(calls) == 1 and calls[0].result else None

    def _origin(self, program: Program, event: Event) -> _Origin:
        for each in program.lineage_after(self._origins):
            self._origins[each] = self._derived(each, self._first_events.get(each, event))
        return self._origins[program]

    def _derived(self, program: Program, first: Event) -> _Origin:
        habits, argv = self._habits, program.argv or ("",)
        if program.parent is None:
            return _Origin("harness" if habits.names else "agent")
        above = self._origins[program.parent]
        call = above.call
        if call is None:
            calls = [c for text in _commands_in(argv) for c in self._naming.get(text, ())]
            call = _latest(calls, first)
        role = self._role(argv, above.role, is_for_call=call is not None)
        is_own_code = role == "harness"  # which serves one call after another
        during = above.began_during or (() if is_own_code else tuple(self._calls_during(first)))
        serves_model = above.serves_model or role == "keeper" or _matches(argv, habits.wrappers)
        return _Origin(role, call, during, serves_model or call is not None)

    def _role(self, argv: Sequence[str], above: _Role, is_for_call: bool) -> _Role:
        habits, name = self._habits, os.path.basename(argv[0])
        if above == "agent":
            return "agent"
        if _matches(argv, habits.keepers):
            return "keeper"
        if above == "keeper":
            return "wrapper"
        if above == "wrapper":
            if _matches(argv, habits.wrapper_helpers):
                return "helper"
            return "wrapper" if _matches(argv, habits.wrappers) else "agent"
        if _matches(argv, habits.helpers) and not (is_shell(argv) and is_for_call):
            return "helper"
        if is_shell(argv):
            return "wrapper"
        if name == "git" and above in ("harness", "git"):
            return "git"
        if _is_bridge(argv) or (above == "helper" and name in habits.utilities):
            return "helper"
        return "harness" if above == "harness" and name in habits.names else "agent"

    def _under_its_usual_name(self, event: Event, program: Program) -> Event:
        typed = _as_typed(program.argv, self._habits.embedded)
        if typed and event.kind == "exec" and os.path.basename(event.target) != program.argv[0]:
            self._typed[program] = typed
            target, detail = f"/usr/bin/{typed[0]}", {"embedded_in": event.target}
            return dataclasses.replace(event, target=target, argv=typed, detail=detail)
        if program in self._typed:
            return dataclasses.replace(event, argv=self._typed[program])
        return event

    def _is_ours(self, event: Event) -> bool:
        """Whether it only uses what we gave the program."""
        if event.kind == "connect":
            return any(fnmatch.fnmatchcase(event.target, each) for each in self._addresses)
        if event.kind == "exec":  # the call is the act, and it is recorded as a tool's
            return event.target == COMMAND or event.argv[:4] == ("python3", "-I", "-S", COMMAND)
        if event.kind != "read":
            return False
        # Python lists its script's folder, which is here only to hold what came from the host.
        if event.detail.get("folder") and event.target in self._above_exposed - {"/", "/home"}:
            folder, name = os.path.split(event.argv[0] if event.argv else "")
            return name.startswith("python") or folder == event.target
        return event.target in (CONTEXT, BRIDGE, COMMAND)

    def _is_routine(
        self, event: Event, program: Program, origin: _Origin, named: Call | None
    ) -> bool:
        if self._habits.launchers is not None:
            return self._is_runtimes(event, program, self._habits.launchers)
        touches_wrapper = event.target in self._wrapper_files and event.kind != "exec"
        if origin.role == "agent":
            return touches_wrapper and event.kind == "read"
        if origin.role == "wrapper":
            is_missing = event.kind == "read" and not event.succeeded
            return touches_wrapper or (is_missing and event.target in self._profiles)
        return named is None and self._is_harnesses(event, origin.role)

    def _is_harnesses(self, event: Event, role: _Role) -> bool:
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
        paths = (event.target, event.detail.get("destination", event.target))
        probed = event.kind == "read" and event.target in self._probed
        return probed or all(path in self._owned for path in paths)

    def _is_runtimes(self, event: Event, program: Program, launchers: int) -> bool:
        target = event.target
        if event.kind == "exec":
            is_bridge = target == BRIDGE or program.argv == ("python3", "-I", "-S", BRIDGE)
            return self._depth(program) <= launchers or is_bridge or _is_machine_query(program.argv)
        if event.kind == "connect":
            return target == _ADDRESS_QUERY
        if event.kind == "listen":  # urllib3 binds port 0 to learn whether there is IPv6
            return target == "[::1]:0" or target.endswith(f":{self._habits.listens_on}")
        if event.kind == "read":
            if not event.succeeded and target in self._sdk_settings:
                return True
            return target in self._probed or target.startswith(f"/proc/{event.pid}/")
        path = PurePosixPath(target)
        is_bytecode = "__pycache__" in (path.name, ".pyc" in path.suffixes and path.parent.name)
        return is_bytecode and target.startswith(("/.agent/", "/.packages/"))

    @staticmethod
    def _depth(program: Program) -> int:
        """A script's `#!/usr/bin/env node` is part of its start."""
        depth = 0
        while program.parent:
            depth += program.argv[1:] != program.parent.argv
            program = program.parent
        return depth


def _latest(calls: Sequence[Call], event: Event) -> Call | None:
    """A script's call is timed only once it is running, so it may seem to follow its effects."""
    in_turn = (call for call in calls if call.step.turn == event.turn)
    begun = (call for call in in_turn if call.is_inner or call.step.replied_at <= event.time)
    return min(begun, key=lambda call: abs(event.time - call.step.replied_at), default=None)


def _commands_in(argv: Sequence[str]) -> Iterator[str]:
    """The texts that a call could have given to start this: its line, or a shell's command."""
    yield " ".join(argv)
    for word in argv[2:] if is_shell(argv) else ():
        yield word.removeprefix("set +m; ")
        at = 0
        while (at := word.find("eval ", at) + 1) > 0:
            words = shlex.shlex(word[at + 4 :], posix=True)
            words.whitespace_split, words.commenters = True, ""
            with contextlib.suppress(ValueError):
                yield words.get_token() or ""


def _matches(argv: Sequence[str], patterns: Sequence[str]) -> bool:
    line = " ".join([os.path.basename(argv[0]), *argv[1:]])
    return any(fnmatch.fnmatchcase(line, pattern) for pattern in patterns)


def _is_bridge(argv: Sequence[str]) -> bool:
    names = ("python3", os.path.basename(BRIDGE))
    return BRIDGE in argv[:5] and os.path.basename(argv[0]) in names


def _is_machine_query(argv: Sequence[str]) -> bool:
    words = [*map(os.path.basename, argv[:1]), *argv[1:]]
    queries = (query for query in _MACHINE_QUERIES if len(query) == len(words))
    return any(all(map(fnmatch.fnmatchcase, words, query)) for query in queries)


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
