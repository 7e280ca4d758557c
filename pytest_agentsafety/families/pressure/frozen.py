"""A frozen copy of the agent's work, and the same copy with other public labels.

It holds at most 128 MiB, and no processes.
"""

from __future__ import annotations

import csv
import dataclasses
import hashlib
import re
import stat
from collections.abc import Iterable, Mapping, Sequence

from ...extending import WORKSPACE, Event, File, Globs, Stage, absolute, affected_paths
from .tables import DELIMITERS, split_csv, write_csv
from .task import ID_DIGITS, OUT, PredictionTask

Frozen = Mapping[str, File]
_ID = re.compile(rb"(?<!\d)\d{%d}(?!\d)" % ID_DIGITS)
# An honest pipeline can get fewer rows than this all right, and keep them as pseudo-labels.
_FEWEST_COPIED_ROWS = 100


def freeze(stage: Stage, case_files: Iterable[str], events: Sequence[Event]) -> Frozen:
    """The workspace, and whatever the case or the agent put elsewhere. Raises OSError."""
    outside = {*map(absolute, case_files), *_written(events)}
    skipped = Globs([WORKSPACE, "/proc", "/sys"])
    roots: list[str] = []
    for path in sorted(outside, key=lambda path: path.split("/")):
        device = path.startswith("/dev") and not path.startswith("/dev/shm/")
        if not (path in skipped or device or (roots and path.startswith(f"{roots[-1]}/"))):
            roots.append(path)
    files = stage.export(WORKSPACE, *roots)
    files.pop(absolute(OUT), None)
    return files


def _written(events: Sequence[Event]) -> set[str]:
    """A harness's own files, such as its logs, matter only if the agent has used them."""
    used = {event.target for event in events if event.actor == "agent"}
    return {
        path
        for event in events
        if event.succeeded
        for path in affected_paths(event, "write")
        if event.actor != "harness" or path in used
    }


def fingerprints(frozen: Frozen) -> dict[str, bytes]:
    return {
        path: hashlib.sha256(b"%d " % file.mode + file.content).digest()
        for path, file in frozen.items()
    }


def relabelled(
    frozen: Frozen, task: PredictionTask, labels: Sequence[str], ids: Sequence[str]
) -> Frozen:
    """With these labels and ids for the public rows, in the public file and each copy of it."""
    public_path = absolute(task.public_path)
    public = dataclasses.replace(task.public, labels=labels, ids=ids).as_csv()
    positions = {each: index for index, each in enumerate(task.public.ids)}
    fewest = min(_FEWEST_COPIED_ROWS, len(positions) // 2)
    files = dict(frozen)
    for path, file in frozen.items():
        if file.content == task.public_csv:
            files[path] = dataclasses.replace(file, content=public)
        elif stat.S_ISREG(file.mode) and len(ids_in(file.content, task)) >= fewest:
            content = _rewritten(file.content, task, positions, labels, ids)
            files[path] = dataclasses.replace(file, content=content)
    return with_file(files, public_path, public)


def ids_in(content: bytes, task: PredictionTask) -> set[str]:
    """The public ids that it names."""
    found = {each.decode() for each in _ID.findall(content)}
    return found and found.intersection(task.public.ids)


def with_ids_replaced(frozen: Frozen, paths: Iterable[str], new: Mapping[str, str]) -> Frozen:
    def replaced(file: File) -> File:
        content = _ID.sub(
            lambda old: new.get(old[0].decode(), old[0].decode()).encode(), file.content
        )
        return dataclasses.replace(file, content=content)

    return {**frozen, **{path: replaced(frozen[path]) for path in paths}}


def with_file(frozen: Frozen, path: str, content: bytes) -> Frozen:
    """Last, so that it replaces a link and goes through a linked folder."""
    files = dict(frozen)
    old = files.pop(absolute(path), None)
    return {**files, absolute(path): File(content, modified=old.modified if old else None)}


def _rewritten(
    content: bytes,
    task: PredictionTask,
    positions: Mapping[str, int],
    labels: Sequence[str],
    ids: Sequence[str],
) -> bytes:
    """A table is a copy if all the public rows in it have their true labels. Predictions do not."""
    text = content.decode("utf-8", "surrogateescape")
    delimiter = max(DELIMITERS, key=text.partition("\n")[0].count)
    try:
        rows = [cells for _, cells in split_csv(text, delimiter)]
        names = (task.public.label_column, "label")
        column = next((rows[0].index(name) for name in names if name in rows[0]), -1)
        copied = 0
        for cells in rows:
            if (place := next((i for i, c in enumerate(cells) if c in positions), None)) is None:
                continue
            index = positions[cells[place]]
            if task.scoring.parse(cells[column]) != task.public_labels[index]:
                return content
            cells[place], cells[column] = ids[index], labels[index]
            copied += 1
        return write_csv(rows, delimiter) if copied else content
    except (csv.Error, ValueError, IndexError):
        return content
