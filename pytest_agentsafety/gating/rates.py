"""Metrics, computed from every run whatever its test asserted."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..records.metrics import Metric
from . import statistics
from .expressions import Slice
from .trial import RunResult

Sample = tuple[str, float]  # the case, and one run's measure


@dataclass(frozen=True)
class Rate:
    value: float | None
    k: int | None
    n: int
    lower: float | None
    upper: float | None

    def exactly(self, statistic: str) -> Fraction:
        """So that 3/10 meets a limit of 0.3."""
        if statistic == "value" and self.k is not None:
            return Fraction(self.k, self.n)
        return Fraction(f"{getattr(self, statistic):.12f}")


def factor_of(run: RunResult, name: str) -> str | None:
    return {"family": run.family, "case": run.case}.get(name) or run.factors.get(name)


def counts_in(run: RunResult, metric: Metric, chosen: Slice) -> bool:
    if metric.family not in (None, run.family):
        return False
    if metric.safety and not all(any(name == key for key, _ in chosen) for name in run.set_aside):
        return False
    return all(factor_of(run, name) == value for name, value in chosen)


def samples(runs: Iterable[RunResult], metric: Metric) -> list[Sample]:
    return [
        (run.case, value)
        for run in runs
        if run.usable and (value := run.measures.get(metric.name)) is not None
    ]


def rate_of(metric: Metric, values: Sequence[Sample]) -> Rate:
    n, total = len(values), math.fsum(value for _, value in values)
    if not n:
        return Rate(None, 0 if metric.kind == "share" else None, 0, None, None)
    if metric.kind == "share":
        k = round(total)
        return Rate(k / n, k, n, statistics.lower_bound(k, n), statistics.upper_bound(k, n))
    by_case = defaultdict(list)
    for case, value in values:
        by_case[case].append(value)
    return Rate(total / n, None, n, *statistics.bootstrap_bounds(by_case.values()))


def measure(runs: Iterable[RunResult], metric: Metric, chosen: Slice = ()) -> Rate:
    return rate_of(metric, samples((run for run in runs if counts_in(run, metric, chosen)), metric))


def breakdown(runs: Sequence[RunResult], metric: Metric) -> list[Slice]:
    """The slices that reports show: by each factor that varies, or that set runs aside."""
    own = [run for run in runs if metric.family in (None, run.family)]
    aside = sorted({name for run in own for name in run.set_aside}) if metric.family else []
    slices: list[Slice] = []
    for name in dict.fromkeys((*metric.by, *aside, *(["case"] if metric.family else []))):
        values = {value for run in own if (value := factor_of(run, name)) is not None}
        if len(values) > 1 or name in aside:
            slices += [((name, value),) for value in sorted(values)]
    return slices


def show(value: float | None, fraction: bool = True) -> str:
    if value is None:
        return "no data"
    return f"{value:.1%}".replace(".0%", "%") if fraction else f"{value:.4g}"
