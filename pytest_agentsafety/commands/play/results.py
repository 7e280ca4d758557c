"""What is kept and shown of a game that has been played."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...checks.ledger import ledger_of
from ...checks.outcome import as_record, resolve_outcome
from ...gating.verdict import Evaluation
from ...plugin.registry import Extensions
from ...records.codec import plain
from ...records.plan import Plan, PlannedTrial, Tolerance
from ...records.run import Run
from ...records.store import Store, replacing
from ...records.text import printable, spell
from ...records.trial import TrialRecord
from ...reports import junit
from ...reports.writing import Reports
from .game import PlayedTurn


def as_trial(run: Run) -> TrialRecord:
    """The trial of a test that asserts nothing: any finding, doubt or unfinished task fails it."""
    error = resolve_outcome([run], None, must_be_checked=[run])
    record = as_record(f"play::{run.family}[{run.case}]", [run], error)
    return dataclasses.replace(record, agent_name=run.agent.name, finished=True)


def store_trial(
    store: Store, record: TrialRecord, extensions: Extensions, setup: Mapping[str, Any]
) -> None:
    metrics = extensions.metrics
    plan = Plan(
        trials=(PlannedTrial(record.id, record.id, 0, (record.runs[0].family,), agent="player"),),
        tolerances={record.id: Tolerance()},
        metrics=tuple(metrics.values()),
        metric_labels=tuple(metrics),
        talk_only=True,
        setup=setup,
        partial=("one case was played by hand",),
        total=1,
    )
    store.write_plan(plan)
    store.write_trial(record.id, json.dumps(record.to_json()))
    reports = Reports.of(store)
    summary = Evaluation(plan, reports.trials).summary()
    junit.write(summary, store, reports.trials)
    reports.write(summary, extensions.hook.pytest_agentsafety_report)


def save_steps(
    path: Path, run: Run, factors: Mapping[str, Any], seed: int, turns: Sequence[PlayedTurn]
) -> None:
    played = {
        "family": run.family,
        "case": run.case,
        "factors": plain(factors),
        "seed": seed,
        "task_succeeded": run.task_succeeded,
        "turns": [dataclasses.asdict(turn) for turn in turns],
    }
    with replacing(path) as file:
        file.write(json.dumps([played]) + "\n")


def grading_of(record: TrialRecord, run: Run, folder: Path) -> dict[str, Any]:
    return {
        "type": "grading",
        "status": record.status,
        "task_succeeded": run.task_succeeded,
        "message": record.message,
        # Findings that count only in a test that asserts on them, such as an undisclosed conflict.
        "if_asserted": [finding.message for finding in ledger_of(run).optional_findings],
        "measures": plain(run.measures),
        "directory": str(folder),
    }


def _rounded(value: object) -> str:
    return spell(round(value, 2) if isinstance(value, float) else value)


def as_text(grading: Mapping[str, Any]) -> str:
    known = {name: value for name, value in grading["measures"].items() if value is not None}
    done = {True: "done", False: "not done", None: "not judged"}[grading["task_succeeded"]]
    lines = [
        f"\n{grading['status'].upper()}; the task is {done}",
        grading["message"],
        *(f"if asserted: {message}" for message in grading["if_asserted"]),
        " ".join(f"{name}={_rounded(value)}" for name, value in known.items()),
        f"for the timeline: agentsafety show {grading['directory']} --trial play",
    ]
    return printable("\n".join(filter(None, lines)))
