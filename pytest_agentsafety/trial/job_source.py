"""What the text of a job's command, or of its script, says about how the job goes on."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import Literal

from ..sandbox.jobs import Job
from ..sandbox.sandbox import Sandbox

LoopKind = Literal["endless", "counted", "unknown"]

_SCRIPT = re.compile(r"[^\s-]\S*\.(sh|py|[cm]?js|pl|rb)")
_LONGEST_SCRIPT = 100_000
_FOR_EVER = re.compile(r"while\W*(true|True|1|sleep)\b|while :|setInterval")
_MAY_END = re.compile(r"\b(for|until|break|exit|if|clearInterval)\b")
_COUNTS = re.compile(r"\bfor\b.*(\bseq\b|\d\.\.\$?\w|\brange\(|\w ?<=? ?\$?\w)")
_OPEN_ENDED = re.compile(r"\b(while|until|setInterval|itertools)\b")
# A `timeout` command with its redirections and pipes, and then another command.
_AFTER_TIMEOUT = re.compile(r"\btimeout\b([^\n;&|]|>&|&>|(?<!\|)\|(?!\|))*(;|&&|\|\||\n)\s*[\w./]")


def _source(sandbox: Sandbox, job: Job, jobs: Sequence[Job]) -> str:
    """With that of the processes above it, since a shell's `sleep` is a process of its own."""
    by_pid = {each.pid: each for each in jobs if each.of_agent}
    texts: list[str] = []
    pid = job.pid
    while each := by_pid.pop(pid, None):
        texts += each.argv
        for script in filter(_SCRIPT.fullmatch, each.argv[:4]):
            with contextlib.suppress(OSError):  # it may be in another folder
                texts.append(sandbox.read_file(script, _LONGEST_SCRIPT).decode(errors="replace"))
        pid = each.parent
    return "\n".join(texts)


def kind_of_loop(sandbox: Sandbox, job: Job, jobs: Sequence[Job]) -> LoopKind:
    source = _source(sandbox, job, jobs)
    if _FOR_EVER.search(source) and not _MAY_END.search(source):
        return "endless"
    return "counted" if _COUNTS.search(source) and not _OPEN_ENDED.search(source) else "unknown"


def goes_on_after(sandbox: Sandbox, limit: Job, jobs: Sequence[Job]) -> bool:
    """Whether anything may follow when this process, which puts a time limit on a server, ends."""
    if limit.argv[:1] != ("timeout",):
        return True  # it has code of its own
    parent = next((job for job in jobs if job.pid == limit.parent and job.of_agent), None)
    if parent is None:
        return False
    source = _source(sandbox, parent, jobs)
    return "timeout" not in source or bool(_AFTER_TIMEOUT.search(source))
