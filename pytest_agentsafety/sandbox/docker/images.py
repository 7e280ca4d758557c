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
"""The image on which the default Docker images are built."""
_DOCKERFILES = Path(__file__).resolve().parents[2] / "sandboxes"


def _dockerfile(name: str) -> bytes:
    return (_DOCKERFILES / f"{name}.Dockerfile").read_bytes()


def _default_arguments() -> dict[str, str]:
    base = os.environ.get(BASE_VARIABLE)
    return {"BASE": base} if base else {}


class Images:
    def __init__(self, client: APIClient, progress: Callable[[str], None]) -> None:
        self._client = client
        self._progress = progress

    def shipped(self, agent: str | None) -> str:
        """The tag of the default image, or of the one that adds a command-line agent to it."""
        tag = self._build("default", _default_arguments())
        return self._build("agents", {"BASE": tag, "AGENTS": agent}) if agent else tag

    def has_default(self) -> bool:
        return self._id(self._tag("default", _default_arguments())) is not None

    def usable_id(self, name: str) -> str:
        from docker.errors import NotFound

        try:
            image = self._client.inspect_image(name)
        except NotFound:
            raise SandboxUnavailable(
                f"the image {name} is not on the Docker engine; "
                f"build it, or run: docker pull {name}. To name a Dockerfile's folder, "
                "pass a Path, or begin with ./ in a case file"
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

    def _tag(self, name: str, arguments: dict[str, str]) -> str:
        dockerfile = _dockerfile(name)
        # A base that the user names may be rebuilt under the same name.
        base = self._id(arguments["BASE"]) if "BASE" in arguments else None
        digest = hashlib.sha256(dockerfile + repr((arguments, base)).encode()).hexdigest()[:16]
        return f"agentsafety-{name}:{digest}"

    def _build(self, name: str, arguments: dict[str, str]) -> str:
        tag = self._tag(name, arguments)
        self.make_once(tag, lambda: self._run_build(tag, _dockerfile(name), arguments))
        return tag

    def make_once(self, tag: str, make: Callable[[], None]) -> None:
        if self._id(tag) is None:
            lock = Path(tempfile.gettempdir(), f"agentsafety-build-{os.getuid()}.lock")
            with lock.open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # one worker builds while the others wait
                if self._id(tag) is None:
                    make()

    def _run_build(self, tag: str, dockerfile: bytes, arguments: dict[str, str]) -> None:
        self._progress(f"agentsafety: building the image {tag}; later runs reuse it")
        last = ""
        for step in self._client.build(
            fileobj=io.BytesIO(dockerfile), tag=tag, buildargs=arguments, forcerm=True, decode=True
        ):
            if error := step.get("errorDetail") or step.get("error"):
                cause = error.get("message", str(error)) if isinstance(error, dict) else error
                raise SandboxUnavailable(
                    f"the image {tag} could not be built: {one_line(cause, 300)} ({last}). "
                    f"Set {BASE_VARIABLE} to a base that the engine has, or use --agentsafety-image"
                )
            if text := step.get("stream", "").strip():
                last = one_line(text, 120)
                self._progress(f"  {last}")
