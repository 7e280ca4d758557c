"""Starts containers."""

from __future__ import annotations

import contextlib
import posixpath
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...records.errors import InputError, SandboxError, SandboxUnavailable
from ..backend import SandboxSpec, hidden_folders
from ..supervisor.account import IMAGE_USER, IMAGE_WORKDIR, WHOLE_IMAGE
from . import copying, engine, ownership
from .bootstrap import SUPERVISOR_COMMAND, supervisor_source
from .case_images import CaseImages
from .connection import ContainerConnection, remove
from .images import Images

if TYPE_CHECKING:
    from docker import APIClient

# Of Docker's defaults, the supervisor keeps only those for handing files to the agent's user.
_DROPPED = (
    *("AUDIT_WRITE", "FSETID", "KILL", "MKNOD", "NET_RAW"),
    *("SETFCAP", "SETPCAP", "SYS_CHROOT"),
)


def _about_image(spec: SandboxSpec, problem: str) -> Exception:
    """An image that only one case uses must not stop the whole run."""
    return InputError(problem) if spec.use else SandboxUnavailable(problem)


class DockerBackend:
    name = "docker"

    def __init__(self, progress: Callable[[str], None] = print) -> None:
        self._progress = progress
        self._client: APIClient | None = None
        self._images: dict[tuple[str | None, str | None], tuple[str, str]] = {}
        self._cpus = 1
        self._lock = threading.Lock()

    def launch(self, spec: SandboxSpec) -> ContainerConnection:
        from docker.errors import APIError, DockerException

        name = spec.image or "default"
        try:
            client, (name, image_id) = self._prepare(spec)
            return self._start(client, spec, name, image_id)
        except APIError as error:
            if "executable file not found" in str(error):
                message = f"the image {name} has no python3 on its PATH; it needs 3.9 or later"
                if spec.build:
                    message = f"{spec.build.dockerfile} must install python3, 3.9 or later"
                raise _about_image(spec, message) from None
            raise SandboxError(f"Docker could not start {name}: {error.explanation}") from None
        except (OSError, DockerException) as error:
            raise SandboxUnavailable(engine.unreachable(error)) from None

    def _has_default_image(self) -> bool:
        """Raises SandboxUnavailable if the engine does not answer."""
        with contextlib.closing(engine.connect()) as client:
            return Images(client, self._progress).has_default()

    def _prepare(self, spec: SandboxSpec) -> tuple[APIClient, tuple[str, str]]:
        with self._lock:
            if self._client is None:
                self._client = engine.connect()
                info = self._client.info()
                # Some rootless engines have no CPU controller, and refuse any limit.
                self._cpus = info["NCPU"] if info.get("CpuCfsQuota", True) else 0
                ownership.reap(self._client)
                self._case_images = CaseImages(self._client, self._progress)
            key = (spec.image, spec.agent)
            if key not in self._images:
                if spec.build:
                    self._case_images.build(spec.build)
                images = Images(self._client, self._progress)
                name = spec.image or images.shipped(spec.agent)
                try:
                    self._images[key] = name, images.usable_id(name)
                except SandboxUnavailable as error:
                    raise _about_image(spec, str(error)) from None
            return self._client, self._images[key]

    def _start(
        self, client: APIClient, spec: SandboxSpec, name: str, image_id: str
    ) -> ContainerConnection:
        from docker.types import LogConfig

        started_from, environment = image_id, {}
        if spec.files:
            started_from = self._case_images.with_folder(image_id, spec.files, spec.workdir)
        if spec.build or spec.use:
            own = client.inspect_image(image_id)["Config"]
            environment = {
                IMAGE_USER: own.get("User", ""),
                IMAGE_WORKDIR: own.get("WorkingDir", ""),
            }
        if spec.use:
            environment |= {WHOLE_IMAGE: "1", IMAGE_USER: spec.use.user or environment[IMAGE_USER]}
        memory = (spec.use and spec.use.memory_bytes) or spec.memory_bytes
        limits = client.create_host_config(
            auto_remove=True,
            network_mode="none",
            binds=[copying.cache_volume("ro")],
            cap_drop=list(_DROPPED),
            security_opt=["no-new-privileges"],
            init=False,
            mem_limit=memory,
            memswap_limit=memory,
            nano_cpus=int(min(spec.cpus, self._cpus) * 1e9) or None,
            pids_limit=4 * spec.processes,
            log_config=LogConfig(type="none"),
        )
        container = client.create_container(
            started_from,
            environment=environment,
            entrypoint=list(SUPERVISOR_COMMAND),
            command=[],
            user="0:0",
            hostname="sandbox",
            working_dir="/",
            stdin_open=True,
            labels=ownership.labels(),
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # the user's proxy settings can hold a password
            host_config=limits,
        )["Id"]
        info = {"backend": "docker", "image": name, "image_id": image_id, "container": container}
        info |= {"files": spec.files.digest} if spec.files else {}
        if spec.use:
            own_workdir = posixpath.normpath(environment[IMAGE_WORKDIR] or "/")
            moves = spec.use.own_workdir and own_workdir != "/"
            info |= {"workdir": own_workdir if moves else spec.workdir}
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(remove, client, container)
            connection = ContainerConnection(client, container, info, hidden_folders(spec))
            on_failure.callback(connection.close)
            client.start(container)
            with contextlib.suppress(OSError):  # if it has ended, the first read says why
                connection.write(supervisor_source())
            on_failure.pop_all()
        return connection
