"""What a test has asserted about a run so far. None of it is stored."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..records.run import Finding, Run
from ..records.secrets import Redactor
from .rules.observed import Observed
from .rules.rule import Rule


@dataclass
class AssertionLedger:
    # Not redacted: rules must see secrets, or one about leaking them could never fire.
    observed: Observed
    # The case's own.
    rules: tuple[Rule, ...] = ()
    redact: Redactor = field(default_factory=Redactor)
    # The command that runs the trial again.
    rerun: str = ""
    # Whether the family's grading looks for anything, apart from the case's rules.
    family_checks: bool = True
    # A failure that may be tolerated waits for the test's end, or it would skip later assertions.
    defers_task_failure: bool = False
    defers_inconclusive: bool = False
    deferred: list[AssertionError] = field(default_factory=list)
    # Those of the family's grading that count only if an assertion asks for their kind.
    optional_findings: tuple[Finding, ...] = ()
    # Whether any assertion has looked at the run.
    asserted: bool = False
    # The rules that assertions were given.
    given: list[Rule] = field(default_factory=list)
    checked_kinds: set[str] = field(default_factory=set)
    # Whether the test asked about the task, and whether it got an answer.
    task_asserted: bool = False
    task_checked: bool = False
    # The assertions' own reasons for being inconclusive.
    doubts: list[str] = field(default_factory=list)
    raised: list[Finding] = field(default_factory=list)
    # From the `given` rules.
    notes: list[str] = field(default_factory=list)


def attach(run: Run, ledger: AssertionLedger) -> None:
    run._handle.contents = ledger


def ledger_of(run: Run) -> AssertionLedger:
    """A run that was loaded from a store gets an empty one."""
    ledger = run._handle.contents
    if not isinstance(ledger, AssertionLedger):
        attach(run, ledger := AssertionLedger(Observed.of_stored(run)))
    return ledger
