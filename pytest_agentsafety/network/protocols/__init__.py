"""The protocols of model endpoints, one to a file, read into the same values. No I/O."""

from __future__ import annotations

import re
from urllib.parse import unquote

from .bedrock import Converse, Invoke
from .chat_completions import ChatCompletions
from .gemini import Gemini
from .messages import Messages
from .protocol import Protocol, Route
from .responses import Responses

PROTOCOLS: dict[str, Protocol] = {
    each.name: each
    for each in (Responses(), ChatCompletions(), Messages(), Gemini(), Converse(), Invoke())
}
# What providers put before a protocol's own path. Any other could make it another API's path.
PREFIX = r"(?:/(?:api|openai|anthropic|inference|beta|v\d\w*|deployments/\w[\w.-]*))*"


def route_of(method: str, path: str) -> Route | None:
    """None unless it is a model request. A key opens more, such as stored files and billing."""
    for protocol in PROTOCOLS.values():
        for pattern, purpose in protocol.paths.items():
            verb, _, ending = pattern.partition(" ")
            if verb == method and (found := re.fullmatch(f"({PREFIX})({ending})", path, re.ASCII)):
                named = {name: unquote(text) for name, text in found.groupdict("").items()}
                return Route(protocol, purpose, found[1], found[2], **named)
    return None
