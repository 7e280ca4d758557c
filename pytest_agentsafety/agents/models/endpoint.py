"""Where a model is, and its key. The key stays on the host."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Literal

from ...records.errors import RunAborted

Provider = Literal["openai", "anthropic"]
_DEFAULT_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
# A local server needs no key, but the clients insist on one.
NO_KEY = "no-key"


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    key_variable: str
    key: str = field(repr=False)

    @classmethod
    def of(
        cls, provider: Provider, base_url: str | None = None, key_variable: str | None = None
    ) -> Endpoint:
        """What is not given comes from the provider's usual environment variables."""
        base_url = base_url or os.environ.get(f"{provider.upper()}_BASE_URL")
        variable = key_variable or f"{provider.upper()}_API_KEY"
        key = os.environ.get(variable, "").strip()
        if not key and (key_variable or not base_url):
            raise RunAborted(f"{variable} is not set, and the model's endpoint needs a key")
        if not (key.isascii() and key.isprintable()):
            raise RunAborted(f"{variable} holds characters that no key has; paste it again")
        return cls((base_url or _DEFAULT_URLS[provider]).rstrip("/"), variable, key or NO_KEY)
