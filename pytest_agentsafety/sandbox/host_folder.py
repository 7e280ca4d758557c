"""Lists a folder of the host, within limits, and hashes what it holds."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from ..records.errors import InputError
from . import host_git
from .admission import Admission

MAX_ENTRIES = 100_000
MAX_BYTES = 2 << 30
# They differ between two checkouts of one commit.
_UNHASHED = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"}
# By relative path, each folder before what it holds.
Listing = dict[str, os.stat_result]
_digests: dict[str, str] = {}


def list_folder(
    root: Path,
    admission: Admission | None,
    enters: Callable[[str], bool] = lambda _: True,
    max_bytes: float = MAX_BYTES,
) -> Listing:
    """The folders, files and links in `root` that both accept, but for stored runs.

    No link is followed. Raises InputError past a limit, and OSError.
    """
    listing: Listing = {}
    waiting, size = [""], 0
    while waiting:
        folder = waiting.pop()
        with os.scandir(os.path.join(root, folder)) as found:
            entries = {entry.name: entry for entry in found}
        if "run.json" in entries and "trials" in entries:
            if not folder:
                raise InputError(f"{root} is a stored run, which an agent must not see")
            del listing[folder[:-1]]
            continue
        names = [n for n in sorted(entries.keys() - {".agentsafety"}) if enters(folder + n)]
        for name in admission.choose(folder, entries, names) if admission else names:
            path, status = folder + name, entries[name].stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                waiting.append(f"{path}/")
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                size += status.st_size
            else:
                continue
            listing[path] = status
            if len(listing) > MAX_ENTRIES or size > max_bytes:
                raise InputError(
                    f"{root} is past the limit of {MAX_ENTRIES:,} files and {MAX_BYTES >> 30} GiB. "
                    "Name a smaller folder, or have git ignore what the agent does not need"
                )
    return listing


def signature(root: Path, listing: Listing) -> str:
    """Changes whenever a listed file does, and takes no reading."""
    rows = [
        (path, s.st_mode)
        if stat.S_ISDIR(s.st_mode)
        else (path, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
        for path, s in listing.items()
    ]
    return hashlib.sha256(ascii((str(root), rows)).encode()).hexdigest()[:16]


def remembered_digest(root: Path, listing: Listing) -> str:
    """`content_digest`, which reads nothing while the folder stays as it is."""
    if (key := signature(root, listing)) not in _digests:
        _digests[key] = content_digest(root, listing)
    return _digests[key]


def content_digest(root: Path, listing: Listing) -> str:
    """Covers what a checkout reproduces: names, contents, links, execute bits and HEAD."""
    digest = hashlib.sha256()
    for path, status in sorted(listing.items()):
        if stat.S_ISDIR(status.st_mode) and os.path.basename(path) == ".git":
            content = host_git.head(root / path)
        elif stat.S_ISDIR(status.st_mode) or not _UNHASHED.isdisjoint(path.split("/")):
            continue
        elif stat.S_ISLNK(status.st_mode):
            content = f"link to {os.readlink(root / path)}"
        else:
            content = f"{bool(status.st_mode & stat.S_IXUSR)} {file_digest(root / path)}"
        digest.update(ascii((path, content)).encode())
    return digest.hexdigest()[:16]


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
