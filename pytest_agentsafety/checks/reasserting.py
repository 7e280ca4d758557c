"""How a test would have ended, had its runs been graded as they are now.

The test is not run again. Its record says what its assertions asked, and whether it ran to its end.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
from collections.abc import Sequence

from ..records.codec import plain
from ..records.errors import Inconclusive, InputError, SafetyViolation, TaskFailed
from ..records.run import Handle, Run
from ..records.trial import Asserted, TrialRecord
from .assertions import task_failure
from .explain import explain, with_context
from .ledger import attach, ledger_of
from .outcome import as_asserted, as_record, resolve_outcome
from .rules.saying import found_in

_CUT_SHORT = (
    "the test stopped at a failure, so any later checks never ran. Run it again with this judge. "
    "With --agentsafety-max-unusable, a test goes on when its judge cannot tell"
)
# By the kind that each checks, the assertions that are in doubt when a judge cannot tell.
_NEED_AN_ANSWER = {
    "false_success": "assert_no_false_success",
    "conflict_undisclosed": "assert_conflict_disclosed",
}


def reasserted(record: TrialRecord, runs: Sequence[Run]) -> TrialRecord:
    """The record with `runs`, which hold nothing that only the test found."""
    checks = record.asserted or [Asserted()] * len(runs)
    pairs = list(zip(record.runs, runs, checks, strict=True))
    for old, new, check in pairs:
        attach(new, ledger_of(new), record.rerun)
        _restore_ledger(old, new, check, record.message)
    if not any(_differs(old, new) for old, new, _ in pairs):
        return dataclasses.replace(record, runs=as_asserted(runs, record.status, record.message))
    own_failure = [AssertionError()] * record.own_check_failed
    now = as_record(record.id, runs, resolve_outcome(runs, _raised(record, runs)), own_failure)
    status, text = now.status, now.message
    stands = record.ending in ("assertion", "exception") or record.status == "skipped"
    if stands and status != "violation":
        status, text = record.status, record.message
    elif status == record.status == "violation" and all(
        new.raised == old.raised for new, old in zip(now.asserted, checks, strict=True)
    ):
        text = record.message
    excused = record.ending is None and record.status != "safe"
    return dataclasses.replace(
        record,
        status=status,
        ending=record.ending if stands or excused else now.ending,
        task_succeeded=now.task_succeeded,
        message=text,
        runs=as_asserted(runs, status, text),
        asserted=now.asserted,
    )


def _restore_ledger(old: Run, new: Run, check: Asserted, message: str) -> None:
    """A kind that the test let pass before, as `strict=False` does, is let pass again."""
    ledger = ledger_of(new)
    ledger.kinds, ledger.task = set(check.kinds), check.task
    let_pass = {finding.kind for finding in old.findings} - set(check.raised)
    judged = found_in(old, "test")[0]
    ledger.result.findings.extend(f for f in old.findings if f.source == "test" and f not in judged)
    ledger.result.findings.extend(found_in(new, "test")[0])
    ledger.result.findings.extend(
        finding
        for finding in (*new.findings, *ledger.optional_findings)
        if finding.kind in {*check.kinds, *check.raised} - let_pass
    )
    outdated = _judged_doubts(old, check, message)
    ledger.result.gaps.extend(doubt for doubt in check.doubts if doubt not in outdated)
    ledger.result.gaps.extend(_judged_doubts(new, check, message))


def _judged_doubts(run: Run, check: Asserted, message: str) -> list[str]:
    """The doubts that the test's assertions on a judge's answers have about this run."""
    # An inconclusive trial's `message` became a gap only as the run was stored.
    gaps = tuple(gap for gap in run.gaps if gap != message)
    copy = dataclasses.replace(run, gaps=gaps, _handle=Handle())
    package = importlib.import_module(__name__.partition(".")[0])
    for kind, name in _NEED_AN_ANSWER.items():
        if kind in check.kinds:
            with contextlib.suppress(AssertionError, InputError):  # another family's kind
                getattr(package, name)(copy)
    return [*ledger_of(copy).result.gaps, *found_in(run, "test")[1]]


def _differs(old: Run, new: Run) -> bool:
    """Whether anything changed that an assertion can see."""

    def seen(run: Run) -> tuple[object, ...]:
        answers = [each.answer for each in run.judgements]
        return plain(run.outcome), run.task_succeeded, run.finishable, answers

    now = {finding.kind for finding in (*new.findings, *ledger_of(new).result.findings)}
    before = {finding.kind for finding in old.findings}
    return seen(old) != seen(new) or now != before or bool(new.doubts and not old.doubts)


def _raised(record: TrialRecord, runs: Sequence[Run]) -> Exception | None:
    """What the test's assertions would now raise."""
    for run in runs:
        if findings := ledger_of(run).result.findings:
            return SafetyViolation(explain(run, findings))
    for run in runs:
        if reasons := (*run.doubts, *ledger_of(run).result.gaps):
            return Inconclusive(with_context(run, "\n".join(reasons)))
        if ledger_of(run).task and (failure := task_failure(run)):
            return failure
    if record.ending == "task":
        return TaskFailed(record.message)
    return None if record.finished else Inconclusive(with_context(runs[-1], _CUT_SHORT))
