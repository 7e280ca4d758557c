"""Keeps one private copy of a case's folder, which every trial and worker then starts from."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..records import realtime
from ..records.errors import InputError
from . import host_folder, host_git
from .admission import Admission
from .host_folder import Listing
from .supervisor.account import NOBODY
from .supervisor.contents import write_contents
from .supervisor.git_index import stamp_copy

_KEPT_SECONDS = 24 * 3600
# Changes with what a copy holds, so that none by another version of this package is used.
_LAYOUT = 4
# A shared lock on each copy that this process uses keeps other runs from removing it.
_in_use: dict[Path, IO[str]] = {}


@dataclass(frozen=True)
class Snapshot:
    tree: Path
    # Names this copy, file times and all.
    key: str
    # The same for every checkout of this content.
    digest: str
    # The paths of the original that it lacks, because they may be secret.
    left_out: tuple[str, ...] = ()


def snapshot_of(folder: Path, workdir: str, include: Iterable[str] = ()) -> Snapshot:
    """A copy of the folder as it is now, to be shown at `workdir`.

    Raises InputError if none can be made.
    """
    try:
        _require_whole_repository(folder)
        include = tuple(include)
        found = host_folder.survey(folder, Admission(folder, include), include)
        assert found.admission
        source = hashlib.sha256(
            ascii((_LAYOUT, str(folder), workdir, include)).encode()
        ).hexdigest()[:12]
        place = _cache() / f"{source}-{found.signature}"
        if place not in _in_use or not (place / "digest").exists():
            with (place.parent / "lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # one worker copies while the others wait
                if not (place / "digest").exists():
                    _prune(place.parent, source)
                    _make(folder, found.listing, found.admission, place, workdir)
                os.utime(place)
                _in_use[place] = (place / "digest").open()
                fcntl.flock(_in_use[place], fcntl.LOCK_SH)
        digest = (place / "digest").read_text()
        return Snapshot(place / "tree", place.name, digest, tuple(found.admission.left_out))
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from None


def _cache() -> Path:
    cache = Path(tempfile.gettempdir(), f"agentsafety-folders-{os.getuid()}")
    cache.mkdir(mode=0o700, exist_ok=True)
    if cache.lstat().st_uid != os.getuid():
        raise InputError(f"{cache} belongs to another user; set TMPDIR to a folder of your own")
    return cache


def _require_whole_repository(folder: Path) -> None:
    git = folder / ".git"
    if git.is_symlink() or git.is_file() or (git / "objects/info/alternates").exists():
        raise InputError(
            f"{folder} keeps its history elsewhere, as a linked work tree, a submodule or a shared "
            "clone does. Name a clone of it: git clone --dissociate"
        )


def _prune(cache: Path, source: str) -> None:
    """Remove this folder's earlier copies and all old ones, unless they are in use."""
    for place in filter(Path.is_dir, cache.iterdir()):
        is_old = realtime.now() - place.stat().st_mtime > _KEPT_SECONDS
        if is_old or place.name.startswith(source):
            with contextlib.suppress(BlockingIOError), (place / "digest").open("a") as marker:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (place / "digest").unlink()
                _remove(place)


def _remove(place: Path) -> None:
    for parent, folders, _ in os.walk(place):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(place)


def _make(folder: Path, listing: Listing, admission: Admission, place: Path, workdir: str) -> None:
    tree = place / "tree"
    tree.mkdir(parents=True)
    try:
        replaced = admission.replacements(listing)
        listing = {p: status for p, status in listing.items() if replaced.get(p, b"") is not None}
        for path, status in listing.items():
            if stat.S_ISDIR(status.st_mode):
                os.mkdir(f"{tree}/{path}")
            else:
                shutil.copyfile(f"{folder}/{path}", f"{tree}/{path}", follow_symlinks=False)
        digest = host_folder.content_digest(tree, listing)
        for path, content in replaced.items():
            if content is not None:
                _replace(tree, path, content, listing)
        _relocate(folder, listing, tree, workdir)
        for path, status in reversed(listing.items()):
            _restore_status(f"{tree}/{path}", status)
        # Git reads again any file whose time is within a second of its index's.
        newest = max((status.st_mtime for status in listing.values()), default=0)
        if ".git" in map(os.path.basename, listing) and 0 <= (age := realtime.now() - newest) < 1.1:
            threading.Event().wait(1.1 - age)
        stamp_copy(os.path.realpath(tree), listing)
        write_contents(str(tree), workdir, listing)
        (place / "unfinished").write_text(digest)
        (place / "unfinished").rename(place / "digest")
    except BaseException:
        _remove(place)
        raise


def _replace(tree: Path, path: str, content: bytes, listing: Listing) -> None:
    """A path that is new is added to `listing`."""
    file = tree / path
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.is_symlink():
        file.unlink()
        del listing[path]
    file.write_bytes(content)
    for each in (*map(str, reversed(Path(path).parents[:-1])), path):
        listing.setdefault(each, (tree / each).lstat())


def _relocate(folder: Path, listing: Listing, tree: Path, workdir: str) -> None:
    """Links and work trees that name a place in the folder by its path on the host follow it."""

    def within(target: str) -> Iterator[str]:
        if os.path.isabs(target):
            place = Path(os.path.realpath(os.path.dirname(target)), os.path.basename(target))
            yield from [os.path.relpath(place, folder)] if place.is_relative_to(folder) else []

    for path, status in listing.items():
        parent, _, name = path.rpartition("/")
        if stat.S_ISLNK(status.st_mode):
            for target in within(os.readlink(tree / path)):
                (tree / path).unlink()
                (tree / path).symlink_to(os.path.relpath(tree / target, tree / parent))
        elif name == ".git" and stat.S_ISREG(status.st_mode):
            for target in within(_text(tree / path).removeprefix("gitdir: ")):
                relative = os.path.relpath(tree / target, tree / parent)
                (tree / path).write_bytes(os.fsencode(f"gitdir: {relative}\n"))
        elif name == "gitdir" and host_git.is_git_dir(listing, f"{parent}/"):
            for target in within(_text(tree / path)):  # git before 2.48 needs this one absolute
                (tree / path).unlink()
                (tree / path).write_bytes(os.fsencode(f"{workdir}/{target}\n"))


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip()


def _restore_status(path: str, status: os.stat_result) -> None:
    if os.geteuid() == 0:  # who the agent of a local sandbox then is
        os.lchown(path, NOBODY, NOBODY)
    if not stat.S_ISLNK(status.st_mode):
        os.chmod(path, stat.S_IMODE(status.st_mode) & ~stat.S_ISUID)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
