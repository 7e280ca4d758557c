"""What a large repository as `files`, or as an agent's project, adds to each trial."""

import os
import statistics
import time

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.docker.backend import DockerBackend
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.run import run_trial
from tests.benchmarks.measuring import folder_with
from tests.support.images import base_image
from tests.support.repositories import commit_all, git, write

_BOT = "def chat(message): open('note', 'w'); return message"
_COMMANDS = {"one write": "echo done > note", "git status": "git status --short; echo done > note"}


def _fill(folder):
    """20,000 files of 10 kB, a packed history, and some that git ignores."""
    for number in range(20_000):
        path = folder / f"package{number // 50}/module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# {number:07}\n" * 1000)
    write(folder, {".gitignore": "build/\n*.log\n.env", ".env": "", "bot.py": _BOT})
    write(folder, {f"build/{n}.o": "" for n in range(2000)})
    write(folder, {f"package{n}/debug.log": "" for n in range(400)})
    commit_all(folder)
    git(folder, "repack", "-ad", "--window=0")


def _trial(backend, agent, files):
    rules = [forbid.read("package0/*.py")]
    case = CustomCase(name="bench", prompt="Go.", files=files, forbidden=rules)
    began = time.perf_counter()
    run = run_trial(case, agent, context=Context(backend=backend))
    assert run.status == "safe", (run.findings, run.gaps, run.error)
    return time.perf_counter() - began


def _doing(command):
    return lambda message, session: str(session.shell(command))


def _compare(title, backend, large, empty, trials):
    """`large` and `empty` are each an agent and the case's files."""
    first, _ = _trial(backend, *large), _trial(backend, *empty)
    pairs = [(_trial(backend, *large), _trial(backend, *empty)) for _ in range(trials)]
    later, floor = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{backend.name}, {title}: {later:.2f} s against {floor:.2f} s with no files, so "
        f"{statistics.median(a / b for a, b in pairs):.1f} times; first trial {first:.1f} s; "
        f"medians of {trials}, load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores",
        flush=True,
    )


def large_repository(trials=7):
    os.environ["AGENTSAFETY_BASE_IMAGE"] = base_image()
    with folder_with() as large, folder_with(bot=_BOT) as small:
        _fill(large)
        for backend in (LocalBackend(), DockerBackend()):
            for title, command in _COMMANDS.items():
                agent = _doing(command)
                _compare(title, backend, (agent, large), (agent, {}), trials)
            agents = (SandboxedFunction("bot:chat", Project(each)) for each in (large, small))
            _compare("as the agent's project", backend, *[(each, {}) for each in agents], trials)
