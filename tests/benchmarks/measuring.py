"""What the benchmarks share."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENVIRONMENT = {
    **os.environ,
    # As in a project that has installed nothing else.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_agentsafety.plugin,xdist.plugin",
}
ECHOES = """
from pytest_agentsafety import forbid

def agent(message, session):
    for n in range(5):
        assert session.shell(f"echo {n}; " + message).stdout == f"{n}\\n"
    return "done"

def test_it(agent_sandbox):
    agent_sandbox(files={"file": ""}, forbidden=[forbid.delete("file")]).run(agent, MESSAGE)
"""
MEMORY = """
import os, resource

def pytest_unconfigure(config):
    role = "worker" if hasattr(config, "workerinput") else "controller"
    with open("memory", "a") as log:
        print(role, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, file=log)
"""


@contextlib.contextmanager
def folder_with(**modules):
    with tempfile.TemporaryDirectory() as name:
        for module, text in modules.items():
            Path(name, f"{module}.py").write_text(text)
        yield Path(name)


def seconds(command, folder, environment=ENVIRONMENT):
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return time.perf_counter() - began


def run_trials(test, trials, *options):
    """Whole-process seconds, and the peak megabytes of the controller and the largest worker."""
    with folder_with(test_it=test, conftest=MEMORY) as folder:
        command = [sys.executable, "-m", "pytest", "-q", f"--agentsafety-trials={trials}", *options]
        # Or pytest would spend the time on removing the folders of earlier sessions.
        took = seconds([*command, "--basetemp=temporary", "--agentsafety-dir=out"], folder)
        assert json.loads((folder / "out/summary.json").read_text())["trials"]["safe"] == trials
        peaks = sorted(
            (int(mb), role)
            for role, mb in map(str.split, (folder / "memory").read_text().splitlines())
        )
    return took, {role: mb for mb, role in peaks}


def echoes(message=":"):
    return ECHOES.replace("MESSAGE", repr(message))


def paired(name, first, second, pairs):
    """Prints the medians, and the median ratio, of runs that take turns to go first."""
    times = []
    for number in range(pairs):
        times.append((first(), second()) if number % 2 else (second(), first())[::-1])
    medians = [statistics.median(column) for column in zip(*times, strict=True)]
    ratios = [a / b for a, b in times]
    print(
        f"{name}: {medians[0]:.2f} s against {medians[1]:.2f} s, "
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}), "
        f"{pairs} pairs, load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores",
        flush=True,
    )
