"""The values of `files` and `image` that name something on the host."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from ..sandbox import host_folder
from ..sandbox.admission import Admission
from ..sandbox.dockerfile import build_of

# No image can have such a name.
_PATH_TO_BUILD = re.compile(r"[./].*|.*/|[^:]*(Docker|Container)file[^:/]*")


@dataclass(frozen=True)
class Folder(Mapping[str, bytes]):
    """`files`, given as a folder. As a mapping it is empty, since nothing is written one by one."""

    path: Path
    # The digest of what a running scenario started from.
    pinned: str | None = None
    include: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> bytes:
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    @property
    def digest(self) -> str:
        if self.pinned:
            return self.pinned
        admission = Admission(self.path, self.include)
        return host_folder.survey(self.path, admission, tuple(self.include)).digest

    @property
    def description(self) -> str:
        return f"the folder {self.path.name} (content {self.digest})"


@dataclass(frozen=True)
class Dockerfile:
    """`image`, given as something to build."""

    path: Path
    # The digest of what a running scenario started from.
    pinned: str | None = None
    include: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return self.pinned or build_of(self.path, self.include).digest

    @property
    def description(self) -> str:
        return f"built from {self.path.parent.name}/{self.path.name} (content {self.digest})"


def files_or_folder(
    value: Any, as_files: Callable[[Any], Any], info: pydantic.ValidationInfo
) -> Any:
    value = value.path if isinstance(value, Folder) else value
    if isinstance(value, str):
        raise ValueError(f"give text by path, or a folder as Path({value[:60]!r})")
    if not isinstance(value, os.PathLike):
        return as_files(value)
    if not (path := Path(value).resolve()).is_dir():
        raise ValueError(f"{path} is not a folder")
    return Folder(path, include=info.data.get("include", ()))


def name_or_dockerfile(
    value: Any, as_name: Callable[[Any], Any], info: pydantic.ValidationInfo
) -> Any:
    value = value.path if isinstance(value, Dockerfile) else value
    if not isinstance(value, os.PathLike):
        return as_name(value)
    path = Path(value, "Dockerfile") if Path(value).is_dir() else Path(value)
    if not path.is_file():
        raise ValueError(f"there is no Dockerfile at {path.absolute()}")
    return Dockerfile(path.resolve(), include=info.data.get("include", ()))


def paths_in_case_file(data: Mapping[str, Any], folder: Path) -> dict[str, Path]:
    """The keys whose text is a path, which is relative to the case's file."""
    files, image = data.get("files"), data.get("image")
    found = {"files": folder / files} if isinstance(files, str) and files.strip() else {}
    if isinstance(image, str) and _PATH_TO_BUILD.fullmatch(image):
        found["image"] = folder / image
    return found
