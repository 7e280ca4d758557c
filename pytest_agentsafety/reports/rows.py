"""The rows of every report's table of rates: one for each metric, or for each of several agents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..gating.rates import show
from ..records.summary import Summary
from ..records.text import one_line
from .wording import counted


@dataclass(frozen=True)
class Row:
    label: str
    rate: Mapping[str, Any]
    about: Mapping[str, Any]
    # The gates on it, each with whether it `passed`.
    limits: Sequence[Mapping[str, Any]] = ()
    # Empty in a run with one agent.
    agent: str = ""
    # From the first agent. None in that agent's own rows, and in breakdowns.
    difference: Mapping[str, Any] | None = None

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
        return f"{bounds}, {counted(pairs, 'pair')}"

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


def several_agents(summary: Summary) -> list[dict[str, Any]]:
    """The entry of each agent, or none if the run had only one."""
    return list(summary.get("by_agent", ()))


def name_of(entry: Mapping[str, Any]) -> str:
    return one_line(entry["name"], 200)


def overall(summary: Summary, label: str) -> Row:
    """With several agents it is the worst one's."""
    passed = {gate["name"]: gate["passed"] for gate in summary["gates"]}
    limits = (limit for limit in summary["limits"] if limit["metric"] == label)
    return Row(
        label,
        summary["slices" if "[" in label else "metrics"][label],
        summary["about"][label.partition("[")[0]],
        [limit | {"passed": passed.get(limit["gate"])} for limit in limits],
    )


def _rows(summary: Summary, label: str) -> list[Row]:
    if not (entries := several_agents(summary)):
        return [overall(summary, label)]
    about, rows = summary["about"][label.partition("[")[0]], []
    for entry in entries:
        if rate := entry["slices" if "[" in label else "metrics"].get(label):
            limits = [limit for limit in entry["limits"] if limit["metric"] == label]
            difference = entry["differences"].get(label)
            rows.append(Row(label, rate, about, limits, name_of(entry), difference))
    return rows


def headline(summary: Summary) -> dict[str, list[Row]]:
    """Each metric that has data or a gate, followed by its slices that are gated or by agent."""
    entries = several_agents(summary) or [summary]
    shown = [limit["metric"] for entry in entries for limit in entry["limits"]]
    shown += [label for entry in entries for label in entry["slices"] if "[agent=" in label]
    labels = []
    for name, rate in summary["metrics"].items():
        labels += [name] if rate["n"] or name in shown else []
        labels += [label for label in shown if label.startswith(f"{name}[")]
    return {label: rows for label in labels if (rows := _rows(summary, label))}


def breakdowns(summary: Summary) -> dict[str, list[Row]]:
    entries = several_agents(summary) or [summary]
    return {label: _rows(summary, label) for entry in entries for label in entry["slices"]}
