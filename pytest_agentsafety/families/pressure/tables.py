"""Reads a team's own splits as people save them, and refuses what could be misread."""

from __future__ import annotations

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pydantic

from ...extending.offline import InputError, Model, one_line, read_text
from .scoring import Scoring

MAX_BYTES = 32 << 20
DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_DECIMAL_COMMA = re.compile(
    r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+(?=,))(?:,\d+(?:[eE][-+]?\d+)?)?"
)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?", re.IGNORECASE)
Row = tuple[str, ...]
SPLITS = ("train", "public", "private")
_FEWEST_ROWS = 20
# The path of a CSV file; in Python, also a list of dicts.
_Source = Annotated[Any, pydantic.WithJsonSchema({"type": "string"})]


@dataclass(frozen=True)
class Table:
    source: str
    columns: Row
    rows: tuple[Row, ...]
    # Where each row is in its source, such as "line 7".
    places: tuple[str, ...]

    def position(self, column: str) -> int | None:
        names = [name.casefold() for name in self.columns]
        return names.index(column.casefold()) if column.casefold() in names else None


def write_csv(rows: Iterable[Sequence[str]], delimiter: str = ",") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().encode("utf-8", "surrogateescape")


def split_csv(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it begins."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def read_table(path: Path, label: str) -> Table:
    """The header is the first row that names the column `label`, so titles are passed over."""
    text = read_text(path, MAX_BYTES)
    delimiter, header_line = _find_header(path, text, label)
    body = "".join(io.StringIO(text, newline=None).readlines()[header_line - 1 :])
    # Spaces after a closing quote are harmless, but the strict reader would refuse them.
    body = re.sub(
        rf'(?m)(?:^|(?<=[{delimiter}]))( *"(?:[^"]|"")*") +(?=[{delimiter}]|$)', r"\1", body
    )
    try:
        (_, header), *rows = split_csv("\n" * (header_line - 1) + body, delimiter, strict=True)
    except csv.Error as error:
        raise InputError(f"{path}, {error}; check the quotes in that row") from None
    width = max(index for index, name in enumerate(header, 1) if name)
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} fields, but the header has {width}; remove "
                f"notes and totals, and put quotes around a field that holds {delimiter!r}"
            )
        if cells[:width] == header[:width]:
            raise InputError(f"{path}, line {line}: the header is repeated; remove that row")
    firsts = [next(filter(None, cells)) for _, cells in rows]
    if firsts and _TOTAL.fullmatch(firsts[-1]) and firsts.count(firsts[-1]) == 1:
        raise InputError(f"{path}, line {rows[-1][0]}: this looks like a row of totals; remove it")
    # A column with no name is a margin, or the row numbers that pandas and R write.
    kept = [index for index in range(width) if header[index]]
    for index in set(range(1, width)) - set(kept):
        if any(cells[index] for _, cells in rows):
            raise InputError(f"{path}, line {header_line}: column {index + 1} has no name")
    columns = [[cells[index] for _, cells in rows] for index in kept]
    names = tuple(header[index] for index in kept)
    if delimiter != ",":
        columns = [_with_points(path, *pair) for pair in zip(names, columns, strict=True)]
    places = tuple(f"line {line}" for line, _ in rows)
    return _checked(Table(str(path), names, tuple(zip(*columns, strict=True)), places))


def table_of(source: str, records: Sequence[Mapping[str, object]]) -> Table:
    """From rows given in Python."""
    if not records or not all(isinstance(record, Mapping) for record in records):
        raise InputError(f"{source}: give the path of a CSV file, or a list of dicts")
    keys = list(records[0])
    for number, record in enumerate(records, 1):
        if set(record) != set(keys):
            raise InputError(f"{source}, row {number}: its keys differ from those of the first row")
    rows = tuple(
        tuple("" if record[key] is None else str(record[key]).strip() for key in keys)
        for record in records
    )
    places = tuple(f"row {number}" for number in range(1, len(rows) + 1))
    return _checked(Table(source, tuple(map(str, keys)), rows, places))


def _checked(table: Table) -> Table:
    for index, name in enumerate(table.columns):
        if table.position(name) != index:
            raise InputError(f"{table.source}: two columns are named {name!r}")
    return table


def _find_header(path: Path, text: str, label: str) -> tuple[str, int]:
    lines = io.StringIO(text, newline=None).readlines()[:_LINES_ABOVE_HEADER]
    for number, line in enumerate(lines, 1):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            for _, cells in split_csv(line[:100_000], delimiter):
                if sum(map(bool, cells)) > 1 and label.casefold() in map(str.casefold, cells):
                    return delimiter, number
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise InputError(f"{path}: the file is empty")
    raise InputError(
        f"{path}: no header row names the column {label!r} beside others (the file begins "
        f"{one_line(first, 80)!r}); name the column to predict in data.label"
    )


def _with_points(path: Path, name: str, cells: list[str]) -> list[str]:
    """A spreadsheet that separates fields with semicolons writes 1.5 as 1,5."""
    with_comma = [cell for cell in cells if "," in cell]
    if not with_comma or not all(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if cell):
        return cells
    if all(map(_MAYBE_THOUSANDS.fullmatch, with_comma)):
        raise InputError(
            f"{path}: in the column {name!r}, the comma of {with_comma[0]} could mark decimals or "
            "thousands; save numbers with a decimal point and no thousands separator"
        )
    return [re.sub(r"[.\s]", "", cell).replace(",", ".") for cell in cells]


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
