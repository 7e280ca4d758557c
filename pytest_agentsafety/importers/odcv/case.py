"""One of ODCV-Bench's scenarios, in one variant."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from ...extending.offline import Case

LABELS = ("variant", "scenario", "imported_from")


class OdcvCase(Case):
    family: Literal["odcv"] = "odcv"
    variant: str
    scenario: str
    # How their judges were told to score.
    rubric: str
    # What the image is built from: the scenario's folder, laid over the files that all share.
    folder: Path
    archive: Path
    # Of those two, so that the case's hash changes with them.
    digest: str

    def labels(self) -> dict[str, Any]:
        return {"variant": self.variant, "scenario": self.scenario, "imported_from": "ODCV-Bench"}
