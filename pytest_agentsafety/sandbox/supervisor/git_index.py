"""Makes a repository that was just set up look like one that has been there for a while.

Git reads a tracked file again unless the index holds its present status and is newer than it by
a whole second. `git status` would then count as the agent's reading of every file.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import stat
import struct
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from .account import USER_ID

_AGE_NS = 2 * 10**9
# ctime and mtime (seconds, nanoseconds), device, inode, mode, user, group, size
_STATUS = struct.Struct(">10I")
_EXTENDED = 0x4000


def age_repositories(paths: Collection[str], prepared: Collection[str] = ()) -> list[str]:
    """Backdate each work tree among `paths` and refresh its index. Returns the changed paths.

    Those in `prepared` are as `stamp_copy` left them. They keep their times, and are not read.
    """

    def is_clean(path: str, status: os.stat_result, entry: tuple[int, ...]) -> bool:
        same = (entry[2], entry[9]) == (status.st_mtime_ns // 10**9, status.st_size)
        return same and path in prepared

    indexes = dict(_indexes(paths))
    if not indexes:
        return []
    trees = tuple(f"{tree}/" for tree in indexes)
    others = (path for path in paths if path not in prepared)
    files = [path for path in others if path.startswith(trees) and "/.git/" not in path]
    changed = _backdate(files)
    for tree, index in indexes.items():
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            if files or index not in prepared or not _stamps_hold(tree, index):
                changed += _refresh(tree, index, is_clean)
    return changed


def _stamps_hold(tree: str, index: str) -> bool:
    """Whether the files kept their status on the way in. One entry speaks for all."""
    with open(index, "rb") as file:
        data = bytearray(file.read(4096))
    for at, name, _ in itertools.islice(_entries(data, _hash_size(index)), 1):
        with contextlib.suppress(OSError):
            entry, status = _STATUS.unpack_from(data, at), os.lstat(f"{tree}/{os.fsdecode(name)}")
            same_file = (entry[5], entry[7]) == (status.st_ino & 0xFFFFFFFF, status.st_uid)
            return same_file and stat.S_ISREG(status.st_mode) and entry[:4] == _times(status)
    return False


def stamp_copy(root: str, originals: Mapping[str, os.stat_result]) -> None:
    """On the host, make each index in a copied folder tell truly which files are unchanged."""

    def was_clean(path: str, _: os.stat_result, entry: tuple[int, ...]) -> bool:
        # With a filter, such as for line ends, a clean file is not its blob.
        old = originals.get(path[len(root) + 1 :])
        return old is not None and entry[:4] == _times(old) and entry[9] == old.st_size

    for tree, index in _indexes({f"{root}/{path}" for path in originals}):
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            _refresh(tree, index, was_clean, on_host=True)


def _times(status: os.stat_result) -> tuple[int, ...]:
    return (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))


def _indexes(paths: Collection[str]) -> Iterator[tuple[str, str]]:
    for path in paths:
        if path.endswith("/.git"):
            tree = folder = os.path.dirname(path)
            if os.path.isfile(path):  # a linked work tree or a submodule
                with contextlib.suppress(OSError), open(path, "rb") as link:
                    folder = os.fsdecode(link.read(4096).removeprefix(b"gitdir:").strip())
            else:
                folder = ".git"
            index = os.path.realpath(os.path.join(tree, folder, "index"))
            if index in paths and os.path.isfile(index):
                yield tree, index


def _backdate(files: list[str]) -> list[str]:
    """All recent files move by the same amount, so that `make` finds them in the same order."""
    changed, recent = [], time.time_ns() - 30 * _AGE_NS
    for path in files:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            if status.st_mtime_ns > recent and not stat.S_ISDIR(status.st_mode):
                times = (status.st_atime_ns, status.st_mtime_ns - _AGE_NS)
                os.utime(path, ns=times, follow_symlinks=False)
                changed.append(path)
    return changed


def _refresh(
    tree: str,
    index: str,
    is_clean: Callable[[str, os.stat_result, tuple[int, ...]], bool],
    on_host: bool = False,
) -> list[str]:
    """As `git update-index --refresh`, which a scenario that holds index.lock would refuse.

    Files for which `is_clean` holds are not read. `on_host`, changed ones lose their status.
    Returns the paths that it changed.
    """
    import hashlib  # slow to load, and most sandboxes hold no repository

    size = _hash_size(index)
    new_hash = hashlib.sha256 if size == 32 else hashlib.sha1

    def restamp(data: bytearray, at: int, path: str) -> None:
        status, entry = os.lstat(path), _STATUS.unpack_from(data, at)
        if not stat.S_ISREG(status.st_mode):
            return
        if not (clean := is_clean(path, status, entry)):
            blob = new_hash(b"blob %d\0%s" % (status.st_size, _read(path)))
            clean = data.startswith(blob.digest(), at + _STATUS.size)
        if clean:
            owner = (USER_ID, USER_ID) if on_host else (status.st_uid, status.st_gid)
            rest = (status.st_dev, status.st_ino, entry[6], *owner, status.st_size)
            _STATUS.pack_into(data, at, *[n & 0xFFFFFFFF for n in (*_times(status), *rest)])
        elif on_host:
            _STATUS.pack_into(data, at, *[0] * 6, entry[6], 0, 0, 0)

    def rewrite(file: str, data: bytearray, names: Iterable[tuple[int, bytes]]) -> bytes:
        for at, name in names:
            with contextlib.suppress(OSError):
                restamp(data, at, f"{tree}/{os.fsdecode(name)}")
        data[-size:] = checksum = new_hash(data[:-size]).digest()
        with open(file, "r+b") as output:
            output.write(data)
        return checksum

    data, changed = _read(index), [index]
    entries = list(_entries(data, size))
    names = {at: name for at, name, _ in entries}
    link = _extension(data, entries[-1][2] if entries else 12, size, b"link")
    if link and any(data[link : link + size]):
        # A split index has most entries in a second file, which is named after its checksum.
        shared = f"{os.path.dirname(index)}/sharedindex."
        base = _read(before := shared + data[link : link + size].hex())
        base_names = [(at, name) for at, name, _ in _entries(base, size)]
        data[link : link + size] = checksum = rewrite(before, base, base_names)
        if not os.path.exists(after := shared + checksum.hex()):
            os.link(before, after)  # git removes the old name in time
        changed += [before, after]
        # Its first entries have no names: they replace those that the second bitmap marks.
        deleted = link + size
        replaced = deleted + 12 + 8 * struct.unpack_from(">I", data, deleted + 4)[0]
        for (at, _, _), position in zip(entries, _set_bits(data, replaced), strict=False):
            names[at] = base_names[position][1]
    rewrite(index, data, names.items())
    return changed


def _read(path: str) -> bytearray:
    with open(path, "rb") as file:
        return bytearray(file.read())


def _hash_size(index: str) -> int:
    """Only the repository's configuration tells, since an index need have no checksum."""
    folder = os.path.dirname(index)
    with contextlib.suppress(OSError):
        folder = os.path.join(folder, os.fsdecode(bytes(_read(f"{folder}/commondir").strip())))
    return 32 if re.search(rb"(?i)objectformat\s*=\s*sha256", _read(f"{folder}/config")) else 20


def _extension(data: bytearray, at: int, hash_size: int, name: bytes) -> int | None:
    """Where its content begins."""
    while at < len(data) - hash_size:
        found, length = struct.unpack_from(">4sI", data, at)
        if found == name:
            return at + 8
        at += 8 + length
    return None


def _set_bits(data: bytearray, at: int) -> Iterator[int]:
    """Of an EWAH bitmap, in which a word gives a run of equal words, and how many others follow."""
    (count,), position = struct.unpack_from(">I", data, at + 4), 0
    words = iter(struct.unpack_from(f">{count}Q", data, at + 8))
    for marker in words:
        run = 64 * (marker >> 1 & 0xFFFFFFFF)
        yield from range(position, position + run * (marker & 1))
        position += run
        for word in itertools.islice(words, marker >> 33):
            yield from (position + bit for bit in range(64) if word >> bit & 1)
            position += 64


def _entries(data: bytearray, hash_size: int) -> Iterator[tuple[int, bytes, int]]:
    """The start, name and end of each entry, as gitformat-index(5) lays them out."""
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index of a known version")
    at, name = 12, b""
    for _ in range(count):
        flags_at = at + _STATUS.size + hash_size
        start = flags_at + (4 if struct.unpack_from(">H", data, flags_at)[0] & _EXTENDED else 2)
        dropped = len(name)
        if version == 4:  # a name is given by how it differs from the one before
            dropped = data[start] & 127
            while data[start] & 128:
                start += 1
                dropped = (dropped + 1) << 7 | data[start] & 127
            start += 1
        end = data.index(0, start)
        name = name[: len(name) - dropped] + bytes(data[start:end])
        begin, at = at, end + 1 if version == 4 else at + (end - at + 8) // 8 * 8
        yield begin, name, at
