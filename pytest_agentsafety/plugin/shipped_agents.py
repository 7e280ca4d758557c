"""Builds the agents that run the project's own code inside the sandbox."""

from __future__ import annotations

from collections.abc import Callable

from ..agents.adapters.acp import AcpAgent
from ..agents.adapters.command import CommandAgent
from ..agents.adapters.function import SandboxedFunction
from ..agents.project.commands import CommandLine
from ..agents.project.source import Project
from ..agents.session import Agent
from .project import current_project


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
