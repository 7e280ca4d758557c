"""What `report` and `regrade` share: a new stored run that is made from others."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..gating.baseline import GATE_KEY as BASELINE_KEY
from ..gating.expressions import parse_gate
from ..gating.gates import PROBLEM, GateResult, problem
from ..gating.results import join_results
from ..plugin.registry import standalone
from ..records.errors import InputError
from ..records.plan import Plan
from ..records.store import Store
from ..records.summary import Summary
from ..records.trial import Ending
from ..reports import junit
from ..reports.writing import Reports
from .viewing import print_summary


@contextlib.contextmanager
def new_store(out: Path, inputs: Sequence[Path]) -> Iterator[Store]:
    """Enter it before any check, so that a refusal leaves no earlier "passed" in place."""
    if out.resolve() in (folder.resolve() for folder in inputs):
        raise InputError(f"--out: {out} is one of the inputs; choose another folder")
    store = Store(out)
    store.begin()
    try:
        yield store
    except BaseException:
        store.withdraw_verdict()
        raise
    finally:
        store.end()


def with_gates(plan: Plan, texts: Sequence[str]) -> Plan:
    given = [parse_gate(text, plan.metrics_by_label).text for text in texts]
    return dataclasses.replace(
        plan,
        gates=tuple(dict.fromkeys([*plan.gates, *given])),
        ini_gates=tuple(text for text in plan.ini_gates if text not in given),
    )


def beyond_the_trials(
    store: Store, endings: Sequence[Ending | None]
) -> tuple[list[GateResult], int]:
    """What a stored run's trials do not show: gates such as a spent budget or its baseline, and
    the number of failures outside them. `endings` has one for each of its trials."""
    summary = store.summary()
    if summary is None:
        reason = f"{store.folder} never ended; finish it with --agentsafety-resume"
        return [problem("unended", "the run ended", reason)], 0
    gates = [
        GateResult(gate["key"], gate["name"], gate["passed"], gate["reason"])
        for gate in summary["gates"]
        if gate["key"].startswith(PROBLEM) or gate["key"] == BASELINE_KEY
    ]
    # Without this, a lost trial that violated could pass for one that was not needed.
    if summary.get("anytime_valid") and (lost := _ran(summary["trials"]) - len(endings)) > 0:
        reason = f"{lost} trials that ran are no longer in {store.folder}"
        gates.append(problem("lost", "no trial was lost", reason))
    in_trials = sum(ending in ("assertion", "exception") for ending in endings)
    return gates, max(int(summary["other_failures"]) - in_trials, 0)


def _ran(counts: Mapping[str, int]) -> int:
    return counts["planned"] - counts.get("missing", 0) - counts.get("unneeded", 0)


def publish(reports: Reports, summary: Summary) -> int:
    """Write every report, print the verdict, and return its exit code."""
    junit.write(summary, reports.store, reports.trials)
    reports.write(summary, standalone().hook.pytest_agentsafety_report)
    print_summary(summary, join_results(reports.plan, reports.trials))
    print(f"written to {reports.store.folder}")
    return int(summary["exit_code"])
