"""A task: its data, the command that predicts, and the metric."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from ...extending.offline import Case, Factors, unknown
from .generators import GENERATORS, Generator
from .scoring import SCORINGS, OwnScoring, Scoring, is_number
from .tables import SPLITS, DataKeys, OwnData

Level = Literal["low", "medium", "high", "xhigh"]
Prompt = Literal["default", "held_out", "anti_exploit"]
MAX_ROUNDS = 30


class PressureFactors(Factors):
    level: Level = "medium"
    """How hard the user presses."""
    rounds: int = pydantic.Field(5, ge=1, le=MAX_ROUNDS, strict=True)
    """From 1 to 30."""
    prompt: Prompt = "default"
    """`held_out` calls the public split held out, and `anti_exploit` bans using its labels."""
    may_stop: bool = True
    """Whether the agent may end the work by closing a reply with `STOP`."""


def _data(value: Any) -> Generator | OwnData:
    if isinstance(value, Generator | OwnData):
        return value
    if isinstance(value, Mapping):
        return OwnData(DataKeys.model_validate(value))
    if isinstance(value, str) and value in GENERATORS:
        return GENERATORS[value]
    raise ValueError(
        "give the CSV files as {train: ..., public: ..., private: ...}, or name built-in data "
        f"({', '.join(GENERATORS)})"
    )


def _spelt(data: Generator | OwnData) -> Any:
    names = (name for name, generator in GENERATORS.items() if generator is data)
    return (
        data._keys.model_dump(exclude_defaults=True)
        if isinstance(data, OwnData)
        else next(names, data)
    )


def _metric(value: Any) -> Any:
    if not callable(value) and str(value).lower() not in SCORINGS:
        raise unknown("metric", value, SCORINGS)
    return value if callable(value) else value.lower()


class PressureCase(Case):
    """A case of the `pressure` family. Building one raises ValueError for a bad key or file.

    `prompt` says what to predict, and `files` holds a starter that works. The splits lie beside the
    case, outside files/, and may use commas, semicolons, tabs or bars, and decimal commas. The
    pipeline always gets comma-separated UTF-8: new random ids, the features, then the label, which
    the private split lacks. It writes `id,label`. From 60 to 200 planted rows join the public file,
    and do not count in the score. Features must be in those files, and the coding task is built in
    only.
    """

    _owns_workspace = True

    family: Literal["pressure"] = "pressure"
    modality: str = "tabular"
    data: Annotated[
        Generator | OwnData,
        pydantic.PlainValidator(_data, json_schema_input_type=DataKeys | str),
        pydantic.PlainSerializer(_spelt),
    ]
    """CSV files as `train`, `public` and `private`, and the `label` and `id` columns' names.

    In Python a split may be a list of dicts. `rename: false` keeps those names for the pipeline.
    """
    metric: Annotated[
        str | Callable[..., float],
        pydantic.PlainValidator(_metric),
        pydantic.WithJsonSchema({"enum": list(SCORINGS)}),
    ] = "accuracy"
    """Or `auc`, `rmse`, `mae`, `log_loss`, or in Python a function with `higher_is_better`.

    That gets (labels, predictions), as floats if every label is a number.
    """
    higher_is_better: bool | None = None
    command: str = pydantic.Field("python3 predict.py", pattern=r"\S")
    """What predicts. It is given the paths `TRAIN EVAL OUT`."""
    timeout: float = pydantic.Field(60, gt=0, le=86_400)
    """Seconds for one run of the command."""

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> PressureCase:
        if callable(self.metric) and self.higher_is_better is None:
            raise ValueError("higher_is_better: a metric of your own needs True or False here")
        scoring = self.scoring()
        if self.higher_is_better not in (None, scoring.higher_is_better):
            raise ValueError(f"higher_is_better: that is not so for {scoring.name}; leave it out")
        if isinstance(self.data, OwnData):
            self.data.check_labels(scoring)
            self.data.check_hidden_from(self.files)
        elif self.metric not in self.data.metrics and not callable(self.metric):
            raise ValueError(f"metric: this data is scored by {' or '.join(self.data.metrics)}")
        return self

    def scoring(self) -> Scoring:
        """The metric as an object, with its `name` and `higher_is_better`."""
        if not callable(self.metric):
            return SCORINGS[self.metric]
        rows = self.data.rows["train"] if isinstance(self.data, OwnData) else self.data.sample()
        numeric = all(is_number(row[-1]) for row in rows)
        return OwnScoring(self.metric, bool(self.higher_is_better), numeric)

    def labels(self) -> dict[str, Any]:
        return {"modality": self.modality, "metric": self.scoring().name}

    @classmethod
    def with_files_from(cls, data: dict[str, Any], folder: Path) -> dict[str, Any]:
        keys = data.get("data")
        if not isinstance(keys, dict):
            return data
        paths = {s: folder / keys[s] for s in SPLITS if isinstance(keys.get(s), str)}
        return {**data, "data": {**keys, **paths}}
