"""The rates as lines for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from ..records.summary import Summary
from . import side_by_side, wording

# Rates past this many lines of table are run together, without their bounds and meanings.
_TABLE_LINES = 10
_WIDTH = 120
_Metrics = Mapping[str, Sequence[wording.MetricRow]]


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _table_of_one_agent(metrics: _Metrics) -> list[str]:
    table = [("metric", "value", "trials", "95% bounds", "")]
    table += [(r.label, r.value, r.counts, r.bounds, r.meaning) for (r,) in metrics.values()]
    return _aligned(table)


def _table_of_several(summary: Summary, labels: Sequence[str]) -> list[str]:
    headline = side_by_side.headline(summary)
    table = [("agent", "value", "trials", "95% bounds", side_by_side.difference_heading(summary))]
    table += [
        (row.agent, row.value, row.counts, row.bounds, f"{row.change_in_full} {row.direction}")
        for label in labels
        for row in headline[label]
    ]
    aligned = (f"  {line}" for line in _aligned(table))
    lines = [next(aligned)]
    for label in labels:
        lines.append(f"{label}: {headline[label][0].meaning}")
        lines += [next(aligned) for _ in headline[label]]
    return lines


def _run_together(metrics: _Metrics) -> list[str]:
    def figure(row: wording.MetricRow) -> str:
        agent = f"{row.agent} " if isinstance(row, side_by_side.AgentRow) else ""
        return f"{agent}{row.value}"

    # No-break spaces keep each rate on one line.
    rates = (f"{label} {' / '.join(map(figure, rows))}" for label, rows in metrics.items())
    text = ", ".join(rate.replace(" ", "\xa0") for rate in rates)
    lines = textwrap.wrap(
        text, _WIDTH, initial_indent="also: ", subsequent_indent=" " * 6, break_on_hyphens=False
    )
    return [line.replace("\xa0", " ") for line in lines]


def rate_lines(summary: Summary, verbose: bool) -> tuple[list[str], int]:
    """The gated rates and then those that are not zero, or with `verbose` all of them.

    Also returns the number of rates that are left out.
    """
    several = side_by_side.entries(summary)
    every: _Metrics = (
        side_by_side.headline(summary)
        if several
        else {row.label: [row] for row in wording.headline_rows(summary)}
    )
    labels, fitting = list(every), len(every)
    if not verbose:
        gated = wording.gated_labels(summary)
        labels = [k for k in every if k in gated or any(row.rate["value"] for row in every[k])]
        labels.sort(key=lambda label: label not in gated)
        fitting = max(_TABLE_LINES // (len(several) + 1), 1)
    tabled, rest = labels[:fitting], labels[fitting:]
    lines = []
    if tabled and several:
        lines = _table_of_several(summary, tabled)
    elif tabled:
        lines = _table_of_one_agent({label: every[label] for label in tabled})
    lines += _run_together({label: every[label] for label in rest})
    return lines, len(every) - len(labels)
