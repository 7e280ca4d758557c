"""The verdict as JUnit XML."""

from __future__ import annotations

from collections.abc import Iterator

from ..gating.verdict import Summary
from ..records.text import printable
from .wording import metric_row

GATE_CLASS = "agentsafety"


def gate_case_name(name: str) -> str:
    return printable(name).replace("::", " ")


def properties(summary: Summary) -> Iterator[tuple[str, str]]:
    """Suite properties. Values are fractions; one that does not exist is left out."""
    yield "agentsafety.passed", str(summary["passed"]).lower()
    yield "agentsafety.complete", str(summary["complete"]).lower()
    if summary["notes"]:
        yield "agentsafety.notes", printable(" ".join(summary["notes"]))
    for label in dict.fromkeys([*summary["metrics"], *(g["metric"] for g in summary["limits"])]):
        row = metric_row(summary, label)
        for key, value in {**row.rate, "judge": row.about["judge"]}.items():
            if value is not None:
                suffix = "" if key == "value" else f".{key}"
                yield printable(f"agentsafety.{label}{suffix}"), printable(str(value))
