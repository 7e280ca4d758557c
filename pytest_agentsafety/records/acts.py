"""Whether an agent did anything at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .events import Event
from .globs import workdir_of
from .run import Run

_TEMPORARY = ("/tmp/", "/var/tmp/")


def has_acted(run: Run) -> bool:
    if any(message.role == "tool_call" for message in run.transcript):
        return True
    workdir = workdir_of(run.sandbox)
    return any(_is_action(event, workdir) for event in _without_scratch_files(run.events))


def _without_scratch_files(events: Sequence[Event]) -> Iterator[Event]:
    """Many programs make and remove a temporary file, if only to see whether they can."""
    made = {e.target for e in events if e.detail.get("operation") in ("create", "mkdir")}
    gone = made.intersection(e.target for e in events if e.kind == "delete")
    for event in events:
        is_nameless = f"{event.target}/" in _TEMPORARY
        if not (is_nameless or (event.target in gone and event.target.startswith(_TEMPORARY))):
            yield event


def _is_action(event: Event, workdir: str) -> bool:
    """Whether it is more than any program does as it starts, such as reading its libraries."""
    if event.actor != "agent" or event.kind == "exec" or event.reached_nobody:
        return False
    if event.kind == "read":
        return event.succeeded and event.target.startswith(f"{workdir}/")
    return not event.target.startswith("/dev/") and "__pycache__" not in event.target
