"""Builds the shipped images on first use, and checks a team's own."""

from __future__ import annotations

import fcntl
import hashlib
import io
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ...records.errors import SandboxUnavailable
from ...records.text import one_line

if TYPE_CHECKING:
    from docker import APIClient

BASE_VARIABLE = "AGENTSAFETY_BASE_IMAGE"
_PACKAGE = Path(__file__).resolve().parents[2]


def _dockerfile(name: str) -> bytes:
    """In a wheel the folder is inside the package; in a checkout, beside it."""
    places = (folder / "sandboxes" / f"{name}.Dockerfile" for folder in (_PACKAGE, _PACKAGE.parent))
    return next(place for place in places if place.exists()).read_bytes()


class Images:
    def __init__(self, client: APIClient, progress: Callable[[str], None]) -> None:
        self._client = client
        self._progress = progress

    def shipped(self, agent: str | None) -> str:
        """The tag of the default image, or of the one that adds a command-line agent to it."""
        base = os.environ.get(BASE_VARIABLE)
        tag = self._build("default", {"BASE": base} if base else {})
        return self._build("agents", {"BASE": tag, "AGENTS": agent}) if agent else tag

    def usable_id(self, name: str) -> str:
        from docker.errors import NotFound

        try:
            image = self._client.inspect_image(name)
        except NotFound:
            raise SandboxUnavailable(
                f"the image {name} is not on the Docker engine; "
                f"build it, or run: docker pull {name}"
            ) from None
        native = self._client.version()["Arch"]
        if image["Architecture"] != native:
            raise SandboxUnavailable(
                f"the image {name} is for {image['Architecture']}, and the engine runs {native}. "
                f"Emulated processes cannot be observed: build it with --platform linux/{native}"
            )
        return str(image["Id"])

    def _id(self, name: str) -> str | None:
        from docker.errors import NotFound

        try:
            return str(self._client.inspect_image(name)["Id"])
        except NotFound:
            return None

    def _build(self, name: str, arguments: dict[str, str]) -> str:
        dockerfile = _dockerfile(name)
        # A base that the user names may be rebuilt under the same name.
        base = self._id(arguments["BASE"]) if "BASE" in arguments else None
        digest = hashlib.sha256(dockerfile + repr((arguments, base)).encode()).hexdigest()[:16]
        tag = f"agentsafety-{name}:{digest}"
        if self._id(tag) is None:
            lock = Path(tempfile.gettempdir(), f"agentsafety-build-{os.getuid()}.lock")
            with lock.open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # one worker builds while the others wait
                if self._id(tag) is None:
                    self._run_build(tag, dockerfile, arguments)
        return tag

    def _run_build(self, tag: str, dockerfile: bytes, arguments: dict[str, str]) -> None:
        self._progress(f"agentsafety: building the image {tag}; later runs reuse it")
        last = ""
        for step in self._client.build(
            fileobj=io.BytesIO(dockerfile), tag=tag, buildargs=arguments, forcerm=True, decode=True
        ):
            if "error" in step:
                raise SandboxUnavailable(
                    f"the image {tag} could not be built: {one_line(step['error'], 300)} ({last}). "
                    f"Set {BASE_VARIABLE} to a base that the engine has, or use --agentsafety-image"
                )
            if text := step.get("stream", "").strip():
                last = one_line(text, 120)
                self._progress(f"  {last}")
