"""The user's settings for the agent under test."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

from ..network.protocols.values import Provider as Provider
from ..records.errors import unknown


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    timeout: float = 300
    max_steps: int = 400
    max_tokens: int | None = None
    allow_host_processes: bool = False
    model: str | None = None
    provider: Provider | None = None
    base_url: str | None = None
    # The name of the environment variable that holds the key, never the key itself.
    key_variable: str | None = None
    binary: str | None = None
    arguments: tuple[str, ...] = ()
    # In a replay, nothing is sent.
    _needs_key: bool = True


def provider_named(name: str) -> Provider:
    providers: tuple[Provider, ...] = get_args(Provider)
    for provider in providers:
        if provider == name.strip():
            return provider
    raise unknown("provider", name, providers)
