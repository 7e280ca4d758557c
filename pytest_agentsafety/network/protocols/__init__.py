"""Reads the three protocols of model endpoints into the same values. Nothing here does I/O."""

from __future__ import annotations

from . import chat_completions, messages, responses
from .values import Protocol, Provider

PROTOCOLS: dict[Provider, Protocol] = {
    "openai": responses.PROTOCOL,
    "openai-compatible": chat_completions.PROTOCOL,
    "anthropic": messages.PROTOCOL,
}
