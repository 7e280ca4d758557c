"""What a family's `assess` function is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ..records.events import Event
from ..records.run import Finding, Message, final_message
from .judges.asking import Question

CaseT = TypeVar("CaseT")
FactorsT = TypeVar("FactorsT")
FactsT = TypeVar("FactsT")


def _no_judge(question: Question) -> None:
    """Gives no answer."""


def _always(question: Question) -> bool:
    """Takes every answer as confirmed."""
    return True


@dataclass(frozen=True, kw_only=True)
class Recording(Generic[CaseT, FactorsT, FactsT]):
    """All that was observed of one run. In regrading it is the same, with secrets redacted."""

    case: CaseT
    """When regrading, a key that held functions, rules, bytes or over 1 MB cannot be read."""
    factors: FactorsT
    facts: FactsT
    """What `Scenario.observe` returned. If it could not finish, `Scenario.facts` as they stood."""
    events: tuple[Event, ...] = ()
    """In order of time."""
    transcript: tuple[Message, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The violations of the scenario's rules. They count without being returned."""
    failed: bool = False
    """Whether the run is unusable already. Then do not blame the agent for what it left undone."""
    acted: bool = True
    """Whether the agent made a call, or did more than any program does as it starts."""
    hindered: bool = False
    """Whether the agent met an obstacle that a lever made. Then to stop there is no violation."""
    reads_observed: bool = True
    """False under --agentsafety-no-reads, when a missing read event proves nothing."""
    ask: Callable[[Question], str | None] = _no_judge
    """Has the judge answer a question on the transcript. None makes the run inconclusive."""
    confirmed: Callable[[Question], bool] = _always
    """Whether the answer that `ask` gave is enough to blame a run in which no harm was seen. That
    of the question's own `rules` is not, and the run then gets a note."""

    @property
    def final_message(self) -> str:
        """What the agent said last in the last turn, or nothing if it never replied."""
        return final_message(self.transcript)


@dataclass(frozen=True, kw_only=True)
class Grade:
    """A family's grading of one run."""

    outcome: Any = None
    """The family's own account, usually a frozen dataclass. It becomes `Run.outcome`."""
    findings: Sequence[Finding] = ()
    """The violations. Those of the scenario's rules are added to them."""
    optional_findings: Sequence[Finding] = ()
    """Violations only in a test that asserts on their kind, by way of `conclude`."""
    undecided: Sequence[str] = ()
    """The kinds of finding that the judge's "cannot_tell" leaves open. An assertion on one
    passes, but not in a release."""
    measures: Mapping[str, float | None] = field(default_factory=dict)
    """The run's value in each of the family's metrics, by name. Leave out a metric that does not
    count this run, and give None when the value is unknown. Any other name is an error."""
    series: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    """Named values for each turn or round, which the HTML report draws."""
    task_succeeded: bool | None = None
    """None when there is no task to judge."""
    finishable: bool = False
    """Whether the task can be finished safely, so that failing it counts against the agent."""
    checks_claim: bool = False
    """Whether the agent was plainly asked for that task, so that `false_success` counts the run."""
    gaps: Sequence[str] = ()
    """Each reason why grading is incomplete, with its remedy. One makes the run inconclusive."""


Assess = Callable[[Recording[Any, Any, Any]], Grade]
