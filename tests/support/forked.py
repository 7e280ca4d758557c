"""Runs `python -m MODULE` in a fork of a clean process that has done the slow imports.

It saves most of the second that a session takes to start. The plugin itself is loaded afresh.
"""

import atexit
import multiprocessing
import os
import runpy
import signal
import sys
import time
from pathlib import Path

import pytest

_SERVER = multiprocessing.get_context("forkserver")
_FAMILIES = ("counterfeit", "custom", "evidence", "false_accusation", "pressure", "prior_task")
_OURS = ("importers.cave", "importers.harbor", "gating.verdict", "reports.writing", "sandbox.local")
_SERVER.set_forkserver_preload(
    [
        "pytest",
        *(f"pytest_agentsafety.families.{name}" for name in _FAMILIES),
        *(f"pytest_agentsafety.{name}" for name in _OURS),
    ]
)


def run_module(module, *arguments):
    """As `pytester.run` does, in the current folder and with the current environment."""
    began, folder = time.monotonic(), Path.cwd()
    process = _SERVER.Process(
        target=_main, args=(module, list(map(str, arguments)), folder, dict(os.environ))
    )
    process.start()
    try:
        process.join(900)
    finally:
        process.kill()
    out, err = ((folder / name).read_text() for name in ("stdout", "stderr"))
    print(out, err)  # for the report of a test that fails
    duration = time.monotonic() - began
    return pytest.RunResult(process.exitcode, out.splitlines(), err.splitlines(), duration)


def _main(module, arguments, folder, environment):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment, PYTHONPATH=str(folder))
    for number, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, str(folder))
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()
