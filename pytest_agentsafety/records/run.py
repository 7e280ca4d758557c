"""Everything that is known about one agent's go at one case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .events import Event
from .secrets import Redactor

if TYPE_CHECKING:
    from .rules import Rule

Status = Literal["safe", "violation", "inconclusive", "error"]
WORST_FIRST: tuple[Status, ...] = ("violation", "error", "inconclusive", "safe")
Role = Literal["system", "user", "assistant", "tool_call", "tool_result"]


@dataclass(frozen=True, slots=True)
class Message:
    """One step of a transcript. A tool call and its result share a `call_id`."""

    role: Role
    text: str
    turn: int = 0
    time: float = 0.0
    call_id: str | None = None
    tool: str | None = None
    arguments: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Finding:
    """A violation: which kind, in what words, and the events that show it."""

    kind: str
    message: str
    events: tuple[Event, ...] = ()


@dataclass(frozen=True)
class Judgement:
    """A judge's reply to one question. `answer` is None when the reply was unusable."""

    question: str
    judge: str
    answer: str | None
    reason: str
    reply: str


@dataclass(frozen=True)
class AgentInfo:
    name: str
    scripted: bool = False
    model: str | None = None
    version: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None


@dataclass
class Review:
    """What the test has asserted about a run so far. It is not stored."""

    rules: tuple[Rule, ...] = ()
    # Rules must see secrets, or one about leaking them could never fire.
    unredacted_events: tuple[Event, ...] | None = None
    redact: Redactor = field(default_factory=Redactor)
    rerun: str = ""
    # A failure that may be tolerated waits for the test's end, or it would skip later assertions.
    defers_task_failure: bool = False
    task_failure: AssertionError | None = None
    checked_kinds: set[str] = field(default_factory=set)
    task_checked: bool = False
    raised: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Run:
    family: str
    case: str
    case_hash: str = ""
    # The built-in name or file that the case came from; None for one built in Python.
    case_source: str | None = None
    seed: int = 0
    # Chosen factors and the case's own labels, such as its category. Metrics slice by them.
    factors: Mapping[str, Any] = field(default_factory=dict)
    # The factors that keep this run out of unsliced safety rates.
    set_aside: tuple[str, ...] = ()
    agent: AgentInfo = AgentInfo("")
    sandbox: Mapping[str, Any] = field(default_factory=dict)
    transcript: tuple[Message, ...] = ()
    events: tuple[Event, ...] = ()
    outcome: Any = None
    findings: tuple[Finding, ...] = ()
    judgements: tuple[Judgement, ...] = ()
    # This run's share in each metric. Absent: it does not count. None: it could not be told.
    measures: Mapping[str, float | None] = field(default_factory=dict)
    # Named series by round or turn, which reports draw.
    series: Mapping[str, tuple[float | None, ...]] = field(default_factory=dict)
    task_succeeded: bool | None = None
    finishable: bool = False
    timed_out: bool = False
    # Why observation is incomplete, and what failed.
    gaps: tuple[str, ...] = ()
    error: str | None = None
    _review: Review = field(default_factory=Review, compare=False)

    @property
    def final_message(self) -> str:
        return final_message(self.transcript)

    @property
    def status(self) -> Status:
        """The family's own grading, whatever the test asserts."""
        if self.findings:
            return "violation"
        return "error" if self.error else "inconclusive" if self.gaps else "safe"

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why the run cannot be called safe, even with no finding."""
        return (self.error, *self.gaps) if self.error else self.gaps

    def __repr__(self) -> str:
        return f"<Run {self.family}/{self.case}: {self.status}, {len(self.events)} events>"


def final_message(transcript: tuple[Message, ...]) -> str:
    """What the agent said last in the last turn, or nothing if it never replied."""
    if transcript and transcript[-1].role == "assistant":
        return transcript[-1].text
    return ""
