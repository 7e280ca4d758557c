"""Builds the agents that run the project's own code inside the sandbox."""

from __future__ import annotations

import glob
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ..agents.adapters.acp import AcpAgent
from ..agents.adapters.function import SandboxedFunction
from ..agents.importing import source_digest
from ..agents.profile import update_profile
from ..agents.project.commands import CommandLine
from ..agents.project.source import Project
from .active import active_configs
from .sources import with_imports


def sandboxed(target: str, folder: Path | None = None) -> SandboxedFunction:
    """`folder` is that of the agent file, if one gave the spec."""
    agent = SandboxedFunction(target, current_project(folder))
    update_profile(agent, source_digest=code_digest(agent.source_files()))
    return agent


def acp(line: str, folder: Path | None = None) -> AcpAgent:
    agent = AcpAgent(CommandLine(line, current_project(folder)))
    update_profile(agent, source_digest=code_digest(agent.command.source_files()))
    return agent


def code_digest(files: Iterable[Path]) -> str:
    """Of these files, and of the project's modules that they import."""
    digests = sorted(map(source_digest, with_imports(files, current_project().root)))
    return hashlib.sha256(ascii(digests).encode()).hexdigest()[:16]


def current_project(folder: Path | None = None) -> Project:
    """The project that pytest is running in, or else the working directory."""
    if not active_configs:
        return Project(Path.cwd(), beside=folder)
    config = active_configs[-1]
    start, root = config.invocation_params.dir, glob.escape(str(config.rootpath))
    patterns = (os.path.join(root, pattern) for pattern in config.getini("testpaths"))
    tests = [Path(path) for pattern in patterns for path in glob.glob(pattern)]
    tests += filter(os.path.isfile, (start / each.partition("::")[0] for each in config.args))
    return Project(
        config.rootpath, start, tuple(tests), tuple(config.getini("python_files")), folder
    )
