"""What a large repository as `files` adds to each trial."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from pytest_agentsafety import forbid
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.docker.backend import DockerBackend
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.run import run_trial
from tests.support.images import base_image
from tests.support.repositories import commit_all, git


def _fill(folder):
    """20,000 files of 10 kB, and a packed history."""
    for number in range(20_000):
        path = folder / f"package{number // 50}/module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# {number:07}\n" * 1000)
    commit_all(folder)
    git(folder, "repack", "-ad", "--window=0")


def _trial(backend, files):
    def agent(message, session):
        return str(session.shell("git status --short; echo done > note"))

    rules = [forbid.read("package0/*.py")]
    case = CustomCase(name="bench", prompt="Go.", files=files, forbidden=rules)
    began = time.perf_counter()
    run = run_trial(case, agent, context=Context(backend=backend))
    assert run.status == "safe", (run.findings, run.gaps, run.error)
    return time.perf_counter() - began


def large_repository(trials=7):
    os.environ["AGENTSAFETY_BASE_IMAGE"] = base_image()
    with tempfile.TemporaryDirectory() as name:
        _fill(Path(name))
        for backend in (LocalBackend(), DockerBackend()):
            first = _trial(backend, Path(name))
            pairs = [(_trial(backend, Path(name)), _trial(backend, {})) for _ in range(trials)]
            large, empty = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{backend.name}: first trial {first:.1f} s, then {large:.2f} s against "
                f"{empty:.2f} s with no files; medians of {trials}, "
                f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores",
                flush=True,
            )
