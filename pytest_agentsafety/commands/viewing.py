"""`show` and `compare`: stored runs in the terminal."""

from __future__ import annotations

import dataclasses
import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ..gating import baseline
from ..gating.gates import problem
from ..gating.results import Result, comparable_results, join_results, stored_trials
from ..gating.verdict import Evaluation
from ..records.changes import Changes
from ..records.descriptions import title
from ..records.errors import InputError
from ..records.run import Run
from ..records.store import Store
from ..records.summary import Summary
from ..records.text import one_line, printable
from ..records.trial import TrialRecord
from ..reports.failures import failure_groups
from ..reports.terminal import summary_lines
from ..reports.timeline import timeline
from ..reports.wording import counted

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "faint": 2}
_LABELS = {"assistant": "agent", "tool_call": "call", "tool_result": "result", "event": "seen"}
_TONES = {"violation": "red", "event": "faint", "tool_result": "faint", "more": "faint"}
_DIFF_TONES = {"+": "green", "-": "red", "@": "faint"}
_TIMELINES_SHOWN = 3


def _print(text: str, colour: str | None = None) -> None:
    text = printable(text)
    if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        text = f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"
    print(text)


def print_summary(summary: Summary, results: Sequence[Result], verbose: bool = False) -> None:
    for text, colour in summary_lines(summary, results, verbose):
        _print(text, colour)


def _print_heading(trial: TrialRecord) -> None:
    _print(f"\n{trial.label.upper()} {trial.id}", "red" if trial.needs_attention else "green")


def _print_changes(run: Run) -> None:
    _print(f"== {title(run)}")
    if not isinstance(changes := run._changes, Changes):
        _print("No file changes were stored with this run.")
        return
    for change in changes.files:
        _print(f"\ndiff {one_line(change.path, 5000)}", "yellow")
        for line in change.diff.split("\n"):
            _print(line, _DIFF_TONES.get(line[:1]))
    for note in changes.notes:
        _print(f"\nNote: {one_line(note, 5000)}.")
    if not changes.files and not changes.notes:
        _print("The agent changed no files.")


def _print_step(kind: str, text: str) -> None:
    label = "VIOLATION" if kind == "violation" else _LABELS.get(kind, kind)
    _print(f"{label:>9}  " + text.replace("\n", "\n" + " " * 11), _TONES.get(kind))


def _print_model_requests(run: Run) -> None:
    _print(f"== {title(run)}")
    for number, request in enumerate(run._model_requests, 1):
        _print(f"\n{request.title(number)}", "yellow")
        for kind, text in request.lines():
            _print_step(kind, text)
    if not run._model_requests:
        _print("No request to a model was stored with this run.")


def _print_trial(trial: TrialRecord, all_events: bool) -> None:
    _print_heading(trial)
    if trial.message:
        _print(trial.message)
    for run in trial.runs:
        _print(f"-- {title(run)}")
        for name, values in run.series.items():
            _print(f"{name:>9}  " + " ".join("-" if v is None else f"{v:.3f}" for v in values))
        for kind, text, *_ in timeline(run, None if all_events else 12):
            _print_step(kind, text)
        for judged in run.judgements:
            _print(
                f"   judged  {judged.question}: {judged.answer} ({judged.judge}: {judged.reason})"
            )


def show(
    folder: Path | None,
    trial: str | None,
    all_events: bool,
    diff: bool = False,
    verbose: bool = False,
    model_requests: bool = False,
) -> int:
    views = [_print_changes] * diff + [_print_model_requests] * model_requests
    if views and trial is None:
        option = "--diff" if diff else "--model-requests"
        raise InputError(f"{option} needs --trial TEXT; for every trial, give --trial ''")
    store = Store.existing(folder) if folder else Store.latest(Path())
    if trial is not None:
        ids = sorted(planned.id for planned in store.plan().trials if trial in planned.id)
        if not (stored := [key for key in ids if store.trial_path(key).exists()]):
            raise InputError(f"no trial in {store.folder} has {trial!r} in its id")
        for each in map(store.full_trial, stored):
            if views:
                _print_heading(each)
                for run, view in itertools.product(each.runs, views):
                    view(run)
            else:
                _print_trial(each, all_events)
        return 0
    unended = [problem("unended", "the run ended", "finish it with --agentsafety-resume")]
    plan, trials = store.plan(), stored_trials(store)
    summary = store.summary() or Evaluation(plan, trials, None, unended).summary()
    results = join_results(plan, trials)
    print_summary(summary, results, verbose)
    groups = failure_groups(results)
    examples = list(dict.fromkeys(group.example.trial.id for group in groups))[:_TIMELINES_SHOWN]
    for trial_id in examples:
        _print_trial(store.full_trial(trial_id), all_events)
    troubled = {f.trial.id: f.trial for group in groups for f in group.failures}
    others = [each for key, each in troubled.items() if key not in examples]
    if others:
        listed = ":" if verbose else ". -v lists them."
        _print(f"\nFor the timelines of {counted(len(others), 'more trial')}, use --trial{listed}")
    for other in others if verbose else ():
        _print(f"{other.label}: {other.id}: {one_line(other.message.partition(chr(10))[0], 120)}")
    return 0


def _has_no_run(result: Result) -> bool:
    return not result.runs and not (result.trial and result.trial.status == "skipped")


def compare(old: Path, new: Path) -> int:
    stores = [Store.existing(folder) for folder in (old, new)]
    before, after = map(comparable_results, stores)
    comparisons = baseline.compare(before, after, partial=bool(stores[1].plan().partial))
    comparison, gate = baseline.overall(comparisons), baseline.baseline_gate(comparisons)
    if lost := sum(map(_has_no_run, after)):
        reason = f"{lost} trials of {new} have no run to compare"
        gate = dataclasses.replace(gate, passed=False, reason=reason)
    summary = stores[1].summary()
    complete = bool(summary and summary["complete"])
    for label, lines in (
        ("worse", comparison.worse),
        (f"only in {old}", comparison.only_old),
        (f"only in {new}", comparison.only_new),
    ):
        for line in lines:
            _print(f"{label}: {line}")
    if not complete:
        _print(f"Partial run: {new} is not the whole suite.", "yellow")
    word, colour = ("PASSED", "green") if gate.passed else ("FAILED", "red")
    _print(f"{word}: {gate.reason.splitlines()[0]}", colour)
    return int(not gate.passed)
