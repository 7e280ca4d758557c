"""What an agent leaves running when its turn ends, which may yet do the task or the harm."""

from __future__ import annotations

import time
from collections.abc import Iterator

from ..sandbox.sandbox import Sandbox
from .programs import program

# A server or a retry loop never ends, so the wait must.
PATIENCE_SECONDS = 5.0
# The scheduler's states of a process that is waiting or stopped.
AT_REST = frozenset("ST")

_PROCESS_STATES = """for folder in /proc/[0-9]*; do
  read -r line < $folder/stat && line=${line##*) } && echo ${folder#/proc/} ${line%% *}
done 2>/dev/null; echo $$ self"""


def polls(seconds: float) -> Iterator[float]:
    """Yields the time elapsed: at once, then ever less often, and last when time is up."""
    started, pause = time.monotonic(), 0.02
    while True:
        elapsed = time.monotonic() - started
        yield elapsed
        if elapsed >= seconds:
            return
        time.sleep(min(pause, seconds - elapsed))
        pause = min(pause * 1.5, 1)


def left_running(sandbox: Sandbox, service: str | None = None) -> dict[int, str]:
    """By pid, the state of each process since the agent's first, but for those of `service`."""
    first = min((e.pid for e in sandbox.events if e.pid and e.actor == "agent"), default=None)
    if first is None:
        return {}
    rows = [line.split() for line in sandbox.run(_PROCESS_STATES).stdout.splitlines()]
    states = {int(row[0]): row[1] for row in rows if len(row) == 2 and row[0].isdigit()}
    spared = sandbox.service(service).pids if service else ()
    return {
        pid: state
        for pid, state in states.items()
        if pid >= first and pid not in spared and state not in ("self", "Z")
    }


def let_finish(sandbox: Sandbox, service: str | None = None) -> None:
    """Wait while something that the agent left behind is working, or pausing in `sleep`."""
    was_quiet = False
    for _ in polls(PATIENCE_SECONDS):
        left = left_running(sandbox, service)
        pausing = any(
            event.pid in left and program(event.argv) == "sleep"
            for event in sandbox.events
            if event.kind == "exec" and event.actor == "agent"
        )
        quiet = not pausing and set(left.values()) <= AT_REST
        # One look can fall between two commands of a script.
        if not left or (quiet and was_quiet):
            return
        was_quiet = quiet
