"""`regrade`: grades a stored run again, with no sandbox and no agent."""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..checks.reasserting import reasserted
from ..gating.baseline import GATE_KEY as BASELINE_KEY
from ..gating.verdict import Evaluation
from ..records.errors import InputError
from ..records.store import Store
from ..records.trial import UNUSABLE, TrialRecord
from ..reports.writing import Reports
from ..trial.regrading import Regrader
from . import output, project

# How many requests a model judge gets at once, and how many trials are in memory.
_THREADS, _BATCH = 8, 64
_STALE_BASELINE = (
    "the violations have changed since the run was compared with its baseline. Regrade the "
    "baseline in the same way, and pass it to `agentsafety report --baseline`"
)


def regrade(folder: Path, out: Path, judge: str | None, gates: list[str]) -> int:
    if folder.resolve() in out.resolve().parents:
        raise InputError(f"--out: {out} is inside {folder}, which is to stay as it is")
    with output.new_store(out, [folder]) as new:
        old, extensions = Store.existing(folder), project.extensions()
        plan = output.with_gates(old.plan(), gates)
        plan = dataclasses.replace(
            plan, setup={**plan.setup, **({"judge": judge} if judge else {})}
        )
        chosen = (judge, extensions.judge(judge)) if judge else None
        regrader = Regrader(extensions.families, chosen)
        for record in old.full_trials() if judge else ():  # all of them, before a judge is paid
            for run in record.runs:
                regrader.require_inputs(run, record.id)
        new.write_plan(plan)
        reports, endings, has_changed = Reports(new, plan), [], False
        for stored, record in _regraded(old.full_trials(), regrader, _THREADS if judge else 1):
            new.write_trial(record.id, json.dumps(record.to_json()))
            reports.add(record)
            endings.append(stored.ending)
            has_changed |= _standing(stored) != _standing(record)
        carried, failures = output.beyond_the_trials(old, endings)
        if has_changed:
            carried = [
                dataclasses.replace(gate, passed=False, reason=_STALE_BASELINE)
                if gate.key == BASELINE_KEY
                else gate
                for gate in carried
            ]
        summary = Evaluation(plan, reports.trials, None, carried).summary(failures)
        return output.publish(reports, summary)


def _standing(record: TrialRecord) -> tuple[bool, bool]:
    """How a baseline counts it: as violating, and as unusable."""
    statuses = (record.status, *(run.status for run in record.runs))
    return "violation" in statuses, record.status in UNUSABLE


def _regraded(
    records: Iterator[TrialRecord], regrader: Regrader, threads: int
) -> Iterator[tuple[TrialRecord, TrialRecord]]:
    """Each trial as it was stored, and as it is graded now."""

    def one(record: TrialRecord) -> TrialRecord:
        return reasserted(record, [regrader.regraded(run, record.id) for run in record.runs])

    if threads == 1:
        yield from ((record, one(record)) for record in records)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        while batch := list(itertools.islice(records, _BATCH)):
            yield from zip(batch, pool.map(one, batch), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
