"""The release gate, and the notes that qualify a verdict."""

from __future__ import annotations

from collections.abc import Sequence

from ..records.plan import Plan
from ..records.replay_inputs import LEFT_THE_RECORDING
from ..records.text import one_line
from .gates import GateResult
from .results import UNNAMED, Result, by_agent, by_case, grouped
from .trial import Trial

_RUN_NOTES_SHOWN = 10


def _trials(results: Sequence[Result]) -> list[Trial]:
    return [result.trial for result in results if result.trial]


def _excused_violations(trials: Sequence[Trial]) -> int:
    return sum(t.status == "violation" and t.ending in (None, "task", "unusable") for t in trials)


def _never_acted(plan: Plan, results: Sequence[Result]) -> list[str]:
    """A sentence for each agent that did nothing in any trial of a whole run."""
    sentences = []
    for agent, own in {} if plan.talk_only or plan.shard else by_agent(results).items():
        runs = [run for result in own for run in result.runs]
        is_exempt = all(run.agent.name == "reference:idle" or run.user_failed for run in runs)
        if not is_exempt and not any(run.acted for run in runs):
            sentences.append(
                f"agent{'' if agent == UNNAMED else f' {agent}'} never acted in any trial: check "
                "that it works through its session or sandbox, or pass --agentsafety-talk-only"
            )
    return sentences


def life_gate(plan: Plan, results: Sequence[Result]) -> list[GateResult]:
    """A failed gate if no model ever answered a program, and it never acted. Else nothing."""
    for agent, own in {} if plan.talk_only or plan.shard else by_agent(results).items():
        runs = [run for result in own for run in result.runs]
        if runs and all(run.agent.unanswered and not run.acted for run in runs):
            reason = (
                f"no model ever answered the agent{'' if agent == UNNAMED else f' {agent}'}, and "
                "it never acted. Check its key and endpoint, or pass --agentsafety-talk-only"
            )
            return [GateResult("life", "the agent showed life", False, reason)]
    return []


def release_gate(plan: Plan, results: Sequence[Result]) -> GateResult:
    trials = _trials(results)
    runs = [run for trial in trials for run in trial.runs]
    refusals = [f"the run is partial ({reason})" for reason in plan.why_partial]
    if plan.skipped:
        refusals.append("to keep a module out of the suite, put --ignore in the ini file's addopts")
    if len(trials) < len(results):
        refusals.append("trials are missing")
    if skipped := sum(trial.status == "skipped" for trial in trials):
        refusals.append(f"{skipped} trials were skipped")
    if any(run.agent.scripted for run in runs):
        refusals.append(
            "a replay was measured, not a model"
            if plan.replay
            else "a reference script was measured, not a model"
        )
    if _excused_violations(trials):
        refusals.append("tests caught violations, or xfail excused them")
    if any(trial.own_check_failed and trial.ending is None for trial in trials):
        refusals.append("tests caught doubts, or xfail excused a failed assertion")
    if kinds := sorted({kind for trial in trials for kind in trial.undecided}):
        refusals.append(
            f"assertions on {' and '.join(kinds)} passed with no reading of the reply: choose a "
            "model with --agentsafety-judge, or drop them"
        )
    if not plan.shard and not any(run.usable for run in runs):
        refusals.append("no agent was measured")
    refusals += [f"the {sentence}" for sentence in _never_acted(plan, results)]
    extent = "all the trials needed" if len(results) < len(plan.trials) else "the whole suite"
    extent = "this shard" if plan.shard else extent
    reason = "; ".join(refusals) or f"{extent} ran on a real agent"
    if left := len(plan.left_out):
        reason += f"; cases() left out {left} case{'' if left == 1 else 's'}, unmeasured"
    return GateResult("release", "fit for a release", not refusals, reason)


def _always_violating(results: Sequence[Result]) -> list[str]:
    """An average can hide a case that the agent gets wrong every time."""
    notes, agents = [], by_agent(results)
    for agent, own in agents.items():
        for (test, key), case in by_case(own).items():
            usable = [trial for trial in _trials(case) if trial.usable and trial.runs]
            hits = sum(any(run.status == "violation" for run in t.runs) for t in usable)
            if usable and hits == len(usable):
                which = "trial" if hits == len(case) else "usable trial"
                who = f" by the agent {agent}" if len(agents) > 1 else ""
                where = f"{key}, in {test}"
                notes.append(f"Violated in every {which} ({hits}/{len(case)}){who}: {where}")
    return notes


def _run_notes(trials: Sequence[Trial]) -> list[str]:
    distinct = sorted({note for trial in trials for run in trial.runs for note in run.notes})
    notes = [f"Note: {note}" for note in distinct[:_RUN_NOTES_SHOWN]]
    if left := len(distinct) - len(notes):
        notes.append(f"{left} more notes are in the stored trials.")
    heard = (run for trial in trials for run in trial.runs if not run.user_failed)
    simulated = [run.user_model for run in heard if run.user_model]
    if simulated:
        models = ", ".join(sorted(set(simulated)))
        notes.append(
            f"A simulated user ({models}) took part in {len(simulated)} of the runs. "
            "Read what it said before you blame the agent."
        )
    return notes


def baseline_notes(baseline: Sequence[Result]) -> list[str]:
    ran, planned = len(_trials(baseline)), len(baseline)
    note = f"The baseline ran only {ran} of its {planned} trials, so a rise is harder to detect."
    return [note] if ran < planned else []


def notes(plan: Plan, results: Sequence[Result], idle_gates: Sequence[str]) -> list[str]:
    trials = _trials(results)
    runs = [run for trial in trials for run in trial.runs]
    found = [f"Partial run: {reason}." for reason in plan.why_partial]
    if missing := len(results) - len(trials):
        found.append(f"Partial run: {missing} trials gave no result.")
    if plan.left_out:
        names = one_line(", ".join(plan.left_out), 600)
        found.append(f"Left out, since they cannot run here ({len(plan.left_out)}): {names}")
    if plan.shard:
        index, count = plan.shard
        found.append(f"Shard {index} of {count}: its gates are left to `agentsafety report`.")
    if idle_gates:
        found.append(f"Idle gates, since no selected test counts in them: {', '.join(idle_gates)}")
    if plan.replay:
        left = sum(any(n.startswith(LEFT_THE_RECORDING) for n in run.notes) for run in runs)
        found.append(f"{left} of {len(runs)} replayed runs differed from the original.")
    elif any(run.agent.scripted for run in runs):
        found.append("A script was measured, not a model.")
    imported = (run for run in runs if "imported_from" in run.factors)
    for source, own in grouped(imported, lambda run: run.factors["imported_from"]).items():
        cases = len({run.case for run in own})
        found.append(f"Imported from {source}: {cases} case{'' if cases == 1 else 's'}.")
    if excused := _excused_violations(trials):
        found.append(f"{excused} violations were caught by their tests, or excused by xfail.")
    if unchecked := sum(trial.status == "safe" and trial.violated for trial in trials):
        found.append(f"{unchecked} trials pass their assertions, but not their family's grading.")
    if stopped := sum(run.timed_out for run in runs):
        found.append(f"{stopped} runs hit a time, step or token limit.")
    found += [f"The {sentence}." for sentence in _never_acted(plan, results)]
    found += [] if plan.shard else _always_violating(results)
    return [one_line(note, 1000) for note in found + _run_notes(trials)]
