"""Hands the verdict to pytest's own outputs: the terminal, JUnit and the last-failed cache."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import pytest

from ..gating.gates import GateResult
from ..gating.results import Result
from ..gating.trial import Trial
from ..records.store import Store
from ..records.summary import Summary
from ..records.text import printable
from ..reports import junit
from ..reports.terminal import summary_lines
from . import compat
from .folding import Folding


def report_gate(session: pytest.Session, gate: GateResult) -> None:
    name, reason = junit.gate_case_name(gate.name), printable(gate.reason)
    location = (junit.GATE_CLASS, None, f"gate: {name}")
    # pytest takes "[" for the start of a test's parameters, and would add a "]" at the end.
    closing = " [gate]" if "[" in name and not name.endswith("]") else ""
    node_id = f"{junit.GATE_CLASS}::{name}{closing}"
    compat.count_extra_test(session)
    session.config.hook.pytest_runtest_logstart(nodeid=node_id, location=location)
    for when in ("setup", "call", "teardown"):
        failed = when == "call" and not gate.passed
        report = pytest.TestReport(
            nodeid=node_id,
            location=location,
            keywords={},
            outcome="failed" if failed else "passed",
            longrepr=reason if failed else None,
            when=when,
        )
        session.config.hook.pytest_runtest_logreport(report=report)
    session.config.hook.pytest_runtest_logfinish(nodeid=node_id, location=location)


def fold_repeated_failures(config: pytest.Config, trials: Mapping[str, Trial]) -> None:
    if config.getoption("verbose", 0) <= 0:
        config.pluginmanager.register(Folding(trials), "agentsafety-folding")


def print_section(terminal: Any, summary: Summary, results: Sequence[Result]) -> None:
    terminal.section("agent safety")
    for text, colour in summary_lines(summary, results, verbose=terminal.verbosity > 0):
        terminal.write_line(text, **({colour: True} if colour else {}))


def add_junit_properties(config: pytest.Config, summary: Summary) -> None:
    compat.add_junit_properties(config, junit.properties(summary))


def mark_for_last_failed(config: pytest.Config, gates: Sequence[GateResult]) -> None:
    """A gate cannot be selected, so --lf must run the trials behind it, or it would pass."""
    cache = getattr(config, "cache", None)
    if cache is None or all(gate.passed for gate in gates):
        return
    behind = [trial for gate in gates if not gate.passed for trial in gate.trials]
    prefix = f"{junit.GATE_CLASS}::"
    compat.change_last_failed(
        cache, lambda ids: [i for i in ids if not i.startswith(prefix)] + behind
    )


def correct_summary(store: Store | None, summary: Summary) -> None:
    """A stored summary must not say "passed" when the exit code does not."""
    if store:
        with contextlib.suppress(OSError):
            for name in ("summary.json", "summary.md", "report.html"):
                (store.folder / name).unlink(missing_ok=True)
            store.write_summary(summary)
