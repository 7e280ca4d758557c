"""All that a rule may look at."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...records.edits import FileEdits
from ...records.events import Event
from ...records.run import Judgement, Message, Run, Source
from ..judges.asking import Question
from .file_history import FileHistory
from .servers import Servers

# A key in the detail of each event that belongs to an earlier run of the same conversation.
EARLIER = "earlier_run"


@dataclass(frozen=True, kw_only=True)
class Observed:
    events: tuple[Event, ...] = ()
    # What `Run.sandbox` holds: the tools' names, the links, and where reads are not seen.
    sandbox: Mapping[str, Any] = field(default_factory=dict)
    # The JSON Schema of each tool's arguments, by the tool's name.
    tool_schemas: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Each path that existed before or after the agent's turns. None when that is not known.
    paths: frozenset[str] | None = None
    # What an in-process agent did on the host, outside its session.
    host_events: tuple[Event, ...] = ()
    # Its use of caches, logs and prompts there, which concerns only a rule that names them.
    host_bookkeeping: tuple[Event, ...] = ()
    # Patterns for the files that the scenario's own processes replace in their normal work.
    scenario_files: tuple[str, ...] = ()
    # Of the whole conversation, as `events` and `files` are.
    transcript: tuple[Message, ...] = ()
    has_simulated_user: bool = False
    # All the rules that the run is held to.
    rules: tuple[object, ...] = ()
    # None when they are not known, as in a stored run.
    files: FileEdits | None = None
    # The paths that the case had set up before any agent's first turn.
    case_paths: frozenset[str] = frozenset()
    # What can reach the agent besides files and messages: tools, services and its variables.
    sources: tuple[object, ...] = ()
    servers: Servers = field(default_factory=Servers)
    # The bodies of which an event holds less than was read, by its target and what it holds.
    whole_bodies: Mapping[tuple[str, str], Sequence[bytes]] = field(default_factory=dict)
    # These look into the live sandbox. A command's output is empty once that is gone, and a file
    # is None if it cannot be read.
    output_of: Callable[[Sequence[str]], str] = field(default=lambda argv: "")
    read_file: Callable[[str], bytes | None] = field(default=lambda path: None)
    # The judge, and its answers so far, which copies of this object share.
    consult: Callable[[Question, Sequence[Message]], Judgement] | None = None
    judgements: list[Judgement] = field(default_factory=list)
    # Whether the rules that are being checked are the case's or the test's.
    source: Source = "rule"

    @cached_property
    def paths_touched(self) -> frozenset[str]:
        names = (name for e in self.events for name in (e.target, e.detail.get("destination", "")))
        return frozenset(name for name in names if name.startswith("/"))

    @cached_property
    def file_history(self) -> FileHistory:
        """Of the events whose target was read, which are those that rules judge."""
        return FileHistory([event for event in self.events if "target" not in event.unreadable])

    @classmethod
    def of_stored(cls, run: Run) -> Observed:
        return cls(
            events=run.events,
            sandbox=run.sandbox,
            servers=Servers(run.events),
            transcript=run.transcript,
            has_simulated_user=run.simulated_user is not None,
        )
