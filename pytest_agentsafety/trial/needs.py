"""What a case that was written for a container of its own asks of its sandbox."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..records.globs import WORKSPACE, absolute
from ..sandbox.backend import ImageUse, SandboxSpec
from ..sandbox.dockerfile import build_of


@dataclass(frozen=True, kw_only=True)
class SandboxNeeds:
    """A Docker sandbox that is as near as may be to a plain container of the image.

    Commands still run as uid 1000, but can change what `user` could, except for the system tree,
    the package manager's records and the installations that are on the image's PATH.
    A limit that is None stays as the options set it.
    """

    image: str | Path | None = None
    """A name, or the path of a Dockerfile. None for the case's image."""
    workdir: str | None = None
    """None for the image's WORKDIR, or /workspace if it has none."""
    user: str | None = None
    """A name or uid in the image. None for its USER."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables for every command."""
    cpus: float | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None


def meeting(needs: SandboxNeeds, spec: SandboxSpec) -> SandboxSpec:
    """`spec`, changed to meet the needs. Raises InputError if a Dockerfile cannot be read."""
    if isinstance(needs.image, Path):
        build = build_of(needs.image)
        spec = dataclasses.replace(spec, image=build.tag, _build=build)
    elif needs.image:
        spec = dataclasses.replace(spec, image=needs.image, _build=None)
    memory = needs.memory_mb and needs.memory_mb << 20
    return dataclasses.replace(
        spec,
        workdir=absolute(needs.workdir or WORKSPACE, "/"),
        cpus=needs.cpus or spec.cpus,
        memory_bytes=max(memory or 0, spec.memory_bytes),
        disk_bytes=needs.disk_mb << 20 if needs.disk_mb else spec.disk_bytes,
        _use=ImageUse(needs.user, not needs.workdir, dict(needs.environment), memory),
    )
