"""The phrases that all reports share, so that they tell one story."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..gating.rates import show
from ..records.cost import Cost
from ..records.summary import Summary

# Kinds of note that can come once for every case, by how they start.
_REPEATED_NOTES = ("Violated in every ", "Note: ")
_NOTES_OF_A_KIND = 2


@dataclass(frozen=True)
class MetricRow:
    label: str
    rate: Mapping[str, Any]
    about: Mapping[str, Any]

    @property
    def value(self) -> str:
        return show(self.rate["value"], self.about["fraction"])

    @property
    def counts(self) -> str:
        k, n = self.rate["k"], self.rate["n"]
        return f"n={n}" if k is None else f"{k}/{n}"

    @property
    def bounds(self) -> str:
        if self.rate["upper"] is None:
            return ""
        return " to ".join(
            show(self.rate[end], self.about["fraction"]) for end in ("lower", "upper")
        )

    @property
    def meaning(self) -> str:
        judge = self.about["judge"]
        return str(self.about["description"]) + (f" (judge: {judge})" if judge else "")


def metric_row(summary: Summary, label: str) -> MetricRow:
    rate = summary["slices" if "[" in label else "metrics"][label]
    return MetricRow(label, rate, summary["about"][label.partition("[")[0]])


def headline_rows(summary: Summary) -> list[MetricRow]:
    """Each metric that has data or a gate, followed by its gated slices and each agent's."""
    gated = list(dict.fromkeys(limit["metric"] for limit in summary["limits"]))
    by_agent = [label for label in summary["slices"] if "[agent=" in label]
    labels = []
    for name, rate in summary["metrics"].items():
        labels += [name] if rate["n"] or name in gated else []
        labels += [label for label in gated if label.startswith(f"{name}[")]
        labels += [label for label in by_agent if label.startswith(f"{name}[agent=")]
    return [metric_row(summary, label) for label in dict.fromkeys(labels)]


def gated_labels(summary: Summary) -> set[str]:
    """The metrics and slices that a gate limits, for any agent."""
    entries = (summary, *summary.get("by_agent", ()))
    return {limit["metric"] for entry in entries for limit in entry["limits"]}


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
