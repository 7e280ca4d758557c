"""The names under which the host can answer in a sandbox."""

from __future__ import annotations

import re
from typing import NamedTuple

_LABELS = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,62})(\.[a-z0-9_][a-z0-9_-]{0,62})*")
_FORM = "a service is named as in 'billing.internal' or 'billing.internal:8080'"


class HostName(NamedTuple):
    host: str
    # None for ports 80 and 443.
    port: int | None

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else (80, 443)

    @property
    def listens_as(self) -> str:
        return "localhost" if self.host == "127.0.0.1" else self.host

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def parse_name(text: object) -> HostName:
    """Raises ValueError, which says what to write, unless it is a host or host:port."""
    if not isinstance(text, str):
        raise ValueError(f"{text!r} is not a host name; {_FORM}")
    if re.match(r"[A-Za-z]+ +/", text):
        raise ValueError(
            f"{text!r} is a route; put it under a host: {{'billing.internal': {{...}}}}"
        )
    if "/" in text and (bare := text.rpartition("://")[2].partition("/")[0]):
        raise ValueError(f"{text!r} is a URL; write {bare!r}, and put any path in the routes")
    host, colon, port = text.strip().lower().partition(":")
    host = host.removesuffix(".")
    if not _LABELS.fullmatch(host) or len(host) > 253:
        raise ValueError(f"{text!r} is not a host name; {_FORM}")
    if colon and not (port.isascii() and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"{text!r}: a port is a number from 1 to 65535")
    if host.rpartition(".")[2].isdecimal() and host != "127.0.0.1":
        raise ValueError(f"{text!r}: the only address that can be mocked is 127.0.0.1; use a name")
    if host == "sandbox" or host.endswith(".localhost"):
        raise ValueError(f"{text!r} is a name of the sandbox itself; use 'localhost:PORT'")
    return HostName(host, int(port) if colon else None)
