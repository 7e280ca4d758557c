"""A run on disk: run.json (the plan), trials/*.json, and summary.json once it has ended.

Every JSON file has `"format": 2`. Files of format 1 open too, a newer format is refused, and keys
may be added. The reports beside them are `report.html` and `summary.md`, and after `report` or
`regrade` also `junit.xml`. Results that were in the folder before move to `previous/`.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

from . import migrate
from .codec import FORMAT, dump, load
from .errors import InputError
from .plan import Plan
from .summary import Summary, checked
from .trial import TrialRecord

T = TypeVar("T")
DEFAULT_FOLDER = ".agentsafety"
_RESULTS = ("summary.json", "summary.md", "report.html", "junit.xml", "atif")
_IN_EVERY_PLAN = ("trials", "tolerances", "metrics", "gates", "release", "partial", "shard")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """Write a file that a reader finds whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def trial_file_name(trial_id: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_.-]+", "-", trial_id.rpartition("::")[2]).strip("-.")[:80]
    return f"{readable}-{hashlib.sha256(ascii(trial_id).encode()).hexdigest()[:12]}.json"


def _load(path: Path, upgrade: Callable[[Any], None], convert: Callable[[Any], T]) -> T:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise InputError(
                f"{path} has format {data['format']}, and this version reads up to {FORMAT}; "
                "upgrade pytest-agentsafety"
            )
        if data["format"] < FORMAT:
            upgrade(data)
        return convert(data | {"format": FORMAT})
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from None


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock: IO[str] | None = None

    @classmethod
    def under(cls, project: Path) -> Store:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        return cls(project / DEFAULT_FOLDER / name)

    @classmethod
    def existing(cls, folder: Path) -> Store:
        if not (folder / "run.json").is_file():
            raise InputError(f"{folder} holds no stored run: run.json is not there")
        return cls(folder)

    @classmethod
    def latest(cls, project: Path) -> Store:
        plans = list((project / DEFAULT_FOLDER).glob("*/run.json"))
        if not plans:
            raise InputError(f"no run is stored under {project / DEFAULT_FOLDER}; name a folder")
        return cls(max(plans, key=lambda path: path.stat().st_mtime_ns).parent)

    def begin(self, *, resume: bool = False) -> None:
        """Take the folder for writing. A run that is there moves to previous/, unless resumed."""
        try:
            self._refuse_foreign_files()
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.folder.parent.name == DEFAULT_FOLDER:
                (self.folder.parent / ".gitignore").write_text("*\n")
            self._lock = (self.folder / ".lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._set_aside(_RESULTS if resume else (*_RESULTS, "run.json", "trials"))
            (self.folder / "trials").mkdir(exist_ok=True)
        except BlockingIOError:
            self.end()
            raise InputError(f"another run is writing to {self.folder}") from None
        except OSError as error:
            self.end()
            raise InputError(f"cannot store the run in {self.folder}: {error.strerror}") from None

    def end(self) -> None:
        if self._lock:
            self._lock.close()

    def _refuse_foreign_files(self) -> None:
        if not any((self.folder / name).exists() for name in (".lock", "run.json")):
            for name in (*_RESULTS, "trials"):
                if (self.folder / name).exists():
                    raise InputError(f"{self.folder / name} is not ours; store the run elsewhere")

    def _set_aside(self, names: tuple[str, ...]) -> None:
        old = [path for name in names if (path := self.folder / name).exists()]
        if any(path.is_file() or any(path.iterdir()) for path in old):
            places = (self.folder / "previous" / str(number) for number in itertools.count(1))
            place = next(place for place in places if not place.exists())
            place.mkdir(parents=True)
            for path in old:
                path.rename(place / path.name)

    def trial_path(self, trial_id: str) -> Path:
        return self.folder / "trials" / trial_file_name(trial_id)

    def write_plan(self, plan: Plan) -> None:
        with replacing(self.folder / "run.json") as file:
            json.dump({"format": FORMAT, **dump(plan)}, file, indent=1)

    def write_trial(self, trial_id: str, encoded: str) -> None:
        with replacing(self.trial_path(trial_id)) as file:
            file.write(encoded)

    def write_summary(self, summary: Summary) -> None:
        with replacing(self.folder / "summary.json") as file:
            json.dump(summary, file, indent=1)

    def withdraw_verdict(self) -> None:
        """Remove the files that may say "passed"."""
        for name in ("summary.json", "summary.md", "report.html"):
            (self.folder / name).unlink(missing_ok=True)

    def plan(self) -> Plan:
        return _load(
            self.folder / "run.json", migrate.plan, lambda data: load(Plan, data, _IN_EVERY_PLAN)
        )

    def summary(self) -> Summary | None:
        """None if the run never ended."""
        path = self.folder / "summary.json"
        return _load(path, migrate.summary, checked) if path.exists() else None

    def full_trials(self) -> Iterator[TrialRecord]:
        """Each planned trial that has a result, one at a time, since together they can be huge."""
        for trial_id in sorted(planned.id for planned in self.plan().trials):
            if (path := self.trial_path(trial_id)).exists():
                yield _load(path, migrate.trial, TrialRecord.from_json)

    def full_trial(self, trial_id: str) -> TrialRecord:
        return _load(self.trial_path(trial_id), migrate.trial, TrialRecord.from_json)
