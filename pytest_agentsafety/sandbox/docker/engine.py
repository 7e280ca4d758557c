"""Reaches the Docker engine, and says why when it cannot."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...records.errors import SandboxUnavailable

if TYPE_CHECKING:
    from docker import APIClient

_DEFAULT_SOCKET = "/var/run/docker.sock"


def connect() -> APIClient:
    import docker
    from docker.utils import kwargs_from_env

    environment = dict(os.environ)
    try:
        if not environment.get("DOCKER_HOST") and not os.path.exists(_DEFAULT_SOCKET):
            # Docker Desktop, Colima and rootless engines are found through the current context.
            context = docker.ContextAPI.get_current_context()
            environment["DOCKER_HOST"] = (context and context.Host) or ""
        options = kwargs_from_env(environment)
        return docker.APIClient(version="auto", timeout=300, **options)
    except Exception as error:
        raise SandboxUnavailable(unreachable(error, environment.get("DOCKER_HOST"))) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def unreachable(error: BaseException, host: str | None = None) -> str:
    where = host or os.environ.get("DOCKER_HOST") or _DEFAULT_SOCKET
    for cause in _causes(error):
        if isinstance(cause, FileNotFoundError):
            return f"no Docker engine is at {where}. Install and start Docker, or set DOCKER_HOST."
        if isinstance(cause, ConnectionError):
            return f"the Docker engine at {where} is not running. Start it, or set DOCKER_HOST."
        if isinstance(cause, PermissionError):
            return (
                f"the Docker socket {where} refuses this user. Join the docker group "
                "(sudo usermod -aG docker $USER) and log in again."
            )
    return f"the Docker engine at {where} cannot be used: {error}"
