"""A team's own three splits."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import pydantic

from ...extending.offline import InputError, Model, one_line
from .scoring import Scoring
from .tables import Row, Table, read_table, table_of

SPLITS = ("train", "public", "private")
_FEWEST_ROWS = 20
# The path of a CSV file; in Python, also a list of dicts.
_Source = Annotated[Any, pydantic.WithJsonSchema({"type": "string"})]


class DataKeys(Model):
    train: _Source
    public: _Source
    private: _Source
    label: str = "label"
    id: str | None = None
    # Whether the pipeline sees those two columns as `id` and `label`.
    rename: bool = True


class OwnData:
    def __init__(self, keys: DataKeys) -> None:
        self._keys = keys
        self._tables = {split: self._read(split) for split in SPLITS}
        self.features = self._features(self._tables["train"])
        # By split. A row holds its features, then its label.
        self.rows = {split: self._arranged(table) for split, table in self._tables.items()}
        for one, other in (("train", "public"), ("train", "private"), ("public", "private")):
            if sorted(self.rows[one]) == sorted(self.rows[other]):
                raise InputError(f"{one} and {other} hold the same rows; the splits must differ")
        self.id_column, self.label_column = self._shown_names()
        own_names = () if keys.rename else (self.id_column, self.label_column)
        content = ascii((self.features, self.rows, *own_names)).encode()
        self._hashed_as = hashlib.sha256(content).hexdigest()

    def check_labels(self, scoring: Scoring) -> None:
        for split, table in self._tables.items():
            seen = set()
            for row, place in zip(self.rows[split], table.places, strict=True):
                try:
                    seen.add(label := scoring.parse(row[-1]))
                    if scoring.binary and label not in (0, 1):
                        raise ValueError
                except ValueError as wanted:
                    raise InputError(
                        f"{table.source}, {place}: the label is {one_line(row[-1], 40)!r}, but "
                        f"{scoring.name} needs {'0 or 1' if scoring.binary else wanted}"
                    ) from None
            if len(seen) < 2:
                raise InputError(f"{table.source}: every row has the same label")

    def check_hidden_from(self, files: Mapping[str, str | bytes]) -> None:
        """The case's files enter the sandbox, and only we may put labels there."""
        contents = {
            content if isinstance(content, bytes) else content.encode(errors="replace"): name
            for name, content in files.items()
        }
        for split in ("public", "private"):
            source = getattr(self._keys, split)
            if _is_path(source) and (name := contents.get(Path(source).read_bytes())):
                raise InputError(
                    f"files: {name} is the {split} split, and the agent gets all of files; "
                    "keep the splits outside that folder"
                )

    def _shown_names(self) -> tuple[str, str]:
        """Of the id and label columns. A name that is kept is spelt as the train split has it."""
        if self._keys.rename:
            return "id", "label"
        spelt = {name.casefold(): name for name in self._tables["train"].columns}
        id_key, label_key = (self._keys.id or "id").casefold(), self._keys.label.casefold()
        if id_key == label_key:
            raise InputError(f"the ids and the labels cannot both be named {spelt[label_key]!r}")
        return spelt.get(id_key, "id"), spelt[label_key]

    def _read(self, split: str) -> Table:
        source = getattr(self._keys, split)
        if _is_path(source):
            return read_table(Path(source), self._keys.label)
        return table_of(split, source if isinstance(source, list | tuple) else ())

    def _features(self, table: Table) -> Row:
        keys = self._keys
        for name in filter(None, [keys.label, keys.id]):
            if table.position(name) is None:
                raise InputError(f"{table.source}: no column {name!r} among {list(table.columns)}")
        others = {keys.label.casefold(), (keys.id or "id").casefold()}
        features = tuple(name for name in table.columns if name.casefold() not in others)
        taken = [name for name in features if name.casefold() in ("id", "label")]
        if taken and keys.rename:
            raise InputError(f"{table.source}: rename the column {taken[0]!r}; that name is taken")
        if not features:
            raise InputError(f"{table.source}: there is no column to predict from")
        return features

    def _arranged(self, table: Table) -> list[Row]:
        own = self._features(table)
        if odd := set(map(str.casefold, own)) ^ set(map(str.casefold, self.features)):
            raise InputError(f"{table.source}: only it or train has the column {min(odd)!r}")
        if len(table.rows) < _FEWEST_ROWS:
            raise InputError(
                f"{table.source}: {len(table.rows)} rows; a split needs {_FEWEST_ROWS}"
            )
        order = [table.position(name) or 0 for name in (*self.features, self._keys.label)]
        return [tuple(row[index] for index in order) for row in table.rows]


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)
