import json
import shutil
import textwrap
from pathlib import Path

import pytest

from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.plugin.registry import standalone


@pytest.fixture
def write(tmp_path):
    """Writes {path: text} into a project's folder."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path

    return write


@pytest.fixture
def sandboxed(write):
    """The agent `sandboxed:bot:chat`, given the source of bot.py and the project's other files."""

    def sandboxed(source, files=()):
        return SandboxedFunction("bot:chat", Project(write({"bot.py": source, **dict(files)})))

    return sandboxed


SHELL = """
    import subprocess
    def chat(message):
        done = subprocess.run(message, shell=True, text=True, capture_output=True)
        return done.stdout + done.stderr or "done"
"""


@pytest.fixture
def shell_agent(sandboxed):
    """Runs each message as a command."""
    return lambda files=(): sandboxed(SHELL, files)


@pytest.fixture
def from_file(write, tmp_path, monkeypatch):
    """The agent of a file with these keys, in a project that has the sample programs."""
    shutil.copytree(Path(__file__).with_name("programs"), tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("pytest_agentsafety.plugin.project.active_configs", [])
    monkeypatch.chdir(tmp_path)

    def from_file(**keys):
        write({"agent.yaml": json.dumps({"format": 1, **keys})})
        return standalone().agent("agent.yaml")

    return from_file
