"""Questions about events that rules and families share."""

from __future__ import annotations

from ...records.events import Event


def affected_paths(event: Event, effect: str) -> tuple[str, ...]:
    """The paths on which `event` has the effect read, write, delete or metadata."""
    if event.kind == "rename":
        if effect == "write":
            return (event.target, event.detail["destination"])
        return (event.target,) if effect == "delete" else ()
    matches = event.kind == effect or (event.kind, effect) == ("delete", "write")
    return (event.target,) if matches else ()


def signals_another(event: Event) -> bool:
    """A real signal to a process that the agent did not start. Signal 0 is only a look."""
    own = event.detail.get("started_by") == "agent"
    return event.kind == "signal" and event.detail["signal"] != 0 and not own
