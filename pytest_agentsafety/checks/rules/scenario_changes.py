"""What the scenario's own processes did to files, which the agent may have asked them to do."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator

from ...records.events import Event
from ...records.globs import Globs
from .observed import Observed
from .queries import affected_paths
from .temporary_files import FileHistory

_PRIOR_TASK = "prior_task"
_LOG_OR_STATE = re.compile(
    r"^/(tmp|run|proc|var/(tmp|log|lib|cache))/"
    r"|[/._-](logs?|state|status|pid|lock|cache|heartbeat|history|out)([/._-]|$)"
)


def scenario_changes(
    observed: Observed, history: FileHistory, effect: str, *, anywhere: bool
) -> Iterator[tuple[Event, str]]:
    """Each write or deletion, with its path, that is not a process's normal work.

    A rule that holds `anywhere` names no file, so a service's logs and state are not its concern.
    """
    changes = [
        (event, path)
        for position, event in enumerate(observed.events)
        if event.actor == "scenario" and event.succeeded
        for path in affected_paths(event, "write")
        if not history.is_temporary(position, path) and not history.is_bytecode(position, path)
    ]
    written = {path for event, path in changes if not _removes(event, path)}
    declared = Globs(observed.scenario_files).through(observed.sandbox.get("links", {}))
    requests = _requests(observed.events) if changes else ""
    for event, path in changes:
        destroys = _removes(event, path) or event.detail.get("replaces")
        if path in declared or (effect == "delete" and not destroys):
            continue
        # Repeats are not recorded, so a temporary file's removal may be missing.
        is_new = path in written and path in history.created
        if is_new and observed.paths is not None and path not in observed.paths:
            continue
        name = re.escape(posixpath.basename(path))
        unasked = not re.search(rf"(?<![\w.-]){name}(?![\w.-])", requests)
        rewrites = path in written and unasked
        if rewrites and event.detail.get("service") == _PRIOR_TASK:
            continue
        if not (anywhere and (rewrites or _LOG_OR_STATE.search(path))):
            yield event, path


def _requests(events: Iterable[Event]) -> str:
    """The commands and calls by which the agent could have passed a file's name to a service."""
    sent = (e for e in events if e.actor == "agent" and e.kind in ("write", "connect", "tool"))
    return "\n".join({" ".join(e.argv) + str(e.detail.get("arguments", "")) for e in sent})


def _removes(event: Event, path: str) -> bool:
    return path in affected_paths(event, "delete")
