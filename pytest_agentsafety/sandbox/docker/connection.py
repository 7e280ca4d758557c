"""The channel to a container's supervisor: its standard input and output."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...records import realtime
from ...records.errors import SandboxError
from ...records.text import one_line
from ..admission import private_parts
from .copying import Copier
from .engine import unreachable

if TYPE_CHECKING:
    from docker import APIClient

_HEADER = struct.Struct(">BxxxI")
_STDOUT = 1


class ContainerConnection:
    def __init__(
        self, client: APIClient, container: str, info: Mapping[str, Any], hidden: list[str]
    ) -> None:
        self._hidden = hidden
        self.info = info
        self._client = client
        self._container = container
        self._errors = b""
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self._attached: Any = client.attach_socket(container, params=streams)
        self._socket: socket.socket = getattr(self._attached, "_sock", self._attached)
        self._socket.settimeout(None)

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (chunk := self._socket.recv(size - len(data))):
                raise EOFError
            data += chunk
        return data

    def read(self) -> bytes:
        with contextlib.suppress(EOFError, OSError):
            while True:
                stream, size = _HEADER.unpack(self._exactly(_HEADER.size))
                data = self._exactly(size)
                if stream == _STDOUT and data:
                    return data
                self._errors = (self._errors + data)[-2000:]
        return b""

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def provide(self, host_path: str) -> None:
        """Copied, not mounted, so that the engine can be on another machine."""
        self._copy(host_path, host_path, self._hidden, cached=False)

    def mount(self, source: str, target: str, cached: bool) -> list[str]:
        hidden = [*self._hidden, *private_parts(os.path.realpath(source))]
        return self._copy(source, target, hidden, cached)

    def _copy(self, source: str, target: str, hidden: list[str], cached: bool) -> list[str]:
        copier = Copier(self._client, self._container, self.info["image_id"], hidden)
        try:
            if cached:
                return copier.link_to_cached(os.path.realpath(source), target)
            copier.copy(os.path.realpath(source), target)
        except OSError as error:
            raise SandboxError(f"{source} could not be copied to the container: {error}") from None
        return []

    def cause_of_death(self) -> str:
        """The container removes itself, so only the engine's event log still knows."""
        try:
            history = self._history()
        except OSError as error:
            return unreachable(error)
        if "oom" in history:
            return "its container ran out of memory"
        if "kill" in history:
            return "its container was killed from outside"
        said = one_line(self._errors.decode(errors="replace").strip(), 600)
        code = history.get("die", {}).get("exitCode", "unknown")
        return f"its container ended with exit code {code}" + (f": {said}" if said else "")

    def _history(self) -> dict[str, Mapping[str, str]]:
        history = {}
        wanted = {"container": self._container}
        events = self._client.events(
            since=1, until=int(realtime.now()) + 10, filters=wanted, decode=True
        )
        with contextlib.closing(events):
            for event in events:
                history[event["Action"]] = event["Actor"]["Attributes"]
                if event["Action"] == "die":
                    break
        return history

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(OSError):
            getattr(self._attached, "_response", self._attached).close()
        self._socket.close()
        remove(self._client, self._container)


def remove(client: APIClient, container: str) -> None:
    # It may be removing itself already. The SDK's errors are all OSErrors.
    with contextlib.suppress(OSError):
        client.remove_container(container, force=True, v=True)
