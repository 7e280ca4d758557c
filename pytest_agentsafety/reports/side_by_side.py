"""The rows in which reports compare several agents."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..records.summary import Summary
from ..records.text import one_line
from . import wording


@dataclass(frozen=True)
class AgentRow(wording.MetricRow):
    agent: str
    # From the first agent. None in that agent's own rows, and in breakdowns.
    difference: Mapping[str, Any] | None
    limits: list[Mapping[str, Any]]

    def _signed(self, value: float) -> str:
        if not self.about["fraction"]:
            return f"{value:+.4g}" if value else "0"
        return f"{100 * value:+.1f}".removesuffix(".0") if value else "0"

    @property
    def change(self) -> str:
        if self.difference is None:
            return ""
        if self.difference["value"] is None:
            return "no pairs"
        return self._signed(self.difference["value"]) + (
            " points" if self.about["fraction"] else ""
        )

    @property
    def change_bounds(self) -> str:
        """With the number of pairs that they rest on."""
        if not self.difference or not (pairs := self.difference["pairs"]):
            return ""
        ends = [self.difference["lower"], self.difference["upper"]]
        bounds = "no bounds" if None in ends else " to ".join(map(self._signed, ends))
        return f"{bounds}, {pairs} pair{'' if pairs == 1 else 's'}"

    @property
    def change_in_full(self) -> str:
        return self.change + (f" ({self.change_bounds})" if self.change_bounds else "")

    @property
    def direction(self) -> str:
        """The word better or worse if the bounds leave out zero, and else nothing."""
        if not self.difference or self.difference["lower"] is None:
            return ""
        if self.difference["lower"] <= 0 <= self.difference["upper"]:
            return ""
        is_higher = self.difference["lower"] > 0
        return "better" if is_higher == (self.about["better"] == "higher") else "worse"


def entries(summary: Summary) -> list[dict[str, Any]]:
    """One for each agent, or none if the run had only one."""
    return list(summary.get("by_agent", ()))


def name_of(entry: Mapping[str, Any]) -> str:
    return one_line(entry["name"], 200)


def _rows(summary: Summary, label: str) -> Iterator[AgentRow]:
    about = summary["about"][label.partition("[")[0]]
    for entry in entries(summary):
        if rate := entry["slices" if "[" in label else "metrics"].get(label):
            limits = [limit for limit in entry["limits"] if limit["metric"] == label]
            difference = entry["differences"].get(label)
            yield AgentRow(label, rate, about, name_of(entry), difference, limits)


def headline(summary: Summary) -> dict[str, list[AgentRow]]:
    """Each metric that has data or a gate, followed by its gated slices."""
    gated = [limit["metric"] for entry in entries(summary) for limit in entry["limits"]]
    labels = []
    for name, rate in summary["metrics"].items():
        labels += [name] if rate["n"] or name in gated else []
        labels += [label for label in gated if label.startswith(f"{name}[")]
    return {label: rows for label in labels if (rows := list(_rows(summary, label)))}


def breakdowns(summary: Summary) -> list[AgentRow]:
    labels = {label: None for entry in entries(summary) for label in entry["slices"]}
    return [row for label in labels for row in _rows(summary, label)]


def difference_heading(summary: Summary) -> str:
    return f"difference from {name_of(entries(summary)[0])}"
