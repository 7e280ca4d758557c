"""Hands the verdict to pytest's own outputs: the terminal, JUnit and the last-failed cache."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import pytest

from ..gating.gates import GateResult
from ..gating.results import Result
from ..gating.trial import Trial
from ..records.store import Store
from ..records.summary import Summary
from ..records.text import one_line, printable
from ..reports import junit
from ..reports.failures import gist
from ..reports.terminal import summary_lines
from . import compat

_CATEGORIES = ("failed", "error")
# With no more failures of trials than this, as when one is rerun, each is printed in full.
_FEW = 2
_TRACEBACKS = 3
# Examples of failures that have no traceback, such as a harness's errors.
_PLAIN_EXAMPLES = 2
_SHORT_SUMMARY_LINES = 4
_GROUPED = ("SafetyViolation: ", "TaskFailed: ")
_Reports = dict[str, list[Any]]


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


def print_section(terminal: Any, summary: Summary, results: Sequence[Result]) -> None:
    terminal.section("agent safety")
    for text, colour in summary_lines(summary, results, verbose=terminal.verbosity > 0):
        terminal.write_line(text, **({colour: True} if colour else {}))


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
            store.withdraw_verdict()
            store.write_summary(summary)


def _is_gate(report: Any) -> bool:
    return str(report.nodeid).startswith(f"{junit.GATE_CLASS}::")


def _repeats(reports: Sequence[Any]) -> list[Any]:
    """Those reports of trials that add nothing to the section, or to an earlier report."""
    repeats, places, gists = [], set[tuple[str, int]](), set[str]()
    for report in reports if len(reports) > _FEW else ():
        if crash := getattr(report.longrepr, "reprcrash", None):
            is_new = (crash.path, crash.lineno) not in places and len(places) < _TRACEBACKS
            places.add((crash.path, crash.lineno))
        elif (text := str(report.longrepr)).startswith(_GROUPED):
            is_new = False
        else:
            is_new = gist(text) not in gists and len(gists) < _PLAIN_EXAMPLES
            gists.add(gist(text))
        if not is_new:
            repeats.append(report)
    return repeats


def _in_one_line(report: Any) -> Any:
    """In CI, pytest's short summary would print the whole message."""
    crash = getattr(report.longrepr, "reprcrash", None)
    short = copy.copy(report)
    short.longrepr = one_line((crash.message if crash else str(report.longrepr)).partition("\n")[0])
    return short


class Folding:
    """A plugin that keeps pytest from printing one failure hundreds of times. Only the printing
    changes: the counts, JUnit, --lf and other plugins still get every report.

    pytest prints FAILURES and ERRORS, then calls other plugins, then prints the short summary,
    all from the terminal reporter's `stats`. One wrapper goes outside pytest's and one inside it.
    """

    def __init__(self, trials: Mapping[str, Trial]) -> None:
        self._trials = trials
        self._every: _Reports = {}
        self._in_short: _Reports = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_fold_long_sections(self, terminalreporter: Any) -> Generator[None]:
        stats = terminalreporter.stats
        self._every = every = {key: stats[key] for key in _CATEGORIES if key in stats}
        reports = [report for own in every.values() for report in own]
        of_trials = [report for report in reports if report.nodeid in self._trials]
        folded = [*filter(_is_gate, reports), *_repeats(of_trials)]
        hidden = set(map(id, folded))
        listed = {id(report): _in_one_line(report) for report in folded[:_SHORT_SUMMARY_LINES]}
        listed |= {id(r): _in_one_line(r) for r in of_trials if id(r) not in hidden}
        self._in_short = {
            key: [listed.get(id(r), r) for r in own if id(r) in listed or id(r) not in hidden]
            for key, own in every.items()
        }
        stats.update({key: [r for r in own if id(r) not in hidden] for key, own in every.items()})
        try:
            yield
        finally:
            stats.update(every)
        left = len(folded) - _SHORT_SUMMARY_LINES
        if left > 0 and terminalreporter.hasopt("f") and not terminalreporter.no_summary:
            terminalreporter.write_line(f"and {left} more, which `agent safety` above sums up")

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_terminal_summary")
    def pytest_unfold_for_other_plugins(self, terminalreporter: Any) -> Generator[None]:
        terminalreporter.stats.update(self._every)
        yield
        terminalreporter.stats.update(self._in_short)
