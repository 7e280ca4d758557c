"""Picks the first backend that works. Nothing ever runs unsandboxed as a fallback."""

from __future__ import annotations

from collections.abc import Mapping

from ..records.errors import SandboxUnavailable
from .backend import Backend, Connection, SandboxSpec


class AutoBackend:
    name = "auto"

    def __init__(self, backends: Mapping[str, Backend]) -> None:
        self._backends = backends
        self._local_refusal: str | None = None

    def launch(self, spec: SandboxSpec) -> Connection:
        if not spec.image and not self._local_refusal:
            try:
                return self._backends["local"].launch(spec)
            except SandboxUnavailable as error:
                self._local_refusal = str(error)
        try:
            return self._backends["docker"].launch(spec)
        except SandboxUnavailable as error:
            if spec.image:
                raise
            raise SandboxUnavailable(
                f"no sandbox works.\n- {self._local_refusal}\n- {error}"
            ) from None
