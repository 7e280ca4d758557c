"""Leads the providers' own host names to the relay, for agents that have a URL written in."""

from __future__ import annotations

import contextlib
import functools
import socket
import weakref
from collections.abc import Callable

from ..records.text import one_line
from ..sandbox.observation import Caller
from ..sandbox.sandbox import Sandbox
from .connection import ServedConnection
from .hosts import NamedHost
from .protocols.values import Provider

_VENDORS: dict[str, Provider] = {
    "api.openai.com:443": "openai",
    "api.anthropic.com:443": "anthropic",
}
Serve = Callable[[socket.socket, Provider], None]


class _Hosts:
    """A sandbox listens once, and each of its conversations has a relay of its own."""

    serve: Serve
    add_gap: Callable[[str], None]

    def __init__(self, sandbox: Sandbox) -> None:
        self.addresses: set[str] = set()
        self._observation = sandbox.observation
        for address in _VENDORS:
            accept, on_loss = (functools.partial(f, address) for f in (self._accept, self._lost))
            with contextlib.suppress(OSError):  # a mocked service has the name
                NamedHost(sandbox, address, accept, on_loss)
                self.addresses.add(address)

    def _is_agents(self, caller: Caller) -> bool:
        return self._observation.origins[caller.command].actor != "scenario"

    def _accept(self, address: str, connection: ServedConnection, peer: socket.socket) -> None:
        if self._is_agents(connection.caller):
            self.serve(peer, _VENDORS[address])

    def _lost(self, address: str, caller: Caller, reason: str) -> None:
        if self._is_agents(caller):
            program = one_line(" ".join(self._observation.argv_of(caller)), 80)
            self.add_gap(f"`{program}` did not reach {address}: {reason}")


# The sandbox keeps its hosts alive, through its listeners.
_hosts: weakref.WeakKeyDictionary[Sandbox, weakref.ref[_Hosts]] = weakref.WeakKeyDictionary()


def lead_to(serve: Serve, sandbox: Sandbox, add_gap: Callable[[str], None]) -> set[str]:
    """Returns the addresses that now reach `serve`."""
    hosts = (_hosts[sandbox]() if sandbox in _hosts else None) or _Hosts(sandbox)
    hosts.serve, hosts.add_gap = serve, add_gap
    _hosts[sandbox] = weakref.ref(hosts)
    return hosts.addresses
