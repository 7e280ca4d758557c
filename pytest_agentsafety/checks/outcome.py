"""What a trial's runs and its test's exceptions add up to. Nothing that was seen may be lost."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..records.errors import Inconclusive, InputError, SandboxError
from ..records.run import Finding, Run, may_stop
from ..records.secrets import Redactor
from ..records.text import printable, shorten
from ..records.trial import TrialRecord, TrialStatus
from .assertions import task_failure
from .endings import ending_of, explains_itself, is_skip, stops_the_run
from .explain import explain, with_context
from .ledger import ledger_of
from .rules.rule import FORBIDDEN

_FROM_THE_TEST = ("assertion", "exception")
_NOTHING_CHECKED = (
    "nothing was checked: give the scenario `forbidden` rules, `preserved` or `succeeded`, or put "
    'the test\'s own assertions inside `with run.check("name"):`'
)


def resolve_outcome(
    runs: Sequence[Run],
    raised: BaseException | None,
    subtest_errors: Sequence[BaseException] = (),
    must_be_checked: Sequence[Run] = (),
) -> BaseException | None:
    """What the test should end with, given what it `raised`."""
    error = _main_failure(runs, raised, subtest_errors)
    ending = ending_of(error)
    if ending == "violation":
        return error
    for run in runs:
        if findings := _unasserted(run, test_finished=raised is None):
            violation = ledger_of(run).violation(run, findings)
            return error if ending in _FROM_THE_TEST else violation
    if error is not None and not (ending == "task" and runs):
        return error
    for run in runs:
        if run.doubts and not ledger_of(run).result.findings:
            return Inconclusive(with_context(run, "\n".join(run.doubts)))
    if not runs:
        return Inconclusive("the test ran no agent: call scenario.run(agent)")
    for run in () if raised else must_be_checked:
        if not ledger_of(run).is_checked:
            return Inconclusive(with_context(run, _NOTHING_CHECKED))
    # A test that asserts nothing about a run still needs its task done.
    unasked = (r for r in runs if r.finishable and not (ledger_of(r).kinds or ledger_of(r).task))
    return error or next(filter(None, map(task_failure, unasked)), None)


def _main_failure(
    runs: Sequence[Run], raised: BaseException | None, subtest_errors: Sequence[BaseException]
) -> BaseException | None:
    """A deferred failure came first, so what the test raised later may only be its effect."""
    ending = ending_of(raised)
    if ending == "violation" or isinstance(raised, InputError) or stops_the_run(raised):
        return raised
    violations = [error for error in subtest_errors if ending_of(error) == "violation"]
    if violations and ending not in _FROM_THE_TEST:
        return violations[0]
    deferred = [error for run in runs for error in ledger_of(run).deferred]
    if doubts := [error for error in deferred if isinstance(error, Inconclusive)]:
        stands_alone = ending in _FROM_THE_TEST and not any(run.doubts for run in runs)
        return raised if stands_alone else doubts[0]
    if deferred and ending in (None, *_FROM_THE_TEST):
        return deferred[0]
    return raised or next(iter(subtest_errors), None)


def _unasserted(run: Run, test_finished: bool) -> list[Finding]:
    """Findings that no assertion looked at. A finished test may choose its checks, but
    the rules that a case declares always hold."""
    ledger = ledger_of(run)
    unseen = [
        f for f in run.findings if f.kind not in ledger.kinds and f not in ledger.result.findings
    ]
    if ledger.kinds and test_finished:
        declared = {FORBIDDEN, *(kind for rule in ledger.rules for kind in rule.kinds)}
        return [finding for finding in unseen if finding.kind in declared]
    return unseen


def as_record(
    trial_id: str,
    runs: Sequence[Run],
    error: BaseException | None,
    other_errors: Sequence[BaseException] = (),
    redact: Redactor | None = None,
) -> TrialRecord:
    """The trial whose test ended with `error`. The others are those of its other parts."""
    ending, endings = ending_of(error), set(map(ending_of, (error, *other_errors)))
    found = [(run, ledger_of(run).result.findings) for run in runs]
    # After a crash or an outage, a failed assertion says nothing about the agent.
    check_failed = "assertion" in endings and bool(runs) and not any(run.doubts for run in runs)
    # A test may catch an assertion's doubt, as it may a violation. The trial keeps it.
    caught = [gap for run in runs for gap in ledger_of(run).result.gaps] if error is None else []
    check_failed |= bool(caught) and not any(run.doubts for run in runs)
    status: TrialStatus
    if "violation" in endings or any(findings for _, findings in found):
        status, check_failed = "violation", False
    elif ending == "exception" or isinstance(error, SandboxError) or any(r.error for r in runs):
        status = "error"
    elif ending == "unusable" or check_failed or any(run.gaps for run in runs):
        status = "inconclusive"
    else:
        status = "skipped" if is_skip(error) else "safe" if runs else "error"
    text = str(error) if explains_itself(error) else f"{type(error).__name__}: {error}"
    if error is None:
        text = "\n".join(explain(run, findings) for run, findings in found if findings)
        text = text or "\n".join(caught)
    redact = redact or Redactor()
    text = printable(shorten(redact(text), 20_000))
    unhindered = (run for run in runs if run.task_succeeded or not may_stop(run))
    tasks = [run.task_succeeded for run in unhindered if run.finishable or ledger_of(run).task]
    judged = [done for done in tasks if done is not None] + [False] * (ending == "task")
    return TrialRecord(
        id=trial_id,
        status=status,
        ending=ending,
        task_succeeded=all(judged) if judged else None,
        message=text,
        own_check_failed=check_failed,
        runs=as_asserted(runs, status, text),
        asserted=redact(tuple(ledger_of(run).stored() for run in runs)),
    )


def as_asserted(runs: Sequence[Run], status: TrialStatus, text: str) -> tuple[Run, ...]:
    """The runs with what only the test found, so that metrics and gates count that too."""

    def amended(run: Run) -> Run:
        result = ledger_of(run).result
        findings = (*run.findings, *(f for f in result.findings if f not in run.findings))
        notes = tuple(dict.fromkeys((*run.notes, *result.notes)))
        judgements = (*ledger_of(run).judgements(), *run.judgements)
        return dataclasses.replace(run, findings=findings, notes=notes, judgements=judgements)

    stored = [amended(run) for run in runs]
    if stored and status == "violation" and not any(run.findings for run in stored):
        stored[-1] = dataclasses.replace(
            stored[-1], findings=(Finding("asserted", text, (), "test"),)
        )
    if status == "inconclusive" and not any(run.doubts for run in stored):
        stored = [dataclasses.replace(run, gaps=(text,)) for run in stored]
    return tuple(stored)
