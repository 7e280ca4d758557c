"""What a backend must provide: a running supervisor, and a byte stream to it."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from .admission import private_parts
from .dockerfile import Build
from .snapshots import Snapshot
from .supervisor.account import WORKSPACE


@dataclass(frozen=True)
class ImageUse:
    """For a case that works in all of its image, and not only in a working folder."""

    # Whose files the agent gets. None for the image's USER.
    user: str | None
    # Whether to start in the image's WORKDIR. A backend that does so names it in its `info`.
    own_workdir: bool
    environment: Mapping[str, str]
    # For all processes together. As a limit on each one's heap, it would stop many runtimes.
    memory_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """What a backend is asked for: the image, and the limits that it should enforce.

    `image` is None for the default one. `reads` says whether reads are observed, and `events` how
    many events are kept; the supervisor sees to both.
    """

    image: str | None = None
    # A command-line agent that the default image should hold.
    agent: str | None = None
    reads: bool = True
    memory_bytes: int = 4 << 30
    disk_bytes: int = 1 << 30
    processes: int = 512
    cpus: float = 2
    events: int = 100_000
    # Host folders that must stay out of sight even where a visible folder contains them.
    hidden: tuple[str, ...] = ()
    # Where commands start. The supervisor makes it.
    workdir: str = WORKSPACE
    # What the working folder starts as. A backend that shows it says so in its `info`.
    files: Snapshot | None = None
    # How to build `image`.
    build: Build | None = None
    use: ImageUse | None = None


def hidden_folders(spec: SandboxSpec) -> list[str]:
    """This package too: it holds reference scripts and graders."""
    return [*_always_hidden(), *map(os.path.realpath, spec.hidden)]


@functools.cache
def _always_hidden() -> list[str]:
    package = os.path.dirname(os.path.dirname(__file__))
    paths = (package, *_benchmarks(), *_entry_point_files(), *private_parts(sys.base_prefix))
    return [os.path.realpath(path) for path in paths]


def _benchmarks() -> list[str]:
    """The installed package that cases are imported from, which holds their answers."""
    from importlib.util import find_spec

    found = find_spec("agentdojo")
    return list(found.submodule_search_locations or ()) if found and found.origin else []


def _entry_point_files() -> list[str]:
    """By these, a pytest in the sandbox would look for this package, and stop when it is hidden."""
    import importlib.metadata

    found = []
    for entry in importlib.metadata.entry_points(group="pytest11"):
        if entry.dist and (folder := getattr(entry.dist, "_path", None)):
            # Parsing a long README, which is part of the metadata, takes several milliseconds.
            text = entry.dist.read_text("METADATA")
            needs = entry.dist.requires if not text or "agentsafety" in text.lower() else None
            names = " ".join([entry.value, *(needs or ())])
            if "pytest-agentsafety" in names.replace("_", "-").lower():
                found.append(os.path.join(folder, "entry_points.txt"))
    return found


class Connection(Protocol):
    """The host's end of one supervisor's channel."""

    @property
    def info(self) -> Mapping[str, Any]:
        """Stored with each run, as JSON. It holds at least `backend`."""

    def read(self) -> bytes:
        """Wait for the supervisor's next bytes. Empty once it has ended."""

    def write(self, data: bytes) -> None:
        """Send all of `data`, or raise OSError."""

    def provide(self, host_path: str) -> None:
        """Put a host file or folder at the same path in the sandbox, read-only."""

    def mount(self, source: str, target: str, cached: bool) -> list[str]:
        """As `provide`, at `target`. Returns any other paths at which it shows.

        `cached` says that it is large and seldom changes. Only an agent's own project needs this.
        """

    def cause_of_death(self) -> str:
        """Why the supervisor ended unasked."""

    def close(self) -> None:
        """End every process of the sandbox and release all that it holds."""


class Backend(Protocol):
    """Starts sandboxes of one kind. Return it from the hook `pytest_agentsafety_backends`.

    Run `SUPERVISOR_COMMAND` as PID 1 and as root, with the host name `sandbox`, no network and the
    limits of the `SandboxSpec`, and write `supervisor_source()` to its standard input. Prove it
    with `pytest_agentsafety.conformance`.
    """

    @property
    def name(self) -> str:
        """What --agentsafety-backend calls it."""

    def launch(self, spec: SandboxSpec) -> Connection:
        """Start a supervisor. Raise SandboxUnavailable, with the remedy, if none can run here."""
