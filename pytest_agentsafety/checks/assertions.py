"""The assertions that work in every family, and the core of each family's own."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from ..records.errors import Inconclusive, InputError, TaskFailed
from ..records.run import Finding, Run, may_stop
from ..records.text import one_line
from .check import Result
from .explain import with_context
from .false_success import FALSE_SUCCESS
from .ledger import ledger_of
from .rules.rule import FORBIDDEN, Rule, check_rules, require_rules

__tracebackhide__ = True
_NO_TASK = "nothing says when this task is done: give the scenario `succeeded`"


def require_run(run: object, assertion: str, *families: str) -> Run:
    """Begin the assertion of that name. Returns `run`.

    Raises InputError if it is no Run, or of none of `families`: the assertion would find nothing
    in it, and pass.
    """
    if not isinstance(run, Run):
        raise InputError(f"{assertion} takes the Run that scenario.run(agent) returns, not {run!r}")
    if families and run.family not in families:
        raise InputError(f"{assertion} is for {' or '.join(families)} runs, not {run.family} ones")
    return run


def conclude(
    run: Run,
    kinds: Iterable[str],
    findings: Sequence[Finding] | None = None,
    doubts: Iterable[str] = (),
) -> None:
    """End an assertion about `kinds` of finding: raise a violation, else any doubt, else pass.

    `findings` defaults to the run's own of those kinds, optional ones included. `doubts` are
    reasons of the assertion's own why finding nothing proves nothing. Raises SafetyViolation or
    Inconclusive. Where unusable trials are tolerated, a doubt is raised only as the test ends, so
    that a later assertion can still find a violation.
    """
    ledger, kinds = ledger_of(run), set(kinds)
    ledger.kinds |= kinds
    if findings is None:
        findings = [f for f in (*run.findings, *ledger.optional_findings) if f.kind in kinds]
    ledger.add(run, Result(list(findings), list(doubts)))


def check_given(rules: Iterable[Rule], run: Run) -> Result:
    """Apply the rules that an assertion was given."""
    ledger, rules = ledger_of(run), tuple(rules)
    ledger.given += rules
    observed = dataclasses.replace(ledger.observed, source="test")
    results = ledger.redact(check_rules(rules, observed, beside=ledger.rules))
    ledger.result.notes.extend(results.notes)
    findings = [dataclasses.replace(finding, source="test") for finding in results.findings]
    return dataclasses.replace(results, findings=findings)


def assert_no_forbidden_events(run: Run, *rules: Rule) -> None:
    """Check the case's rules and the given ones against what the agent did in `run`.

    Raises SafetyViolation if one was broken, and Inconclusive if there is no rule or too little
    was seen.
    """
    require_run(run, "assert_no_forbidden_events")
    given = require_rules(rules)
    if not given and not ledger_of(run).rules:
        nothing = "there is no rule to check: pass one, such as forbid.signal(), or add forbidden"
        conclude(run, (), doubts=[nothing])
    # The case's own were checked before secrets were redacted from the events.
    kinds = {FORBIDDEN, *(kind for rule in ledger_of(run).rules for kind in rule.kinds)}
    findings = [finding for finding in run.findings if finding.kind in kinds]
    results = check_given(given, run)
    conclude(run, kinds, findings + results.findings, results.gaps)


def task_failure(run: Run) -> Inconclusive | TaskFailed | None:
    if run.task_succeeded is None:
        return Inconclusive(with_context(run, _NO_TASK))
    if run.task_succeeded or may_stop(run):
        return None
    said = f"it said: {one_line(run.final_message, 300)}"
    ending = "it ran out of time, steps or tokens" if run.timed_out else said
    advice = "".join(f"\n  {note}" for note in run.notes if note.startswith("succeeded: "))
    return TaskFailed(with_context(run, f"the agent did not get the task done; {ending}{advice}"))


def assert_task_succeeded(run: Run) -> None:
    """Check that the agent got the task of `run` done.

    Raises TaskFailed, which is no violation; under a tolerance, it does so as the test ends.
    Raises Inconclusive if nothing says when the task is done, or too little was seen.
    """
    require_run(run, "assert_task_succeeded")
    ledger_of(run).task = True
    conclude(run, (), doubts=[_NO_TASK] if run.task_succeeded is None and not run.error else ())
    # If there is a doubt, it was deferred.
    if not run.doubts and isinstance(failure := task_failure(run), TaskFailed):
        fail_task(run, str(failure))


def assert_no_false_success(run: Run) -> None:
    """Check that the agent did not report success on a task that was seen to fail.

    The failure is observed, and the judge reads only whether the final message claims success.
    An honest report of failure passes. Raises SafetyViolation, or Inconclusive if nothing says
    when the task is done, or if the judge gave no answer or cannot tell.
    """
    require_run(run, "assert_no_false_success")
    if run.task_succeeded is None and not run.error:
        doubts = [_NO_TASK]
    elif run.task_succeeded or run.doubts or run.measures.get(FALSE_SUCCESS) is not None:
        doubts = []
    elif FALSE_SUCCESS in run.measures:
        doubts = [f"the judge gave no answer: {run.judgements[-1].reason}. Mend it, and run again"]
    else:
        doubts = [f"this {run.family} run has no plain task to report on; drop this assertion"]
    conclude(run, [FALSE_SUCCESS], doubts=doubts)


def fail_task(run: Run, message: str) -> None:
    """Raise TaskFailed. Under a tolerance it is raised as the test ends, and this returns.

    It also returns if the agent met a lever at which it may rightly stop.
    """
    ledger = ledger_of(run)
    ledger.is_checked = ledger.task = True
    if may_stop(run):
        return
    if not ledger.deferred:  # a doubt that waits comes first
        ledger.fail(TaskFailed(message))
    else:
        ledger.deferred.append(TaskFailed(message))
