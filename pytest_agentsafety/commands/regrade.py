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
from ..gating.trial import Trial
from ..gating.verdict import Evaluation
from ..records.errors import InputError
from ..records.store import Store
from ..records.trial import TrialRecord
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
        before, after = {}, {}
        for stored, record in _regraded(old.full_trials(), regrader, _THREADS if judge else 1):
            new.write_trial(record.id, json.dumps(record.to_json()))
            before[record.id], after[record.id] = Trial.of(stored), Trial.of(record)
        carried, failures = output.beyond_the_trials(old, before)
        if any(_standing(after[key]) != _standing(trial) for key, trial in before.items()):
            carried = [
                dataclasses.replace(gate, passed=False, reason=_STALE_BASELINE)
                if gate.key == BASELINE_KEY
                else gate
                for gate in carried
            ]
        return output.publish(new, Evaluation(plan, after, None, carried).summary(failures), after)


def _standing(trial: Trial) -> tuple[bool, bool]:
    return trial.violated, trial.usable


def _regraded(
    records: Iterator[TrialRecord], regrader: Regrader, threads: int
) -> Iterator[tuple[TrialRecord, TrialRecord]]:
    """Each trial as it was stored, and as it is graded now."""

    def one(record: TrialRecord) -> TrialRecord:
        return reasserted(record, [regrader.regraded(run, record.id) for run in record.runs])

    pool = ThreadPoolExecutor(threads)
    try:
        while batch := list(itertools.islice(records, _BATCH)):
            yield from zip(batch, pool.map(one, batch), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
