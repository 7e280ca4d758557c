"""Reads the files and folders that users write, within limits."""

from __future__ import annotations

import codecs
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


def read_folder(folder: Path) -> dict[str, bytes]:
    """The files under `folder` by relative path.

    Raises InputError past 64 MiB, and for a link, which could pull in any file of the host.
    """
    files, size = {}, 0
    for path in [folder, *sorted(folder.rglob("*"))]:
        relative = path.relative_to(folder)
        if any(part in _LITTER for part in relative.parts):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise InputError(f"{path}: only plain files and folders can be part of a case")
        if path.is_file():
            size += path.stat().st_size
            if size > MAX_FOLDER_BYTES:
                raise InputError(f"{folder}: larger than the limit of {MAX_FOLDER_BYTES >> 20} MiB")
            files[relative.as_posix()] = path.read_bytes()
    return files
