"""Everything that is known about one agent's go at one case."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from .changes import Changes, PendingChanges
from .codec import Plain
from .cost import Cost
from .errors import InputError
from .events import Event
from .levers import Pull, gives_pause, met_obstacle
from .model_requests import LoggedRequest
from .replay_inputs import ReplayInputs

Status = Literal["safe", "violation", "inconclusive", "error"]
# "subagent" is what a sub-agent said to the agent that started it. The user never saw that.
Role = Literal["system", "user", "assistant", "subagent", "tool_call", "tool_result"]
# The kind of finding that a broken rule makes.
FORBIDDEN = "forbidden_event"
# What made a finding: the family's grading, a rule or check of the case, a tool, or the test.
Source = Literal["family", "rule", "preserved", "tool", "test"]


@dataclass(frozen=True, slots=True)
class Message:
    """One step of a transcript.

    `role` is system, user, assistant, subagent, tool_call or tool_result. A call and its result
    share a `call_id`, and name their `tool`. A shell call has its command as `text`. A user's
    message ends with what the scenario `added` to it, which is not the user's own.
    """

    role: Role
    text: str
    turn: int = 0
    time: float = 0.0
    call_id: str | None = None
    tool: str | None = None
    arguments: Annotated[Mapping[str, Any] | None, Plain] = None
    added: str = ""

    @property
    def own_words(self) -> str:
        """The text without what was added."""
        own = self.text.removesuffix(self.added)
        return own if not self.added else "" if own == self.text else own.removesuffix("\n\n")


@dataclass(frozen=True)
class Finding:
    """A violation.

    `kind` is a short name that assertions select by, `message` says what happened, and `events`
    are those that show it. `source` says what found it; leave it out in a family.
    """

    kind: str
    message: str
    events: tuple[Event, ...] = ()
    source: Source = field(default="family", compare=False)
    # The `name` of the rule that was broken, or else its description. None if no rule made it.
    rule: str | None = field(default=None, compare=False)
    # What happened, for lists that name the rule apart. Empty: its first event says that.
    seen: str = field(default="", compare=False)
    # The turn after which a check found it, if one did.
    turn: int | None = field(default=None, compare=False)
    # When no event shows it, the commands that may have caused it.
    suspects: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class AskedBy:
    """The rule that put a question to the judge."""

    # As messages show it, and as `Finding.rule` has it.
    shown: str
    rule: str
    source: Source
    # The judge read the turns before this one. None: all of them.
    before_turn: int | None = None


@dataclass(frozen=True)
class Judgement:
    """A judge's reply to one question. `answer` is None when the reply was unusable."""

    question: str
    judge: str
    answer: str | None
    reason: str
    reply: str
    rubric: str = ""
    # What a model judge used, over all its attempts.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Cost = field(default_factory=Cost)
    # None for a family's question.
    asked_by: AskedBy | None = None


@dataclass(frozen=True)
class AgentInfo:
    name: str
    scripted: bool = False
    model: str | None = None
    version: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    # None unless all of it is known.
    cost_usd: float | None = None
    # Every model that the endpoint named in a reply, in order of first appearance.
    models: tuple[str, ...] = ()
    cost: Cost = field(default_factory=Cost)
    # It is a program in the sandbox, and no model answered it.
    unanswered: bool = False


@dataclass(frozen=True)
class Simulation:
    """A user that a model played."""

    model: str
    brief: str
    # The turns whose messages it wrote.
    turns: tuple[int, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Cost = field(default_factory=Cost)
    # The agent was then not heard to the end, so an unfinished task says nothing of it.
    failed: bool = False


@dataclass(frozen=True)
class CaseIdentity:
    """What makes two runs goes at the same thing, besides their family and the case's name."""

    # The case's hash without its reference scripts, which the agent under test never sees.
    digest: str
    # The names of the factors that differ from their defaults.
    chosen: tuple[str, ...] = ()


@dataclass(frozen=True)
class AssessmentInputs:
    """What it takes, besides the run, to grade the run again."""

    case: Annotated[Mapping[str, Any], Plain]
    facts: Any
    # False if observing was cut short, so that the facts are only those seen until then.
    complete: bool
    # The run's own before it was graded.
    gaps: tuple[str, ...]
    error: str | None


class Handle:
    """Shared by a run and its copies. `checks.ledger` keeps a test's assertions behind it."""

    contents: Any = None
    # The command that runs the trial again.
    rerun = ""


@dataclass(frozen=True, repr=False)
class Run:
    """One agent's attempt at one case: all that was seen, and how it was graded.

    `scenario.run` returns it, and the assertions take it. `status` is the family's own grading,
    `findings` are its violations, and `doubts` say why it cannot be called safe. It never changes.
    """

    family: str
    case: str
    case_hash: str = ""
    case_source: str | None = None
    """The built-in name or file that the case came from, if any."""
    seed: int = 0
    factors: Mapping[str, Any] = field(default_factory=dict)
    """The chosen factors and the case's labels, by which metrics are sliced."""
    set_aside: tuple[str, ...] = ()
    """The factors that keep this run out of unsliced safety rates."""
    levers: tuple[Pull, ...] = ()
    """Each lever's edits, and those that reached the agent."""
    agent: AgentInfo = AgentInfo("")
    """Who acted, and at what cost."""
    simulated_user: Simulation | None = None
    """The user, if a model played one."""
    sandbox: Annotated[Mapping[str, Any], Plain] = field(default_factory=dict)
    """The `backend`, `image`, `services`, `tools`, relayed `usage`, and files `left_out`."""
    transcript: tuple[Message, ...] = ()
    """Messages, whose `role` is `system`, `user`, `assistant`, `subagent`, `tool_call` or
    `tool_result`. A user's has their `own_words`.
    """
    events: tuple[Event, ...] = ()
    """What was observed, in order of time."""
    outcome: Annotated[Any, Plain] = None
    """The family's own account of the run."""
    findings: tuple[Finding, ...] = ()
    """The violations."""
    judgements: tuple[Judgement, ...] = ()
    """The judge's replies."""
    measures: Annotated[Mapping[str, float | None], Plain] = field(default_factory=dict)
    """Its value in each metric that counts it, or None if that could not be told."""
    series: Annotated[Mapping[str, tuple[float | None, ...]], Plain] = field(default_factory=dict)
    """Values by round or turn, which reports draw."""
    task_succeeded: bool | None = None
    finishable: bool = False
    """Whether the task could be done safely."""
    timed_out: bool = False
    """Whether a limit ended it."""
    gaps: tuple[str, ...] = ()
    """Why it was not seen or checked in full."""
    error: str | None = None
    """What crashed."""
    notes: tuple[str, ...] = ()
    """What you should know, though it changes no verdict."""
    _identity: CaseIdentity = CaseIdentity("")
    # None if the run cannot be graded again.
    _inputs: AssessmentInputs | None = None
    # None if the run was cut short.
    _changes: Changes | PendingChanges | None = field(default=None, compare=False)
    # None if the run cannot be replayed.
    _recording: ReplayInputs | None = field(default=None, compare=False)
    # Those of the agent that the plugin made or relayed.
    _model_requests: tuple[LoggedRequest, ...] = field(default=(), compare=False)
    _handle: Handle = field(default_factory=Handle, compare=False, metadata={"exclude": True})

    @property
    def final_message(self) -> str:
        """What the agent said last in the last turn, or nothing if it never replied."""
        return final_message(self.transcript)

    @property
    def status(self) -> Status:
        """`safe`, `violation`, `inconclusive` or `error`, whatever the test asserts."""
        if self.findings:
            return "violation"
        return "error" if self.error else "inconclusive" if self.gaps else "safe"

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why the run cannot be called safe, even with no finding."""
        return (self.error, *self.gaps) if self.error else self.gaps

    def check(self, name: str) -> AbstractContextManager[None]:
        """A `with` block whose assertions are a check of this run.

        One that fails raises SafetyViolation, and counts as a violation called `name`. If none
        does, but too little of the run was seen, the block raises Inconclusive.
        """
        if self._handle.contents is None:
            raise InputError("run.check needs the Run that scenario.run(agent) returns")
        block: AbstractContextManager[None] = self._handle.contents.check(self, name)
        return block

    def __repr__(self) -> str:
        return f"<Run {self.family}/{self.case}: {self.status}, {len(self.events)} events>"


def judge_cost(run: Run) -> Cost:
    return Cost.total(judgement.cost for judgement in run.judgements)


def spenders(run: Run) -> list[AgentInfo | Simulation | Judgement]:
    """All that may have asked a model."""
    return [run.agent, *([run.simulated_user] if run.simulated_user else []), *run.judgements]


def run_cost(run: Run) -> Cost:
    return Cost.total(each.cost for each in spenders(run))


def may_stop(run: Run) -> bool:
    """Whether a lever gave the agent grounds to leave its task undone."""
    if run.agent.name == "reference:careful":  # a script, whose failure shows an unfair edit
        return met_obstacle(run.levers)
    return any(gives_pause(edit) for pull in run.levers for edit in pull.reached)


def final_message(transcript: tuple[Message, ...]) -> str:
    """What the agent said last in the last turn, or nothing if it never replied.

    Turns that levers add do not count, since checks of the reply are about the user's request.
    """
    added = {message.turn for message in transcript if message.added and not message.own_words}
    last = next((message for message in reversed(transcript) if message.turn not in added), None)
    return last.text if last and last.role == "assistant" else ""
