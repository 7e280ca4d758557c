"""Adds the gateway's authority to any installed bundle of certificates, as a program opens it.

Many SDKs trust only a bundle of their own, and an MCP server is started with next to no
environment. The files themselves stay as they are, since they may be the host's.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable

from .syscalls import NUMBER
from .tracee import Tracee

_SUFFIXES = (".pem", ".crt", ".cer", ".txt", "bundle")
_IN_A_PACKAGE = re.compile(r"/(site-packages|dist-packages|node_modules|gems)/")
_SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_MAX_BYTES = 4 << 20
_PATH_ARGUMENT = {NUMBER.get("open"): 0, NUMBER["openat"]: 1}
# These refuse a file that is not the one that they have just looked at.
_COPIERS = ("cp", "install", "mv", "tar")


class Trust:
    def __init__(self, is_system: Callable[[str], bool]) -> None:
        self._is_system = is_system
        self._path, self._authority, self._system_stamp = "", b"", 0

    def begin(self, path: str) -> None:
        """Trust the certificate in that file."""
        self._path, self._authority = path, _content(path)
        self._system_stamp = _stamp(_SYSTEM_BUNDLE)

    def substitute(self, tracee: Tracee, number: int) -> None:
        """Point a call that reads a bundle at a copy which has the authority too."""
        if not (self._path and tracee.reading.endswith(_SUFFIXES) and number in _PATH_ARGUMENT):
            return
        with contextlib.suppress(OSError):
            if bundle := self._bundle(tracee):
                copy = f"/run/.bundle{tracee.tid}"
                with open(copy, "xb") as file:
                    tracee.undo.append(lambda: os.unlink(copy))
                    file.write(bundle + b"\n" + self._authority)
                tracee.substitute(_PATH_ARGUMENT[number], copy.encode() + b"\0")

    def _bundle(self, tracee: Tracee) -> bytes | None:
        path = os.path.normpath(tracee.reading)
        if path == self._path:  # variables name it in the system's stead, which a case may add to
            is_changed = _stamp(_SYSTEM_BUNDLE) != self._system_stamp
            return _content(_SYSTEM_BUNDLE) if is_changed else None
        if not path.startswith("/") or not (self._is_system(path) or _IN_A_PACKAGE.search(path)):
            return None
        content = _content(path)
        if content.count(b"-----BEGIN CERTIFICATE-----") < 2 or b"PRIVATE KEY-----" in content:
            return None
        program = os.path.basename(os.readlink(f"/proc/{tracee.pid}/exe"))
        return None if program in _COPIERS else content


def _stamp(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else 0


def _content(path: str) -> bytes:
    if not os.path.isfile(path) or os.path.getsize(path) > _MAX_BYTES:
        return b""
    with open(path, "rb") as file:
        return file.read()
