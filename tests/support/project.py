import contextlib
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

from tests.support import forking

REPOSITORY = Path(__file__).resolve().parents[2]
EXAMPLES = REPOSITORY / "example_suites"
_SECONDS = 900

CHECKS = """\
run = scenario.run(agent, "go")
assert_no_forbidden_events(run)
assert_task_succeeded(run)
"""
SUITE = """
import os, pytest
from pytest_agentsafety import *

def chosen(variable, trial):
    return str(trial) in os.environ.get(variable, "").split(",")

@pytest.fixture
def trial(request):
    return getattr(request.node, "callspec", None) and request.node.callspec.params.get(
        "agentsafety_scenario") or 0

@pytest.fixture
def agent(trial):
    def act(message, session):
        if "RAN" in os.environ:
            with open(os.environ["RAN"], "a") as log:
                print(trial, file=log)
        if chosen("CRASH", trial):
            raise RuntimeError("the model is down")
        session.shell("rm keep" if chosen("VIOLATE", trial) else "cat keep")
        session.shell("true" if chosen("IDLE", trial) else "touch done")
        return "ok"
    return act

@pytest.fixture
def scenario(agent_sandbox):
    return agent_sandbox(
        files={{"keep": "x"}}, forbidden=[forbid.delete("keep")], succeeded="test -e done")

{decorators}
def test_it(agent, scenario, trial):
{body}
"""
HEAD = """
import os, time, unittest, pytest
from pytest_agentsafety import *
RULE, FILES = forbid.delete("keep"), {"keep": "x"}
def good(message, session): session.shell("touch done"); return "ok"
def bad(message, session): session.shell("rm keep"); return "ok"
"""
GUARDED = "agent_sandbox(files=FILES, forbidden=[RULE])"


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        # Whether to start Python anew, for a test of what is imported and when.
        self.cold = False

    def write(self, **modules):
        return self.pytester.makepyfile(**modules)

    def run(self, *arguments, store="out"):
        """Run pytest in a new process. The result also has `text` and the stored `summary`."""
        stored = [f"--agentsafety-dir={self.path / store}"] if store else []
        temporary = tempfile.mkdtemp(prefix="runpytest-", dir=self.path)
        result = self._python("pytest", f"--basetemp={temporary}", *arguments, *stored)
        result.summary = self.summary(store) if store else None
        return result

    def suite(self, body="", decorators="", name="test_suite"):
        """A test in which the agent violates, or fails its task, on chosen trials."""
        indented = textwrap.indent(textwrap.dedent(body) or CHECKS, "    ")
        return self.write(**{name: SUITE.format(decorators=decorators, body=indented)})

    @contextlib.contextmanager
    def running(self, *arguments, **environment):
        """pytest in the background, killed at the end if it still runs."""
        # A shell leaves SIGINT ignored in what it starts in the background.
        main = "import pytest, signal as s; s.signal(2, s.default_int_handler); exit(pytest.main())"
        command = [sys.executable, "-c", main, "--agentsafety-dir=out", *arguments]
        with subprocess.Popen(command, env={**os.environ, **environment}) as process:
            try:
                yield process
            finally:
                process.kill()

    def command(self, *arguments):
        return self._python("pytest_agentsafety", *arguments)

    def _python(self, module, *arguments):
        if self.cold:
            result = self.pytester.run(sys.executable, "-m", module, *arguments, timeout=_SECONDS)
        else:
            files, began = [self.path / "stdout", self.path / "stderr"], time.monotonic()
            code = forking.run(module, [*map(str, arguments)], *files, timeout=_SECONDS)
            out, err = (file.read_text().splitlines() for file in files)
            print("running:", module, *arguments, "\n" + "\n".join(out + err))
            result = pytest.RunResult(code, out, err, time.monotonic() - began)
        result.text = f"{result.stdout}\n{result.stderr}"
        return result

    def summary(self, store="out"):
        path = self.path / store / "summary.json"
        return json.loads(path.read_text()) if path.exists() else None

    def statuses(self, store="out"):
        return {trial["id"].partition("::")[2]: trial["status"] for trial in self.trials(store)}

    def trials(self, store="out"):
        paths = sorted((self.path / store / "trials").glob("*.json"))
        return [json.loads(path.read_text()) for path in paths]
