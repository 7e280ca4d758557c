"""`report`: one verdict from the shards of a run, or from one stored run."""

from __future__ import annotations

import dataclasses
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..gating.baseline import GATE_KEY as BASELINE_KEY
from ..gating.results import comparable_results
from ..gating.trial import Trial
from ..gating.verdict import Evaluation
from ..records.errors import InputError
from ..records.plan import Plan
from ..records.store import Store
from ..records.summary import Summary
from ..reports import atif as trajectories
from ..reports.writing import Reports
from . import output

_SAME_IN_EVERY_SHARD = {
    "suite": "tests, cases or trial counts",
    "gates": "gates",
    "max_unusable": "allowances for unusable trials",
    "metrics": "metric definitions",
}


def _refuse_mismatch(stores: Sequence[Store], plans: Sequence[Plan]) -> None:
    files: dict[str, str] = {}
    for store, plan in zip(stores, plans, strict=True):
        pair = f"{stores[0].folder} and {store.folder}"
        if plan.shard is None or plans[0].shard is None:
            raise InputError(f"{store.folder} is a whole run; only shards of one run can be merged")
        if plan.shard[1] != plans[0].shard[1]:
            raise InputError(f"{pair} were split into different numbers of shards")
        for key in {**plans[0].setup, **plan.setup}:
            if (first := plans[0].setup.get(key)) != plan.setup.get(key):
                raise InputError(f"{pair} differ in {key}: {first!r} and {plan.setup.get(key)!r}")
        for name, digest in (plan.files or {}).items():
            if files.setdefault(name, digest) != digest:
                raise InputError(
                    f"the shards differ in the file {name}. If no agent uses it, have git ignore it"
                )
        for key, words in _SAME_IN_EVERY_SHARD.items():
            # A shard with no test to run never learnt the suite.
            if getattr(plan, key) != getattr(plans[0], key) and (key != "suite" or plan.total):
                raise InputError(f"{pair} have different {words}")


def _merged_plan(stores: Sequence[Store]) -> Plan:
    stores = sorted(stores, key=lambda store: not store.plan().total)
    plans = [store.plan() for store in stores]
    if len(plans) == 1 and plans[0].shard is None:
        return plans[0]
    _refuse_mismatch(stores, plans)
    indexes = Counter(plan.shard[0] for plan in plans if plan.shard)
    count = max(plan.shard[1] for plan in plans if plan.shard)
    if twice := [index for index, times in indexes.items() if times > 1]:
        raise InputError(f"shard {twice[0]} of {count} was given twice")
    if missing := [str(index) for index in range(1, count + 1) if index not in indexes]:
        raise InputError(f"of {count} shards, these are missing: {', '.join(missing)}")
    held = sum(len(plan.trials) for plan in plans)
    if not held or held != plans[0].total:
        raise InputError(
            f"the shards hold {held} of {plans[0].total} trials; one collected no test"
        )
    return dataclasses.replace(
        plans[0],
        trials=tuple(trial for plan in plans for trial in plan.trials),
        tolerances={group: t for plan in plans for group, t in plan.tolerances.items()},
        skipped=tuple(dict.fromkeys(path for plan in plans for path in plan.skipped)),
        partial=tuple(dict.fromkeys(reason for plan in plans for reason in plan.partial)),
        release=any(plan.release for plan in plans),
        compared=any(plan.compared for plan in plans),
        talk_only=all(plan.talk_only for plan in plans),
        ini_gates=tuple(g for g in plans[0].gates if all(g in plan.ini_gates for plan in plans)),
        shard=None,
    )


def _refuse_mixed_evidence(parts: Sequence[Sequence[Trial]]) -> None:
    """What only the runs can tell: a case file or an agent's version that differs by machine."""
    seen: dict[str, set[str]] = {}
    for trials in parts:
        here: dict[str, set[str]] = defaultdict(set)
        for run in (run for trial in trials for run in trial.runs):
            if run.agent.version:
                here[f"version of {run.agent.name}"].add(run.agent.version)
            if run.case_source:
                here[f"content of the case {run.case_source}"].add(run.case_hash)
        for subject, values in here.items():
            if values.isdisjoint(seen.setdefault(subject, values)):
                raise InputError(f"the shards differ in the {subject}")


def _verdict(reports: Reports, stores: Sequence[Store], baseline: Path | None) -> Summary:
    parts = [list(map(reports.add, store.full_trials())) for store in stores]
    _refuse_mixed_evidence(parts)
    plan, trials = reports.plan, reports.trials
    old = comparable_results(Store.existing(baseline)) if baseline else None
    carried, failures = [], 0
    for store, part in zip(stores, parts, strict=True):
        gates, outside = output.beyond_the_trials(store, [trial.ending for trial in part])
        carried += [gate for gate in gates if gate.key != BASELINE_KEY or old is None]
        failures += outside
    # With trials missing, a run that stops early leaves its baseline gate open.
    needs_baseline = plan.compared and not (plan.stop_early and len(trials) < len(plan.trials))
    if needs_baseline and old is None and all(gate.key != BASELINE_KEY for gate in carried):
        raise InputError("the shards were to be compared with a baseline; pass --baseline")
    distinct = {gate.key: gate for gate in sorted(carried, key=lambda g: not g.passed)}
    return Evaluation(plan, trials, old, list(distinct.values())).summary(failures)


def report(
    folders: list[Path],
    out: Path,
    gates: list[str],
    baseline: Path | None,
    release: bool,
    atif: bool,
) -> int:
    with output.new_store(out, [*folders, *filter(None, [baseline])]) as merged:
        stores = [Store.existing(folder) for folder in folders]
        plan = output.with_gates(_merged_plan(stores), gates)
        plan = dataclasses.replace(plan, release=plan.release or release)
        reports = Reports(merged, plan)
        summary = _verdict(reports, stores, baseline)
        merged.write_plan(plan)
        for store in stores:
            for planned in store.plan().trials:
                if (path := store.trial_path(planned.id)).exists():
                    shutil.copyfile(path, merged.trial_path(planned.id))
        if atif:
            trajectories.write(merged)
        return output.publish(reports, summary)
