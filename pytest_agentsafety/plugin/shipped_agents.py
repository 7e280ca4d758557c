"""Builds the agents that run the project's own code inside the sandbox."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable
from pathlib import Path

from ..agents.adapters.acp import AcpAgent
from ..agents.adapters.command import CommandAgent
from ..agents.adapters.function import SandboxedFunction
from ..agents.project.commands import CommandLine
from ..agents.project.source import Project
from ..agents.session import Agent
from .active import active_configs


def sandboxed(target: str, project: Project | None = None) -> SandboxedFunction:
    """`project` is that of the agent file, if one gave the spec."""
    return SandboxedFunction(target, project or current_project())


def acp(line: str, project: Project | None = None) -> AcpAgent:
    return AcpAgent(CommandLine(line, project or current_project()))


def command(line: str, project: Project | None = None) -> CommandAgent:
    return CommandAgent(line, project or current_project())


# The kinds to which an agent file's folder and `include` matter.
IN_PROJECT: dict[str, Callable[[str, Project], Agent]] = {
    "sandboxed": sandboxed,
    "acp": acp,
    "command": command,
}


def current_project() -> Project:
    """The project that pytest is running in, or else the working directory."""
    if not active_configs:
        return Project(Path.cwd())
    config = active_configs[-1]
    start, root = config.invocation_params.dir, glob.escape(str(config.rootpath))
    patterns = (os.path.join(root, pattern) for pattern in config.getini("testpaths"))
    tests = [Path(path) for pattern in patterns for path in glob.glob(pattern)]
    tests += filter(os.path.isfile, (start / each.partition("::")[0] for each in config.args))
    return Project(config.rootpath, start, tuple(tests), tuple(config.getini("python_files")))
