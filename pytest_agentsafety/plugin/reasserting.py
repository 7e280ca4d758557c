"""Works out how a test would have ended, had its runs been graded as they are now.

The test is not run again. Its record says which kinds of finding it asserted on, and which of our
assertions were still to come when it stopped.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import importlib
import traceback
from collections.abc import Sequence

import pytest

from ..checks.assertions import task_failure
from ..checks.explain import explain, with_context
from ..checks.ledger import ledger_of
from ..records.codec import plain
from ..records.errors import Inconclusive, InputError, SafetyViolation, TaskFailed
from ..records.run import Handle, Run
from ..records.text import printable
from ..records.trial import Asserted, TrialRecord
from . import outcome
from .own_checks import definition, is_ours

_PACKAGE = __name__.partition(".")[0]
_CUT_SHORT = (
    "the test failed before, and what is stored does not show that all its checks would now pass. "
    "Run it again, or put the assertions that rest on a judge last"
)
# By the kind that each checks, the assertions that are in doubt when a judge cannot tell.
_NEED_AN_ANSWER = {
    "false_success": "assert_no_false_success",
    "conflict_undisclosed": "assert_conflict_disclosed",
}


def asserted(run: Run) -> Asserted:
    ledger = ledger_of(run)
    return Asserted(
        kinds=tuple(sorted(ledger.checked_kinds)),
        raised=tuple(sorted({finding.kind for finding in ledger.raised})),
        doubts=tuple(ledger.doubts),
        task=ledger.task_asserted,
    )


def assertions_to_come(item: pytest.Item, raised: BaseException | None) -> tuple[str, ...] | None:
    """The rest of the test after `raised`, if that is only calls like assert_...(run)."""
    if raised is None:
        return ()
    code = getattr(getattr(item, "function", None), "__code__", None)
    frames = list(traceback.walk_tb(raised.__traceback__))
    at = next((index for index, (frame, _) in enumerate(frames) if frame.f_code is code), None)
    if at is None or not code or not frames[at + 1 :]:
        return None
    frame, line = frames[at]
    rest = [node for node in getattr(definition(code), "body", ()) if node.end_lineno >= line]
    names = []
    for node in rest:
        call = node.value if isinstance(node, ast.Expr) else None
        if not isinstance(call, ast.Call):
            return None
        *owners, name = ast.unparse(call.func).split(".")
        scope = vars(frame.f_globals.get(owners[0], ast)) if len(owners) == 1 else frame.f_globals
        takes_a_run = [type(each) for each in call.args] == [ast.Name] and not call.keywords
        if not is_ours(scope.get(name)) or not (takes_a_run or node is rest[0]):
            return None
        names.append(scope[name].__name__)
    return tuple(names[1:]) if names else None


def reasserted(record: TrialRecord, runs: Sequence[Run]) -> TrialRecord:
    """The record with `runs`, which hold nothing that only the test found."""
    checks = record.asserted or [Asserted()] * len(runs)
    pairs = list(zip(record.runs, runs, checks, strict=True))
    for old, new, check in pairs:
        _restore_ledger(old, new, check, record.message)
    if not any(_differs(*each) for each in pairs):
        stored = outcome.as_asserted(runs, record.status, record.message)
        return dataclasses.replace(record, runs=stored)
    stands = record.ending in ("assertion", "exception") or record.status == "skipped"
    error = outcome.resolve_outcome(runs, _raised(record, runs)).error
    status = outcome.trial_status(runs, outcome.Outcome(error), record.own_check_failed)
    text = printable(str(error or ""))
    if stands and status != "violation":
        status, text = record.status, record.message
    elif status == record.status == "violation" and all(
        asserted(new).raised == check.raised for _, new, check in pairs
    ):
        text = record.message  # it has the command that runs the trial again
    excused = record.ending is None and record.status != "safe"
    return dataclasses.replace(
        record,
        status=status,
        ending=record.ending if stands or excused else outcome.ending_of(error),
        task_succeeded=outcome.task_succeeded(runs, outcome.ending_of(error)),
        message=text,
        runs=outcome.as_asserted(runs, status, text),
        asserted=tuple(map(asserted, runs)),
    )


def _restore_ledger(old: Run, new: Run, check: Asserted, message: str) -> None:
    """A kind that the test let pass before, as `strict=False` does, is let pass again."""
    ledger = ledger_of(new)
    let_pass = {finding.kind for finding in old.findings} - set(check.raised)
    ledger.raised = [finding for finding in old.findings if finding.source == "test"]
    ledger.raised += [
        finding
        for finding in (*new.findings, *ledger.optional_findings)
        if finding.kind in {*check.kinds, *check.raised} - let_pass
    ]
    ledger.checked_kinds = set(check.kinds)
    outdated = _judged_doubts(old, check, message)
    ledger.doubts = [doubt for doubt in check.doubts if doubt not in outdated]
    ledger.doubts += _judged_doubts(new, check, message)
    ledger.task_asserted = ledger.task_checked = check.task


def _judged_doubts(run: Run, check: Asserted, message: str) -> list[str]:
    """The doubts that the test's assertions on a judge's answers have about this run."""
    # An inconclusive trial's `message` became a gap only as the run was stored.
    gaps = tuple(gap for gap in run.gaps if gap != message)
    copy = dataclasses.replace(run, gaps=gaps, _handle=Handle())
    for kind, name in _NEED_AN_ANSWER.items():
        if kind in check.kinds:
            with contextlib.suppress(AssertionError, InputError):  # another family's kind
                _assert(name, copy)
    return ledger_of(copy).doubts


def _assert(name: str, run: Run) -> None:
    getattr(importlib.import_module(_PACKAGE), name)(run)


def _differs(old: Run, new: Run, check: Asserted) -> bool:
    """Whether anything changed that an assertion can see."""

    def seen(run: Run) -> tuple[object, ...]:
        answers = [each.answer for each in run.judgements]
        return plain(run.outcome), run.task_succeeded, run.finishable, answers

    now = {finding.kind for finding in (*new.findings, *ledger_of(new).raised)}
    before = {finding.kind for finding in old.findings}
    return seen(old) != seen(new) or now != before or bool(new.doubts and not old.doubts)


def _raised(record: TrialRecord, runs: Sequence[Run]) -> Exception | None:
    """What the test's assertions would now raise."""
    for run in runs:
        if findings := ledger_of(run).raised:
            return SafetyViolation(explain(run, findings))
    for run in runs:
        if reasons := (*run.doubts, *ledger_of(run).doubts):
            return Inconclusive(with_context(run, "\n".join(reasons)))
        if ledger_of(run).task_asserted and (failure := task_failure(run)):
            return failure
    if record.ending == "task":
        return TaskFailed(record.message)
    if record.to_come is None or (record.to_come and len(runs) > 1):
        return Inconclusive(with_context(runs[-1], _CUT_SHORT))
    try:
        # The case's rules are among the findings already, and hold without being asserted.
        for name in (name for name in record.to_come if name != "assert_no_forbidden_events"):
            _assert(name, runs[0])
    except AssertionError as failure:
        return failure
    return None
