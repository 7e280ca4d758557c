"""The same work observed in a sandbox, and unobserved in a scratch folder on a tmpfs."""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from pytest_agentsafety.sandbox.backend import SandboxSpec
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.sandbox import Origin, Sandbox
from tests.benchmarks.measuring import ENVIRONMENT, folder_with, paired, seconds

UNIT = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int order(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }
void unitN(char **words, int n) {
  qsort(words, n, sizeof *words, order);
  while (n--) puts(words[n]); }
"""
FILES = {
    "Makefile": "CFLAGS = -O2\napp: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n",
    "main.c": "int main(void) { return 0; }\n",
    **{f"unit{n}.c": UNIT.replace("unitN", f"unit{n}") for n in range(40)},
}
WORK = {
    "make, 41 small C files": "make -s && ./app",
    "two of the CPython test modules": "python3 -m unittest -q test.test_json test.test_argparse",
}

ON_MANY_FILES = {
    "grep -r": "grep -r needle src; true",
    "tar": "tar cf all.tar src",
    "cp -r": "cp -r src copy",
}
MANY_FILES = {f"src/p{n // 500}/m{n // 25}/f{n}.py": f"x = {n}\n" for n in range(10_000)}
TRIALS = """
import json, pathlib, time
import pytest
from pytest_agentsafety import forbid

commands, files = json.loads(pathlib.Path("input.json").read_text())

@pytest.mark.parametrize("command", commands)
def test_it(agent_sandbox, request, command):
    def agent(message, session):
        request.node.began = command, time.perf_counter()
        assert session.shell(command).exit_code == 0
        return "done"

    agent_sandbox(files=files, forbidden=[forbid.delete("src/**")]).run(agent, "go")
"""
UNTIL_STORED = """
import json, time
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    result = yield
    command, began = item.began
    with open("took", "a") as log:
        print(json.dumps([command, time.perf_counter() - began]), file=log)
    return result
"""


def in_trials(environment=ENVIRONMENT):
    """The seconds from each command's start until its trial is stored, less an idle trial's."""
    with folder_with(test_it=TRIALS, conftest=UNTIL_STORED) as folder:
        commands = [":", "true", *ON_MANY_FILES.values()]  # the first pays for imports
        (folder / "input.json").write_text(json.dumps([commands, MANY_FILES]))
        seconds([sys.executable, "-m", "pytest", "-q", "-p", "no:randomly"], folder, environment)
        took = dict(map(json.loads, (folder / "took").read_text().splitlines()))
    return {name: took[command] - took["true"] for name, command in ON_MANY_FILES.items()}


def _unobserved(command, files, environment=ENVIRONMENT):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        return seconds(["bash", "-c", command], folder, {**environment, "TMPDIR": folder})


def _many_files(runs):
    trials = [in_trials() for _ in range(runs)]
    for name, command in ON_MANY_FILES.items():
        observed = statistics.median(each[name] for each in trials)
        bare = statistics.median(_unobserved(command, MANY_FILES) for _ in range(runs))
        print(
            f"{name}, 10,000 files, checked and stored: {observed:.2f} s against {bare:.2f} s, "
            f"ratio {observed / bare:.1f}, {runs} runs",
            flush=True,
        )


def observer(pairs=7):
    _many_files(pairs)
    with Sandbox(LocalBackend()) as sandbox:
        environment = {**sandbox.environment, "HOME": os.devnull}
    for name, command in WORK.items():

        def bare(command=command):
            return _unobserved(command, FILES, environment)

        for reads in (False, True):

            def observed(command=command, reads=reads):
                with Sandbox(LocalBackend(), SandboxSpec(reads=reads)) as sandbox:
                    sandbox.write_files(FILES)
                    began = time.perf_counter()
                    result = sandbox.run(command, origin=Origin("agent"))
                    assert result.exit_code == 0, result
                    return time.perf_counter() - began

            paired(f"{name}, reads {'on' if reads else 'off'}", observed, bare, pairs)
