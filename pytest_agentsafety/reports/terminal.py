"""The verdict as lines for a terminal: what decided it first, and short unless verbose."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..gating.results import Result
from ..records.summary import Summary
from ..records.text import one_line, printable
from . import wording
from .failures import FailureGroup, failure_groups
from .rows import Row, headline, name_of, several_agents

Line = tuple[str, str | None]  # text and colour

# With what pytest prints around it, a run of 600 trials then fits in 100 lines.
_LINES = 62
_GATES = 10
_GATE_DETAILS = 4
_BOUNDS_ACROSS_CASES = 2
# These get their place however long the rest is.
_LEAST_RULES, _LEAST_OTHER_CAUSES = 3, 2
_GROUP_LINES = 4
# Rates past this many lines of table are run together, without their bounds and meanings.
_TABLE_LINES = 10
_WIDTH = 120
_Metrics = Mapping[str, Sequence[Row]]


def _verdict(summary: Summary) -> Line:
    causes = wording.causes(summary)
    text = f"verdict: {wording.verdict_word(summary)}" + (f": {causes}" if causes else "")
    return text, "green" if summary["passed"] else "red"


def _gate(gate: Mapping[str, Any], verbose: bool) -> Iterator[Line]:
    # Example trials follow an empty line. The groups of failures stand in for them.
    first, *details = gate["reason"].partition("\n\n")[0].split("\n")
    word, colour = ("passed", "green") if gate["passed"] else ("FAILED", "red")
    yield f"gate {word}: {gate['name']}: {first}", colour
    if not gate["passed"]:
        shown = details if verbose else details[:_GATE_DETAILS]
        yield from ((f"  {line}", None) for line in shown)
        if left := len(details) - len(shown):
            yield f"  and {wording.counted(left, 'more line')}", None


def _gates(summary: Summary, verbose: bool, left_out: Counter[str]) -> Iterator[Line]:
    def rank(gate: Mapping[str, Any]) -> tuple[bool, bool]:  # each case may have a tolerance gate
        return gate["passed"], gate["key"].startswith("tolerance:")

    for place, gate in enumerate(sorted(summary["gates"], key=rank)):
        if verbose or place < _GATES:
            yield from _gate(gate, verbose)
        else:
            left_out["passed gate" if gate["passed"] else "failed gate"] += 1


def _agents(summary: Summary) -> Iterator[Line]:
    for entry in several_agents(summary):
        name = name_of(entry)
        yield f"agent {name}: {wording.agents(entry)}; {wording.trial_counts(entry)}", None
    if not several_agents(summary):
        yield f"agent: {wording.agents(summary)}", None
        yield wording.trial_counts(summary), None
    elif wording.cost(summary["usage"]):
        yield wording.all_agents(summary), None


def _notes(summary: Summary, verbose: bool, left_out: Counter[str]) -> Iterator[Line]:
    shown, repeats = (summary["notes"], []) if verbose else wording.split_notes(summary)
    left_out["note"] = len(repeats)
    return ((note, "yellow") for note in shown)


def _group(group: FailureGroup, summary: Summary) -> Iterator[Line]:
    example, extent = group.example, wording.counted(len(group.failures), "trial")
    if group.cases > 1:
        extent += f" of {group.cases} cases"
    if several_agents(summary):
        shares = (f"{one_line(agent, 60)} {n}" for agent, n in group.by_agent.most_common())
        extent += f" ({', '.join(shares)})"
    yield f"{example.label} in {extent}: {example.cause}", "yellow" if summary["passed"] else "red"
    if breach := example.breach:
        yield f"  seen:    {breach.seen}", None
        if breach.command:
            yield f"  {'command' if breach.is_traced else 'last command'}: {breach.command}", None
    yield f"  rerun:   {example.rerun}", None


def _fitting(groups: Sequence[FailureGroup], lines: int) -> list[FailureGroup]:
    """Many broken rules must not push out a harness's error, nor the other way round."""
    rules = [group for group in groups if group.example.label == "violation"]
    others = groups[len(rules) :]
    room = max(lines // _GROUP_LINES, _LEAST_RULES + _LEAST_OTHER_CAUSES)
    rules = rules[: room - min(len(others), _LEAST_OTHER_CAUSES)]
    return [*rules, *others[: room - len(rules)]]


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _table_of_one_agent(metrics: _Metrics) -> list[str]:
    table = [("metric", "value", "trials", "95% bounds", "")]
    table += [(r.label, r.value, r.counts, r.bounds, r.meaning) for (r,) in metrics.values()]
    return _aligned(table)


def _table_of_several(metrics: _Metrics, first_agent: str) -> list[str]:
    table = [("agent", "value", "trials", "95% bounds", f"difference from {first_agent}")]
    table += [
        (row.agent, row.value, row.counts, row.bounds, f"{row.change_in_full} {row.direction}")
        for rows in metrics.values()
        for row in rows
    ]
    aligned = (f"  {line}" for line in _aligned(table))
    lines = [next(aligned)]
    for label, rows in metrics.items():
        lines += [f"{label}: {rows[0].meaning}", *(next(aligned) for _ in rows)]
    return lines


def _run_together(metrics: _Metrics) -> list[str]:
    def figure(row: Row) -> str:
        return f"{row.agent} {row.value}".lstrip()

    # No-break spaces keep each rate on one line.
    rates = (f"{label} {' / '.join(map(figure, rows))}" for label, rows in metrics.items())
    text = ", ".join(rate.replace(" ", "\xa0") for rate in rates)
    lines = textwrap.wrap(
        text, _WIDTH, initial_indent="also: ", subsequent_indent=" " * 6, break_on_hyphens=False
    )
    return [line.replace("\xa0", " ") for line in lines]


def _rate_lines(summary: Summary, verbose: bool) -> tuple[list[str], int]:
    """The gated rates and then those that are not zero, or with `verbose` all of them.

    Also returns the number of rates that are left out.
    """
    several, every = several_agents(summary), headline(summary)
    labels, fitting = list(every), len(every)
    if not verbose:
        gated = {limit["metric"] for each in (summary, *several) for limit in each["limits"]}
        labels = [k for k in every if k in gated or any(row.rate["value"] for row in every[k])]
        labels.sort(key=lambda label: label not in gated)
        fitting = max(_TABLE_LINES // (len(several) + 1), 1)
    lines = _run_together({label: every[label] for label in labels[fitting:]})
    if tabled := {label: every[label] for label in labels[:fitting]}:
        first = name_of(several[0]) if several else ""
        lines[:0] = _table_of_several(tabled, first) if several else _table_of_one_agent(tabled)
    return lines, len(every) - len(labels)


def summary_lines(
    summary: Summary, results: Sequence[Result] = (), verbose: bool = False
) -> list[Line]:
    """`results` are the run's trials, which the groups of failures come from."""
    left_out: Counter[str] = Counter()
    head = [_verdict(summary), *_gates(summary, verbose, left_out), *_agents(summary)]
    notes = list(_notes(summary, verbose, left_out))
    rates, left_out["zero rate"] = _rate_lines(summary, verbose)
    rates += wording.across_cases(summary)[: None if verbose else _BOUNDS_ACROSS_CASES]
    groups = failure_groups(results)
    room = _LINES - len(head) - len(notes) - len(rates) - 4
    shown = groups if verbose else _fitting(groups, room)
    for group in groups:
        kind = "broken rule" if group.example.label == "violation" else "other cause"
        left_out[kind] += not any(group is each for each in shown)
    tail = notes
    if parts := [wording.counted(count, what) for what, count in left_out.items() if count]:
        tail.append((f"not shown: {', '.join(parts)}; use -v, or `agentsafety show -v`", None))
    failures = [line for group in shown for line in _group(group, summary)]
    table: list[Line] = [(line, None) for line in rates]
    lines = head
    for block in (failures, table, tail):
        lines += [("", None), *block] if block else []
    return [(printable(text), colour) for text, colour in lines]
