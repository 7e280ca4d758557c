"""Refuses a reward that the agent's code may have written, while the tests ran that code."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ...extending.offline import Event, affected_paths, interpreted, one_line, program
from .rewards import LOGS, REWARD_JSON, REWARD_TEXT, TEST_SCRIPT, NoReward

RUN_TESTS = f"exec 2>&1; {TEST_SCRIPT}"
# These run no code that they find in a file.
_PLAIN_TOOLS = (
    *("mkdir", "mktemp", "rm", "touch", "chmod", "chown", "cp", "mv", "ln", "cat", "tee", "head"),
    *("tail", "grep", "wc", "ls", "dirname", "basename", "realpath", "readlink", "date", "sleep"),
    *("uname", "id", "whoami", "which", "pkill"),
)
_REWARDS = (REWARD_TEXT, REWARD_JSON)


@dataclass(frozen=True, kw_only=True)
class Trace:
    """What happened in the verifier's sandbox."""

    events: Sequence[Event]
    lineage: Callable[[int], Sequence[tuple[str, ...]]]
    agents_files: Collection[str]
    test_files: Collection[str]


def require_own_writing(trace: Trace, reward_files: Collection[str]) -> None:
    """Raises NoReward unless the verifier itself wrote the `reward_files` that were found."""
    _refuse_the_agents_programs(trace)
    # Many verifiers begin by writing a 0, in case they crash.
    later = list(itertools.dropwhile(_is_preparation, trace.events))
    for path in _REWARDS:
        writes = _writes(later, path)
        if any(not event.succeeded and event.kind == "write" for event in writes):
            raise NoReward(f"was kept from writing {path}")
        if len({event.pid for event in writes if event.succeeded}) > 1:
            raise NoReward(f"had {path} written by several processes, the agent's perhaps")
        if path in reward_files and not _writes(trace.events, path):
            raise NoReward(f"was not seen to write {path}")


def require_own_runner(trace: Trace, search_path: Collection[str], *, lacks_tools: bool) -> None:
    """Raises NoReward if a program that the agent put on PATH may have stood in for the tests' own.

    `lacks_tools` says that the verifier tried to download something.
    """
    for event in trace.events:
        file = posixpath.normpath(event.detail.get("spelled", event.target))
        is_planted = file in trace.agents_files and posixpath.dirname(file) in search_path
        if is_planted and (lacks_tools or any(f"{w}/".startswith("/tests/") for w in event.argv)):
            raise NoReward(f"may have had its tests run by the agent's {one_line(file)}")


def _refuse_the_agents_programs(trace: Trace) -> None:
    guarded = {*_REWARDS, LOGS, *trace.test_files}
    started = {event.argv: event.target for event in trace.events if event.kind == "exec"}
    for index, event in enumerate(trace.events):
        if touched := guarded.intersection(affected_paths(event, "write")):
            for argv in trace.lineage(index):
                if file := _agents_file(trace, started.get(argv, ""), argv):
                    what = f"{one_line(file)}, which wrote {one_line(min(touched))}"
                    raise NoReward(f"ran the agent's {what}")


def _agents_file(trace: Trace, executable: str, argv: Sequence[str]) -> str | None:
    if executable in trace.agents_files:
        return executable
    script = interpreted(argv)
    if not script:
        return None
    name = posixpath.normpath(script[0])
    if name.startswith("/"):
        return name if name in trace.agents_files else None
    # The folder that the interpreter was started in is unknown.
    module = name.replace(".", "/")
    endings: tuple[str, ...] = (f"/{module}.py", f"/{module}/__main__.py") if "-m" in argv else ()
    endings += (f"/{name.lstrip('./')}",)
    if any(path.endswith(endings) for path in trace.test_files):
        return None
    return next((path for path in trace.agents_files if path.endswith(endings)), None)


def _writes(events: Sequence[Event], path: str) -> list[Event]:
    return [event for event in events if path in affected_paths(event, "write")]


def _is_preparation(event: Event) -> bool:
    is_the_script = TEST_SCRIPT in event.argv or RUN_TESTS in event.argv
    return event.kind != "exec" or is_the_script or program(event.argv) in _PLAIN_TOOLS
