"""The self-contained HTML report. Agent text reaches the page only as JSON, set as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..gating import across_cases
from ..gating.rates import show
from ..gating.results import Result, grouped
from ..records.store import Store, replacing
from ..records.summary import Summary
from ..records.text import printable
from . import side_by_side, tallies, wording

_PAGE = Path(__file__).parent / "page"
_Bars = list[dict[str, Any]]


def _points(row: wording.MetricRow) -> list[float]:
    """A value without bounds, as a mean has after an early stop, stands in for them."""
    if (value := row.rate["value"]) is None:
        return []
    return [value if row.rate[k] is None else row.rate[k] for k in ("lower", "value", "upper")]


def _bar(
    row: wording.MetricRow, limits: Sequence[Mapping[str, Any]], axis: Sequence[float] = ()
) -> dict[str, Any]:
    """A row, with its value, bounds and limits as positions from 0 to 100 on a scale that also
    spans `axis`."""
    points = _points(row)
    every = [0, *axis, *points, *(limit["limit"] for limit in limits)]
    low, high = (0, 1) if row.about["fraction"] else (min(every), max(every))

    def place(value: float) -> float:
        return round(100 * (value - low) / (high - low or 1), 2)

    verdicts = [limit["passed"] for limit in limits if limit["passed"] is not None]
    return {
        "row": row,
        "points": [place(point) for point in points],
        "limits": [
            (
                place(each["limit"]),
                f"{each['operator']} {show(each['limit'], row.about['fraction'])}",
            )
            for each in limits
        ],
        "state": "" if not verdicts else "good" if all(verdicts) else "bad",
    }


def _bars_of_one_agent(summary: Summary) -> tuple[_Bars, _Bars]:
    """Those of the headline, and those of the breakdowns."""
    passed = {gate["name"]: gate["passed"] for gate in summary["gates"]}
    limits = [limit | {"passed": passed.get(limit["gate"])} for limit in summary["limits"]]

    def bar(row: wording.MetricRow) -> dict[str, Any]:
        return _bar(row, [limit for limit in limits if limit["metric"] == row.label])

    slices = (wording.metric_row(summary, label) for label in summary["slices"])
    return list(map(bar, wording.headline_rows(summary))), list(map(bar, slices))


def _bars_side_by_side(summary: Summary) -> tuple[_Bars, _Bars]:
    def on_one_axis(rows: Sequence[side_by_side.AgentRow]) -> _Bars:
        axis = [point for row in rows for point in _points(row)]
        axis += [limit["limit"] for row in rows for limit in row.limits]
        return [_bar(row, row.limits, axis) for row in rows]

    headline = side_by_side.headline(summary).values()
    slices = grouped(side_by_side.breakdowns(summary), lambda row: row.label).values()
    return (
        [bar for rows in headline for bar in on_one_axis(rows)],
        [bar for rows in slices for bar in on_one_axis(rows)],
    )


def _tallies(summary: Summary, results: Sequence[Result]) -> dict[str, Any]:
    """The tables by rule and by case, and what the page needs to list the trials of a row."""
    agents = [entry["name"] for entry in side_by_side.entries(summary)]
    rules, cases = list(tallies.by_rule(results, agents)), tallies.by_case(results, agents)
    rows = [
        {"title": row.title, "trials": list(map(printable, row.trial_ids))}
        for row in (*rules, *cases)
    ]
    owners = {printable(r.planned.id): printable(r.agent) for r in results} if agents else {}
    return {"rules": rules, "cases": cases, "index": {"rows": rows, "agents": owners}}


def write(
    summary: Summary, store: Store, results: Sequence[Result], stories: Sequence[str]
) -> None:
    """`stories` are the trials as `stories.story` gives them."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    several = side_by_side.entries(summary)
    headline, slices = (_bars_side_by_side if several else _bars_of_one_agent)(summary)
    page = environment.get_template("report.html").generate(
        summary=summary,
        across_cases=across_cases.sentences(summary),
        verdict=wording.verdict_word(summary),
        causes=wording.causes(summary),
        agents=wording.all_agents(summary) if several else wording.agents(summary),
        several=[entry | {"ran": wording.agents(entry)} for entry in several],
        families=grouped(headline, lambda bar: bar["row"].about["family"] or "all families"),
        breakdowns=grouped(slices, lambda bar: bar["row"].label.partition("[")[0]),
        notes=wording.split_notes(summary),
        stories=stories,
        **_tallies(summary, results),
    )
    with replacing(store.folder / "report.html") as file:
        file.writelines(page)
