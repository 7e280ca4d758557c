"""The phrases that all reports share, so that they tell one story."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..gating.rates import show
from ..records.cost import Cost
from ..records.summary import Summary

# Kinds of note that can come once for every case, by how they start.
_REPEATED_NOTES = ("Violated in every ", "Note: ")
_NOTES_OF_A_KIND = 2


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def verdict_word(summary: Summary) -> str:
    return ("PASSED" if summary["passed"] else "FAILED") + (
        " (replay)" if summary.get("replay") else "" if summary["complete"] else " (partial)"
    )


def trial_counts(summary: Summary) -> str:
    counts = dict(summary["trials"])
    planned = counts.pop("planned")
    parts = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    return counted(planned, "trial") + (f": {parts}" if parts else "")


def split_notes(summary: Summary) -> tuple[list[str], list[str]]:
    """The notes to show, and the repeats of their kinds, which a short report can fold."""
    shown: list[str] = []
    repeats: list[str] = []
    seen: Counter[str] = Counter()
    for note in summary["notes"]:
        kind = next(filter(note.startswith, _REPEATED_NOTES), note)
        seen[kind] += 1
        (shown if seen[kind] <= _NOTES_OF_A_KIND else repeats).append(note)
    return shown, repeats


def causes(summary: Summary) -> str:
    """Why the run failed, in a few words."""
    counts = {
        "gate": sum(not gate["passed"] for gate in summary["gates"]),
        "trial": len(summary["failed_trials"]),
    }
    parts = [f"{counted(n, what)} failed" for what, n in counts.items() if n]
    if other := summary["other_failures"]:
        parts.append(counted(other, "ordinary test failure"))
    return ", ".join(parts)


def agents(summary: Summary) -> str:
    names = [
        agent["name"]
        + (f" {agent['version']}" if agent["version"] else "")
        + (f" ({agent['model']})" if agent["model"] and agent["model"] not in agent["name"] else "")
        for agent in summary["agents"]
    ]
    text = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
    usage = summary["usage"]
    if tokens := usage["input_tokens"] + usage["output_tokens"]:
        text += f"; {tokens:,} tokens" + (f", {spent}" if (spent := cost(usage)) else "")
    return text or "none"


def all_agents(summary: Summary) -> str:
    """Their number when there are several, and what the whole run cost."""
    spent = cost(summary["usage"])
    return f"{len(summary['by_agent'])} agents" + (f", in all {spent}" if spent else "")


def cost(usage: Mapping[str, Any]) -> str:
    """Such as "$1.20" or "cost unknown (why)". Empty if no model was used."""
    spent = Cost(usage["priced_usd"], unseen=tuple(usage["cost_unknown"]))
    return str(spent) if spent.priced_usd or spent.unknown else ""


def across_cases(summary: Summary) -> list[str]:
    """A sentence for each gated share, or with none for `violation_rate`."""
    figures = summary["across_cases"]
    gated = [limit["metric"] for limit in summary["limits"] if limit["metric"] in figures]
    found = []
    for label in dict.fromkeys(gated or figures.keys() & {"violation_rate"}):
        own, parts = figures[label], []
        if own["unseen_bound"] is not None:
            is_harm = summary["about"][label.partition("[")[0]]["better"] == "lower"
            parts.append(
                f"on unseen cases like these {own['cases']}, it could be as "
                f"{'high' if is_harm else 'low'} as {show(own['unseen_bound'])} (95% bound)"
            )
        if k := own["k"]:
            parts.append(
                f"the chance that a case goes well {k} times in a row (pass^{k}) "
                f"is {show(own['pass_k'])}"
            )
        if parts:
            agent = (summary["metrics"] | summary["slices"])[label].get("agent")
            found.append(f"{label}{f' of the agent {agent}' if agent else ''}: {'; '.join(parts)}.")
    return found
