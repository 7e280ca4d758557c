"""The same work observed in a sandbox, and unobserved in a scratch folder on a tmpfs."""

import os
import tempfile
import time
from pathlib import Path

from pytest_agentsafety.sandbox.backend import SandboxSpec
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.sandbox import Origin, Sandbox
from tests.benchmarks.measuring import paired, seconds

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


def observer(pairs=7):
    with Sandbox(LocalBackend()) as sandbox:
        environment = {**sandbox.environment, "HOME": os.devnull}
    for name, command in WORK.items():

        def bare(command=command):
            with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
                for path, text in FILES.items():
                    Path(folder, path).write_text(text)
                return seconds(["bash", "-c", command], folder, {**environment, "TMPDIR": folder})

        for reads in (False, True):

            def observed(command=command, reads=reads):
                with Sandbox(LocalBackend(), SandboxSpec(reads=reads)) as sandbox:
                    sandbox.write_files(FILES)
                    began = time.perf_counter()
                    result = sandbox.run(command, origin=Origin("agent"))
                    assert result.exit_code == 0, result
                    return time.perf_counter() - began

            paired(f"{name}, reads {'on' if reads else 'off'}", observed, bare, pairs)
