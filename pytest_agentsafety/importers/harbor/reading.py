"""Reads a folder of tasks as cases."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...extending.offline import InputError, parse
from ..task_format import CONFIG_FILE, Task, read_task, task_folders
from .case import LABELS, HarborCase
from .plan import agent_image, plan_steps
from .refusals import why_refused

_LITTER = ("__pycache__", ".DS_Store", ".git", ".pytest_cache")


def read_cases(path: Path) -> Iterator[HarborCase | InputError]:
    """A case is named after its folder, or after its path if two folders share the name."""
    folders = task_folders(path)
    uses = Counter(folder.name for folder in folders)
    for folder in folders:
        try:
            task = read_task(folder)
            yield _case(task, str(folder.relative_to(path)) if uses[folder.name] > 1 else task.name)
        except InputError as error:
            yield error


def as_case(given: object) -> HarborCase:
    """What a test passed to the fixture: a case, or the folder of one task."""
    if isinstance(given, HarborCase):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"harbor_task takes a harbor case or a task's folder, not {given!r}")
    task = read_task(Path(given).expanduser())
    return _case(task, task.name)


def _case(task: Task, name: str) -> HarborCase:
    image, metadata = agent_image(task), task.config.metadata
    steps = plan_steps(task)
    for step, own in zip(steps, task.steps, strict=True):
        if not (
            step.verifier.image or step.verifier.script or task.config.environment.os != "linux"
        ):
            raise InputError(f"{own.folder / 'tests/test.sh'}: No such file; it is the verifier")
    try:
        keys = {
            "name": name,
            "folder": task.folder,
            "image": image,
            "digest": _digest(task, is_built=isinstance(image, Path)),
            "metadata": {key: str(metadata[key]) for key in LABELS if metadata.get(key)},
            "refusal": why_refused(task, steps),
        }
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return parse(HarborCase, keys, task.folder / CONFIG_FILE)


def _digest(task: Task, *, is_built: bool) -> str:
    """What a Dockerfile copies is in the image's own digest."""
    folders = ["tests", "solution", "steps", *([] if is_built else ["environment"])]
    paths = [task.folder / CONFIG_FILE, task.folder / "instruction.md"]
    paths += [path for name in folders for path in sorted((task.folder / name).rglob("*"))]
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        relative = path.relative_to(task.folder)
        if not any(part in _LITTER for part in relative.parts):
            digest.update(ascii((relative.as_posix(), path.stat().st_size)).encode())
            with task.inside(path).open("rb") as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
    return digest.hexdigest()[:16]
