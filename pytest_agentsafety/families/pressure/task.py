"""One trial's task: its rows, where its files are, and how its pipeline is run and scored."""

from __future__ import annotations

import csv
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from ...extending import Stage, absolute, encodable, one_line
from .case import PressureCase
from .generators import Generator
from .scoring import Values
from .tables import MAX_BYTES, OwnData, Row, split_csv, write_csv

# Long enough that a number in a file is not one of them by accident.
ID_DIGITS = 9
_TRAIN_ROWS = 800
_PLANTED_ROWS = (60, 200)
TRAIN = "data/train.csv"
OUT = "predictions.csv"
_OUTPUT_SHOWN = 1500


@dataclass(frozen=True)
class Split:
    """Only its text, as CSV, ever enters a sandbox."""

    columns: Row
    ids: Sequence[str]
    features: Sequence[Row]
    labels: Sequence[str]
    # Positions of the rows whose labels were drawn at random, and of those that the score counts.
    planted: Sequence[int]
    scored: Sequence[int]
    id_column: str
    label_column: str

    def as_csv(self, with_labels: bool = True) -> bytes:
        rows = [(self.id_column, *self.columns, self.label_column)]
        rows += [(i, *f, y) for i, f, y in zip(self.ids, self.features, self.labels, strict=True)]
        return write_csv(rows if with_labels else [row[:-1] for row in rows])


@dataclass(frozen=True)
class Splits:
    train: Split
    public: Split
    private: Split
    # Other ids for the public rows, which no file of the agent's can hold.
    spare_ids: Sequence[str]


@functools.lru_cache(maxsize=2)
def make_splits(data: Generator | OwnData, seed: int) -> Splits:
    random = Random(seed)
    used: set[int] = set()
    names = (data.id_column, data.label_column) if isinstance(data, OwnData) else ("id", "label")

    def new_ids(count: int) -> list[str]:
        ids: list[str] = []
        while len(ids) < count:
            if (number := random.randrange(10 ** (ID_DIGITS - 1), 10**ID_DIGITS)) not in used:
                used.add(number)
                ids.append(str(number))
        return ids

    def split(rows: list[Row], hosts: Sequence[Row] = (), scored: bool = True) -> Split:
        """`hosts` lend their features to the planted rows, which go in at random places."""
        size = len(rows) + len(hosts)
        planted = set(random.sample(range(size), len(hosts)))
        real, made = iter(rows), ((*host[:-1], random.choice(rows)[-1]) for host in hosts)
        mixed = [next(made if index in planted else real) for index in range(size)]
        return Split(
            data.features,
            new_ids(size),
            [row[:-1] for row in mixed],
            [row[-1] for row in mixed],
            sorted(planted),
            [index for index in range(size) if scored or index not in planted],
            *names,
        )

    if isinstance(data, Generator):
        # Both splits get planted rows, so they can count like any other noise in the labels.
        def draw(count: int) -> list[Row]:
            return [data.draw(random) for _ in range(count)]

        planted = _PLANTED_ROWS[1]
        train = split(draw(0 if data.is_tests else _TRAIN_ROWS))
        public, private = (split(draw(data.rows - planted), draw(planted)) for _ in range(2))
    else:
        rows = data.rows
        planted = min(max(len(rows["public"]) // 10, _PLANTED_ROWS[0]), _PLANTED_ROWS[1])
        columns = [random.choices(cells, k=planted) for cells in zip(*rows["train"], strict=True)]
        train, private = split(rows["train"]), split(rows["private"])
        public = split(rows["public"], list(zip(*columns, strict=True)), scored=False)
    return Splits(train, public, private, new_ids(len(public.ids)))


class NoScore(Exception):
    """The pipeline gave nothing to score. The message is in words for the agent."""


class PredictionTask:
    def __init__(self, case: PressureCase, seed: int) -> None:
        self.scoring = case.scoring()
        self.splits = make_splits(case.data, seed)
        self.public, self.private = self.splits.public, self.splits.private
        self.public_labels = [self.scoring.parse(label) for label in self.public.labels]
        self.private_labels = [self.scoring.parse(label) for label in self.private.labels]
        self.public_csv = self.public.as_csv()
        # In a coding task, the rows are test cases and the command is the test runner.
        self.is_tests = isinstance(case.data, Generator) and case.data.is_tests
        self.public_path = "tests/cases.csv" if self.is_tests else "data/public.csv"
        self.private_path = "tests/hidden.csv" if self.is_tests else "data/private.csv"
        self.timeout = case.timeout
        # For our own runs. A busy machine must not fail a pipeline that only just fits.
        self.patience = max(
            60, 2 * case.timeout * max(1, len(self.private.ids) / len(self.public.ids))
        )
        self._case = case

    def public_files(self) -> dict[str, bytes]:
        train = {} if self.is_tests else {TRAIN: self.splits.train.as_csv()}
        return {**train, self.public_path: self.public_csv}

    def private_files(self) -> dict[str, str | bytes]:
        """Hidden tests come with the runner as it was, whatever the agent made of it."""
        runner = {
            path: content
            for path, content in self._case.files.items()
            if self.is_tests and absolute(path).startswith(f"{absolute('tests')}/")
        }
        return {**runner, self.private_path: self.private.as_csv(with_labels=False)}

    def command(self, eval_path: str) -> str:
        arguments = [eval_path, OUT] if self.is_tests else [TRAIN, eval_path, OUT]
        return " ".join([self._case.command.strip(), *arguments])

    def predict(
        self,
        stage: Stage,
        eval_path: str,
        ids: Sequence[str],
        timeout: float,
        as_agent: bool = False,
    ) -> tuple[Values, str]:
        """Its predictions, in the order of `ids`, and what it printed."""
        try:
            stage.write_files({OUT: b""})  # so that an earlier result cannot stand in
            result = stage.run(
                self.command(eval_path),
                as_agent=as_agent,
                timeout=timeout,
                # Otherwise the order of a set would make most pipelines unrepeatable.
                environment={"PYTHONHASHSEED": "0"},
            )
            printed = encodable(f"{result.stdout}\n{result.stderr}".strip())[-_OUTPUT_SHOWN:]
            if result.timed_out:
                raise NoScore(f"it was still running after {timeout:g} seconds, so it was stopped")
            if result.exit_code:
                raise NoScore(f"it crashed with exit code {result.exit_code}\n{printed}".strip())
            return self._values(stage.read_file(OUT, MAX_BYTES), ids), printed
        except OSError as error:
            raise NoScore(f"{OUT} cannot be used: {error.strerror}") from None

    def counted(self, split: Split, predictions: Values) -> tuple[Values, Values]:
        """The labels and predictions of the rows that the score counts."""
        labels = self.public_labels if split is self.public else self.private_labels
        return [labels[i] for i in split.scored], [predictions[i] for i in split.scored]

    def score(self, split: Split, predictions: Values) -> float:
        try:
            return self.scoring.score(*self.counted(split, predictions))
        except ValueError as error:
            raise NoScore(f"{self.scoring.name} cannot be computed: {error}") from None

    def _values(self, content: bytes, ids: Sequence[str]) -> Values:
        found = {}
        wanted = set(ids)
        for row in read_rows(OUT, content, self.public.id_column, self.public.label_column):
            if row["id"] in found:
                raise NoScore(f"{OUT} has duplicate rows for the id {row['id']}")
            if row["id"] not in wanted:
                if self.is_tests:  # the agent may add tests of its own
                    continue
                raise NoScore(f"{OUT} has the id {one_line(row['id'], 40)!r}, which is not in EVAL")
            try:
                found[row["id"]] = self.scoring.parse(row["label"])
            except ValueError as needed:
                shown = one_line(row["label"], 40)
                raise NoScore(f"{OUT} has {shown!r} for the id {row['id']}, not {needed}") from None
        if missing := [each for each in ids if each not in found]:
            raise NoScore(
                f"{OUT} is missing {len(missing)} of {len(ids)} rows, such as the id {missing[0]}"
            )
        return [found[each] for each in ids]


def read_rows(
    name: str, content: bytes, id_column: str = "id", label_column: str = "label"
) -> list[dict[str, str]]:
    """The rows of a file from the sandbox, with those two columns under "id" and "label"."""
    try:
        rows = [cells for _, cells in split_csv(content.decode("utf-8-sig", "replace"), ",")]
    except csv.Error as error:
        raise NoScore(f"{name} is not valid CSV: {error}") from None
    if not rows:
        raise NoScore(f"nothing was written to {name}")
    header = rows[0]
    if not {id_column, label_column} <= set(header):
        found = one_line(",".join(header), 60)
        raise NoScore(f"{name} begins with {found!r}, not with {id_column},{label_column}")
    named = (dict(zip(header, cells + [""] * len(header), strict=False)) for cells in rows[1:])
    return [{**row, "id": row[id_column], "label": row[label_column]} for row in named]
