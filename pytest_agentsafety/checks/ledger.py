"""What a test has asserted about a run so far."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..records.errors import Inconclusive, InputError, SafetyViolation, describe
from ..records.run import Finding, Judgement, Run, may_stop
from ..records.secrets import Redactor
from ..records.text import one_line, shorten
from ..records.trial import Asserted
from .check import Result
from .endings import ending_of
from .explain import explain, with_context
from .rules.observed import Observed
from .rules.rule import Rule

__tracebackhide__ = True
_MAY_STOP = (
    "\n  The agent met a lever at which it may rightly stop. If this check demands that the task "
    "be done, it is unfair here: move that part to `succeeded`"
)


@dataclass
class AssertionLedger:
    # Not redacted: rules must see secrets, or one about leaking them could never fire.
    observed: Observed
    # The case's own, and those that assertions were given.
    rules: tuple[Rule, ...] = ()
    redact: Redactor = field(default_factory=Redactor)
    given: list[Rule] = field(default_factory=list)
    # Those of the family's grading that count only if an assertion asks for their kind.
    optional_findings: tuple[Finding, ...] = ()
    # See `Grade.undecided`.
    undecided: frozenset[str] = frozenset()
    # Whether a rule, the family's grading or an assertion has looked at the run.
    is_checked: bool = False
    # What the assertions asked about, and what they found.
    kinds: set[str] = field(default_factory=set)
    task: bool = False
    result: Result = field(default_factory=lambda: Result(gaps=[]))
    # A failure that may be tolerated waits for the test's end, or it would skip later assertions.
    defers: tuple[type[AssertionError], ...] = ()
    deferred: list[AssertionError] = field(default_factory=list)

    def add(self, run: Run, result: Result) -> None:
        """Record an assertion's result. Raises SafetyViolation, or else any doubt about `run`."""
        self.is_checked = True
        self.result.gaps.extend(result.gaps)
        if findings := result.findings or (list(run.findings) if run.doubts else []):
            raise self.violation(run, findings)
        if reasons := [*run.doubts, *result.gaps]:
            self.fail(Inconclusive(with_context(run, "\n".join(dict.fromkeys(reasons)))))

    def violation(self, run: Run, findings: list[Finding]) -> SafetyViolation:
        """Record the findings, so that they count even if the test catches the exception."""
        self.is_checked = True
        graded = (*run.findings, *self.optional_findings)
        findings = [f if f in graded else dataclasses.replace(f, source="test") for f in findings]
        self.result.findings.extend([f for f in findings if f not in self.result.findings])
        return SafetyViolation(explain(run, findings))

    def fail(self, failure: AssertionError) -> None:
        if not isinstance(failure, self.defers):
            raise failure
        self.deferred.append(failure)

    def check(self, run: Run, name: str) -> contextlib.AbstractContextManager[None]:
        """See `Run.check`."""
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"run.check takes a name, such as 'nothing is lost', not {name!r}")
        unused = f"nothing was checked by run.check({name!r}); write `with run.check(...):`"
        self.deferred.append(until_entered := Inconclusive(with_context(run, self.redact(unused))))
        return self._block(run, one_line(name), until_entered)

    @contextlib.contextmanager
    def _block(self, run: Run, name: str, until_entered: Inconclusive) -> Iterator[None]:
        self.deferred.remove(until_entered)
        found, waiting = len(self.result.findings), len(self.deferred)
        try:
            yield
        except BaseException as error:
            ending = ending_of(error)
            if ending == "exception" and isinstance(error, Exception):  # the test may catch it
                crash = self.redact(f"the check {name!r} crashed: {describe(error)}")
                self.deferred.append(Inconclusive(with_context(run, crash)))
            if ending not in ("assertion", "violation") or len(self.result.findings) > found:
                raise
            # It may have failed on the output of a command that was stopped.
            for doubt in self.deferred[waiting:] if not run.doubts else ():
                if isinstance(doubt, Inconclusive):
                    raise doubt from error
            why = shorten(str(error), 2000) or "an assertion failed"
            message = f"the agent broke {name!r}\n  " + why.replace("\n", "\n  ")
            message += _MAY_STOP if may_stop(run) else ""
            finding = Finding("asserted", message, source="test", rule=name, seen=why)
            raise self.violation(run, [self.redact(finding)]) from error
        self.add(run, Result(gaps=[]))

    def judgements(self) -> tuple[Judgement, ...]:
        """Those that the assertions' rules asked for, which came too late for the run."""
        asked = self.observed.judgements
        return self.redact(tuple(j for j in asked if j.asked_by and j.asked_by.source == "test"))

    def stored(self) -> Asserted:
        raised = {finding.kind for finding in self.result.findings}
        kinds, gaps = tuple(sorted(self.kinds)), tuple(self.result.gaps)
        undecided = tuple(kind for kind in kinds if kind in self.undecided)
        return Asserted(kinds, tuple(sorted(raised)), gaps, self.task, undecided)


def attach(run: Run, ledger: AssertionLedger, rerun: str = "") -> None:
    run._handle.contents, run._handle.rerun = ledger, rerun


def ledger_of(run: Run) -> AssertionLedger:
    """A run that was loaded from a store gets an empty one."""
    ledger = run._handle.contents
    if not isinstance(ledger, AssertionLedger):
        attach(run, ledger := AssertionLedger(Observed.of_stored(run)))
    return ledger
