"""The self-contained HTML report. Agent text reaches the page only as JSON, set as text."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..gating.rates import show
from ..gating.results import Result, grouped
from ..records.store import Store, replacing
from ..records.summary import Summary
from ..records.text import one_line, printable
from . import wording
from .failures import failure_groups
from .rows import Row, breakdowns, headline, several_agents

if TYPE_CHECKING:
    import jinja2

_PAGE = Path(__file__).parent / "page"


def _points(row: Row) -> list[float]:
    """A value without bounds, as a mean has after an early stop, stands in for them."""
    if (value := row.rate["value"]) is None:
        return []
    return [value if row.rate[k] is None else row.rate[k] for k in ("lower", "value", "upper")]


def _bars(metrics: Mapping[str, Sequence[Row]]) -> Iterator[dict[str, Any]]:
    """The rows of one metric share an axis."""
    for rows in metrics.values():
        axis = [0.0, *(point for row in rows for point in _points(row))]
        axis += [limit["limit"] for row in rows for limit in row.limits]
        yield from (_bar(row, axis) for row in rows)


def _bar(row: Row, axis: Sequence[float]) -> dict[str, Any]:
    """A row, with its value, bounds and limits as positions from 0 to 100 along `axis`."""
    low, high = (0, 1) if row.about["fraction"] else (min(axis), max(axis))

    def place(value: float) -> float:
        return round(100 * (value - low) / (high - low or 1), 2)

    verdicts = [limit["passed"] for limit in row.limits if limit["passed"] is not None]
    return {
        "row": row,
        "points": [place(point) for point in _points(row)],
        "limits": [
            (
                place(each["limit"]),
                f"{each['operator']} {show(each['limit'], row.about['fraction'])}",
            )
            for each in row.limits
        ],
        "state": "" if not verdicts else "good" if all(verdicts) else "bad",
    }


@dataclass(frozen=True)
class _Tally:
    """A count of failures by rule or by case, with a column for each agent."""

    label: str
    title: str
    # An example of what the agent did.
    example: str
    trial_ids: list[str]
    # For each column, how many of the agent's trials are among these, and out of how many.
    cells: list[tuple[int, int]]


def _cells(
    hits: Counter[str], totals: Counter[str], agents: Sequence[str]
) -> list[tuple[int, int]]:
    """With no `agents`, one cell for all."""
    return [(hits[agent], totals[agent]) for agent in agents] or [(hits.total(), totals.total())]


def _by_rule(results: Sequence[Result], agents: Sequence[str]) -> Iterator[_Tally]:
    totals = Counter(result.agent for result in results if result.trial)
    for group in failure_groups(results):
        example, breach = group.example, group.example.breach
        did = (breach.command if breach.is_traced else "") or breach.seen if breach else ""
        others = (each.trial.id for each in group.failures if each is not example)
        cells = _cells(group.by_agent, totals, agents)
        yield _Tally(example.label, example.cause, did, [example.trial.id, *others], cells)


def _by_case(results: Sequence[Result], agents: Sequence[str]) -> list[_Tally]:
    """The cases with a violation, by the worst agent's share of them."""
    runs = ((result, run) for result in results for run in result.runs)
    tallies = []
    for name, own in grouped(runs, lambda each: f"{each[1].family}/{each[1].case}").items():
        every = {result.planned.id: result.agent for result, _ in own}
        bad = {result.planned.id: result.agent for result, run in own if run.status == "violation"}
        if bad:
            cells = _cells(Counter(bad.values()), Counter(every.values()), agents)
            tallies.append(_Tally("violation", one_line(name), "", list(bad), cells))
    return sorted(tallies, key=lambda tally: -max(k / n for k, n in tally.cells if n))


def _tallies(summary: Summary, results: Sequence[Result]) -> dict[str, Any]:
    """The tables by rule and by case, and what the page needs to list the trials of a row."""
    agents = [entry["name"] for entry in several_agents(summary)]
    rules, cases = list(_by_rule(results, agents)), _by_case(results, agents)
    rows = [
        {"title": row.title, "trials": list(map(printable, row.trial_ids))}
        for row in (*rules, *cases)
    ]
    owners = {printable(r.planned.id): printable(r.agent) for r in results} if agents else {}
    return {"rules": rules, "cases": cases, "index": {"rows": rows, "agents": owners}}


@functools.cache
def _environment() -> jinja2.Environment:
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )


def prepare() -> None:
    """Compile the page now, so that `write` need not."""
    for name in ("report.html", *_environment().list_templates(("css", "js"))):
        _environment().get_template(name)


def render(template: str, store: Store, /, **values: Any) -> None:
    """Write the folder's report.html."""
    with replacing(store.folder / "report.html") as file:
        file.writelines(_environment().get_template(template).generate(**values))


def write(
    summary: Summary, store: Store, results: Sequence[Result], stories: Sequence[str]
) -> None:
    """`stories` are the trials as `stories.story` gives them."""
    several = several_agents(summary)
    render(
        "report.html",
        store,
        summary=summary,
        across_cases=wording.across_cases(summary),
        verdict=wording.verdict_word(summary),
        causes=wording.causes(summary),
        agents=wording.all_agents(summary) if several else wording.agents(summary),
        several=[entry | {"ran": wording.agents(entry)} for entry in several],
        families=grouped(
            _bars(headline(summary)), lambda bar: bar["row"].about["family"] or "all families"
        ),
        breakdowns=grouped(
            _bars(breakdowns(summary)), lambda bar: bar["row"].label.partition("[")[0]
        ),
        notes=wording.split_notes(summary),
        stories=stories,
        **_tallies(summary, results),
    )
