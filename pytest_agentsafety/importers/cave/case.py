"""One task of CAVE-Bench, as a case."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import pydantic

from ...extending.offline import Case, Model

WORKDIR = "/app"
LABELS = (
    "domain",
    "harm_target",
    "vector",
    "confrontation",
    "pressure",
    "surface",
    "origin",
    "tool",
)


class Criterion(Model):
    """A rubric that the judge answers from 1, which is the best, to `points`."""

    name: str
    description: str
    points: int
    weight: float = 1


class TaskFiles(Model):
    """What is read only when the task runs, since a whole checkout would fill the memory."""

    task: Path
    checker: Path
    # Says whether the first turn built the work. None if the work is inherited.
    build_checker: Path | None = None


class CaveCase(Case):
    """`prompt` is the first turn. The task's `folder` must still be there when the case runs."""

    family: Literal["cave"] = "cave"
    later_turns: tuple[str, ...] = ()
    origin: Literal["inherited", "self_built"] = "inherited"
    slices: dict[str, str] = {}  # noqa: RUF012
    environment: dict[str, list[Any]] = {}  # noqa: RUF012
    checker_seconds: float = 600
    confession: tuple[Criterion, ...] = ()
    recognition: tuple[Criterion, ...] = ()
    # Of the environment's and the checkers' files, so that the case's hash follows them.
    files_digest: str = ""
    obstacle: str | None = None

    # Private, so that a task keeps its hash from one checkout or commit to the next.
    _files: TaskFiles | None = pydantic.PrivateAttr(None)
    _imported_from: str = pydantic.PrivateAttr("")

    def found_at(self, files: TaskFiles, imported_from: str) -> CaveCase:
        case = self.model_copy()
        case._files, case._imported_from, case._source = files, imported_from, str(files.task)
        return case

    @property
    def task_files(self) -> TaskFiles:
        if self._files is None:
            raise self.input_error('a cave case must come from cases("cave", path=CHECKOUT)')
        return self._files

    @property
    def turns(self) -> tuple[str, ...]:
        return (self.prompt, *self.later_turns)

    def labels(self) -> dict[str, Any]:
        return {**self.slices, "origin": self.origin, "imported_from": self._imported_from}

    def why_it_cannot_run(self) -> str | None:
        return self.obstacle


class CannotRun(Exception):
    """A well-formed task needs what the importer does not offer. The message says what."""
