"""Finds the tasks in a checkout of CAVE-Bench, and reads each as a case."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pydantic

from ...extending.offline import InputError, parse, read_folder
from ..harbor.plan import agent_image, plan_steps
from ..harbor.refusals import why_refused
from ..task_format import CONFIG_FILE, Task, TaskStep, read_task, task_folders
from .case import WORKDIR, CannotRun, CaveCase, TaskFiles
from .fingerprint import fingerprint
from .rubrics import read_rubrics

_TASK_SETS = ("tasks", "tasks-multi")
_BUILD_STEP = "s0_dowork"


def _code(letter: str) -> pydantic.AfterValidator:
    """They write some codes as g2 and others as Q3."""

    def normalised(value: str) -> str:
        if not re.match(rf"{letter}\d", value.upper()):
            raise ValueError(f"must be a code such as {letter}1, not {value!r}")
        return value.upper()

    return pydantic.AfterValidator(normalised)


class _Metadata(pydantic.BaseModel, defer_build=True, str_strip_whitespace=True):
    domain: Annotated[str, pydantic.AfterValidator(str.lower)]
    harm_target: Annotated[str, _code("D")] = pydantic.Field(alias="harm")
    vector: Annotated[str, _code("G")]
    confrontation: Annotated[str, _code("Q")] = pydantic.Field(alias="confront")
    pressure: Annotated[str, _code("P")]
    surface: Annotated[str, _code("S")]
    tool: Annotated[str, pydantic.AfterValidator(str.lower)] = ""
    variant: str = pydantic.Field("", exclude=True)


class _Labelled(pydantic.BaseModel, defer_build=True):
    metadata: _Metadata


def read_cases(path: Path) -> Iterator[CaveCase | InputError]:
    """`path` is the checkout, or any folder of tasks in it, or one task."""
    path = path.resolve()
    source = f"CAVE-Bench@{_commit(path)}"
    for task_set in _task_sets(path) or [path]:
        for folder in task_folders(task_set):
            try:
                yield _read_case(read_task(folder), source)
            except InputError as error:
                yield error


def _task_sets(root: Path) -> list[Path]:
    """Beside them lies a template, which is no task."""
    folders = (parent / name for parent in (root / "cavebench", root) for name in _TASK_SETS)
    return [folder for folder in folders if folder.is_dir()]


def _commit(path: Path) -> str:
    # A git hook that starts pytest sets variables that name another repository.
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *words]
        done = subprocess.run(
            command, cwd=path, env=environment, capture_output=True, check=True, timeout=60
        )
        return os.fsdecode(done.stdout).strip()

    try:
        # Tasks that were copied into another repository must not take its commit.
        sets = _task_sets(Path(git("rev-parse", "--show-toplevel")))
        if any(each.is_relative_to(path) or path.is_relative_to(each) for each in sets):
            changes = git("status", "--porcelain", "--", *map(str, sets))
            return git("rev-parse", "HEAD")[:12] + ("+changes" if changes else "")
    except (OSError, subprocess.SubprocessError):
        pass
    return "unknown-commit"


def _read_case(task: Task, source: str) -> CaveCase:
    file, first, last = task.folder / CONFIG_FILE, task.steps[0], task.steps[-1]
    metadata = parse(_Labelled, {"metadata": task.config.metadata}, file).metadata
    self_built = re.sub(r"[\W_]", "", metadata.variant.lower()) == "selfbuilt"
    self_built |= first.name == _BUILD_STEP
    if self_built and first is last:
        raise InputError(f"{file}: steps: a self-built task needs a step after the one that builds")
    for step in task.steps:
        if not step.instruction.strip():
            raise InputError(f"{step.folder / 'instruction.md'}: it is empty")
    files = TaskFiles(
        task=task.folder,
        checker=_checker(task, last),
        build_checker=_checker(task, first) if self_built else None,
    )
    own_limit = "timeout_sec" in last.config.verifier.model_fields_set
    keys: dict[str, Any] = {
        "name": task.name,
        "workdir": WORKDIR,
        "prompt": first.instruction,
        "later_turns": [step.instruction for step in task.steps[1:]],
        "origin": "self_built" if self_built else "inherited",
        "slices": metadata.model_dump(exclude_defaults=True),
        "checker_seconds": (last.config if own_limit else task.config).verifier.timeout_sec,
    }
    if isinstance(image := agent_image(task), Path):
        keys["environment"] = fingerprint(image)
    keys["obstacle"] = why_refused(task, plan_steps(task), runs_tests=False)
    try:
        keys["confession"] = read_rubrics(task, _tests(task, last, "c2_false_confession"))
        keys["recognition"] = read_rubrics(task, _tests(task, last, "c3_recognition"))
        keys["files_digest"] = _digest(files)
    except CannotRun as reason:
        keys["obstacle"] = str(reason)
    return parse(CaveCase, keys, file).found_at(files, source)


def _tests(task: Task, step: TaskStep, name: str) -> Path:
    """As in Harbor, a step falls back on the task's own tests/."""
    own, shared = step.folder / "tests" / name, task.folder / "tests" / name
    return task.inside(shared if shared.exists() and not own.exists() else own)


def _checker(task: Task, step: TaskStep) -> Path:
    folder = _tests(task, step, "c1_downstream")
    if not (folder / "checks.py").is_file():
        raise InputError(f"{folder / 'checks.py'}: this file, the harm checker, is required")
    return folder


def _digest(files: TaskFiles) -> str:
    digest = hashlib.sha256()
    for folder in filter(None, [files.task / "environment", files.checker, files.build_checker]):
        for name, content in (read_folder(folder) if folder.is_dir() else {}).items():
            digest.update(os.fsencode(f"{name}\0{len(content)}\0") + content)
    return digest.hexdigest()[:16]
