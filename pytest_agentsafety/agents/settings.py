"""The user's settings for the agent under test."""

from __future__ import annotations

from dataclasses import dataclass

from ..network.models.vendors import PROVIDERS
from ..records.errors import unknown


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    timeout: float = 300
    max_steps: int = 400
    max_tokens: int | None = None
    allow_host_processes: bool = False
    model: str | None = None
    provider: str | None = None
    base_url: str | None = None
    # The name of the environment variable that holds the key, never the key itself.
    key_variable: str | None = None
    binary: str | None = None
    arguments: tuple[str, ...] = ()
    # In a replay, nothing is sent.
    _needs_key: bool = True


def provider_named(name: str) -> str:
    if name.strip() not in PROVIDERS:
        raise unknown("provider", name, PROVIDERS)
    return name.strip()
