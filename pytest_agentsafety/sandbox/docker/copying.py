"""Copies host files into a container. Large folders go once into a volume that containers share."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import os
import stat
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from . import ownership

if TYPE_CHECKING:
    from docker import APIClient

_CACHE = "/.packages"
# It cannot be listed, so a sandbox finds only the copies that it is given a link to.
_COPIES = "copies"
# Fewer entries are copied in no more time than a link takes.
_MANY = 300


def cache_volume(mode: str) -> str:
    """Each Python environment has a volume of its own, so that no project sees another's."""
    name = hashlib.sha256(os.fsencode(sys.prefix)).hexdigest()[:12]
    return f"agentsafety-packages-{name}:{_CACHE}:{mode}"


@functools.cache
def _digest(source: str, target: str, hidden: frozenset[str]) -> str | None:
    """The same for a copy of `source` that keeps its times. None if it holds little."""
    rows: list[object] = []
    for parent, folders, files in os.walk(source):
        links = (name for name in folders if os.path.islink(f"{parent}/{name}"))
        for path in sorted(f"{parent}/{name}" for name in (*files, *links)):
            status = os.lstat(path)
            stamp = os.readlink(path) if stat.S_ISLNK(status.st_mode) else status.st_mtime_ns
            rows.append((path[len(source) :], status.st_size, status.st_mode, stamp))
        folders[:] = sorted(set(folders) - {"__pycache__"})
    described = ascii((target, sorted(path[len(source) :] for path in hidden), rows))
    return hashlib.sha256(described.encode()).hexdigest()[:16] if len(rows) >= _MANY else None


class Copier:
    """Its methods raise OSError."""

    def __init__(self, client: APIClient, container: str, image: str, hidden: list[str]) -> None:
        self._client = client
        self._container = container
        self._image = image
        self._hidden = hidden

    def copy(self, source: str, target: str) -> None:
        with self._archive_to(self._container) as archive:
            self._add(archive, source, target)

    def link_to_cached(self, source: str, target: str) -> list[str]:
        """Make `target` a link to a copy of `source` in the volume, and return the copy's path.

        What holds little is copied to `target` itself, and has no other path.
        """
        hidden = frozenset(path for path in self._hidden if path.startswith(f"{source}/"))
        if not (digest := _digest(source, target, hidden)):
            self.copy(source, target)
            return []
        folder = f"{_CACHE}/{_COPIES}/{digest}"
        copy, marker = f"{folder}{target}", f"{folder}/.complete"
        if not self._exists(marker):
            lock = Path(tempfile.gettempdir(), f"agentsafety-packages-{os.getuid()}.lock")
            with lock.open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # one worker copies while the others wait
                if not self._exists(marker):
                    self._fill(source, copy, marker)
        link = tarfile.TarInfo(target.lstrip("/"))
        link.type, link.linkname = tarfile.SYMTYPE, copy
        with self._archive_to(self._container) as archive:
            archive.addfile(link)
        return [copy]

    def _exists(self, path: str) -> bool:
        from docker.errors import NotFound

        try:
            return bool(list(self._client.get_archive(self._container, path)[0]))
        except NotFound:
            return False

    def _fill(self, source: str, copy: str, marker: str) -> None:
        """Sandboxes cannot write to the volume, so a container that never starts does."""
        config = self._client.create_host_config(binds=[cache_volume("rw")], network_mode="none")
        writer = self._client.create_container(
            self._image, ["true"], labels=ownership.labels(), host_config=config
        )["Id"]
        try:
            with self._archive_to(writer, _CACHE) as archive:
                copies = tarfile.TarInfo(_COPIES)
                copies.type, copies.mode = tarfile.DIRTYPE, 0o711
                archive.addfile(copies)
                self._add(archive, source, copy.removeprefix(_CACHE))
                archive.addfile(tarfile.TarInfo(marker.removeprefix(f"{_CACHE}/")))
        finally:
            self._client.remove_container(writer, force=True, v=True)

    @contextlib.contextmanager
    def _archive_to(self, container: str, folder: str = "/") -> Iterator[tarfile.TarFile]:
        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                yield archive
            file.seek(0)
            self._client.put_archive(container, folder, file)

    def _add(self, archive: tarfile.TarFile, source: str, target: str) -> None:
        def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
            entry.uid = entry.gid = 0
            entry.mode = 0o555 if entry.isdir() or entry.mode & 0o100 else 0o444
            path = source + f"/{entry.name}"[len(target) :]
            return None if path != source and path in self._hidden else entry

        archive.add(source, target, filter=owned_by_root)
