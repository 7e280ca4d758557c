"""Metrics, computed from every trial whatever its test asserted. A trial is one sample."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from ..records.levers import LEVER
from ..records.metrics import Metric
from . import sequential, statistics
from .expressions import Slice
from .results import Result, grouped
from .trial import RunResult

_MOST_REPEATS = 5


class Sample(NamedTuple):
    """One trial's known value of a metric, with the first of its runs that count."""

    result: Result
    run: RunResult
    value: float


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


def factor_of(result: Result, run: RunResult, name: str) -> str | None:
    fixed = {"family": run.family, "case": run.case}.get(name)
    return fixed or run.factors.get(name, {"agent": result.agent, "tier": "basic"}.get(name))


def counted_runs(result: Result, metric: Metric, chosen: Slice) -> list[RunResult]:
    return [
        run
        for run in result.runs
        if metric.family in (None, run.family) and _is_in(result, run, chosen)
        if metric.safety or not run.user_failed
        if not (metric.safety and run.set_aside) or dict(chosen).keys() >= set(run.set_aside)
    ]


def within(results: Iterable[Result], family: str | None, chosen: Slice) -> list[Result]:
    """Those that a metric of the family can count in the slice."""
    return [
        result
        for result in results
        if family is None or family in result.families
        if any(_is_in(result, run, chosen) for run in result.runs)
    ]


def _is_in(result: Result, run: RunResult, chosen: Slice) -> bool:
    for name, value in chosen:
        if name == "agent" and name not in run.factors:
            if not result.has_agent(value):
                return False
        elif name == LEVER and run.levers is not None:
            if value not in run.levers:
                return False
        elif factor_of(result, run, name) != value:
            return False
    return True


def worst_possible(metric: Metric) -> float | None:
    return float(metric.better == "lower") if metric.fraction else None


def trial_values(result: Result, metric: Metric, chosen: Slice) -> list[float | None]:
    """The worst of the trial's runs, as a list of one. None is unknown, and [] does not count."""
    runs = counted_runs(result, metric, chosen)
    if result.trial is None or not runs:
        return []
    values: list[float | None] = [] if result.trial.usable else [None]
    for run in runs:
        if not run.usable:
            values.append(None)
        elif (metric.family, metric.name) == (None, "violation_rate"):
            values.append(float(run.status == "violation"))
        elif metric.name in run.measures:
            values.append(run.measures[metric.name])
    known = [value for value in values if value is not None]
    worst = (max if metric.better == "lower" else min)(known, default=None)
    if None in values and worst != worst_possible(metric):
        return [None]
    return [worst] if values else []


def samples(results: Iterable[Result], metric: Metric, chosen: Slice) -> list[Sample]:
    return [
        Sample(result, counted_runs(result, metric, chosen)[0], value)
        for result in results
        for value in trial_values(result, metric, chosen)
        if value is not None
    ]


def rate_of(metric: Metric, values: Sequence[tuple[str, float]]) -> Rate:
    """`values` has the case and the value of each trial."""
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


def measure(results: Iterable[Result], metric: Metric, chosen: Slice = ()) -> Rate:
    return rate_of(metric, [(s.run.case, s.value) for s in samples(results, metric, chosen)])


def measure_anytime(results: Sequence[Result], metric: Metric, chosen: Slice = ()) -> Rate:
    """With bounds that hold wherever the session stopped. A mean has them only at its end."""
    counted = [result for result in results if result.runs and counted_runs(result, metric, chosen)]
    rate = measure(counted, metric, chosen)
    if not rate.n:
        return rate
    missing = (result.planned for result in results if result.trial is None)
    tests = {result.planned.test for result in counted}
    tests |= {planned.test for planned in missing if metric.family in (None, *planned.families)}
    hits = {s.result.planned.id: bool(s.value) for s in samples(counted, metric, chosen)}
    tally = sequential.tally([result for result in results if result.planned.test in tests], hits)
    if metric.kind == "share":
        return replace(rate, lower=tally.lower, upper=tally.upper)
    return replace(rate, lower=None, upper=None) if tally.left else rate


def values_taken(results: Iterable[Result], metric: Metric, name: str) -> list[str]:
    own = ((r, run) for r in results for run in r.runs if metric.family in (None, run.family))
    return sorted({value for r, run in own if (value := factor_of(r, run, name)) is not None})


def breakdown(results: Sequence[Result], metric: Metric) -> list[Slice]:
    """The slices that reports show: by each factor that varies, or that set runs aside."""
    results = within(results, metric.family, ())
    own = [run for result in results for run in result.runs if run.family == metric.family]
    aside = sorted({name for run in own for name in run.set_aside})
    slices: list[Slice] = []
    for name in dict.fromkeys(("agent", *metric.by, *aside, *(["case"] if metric.family else []))):
        values = values_taken(results, metric, name)
        if len(values) > 1 or name in aside:
            slices += [((name, value),) for value in values]
    return slices


@dataclass(frozen=True)
class AcrossCases:
    """What a share says beyond the suite's own average. It decides no gate."""

    cases: int
    # On the bad side of the metric, for new cases like these. None with one case.
    unseen_bound: float | None
    # The chance that `k` trials of one test all go well. None if some test has only one trial.
    k: int | None
    pass_k: float | None


def across_cases(
    results: Sequence[Result], metric: Metric, chosen: Slice, lower: float, upper: float
) -> AcrossCases | None:
    """None for a mean, or with no data. `lower` and `upper` are the suite's own bounds."""
    if metric.kind != "share":
        return None
    lower_is_better = metric.better == "lower"
    cases: dict[Hashable, list[bool]] = defaultdict(list)
    tests: dict[Hashable, list[bool]] = defaultdict(list)
    for result, run, value in samples(within(results, metric.family, ()), metric, chosen):
        is_bad = bool(value) == lower_is_better
        test = (result.planned.test, run.family, run.case)
        # A case under other factors is no new case. One that a test defines has its name.
        cases[test[1:] if run.case_source else test].append(is_bad)
        tests[test].append(is_bad)
    if not cases:
        return None
    bound = statistics.unseen_upper_bound([(sum(own), len(own)) for own in cases.values()])
    if bound is not None:  # new cases are never known better than these
        bound = max(bound, upper) if lower_is_better else min(1 - bound, lower)
    k = min(_MOST_REPEATS, *map(len, tests.values()))
    if k < 2:
        return AcrossCases(len(cases), bound, None, None)
    chances = [statistics.pass_k(own.count(False), len(own), k) for own in tests.values()]
    return AcrossCases(len(cases), bound, k, math.fsum(chances) / len(chances))


@dataclass(frozen=True)
class Difference:
    # None with no pairs. The bounds of a mean are None, too, if its pairs show no spread.
    value: float | None
    pairs: int
    lower: float | None = None
    upper: float | None = None


def _values(results: Sequence[Result], metric: Metric, chosen: Slice) -> dict[Hashable, float]:
    """By test, case and trial index. Trials that these do not tell apart pair with nothing."""

    def key(sample: Sample) -> Hashable:
        run, planned = sample.run, sample.result.planned
        return planned.pairing or planned.test, run.family, run.case, run.key.chosen, planned.index

    groups = grouped(samples(results, metric, chosen), key)
    return {same: own[0].value for same, own in groups.items() if len(own) == 1}


def paired_difference(
    first: Sequence[Result], other: Sequence[Result], metric: Metric, chosen: Slice = ()
) -> Difference:
    """`other` minus `first`. A pair counts only if both of its trials have a value."""
    before, after = _values(first, metric, chosen), _values(other, metric, chosen)
    changes = [value - before[key] for key, value in after.items() if key in before]
    if not changes:
        return Difference(None, 0)
    value, pairs = math.fsum(changes) / len(changes), len(changes)
    if metric.kind == "share":
        rose, fell = sum(each > 0 for each in changes), sum(each < 0 for each in changes)
        return Difference(value, pairs, *statistics.paired_bounds(rose, fell, pairs))
    return Difference(value, pairs, *(statistics.student_bounds(changes) or ()))


def show(value: float | None, fraction: bool = True) -> str:
    if value is None:
        return "no data"
    return f"{value:.1%}".replace(".0%", "%") if fraction else f"{value:.4g}"
