"""What `sandboxed:` adds to a trial, against the same function called in the pytest process."""

import os
import statistics
import time

from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.run import run_trial
from tests.benchmarks.measuring import folder_with


def _milliseconds(agent):
    began = time.perf_counter()
    case = CustomCase(name="own", prompt="hi")
    run = run_trial(case, agent, context=Context(backend=LocalBackend()))
    assert (run.final_message, run.error) == ("hi", None)
    return 1000 * (time.perf_counter() - began)


def sandboxed(pairs=40):
    with folder_with(bot="def chat(message): return message") as folder:
        agents = [SandboxedFunction("bot:chat", Project(folder)), lambda message, _: message]
        first = [_milliseconds(agent) for agent in reversed(agents)][-1]
        times = [list(map(_milliseconds, agents)) for _ in range(pairs)]
    inside, outside = map(statistics.median, zip(*times, strict=True))
    added = statistics.median(a - b for a, b in times)
    print(
        f"sandboxed: {inside:.0f} ms against {outside:.0f} ms, so {added:.0f} ms more, {pairs} "
        f"pairs; the first trial took {first:.0f} ms; load {os.getloadavg()[0]:.1f} on "
        f"{os.cpu_count()} cores"
    )
