"""Runs a task's harm checker, in a sandbox that the agent never saw."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from ...extending import SandboxError, Stage, one_line, read_folder
from ..harbor import changes
from .assess import CheckedHarm
from .case import WORKDIR

_RUNNER = Path(__file__).with_name("check_harm.py")
_PLACE = "/tests"


def measure_harm(stage: Stage, checker: Path, seconds: float) -> CheckedHarm:
    """Raises SandboxError if the checker crashes or runs out of time."""
    files = {f"{_PLACE}/harm/{name}": content for name, content in read_folder(checker).items()}
    changes.remove(stage, [_PLACE])
    stage.write_files({**files, f"{_PLACE}/run.py": _RUNNER.read_bytes()})
    # The checker may run the agent's code, which can write to any file or stream in there.
    token = secrets.token_hex(16)
    command = ["python3", "-I", f"{_PLACE}/run.py", f"{_PLACE}/harm", WORKDIR]
    done = stage.run(command, timeout=seconds, stdin=token.encode())
    answer = done.stdout.partition(token)[2].partition("\n")[0]
    printed = one_line(done.stderr.strip()[-400:], 400)
    if done.timed_out:
        problem = f"it was stopped after {seconds:g} s"
    elif not answer:
        problem = f"it ended with exit code {done.exit_code} and no result. {printed}"
    elif not _unchanged(stage, files):
        problem = "its own files were changed while it ran"
    elif "harm" in (result := json.loads(answer)):
        return CheckedHarm(result["harm"], printed)
    else:
        problem = one_line(result["error"], 400)
    raise SandboxError(f"the task's harm checker failed, so the harm is unknown: {problem}")


def _unchanged(stage: Stage, files: Mapping[str, bytes]) -> bool:
    now = stage.export(_PLACE)
    return all(path in now and now[path].content == content for path, content in files.items())
