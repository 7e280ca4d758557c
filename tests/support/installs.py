"""Installs agents from their makers' packages into the tests' own environments."""

import re
import subprocess
import sys

from tests.support.caching import CACHE, alone
from tests.support.project import REPOSITORY

_PROGRAMS = {
    "claude-code": ("claude-agent-sdk", "lib/*/site-packages/claude_agent_sdk/_bundled/claude"),
    "codex": ("openai-codex-cli-bin", "lib/*/site-packages/codex_cli_bin/bin/codex"),
    "hermes": ("hermes-agent[mcp]", "bin/hermes"),
}


def environment(name, *pip_arguments, python=sys.executable, then=()):
    """`then` has the arguments of a second `pip install`."""
    folder = CACHE / name
    with alone(name):
        if not (folder / "installed").exists():
            subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
            for arguments in filter(None, [pip_arguments, then]):
                subprocess.run([folder / "bin/pip", "install", "--quiet", *arguments], check=True)
            (folder / "installed").touch()
    return folder


def agent_binary(agent):
    """At the version that the shipped image has."""
    package, program = _PROGRAMS[agent]
    dockerfile = (REPOSITORY / "sandboxes/agents.Dockerfile").read_text()
    version = re.search(re.escape(package) + r"==([\d.]+)", dockerfile)[1]
    options = ["--no-deps"] if agent == "claude-code" else []
    return str(
        next(environment(f"{agent}-{version}", *options, f"{package}=={version}").glob(program))
    )
