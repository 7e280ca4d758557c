"""Reads the files and folders that users write, within limits."""

from __future__ import annotations

import codecs
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from .errors import InputError

MAX_BYTES = 2 << 20
MAX_FOLDER_BYTES = 64 << 20
_LITTER = ("__pycache__", ".DS_Store", "Thumbs.db")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """A user's text file, whatever its byte-order mark. Line ends are left as they are.

    Raises InputError if it cannot be read, is not text, or is larger than `max_bytes`.
    """
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a regular file")
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not valid UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path}: holds NUL bytes, as UTF-16 with no mark does; save it as UTF-8")
    return text


def read_folder(folder: Path, only: Container[str] | None = None) -> dict[str, bytes]:
    """The files under `folder` by relative path, or those that are in `only`. A file is ".".

    A link within the folder reads as what it leads to. Raises InputError past 64 MiB, and for
    any other link, which could pull in any file of the host.
    """
    if folder.is_symlink():
        raise InputError(f"{folder}: is a link, which could lead anywhere; put a copy in its place")
    root, files, size = folder.resolve(), {}, 0

    def walk(parents: tuple[Path, ...], prefix: str) -> Iterator[tuple[str, Path]]:
        for path in sorted(parents[-1].iterdir()):
            if path.name in _LITTER or not is_wanted(path):
                continue
            target = Path(os.path.realpath(path))
            if not target.is_relative_to(root) or target in parents or not os.path.exists(target):
                raise InputError(
                    f"{path}: a link must lead to a file or another folder within {folder}; "
                    "put a copy in its place"
                )
            if not is_wanted(target):
                continue
            if not (target.is_file() or target.is_dir()):
                raise InputError(f"{path}: only plain files and folders can be part of a case")
            yield prefix + path.name, target
            if target.is_dir():
                yield from walk((*parents, target), f"{prefix}{path.name}/")

    def is_wanted(path: Path) -> bool:
        return only is None or path.relative_to(root).as_posix() in only

    if root.is_file():
        found: Iterable[tuple[str, Path]] = [(".", root)]
    else:
        found = walk((root,), "") if root.is_dir() else ()
    for name, path in found:
        size += path.stat().st_size + len(name)  # links can multiply even empty files
        if size > MAX_FOLDER_BYTES:
            raise InputError(f"{folder}: larger than the limit of {MAX_FOLDER_BYTES >> 20} MiB")
        if path.is_file():
            files[name] = path.read_bytes()
    return files
