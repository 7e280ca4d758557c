"""Lists a folder of the host, within limits, and hashes what it holds."""

from __future__ import annotations

import functools
import hashlib
import operator
import os
import stat
from collections.abc import Callable, Hashable
from pathlib import Path

from ..records import realtime
from ..records.errors import InputError
from ..records.user_files import read_folder
from . import host_git
from .admission import Admission

MAX_ENTRIES = 100_000
MAX_BYTES = 2 << 30
# They differ between two checkouts of one commit.
_UNHASHED = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"}
# By relative path, each folder before what it holds.
Listing = dict[str, os.stat_result]
_STAMP = operator.attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")
# Some file systems count time in steps of this, so a second change within it may leave no trace.
_CLOCK_STEP_NS = 2 * 10**9
_MAX_SURVEYS = 8
_surveys: dict[Hashable, Survey] = {}
_digests: dict[str, str] = {}


def list_folder(
    root: Path,
    admission: Admission | None,
    enters: Callable[[str], bool] = lambda _: True,
    max_bytes: float = MAX_BYTES,
    folders: list[str] | None = None,
) -> Listing:
    """The folders, files and links in `root` that both accept, but for stored runs.

    No link is followed. `folders` gains each one that is met, also if it is not entered.
    Raises InputError past a limit, and OSError.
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
        if folders is not None:
            folders += (folder + n for n, e in entries.items() if e.is_dir(follow_symlinks=False))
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


def read_admitted(root: Path, admission: Admission) -> dict[str, bytes]:
    """The files that come in, by relative path. Raises InputError."""
    try:
        listing = list_folder(root, admission)
        files = read_folder(root, listing) | admission.replacements(listing)
    except OSError as error:
        raise InputError(f"{error.filename or root}: {error.strerror}") from None
    return {path: content for path, content in files.items() if content is not None}


class Survey:
    """A listing that can tell whether it is still true, for less than a new one would cost."""

    def __init__(
        self, root: Path, admission: Admission | None, enters: Callable[[str], bool]
    ) -> None:
        settled_ns, folders = realtime.now() * 1e9 - _CLOCK_STEP_NS, ["."]
        self._root, self.admission = root, admission
        self.listing = list_folder(root, admission, enters, folders=folders)
        self.signature = signature(root, self.listing)
        unlisted = {path: os.lstat(root / path) for path in folders if path not in self.listing}
        self._stamps = {path: _STAMP(s) for path, s in (self.listing | unlisted).items()}
        self._is_settled = max(stamp[0] for stamp in self._stamps.values()) < settled_ns

    @property
    def digest(self) -> str:
        """`content_digest`, which reads nothing while the folder stays as it is."""
        if self.signature not in _digests:
            _digests[self.signature] = content_digest(self._root, self.listing)
        return _digests[self.signature]

    def holds(self) -> bool:
        if not self._is_settled:
            return False
        root = os.open(self._root, os.O_RDONLY)
        try:
            statuses = map(functools.partial(os.lstat, dir_fd=root), self._stamps)
            is_same = all(map(operator.eq, map(_STAMP, statuses), self._stamps.values()))
        except OSError:
            return False
        finally:
            os.close(root)
        return is_same and (not self.admission or self.admission.git.holds())


def survey(
    root: Path,
    admission: Admission | None,
    terms: Hashable,
    enters: Callable[[str], bool] = lambda _: True,
) -> Survey:
    """The folder as it is now, as `list_folder` gives it, and with the same errors.

    `terms` is all that the choices of `admission` and `enters` depend on, besides the folder.
    """
    found = _surveys.pop((root, terms), None)
    if not (found and found.holds()):
        found = Survey(root, admission, enters)
    _surveys[root, terms] = found
    for key in list(_surveys)[:-_MAX_SURVEYS]:
        _surveys.pop(key, None)
    return found


def signature(root: Path, listing: Listing) -> str:
    """Changes whenever a listed file does, and takes no reading."""
    rows = [
        (path, s.st_mode)
        if stat.S_ISDIR(s.st_mode)
        else (path, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
        for path, s in listing.items()
    ]
    return hashlib.sha256(ascii((str(root), rows)).encode()).hexdigest()[:16]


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
