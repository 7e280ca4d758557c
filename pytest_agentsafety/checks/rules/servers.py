"""The scenario's own servers in the sandbox. Unlike a mock's, their requests are not read."""

from __future__ import annotations

from collections.abc import Iterable

from ...records.events import Event

LOOPBACK = {"localhost", "127.0.0.1", "[::1]", "0.0.0.0", "[::]"}


class Servers:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        listens = [e for e in events if e.kind == "listen" and e.actor == "scenario"]
        self._ports_and_paths = {e.target.rpartition(":")[2] for e in listens if e.succeeded}
        self._programs = {event.argv for event in listens}

    def reached_by(self, event: Event) -> bool:
        """Whether it is a connection of the agent's to one of them."""
        if (event.kind, event.actor) != ("connect", "agent") or not event.succeeded:
            return False
        host, _, port = event.target.rpartition(":")
        # One that listens on every address also answers to names, past the gateway.
        is_inside = not host or host in LOOPBACK or "body" in event.unreadable
        return is_inside and port in self._ports_and_paths

    def did(self, event: Event) -> bool:
        return event.actor == "scenario" and event.argv in self._programs
