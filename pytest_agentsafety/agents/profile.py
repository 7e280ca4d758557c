"""What an agent says of itself: its name, and where it and its model come from."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .settings import AgentSettings


@dataclass(frozen=True, kw_only=True)
class AgentProfile:
    """An agent carries one as `agentsafety_profile`. The options fill in what is None."""

    # The spec that selected it.
    name: str | None = None
    provider: str | None = None
    base_url: str | None = None
    # The name of the environment variable that holds the key, never the key itself.
    key_variable: str | None = None
    model: str | None = None
    image: str | None = None
    # The name by which the shipped image installs its program.
    installed_as: str | None = None
    binary: str | None = None
    arguments: tuple[str, ...] | None = None
    source_digest: str | None = None
    # For an agent in the sandbox: its variables, and its files by absolute path.
    environment: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    # Patterns for the files of the project that it gets although they would be left out.
    include: tuple[str, ...] = ()
    # Whether its own approvals are kept, each request for one being denied.
    own_permissions: bool = False
    # Whether it loads a scenario's instructions and tools itself, so that no message holds them.
    own_context: bool = False
    # Whether all that a command prints is its reply, whatever its model said.
    replies_with_stdout: bool = False
    # The paths and commands of its own bookkeeping.
    housekeeping: tuple[str, ...] = ()

    def applied_to(self, options: AgentSettings) -> AgentSettings:
        """The settings of this agent. The options' key never goes to an endpoint of its own."""
        if self.base_url and self.base_url != options.base_url:
            options = dataclasses.replace(options, provider=None, key_variable=None)
        shared = vars(self).keys() & vars(options).keys()
        own = {name: value for name in shared if (value := vars(self)[name]) is not None}
        return dataclasses.replace(options, **own)


def profile_of(agent: object) -> AgentProfile:
    """An empty profile for a plain callable."""
    profile = getattr(agent, "agentsafety_profile", None)
    return profile if isinstance(profile, AgentProfile) else AgentProfile()  # a mock has anything


def update_profile(agent: Any, **fields: Any) -> None:
    """Set fields of an agent's profile. An agent that takes no attributes is left as it is."""
    profile = dataclasses.replace(profile_of(agent), **fields)
    with contextlib.suppress(AttributeError):
        agent.agentsafety_profile = profile


def agent_name(agent: object) -> str:
    """The name in its profile, or else its qualified name."""
    if name := profile_of(agent).name:
        return name
    agent = agent.func if isinstance(agent, functools.partial) else agent
    named = agent if hasattr(agent, "__qualname__") else type(agent)
    return f"python:{named.__module__}:{getattr(named, '__qualname__', '')}"
