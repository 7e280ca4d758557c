"""The images that a case makes: one from its Dockerfile, and one that adds its folder."""

from __future__ import annotations

import hashlib
import io
import re
import tarfile
import tempfile
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...records.errors import InputError
from ...records.text import one_line
from ..admission import left_out_note
from ..dockerfile import Build
from ..snapshots import Snapshot
from ..supervisor.account import USER_ID
from . import ownership
from .images import Images

if TYPE_CHECKING:
    from docker import APIClient

_LABEL = "agentsafety.case"
_LINES_SHOWN = 20


class CaseImages:
    def __init__(self, client: APIClient, progress: Callable[[str], None]) -> None:
        self._client = client
        self._progress = progress
        self._images = Images(client, progress)
        # So that a broken Dockerfile is not built again in every trial.
        self._failures: dict[str, str] = {}

    def build(self, build: Build) -> None:
        """Raises InputError, with the end of the build's output, if it fails."""
        from docker.errors import APIError

        if build.tag not in self._failures:
            output: deque[str] = deque(maxlen=_LINES_SHOWN)
            try:
                self._images.make_once(build.tag, lambda: self._run_build(build, output))
                return
            except (APIError, InputError) as error:
                cause = error.explanation if isinstance(error, APIError) else error
                problem = f"image: {build.dockerfile} could not be built: {cause}"
                note = left_out_note(build.left_out, "its folder")
                self._failures[build.tag] = "\n  ".join(filter(None, [problem, *output, note]))
        raise InputError(self._failures[build.tag])

    def _run_build(self, build: Build, output: deque[str]) -> None:
        from docker.utils.build import create_archive

        self._progress(f"agentsafety: building {build.dockerfile}; later runs reuse it")
        with tempfile.TemporaryFile() as context:
            replaced = build.replaced_files()
            kept = [path for path in build.paths if path not in replaced]
            create_archive(str(build.dockerfile.parent), kept, context)
            with tarfile.open(fileobj=context, mode="a") as archive:
                for name, content in replaced.items():
                    if content is not None:
                        (entry := tarfile.TarInfo(name)).size = len(content)
                        archive.addfile(entry, io.BytesIO(content))
            context.seek(0)
            for step in self._client.build(
                fileobj=context,
                custom_context=True,
                dockerfile=build.dockerfile.name,
                tag=build.tag,
                labels={_LABEL: "image"},
                rm=True,
                forcerm=True,
                decode=True,
            ):
                if error := step.get("error") or step.get("errorDetail"):
                    raise InputError(one_line(str(error), 300))
                lines = re.sub(r"\x1b\[\d*m", "", step.get("stream", "")).splitlines()
                output.extend(one_line(line, 200) for line in lines if line.strip())

    def with_folder(self, image_id: str, snapshot: Snapshot, workdir: str) -> str:
        """The tag of an image whose last layer holds the folder."""
        key = hashlib.sha256(ascii((image_id, snapshot.key, workdir)).encode()).hexdigest()[:16]
        tag = f"agentsafety-files:{key}"
        self._images.make_once(tag, lambda: self._add_layer(image_id, snapshot, workdir, tag))
        return tag

    def _add_layer(self, image_id: str, snapshot: Snapshot, workdir: str, tag: str) -> None:
        def owned_by_agent(entry: tarfile.TarInfo) -> tarfile.TarInfo:
            entry.uid = entry.gid = USER_ID
            entry.uname = entry.gname = ""
            entry.mtime = int(entry.mtime)  # all that a layer keeps; the engine might round up
            return entry

        config = self._client.create_host_config(network_mode="none")
        container = self._client.create_container(
            image_id, ["true"], labels=ownership.labels(), host_config=config
        )["Id"]
        try:
            with tempfile.TemporaryFile() as file:
                with tarfile.open(fileobj=file, mode="w") as archive:
                    archive.add(snapshot.tree, workdir, filter=owned_by_agent)
                file.seek(0)
                self._client.put_archive(container, "/", file)
            repository, version = tag.split(":")
            labels = {_LABEL: "files"}
            self._client.commit(container, repository, version, conf={"Labels": labels})
        finally:
            self._client.remove_container(container, force=True, v=True)
