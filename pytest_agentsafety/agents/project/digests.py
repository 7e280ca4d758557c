"""Hashes the files of the project that an agent is given, to tell later whether it is the same."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Collection, Mapping
from pathlib import Path

from ...sandbox.host_folder import file_digest
from .environment import source_of
from .source import Project

# What a job writes as it runs, and what changes on our advice to have git ignore a file.
_NOT_THE_AGENT = (".log", ".coverage", ".DS_Store", ".gitignore")
_EMPTY = hashlib.sha256().hexdigest()[:16]


def file_digests(project: Project, outputs: Collection[os.stat_result] = ()) -> dict[str, str]:
    """By path from the project's root. `outputs` are files that the session itself writes.

    Raises InputError.
    """
    source = source_of(project, in_process=True)
    root, written = project.root.resolve(), {(each.st_dev, each.st_ino) for each in outputs}
    return {
        os.path.relpath(path, root): _digest(path)
        for path, status in source.files.items()
        if not stat.S_ISDIR(status.st_mode) and not path.name.endswith(_NOT_THE_AGENT)
        if (status.st_dev, status.st_ino) not in written
    }


def changed_files(root: Path, before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Those of `before` whose content differs or is gone, unless git has come to ignore them."""

    def is_changed(name: str) -> bool:
        if name not in now and not name.startswith("../"):
            return not os.path.lexists(root / name) and before[name] != _EMPTY
        return before[name] != (now.get(name) or _digest(root / name))

    return list(filter(is_changed, before))


def _digest(path: Path) -> str:
    try:
        return os.readlink(path) if path.is_symlink() else file_digest(path)[:16]
    except OSError as error:
        return str(error.strerror)
