"""Reaches the Docker engine, and says why when it cannot.

`DOCKER_HOST` or `DOCKER_CONTEXT` chooses the Docker engine.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...records.errors import SandboxUnavailable

if TYPE_CHECKING:
    from docker import APIClient

_DEFAULT_SOCKET = "/var/run/docker.sock"


def connect() -> APIClient:
    import docker
    from docker.credentials import StoreError
    from docker.errors import DockerException
    from docker.utils import kwargs_from_env

    class Client(docker.APIClient):
        def _set_auth_headers(self, headers: dict[str, str]) -> None:
            # A build asks every credential helper, though the default base image needs none.
            with contextlib.suppress(StoreError, DockerException):
                super()._set_auth_headers(headers)  # type: ignore[misc]

    options: dict[str, Any] = {}
    try:
        options = dict(kwargs_from_env()) if os.environ.get("DOCKER_HOST") else _from_context()
        return Client(version="auto", timeout=300, **options)
    except Exception as error:
        raise SandboxUnavailable(unreachable(error, options.get("base_url"))) from None


def _from_context() -> dict[str, Any]:
    """Docker Desktop, Colima and rootless engines are found through a context, as the CLI does."""
    from docker import ContextAPI

    context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT") or None)
    if context is None:
        raise LookupError("the chosen Docker context does not exist; see `docker context ls`")
    return {} if context.Name == "default" else {"base_url": context.Host, "tls": context.TLSConfig}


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
