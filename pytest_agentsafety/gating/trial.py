"""A trial's record, reduced to what gates and summaries need, so that thousands fit in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..records.acts import has_acted
from ..records.breaches import Breach, breaches
from ..records.cost import Cost
from ..records.run import AgentInfo, CaseIdentity, Run, Status, judge_cost, run_cost, spenders
from ..records.text import one_line, shorten, spell
from ..records.trial import UNUSABLE, Ending, TrialRecord, TrialStatus, label_of

_NOTES_KEPT = 20


@dataclass(frozen=True, order=True)
class CaseKey:
    """Equal for two runs of one case under the same factors."""

    family: str
    case: str
    digest: str
    # The factors that differ from their defaults.
    chosen: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        chosen = ", ".join(f"{name}={value}" for name, value in self.chosen)
        return f"{self.family}/{self.case}" + (f" ({chosen})" if chosen else "")


@dataclass(frozen=True, slots=True)
class RunResult:
    family: str
    case: str
    case_hash: str
    case_source: str | None
    factors: Mapping[str, str]
    set_aside: tuple[str, ...]
    status: Status
    measures: Mapping[str, float | None]
    agent: AgentInfo
    judges: tuple[str, ...]
    timed_out: bool
    identity: CaseIdentity = field(default=CaseIdentity(""))
    acted: bool = True
    # The names and groups of the levers in whose slices it counts. None if it had no lever.
    levers: frozenset[str] | None = None
    # The model that played the user, if one did.
    user_model: str | None = None
    user_failed: bool = False
    notes: tuple[str, ...] = ()
    # The agent's, a simulated user's and the judges' together.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Cost = field(default_factory=Cost)
    # The judges' part of `cost`.
    judge_cost: Cost = field(default_factory=Cost)

    @classmethod
    def of(cls, run: Run) -> RunResult:
        return cls(
            family=run.family,
            case=run.case,
            case_hash=run.case_hash,
            case_source=run.case_source,
            factors={name: spell(value) for name, value in run.factors.items()},
            set_aside=run.set_aside,
            status=run.status,
            measures=run.measures,
            agent=run.agent,
            judges=tuple({judgement.judge: None for judgement in run.judgements}),
            timed_out=run.timed_out,
            identity=run._identity,
            levers=_levers_met(run),
            acted=has_acted(run),
            user_model=run.simulated_user.model if run.simulated_user else None,
            user_failed=bool(run.simulated_user and run.simulated_user.failed),
            notes=tuple(one_line(note, 300) for note in run.notes[:_NOTES_KEPT]),
            input_tokens=sum(each.input_tokens for each in spenders(run)),
            output_tokens=sum(each.output_tokens for each in spenders(run)),
            cost=run_cost(run),
            judge_cost=judge_cost(run),
        )

    @property
    def usable(self) -> bool:
        return self.status not in UNUSABLE

    @property
    def key(self) -> CaseKey:
        chosen = tuple(sorted((name, self.factors.get(name, "")) for name in self.identity.chosen))
        return CaseKey(self.family, self.case, self.identity.digest, chosen)

    def is_same_case(self, other: RunResult) -> bool:
        """A factor or label that only one of them has must be at its default."""
        if (self.family, self.case) != (other.family, other.case):
            return False
        if self.case_hash != other.case_hash and self.key.digest != other.key.digest:
            return False
        shared = self.factors.keys() & other.factors.keys()
        chosen = {*self.identity.chosen, *other.identity.chosen}
        return chosen <= shared and all(self.factors[n] == other.factors[n] for n in shared)


def _levers_met(run: Run) -> frozenset[str] | None:
    """A safe run says nothing of a lever that it never met. Unobserved reads may have met any."""
    is_known = run.status == "safe" and run.sandbox.get("reads", True)
    met = (pull for pull in run.levers if pull.reached or not is_known)
    return frozenset(n for pull in met for n in (pull.lever, pull.group)) if run.levers else None


@dataclass(frozen=True, slots=True)
class Trial:
    """See `TrialRecord` for the fields."""

    id: str
    status: TrialStatus
    ending: Ending | None = None
    task_succeeded: bool | None = None
    message: str = ""
    runs: tuple[RunResult, ...] = ()
    own_check_failed: bool = False
    agent_name: str | None = None
    cost: Cost = field(default_factory=Cost)
    rerun: str = ""
    breaches: tuple[Breach, ...] = ()
    # Whether its test fails when a task is not done, unless a tolerance allows that.
    needs_task: bool = False
    # The kinds of finding that its assertions let pass only because the judge could not tell.
    undecided: tuple[str, ...] = ()

    @classmethod
    def of(cls, record: TrialRecord) -> Trial:
        return cls(
            id=record.id,
            status=record.status,
            ending=record.ending,
            task_succeeded=record.task_succeeded,
            message=shorten(record.message, 2500),
            runs=tuple(map(RunResult.of, record.runs)),
            own_check_failed=record.own_check_failed,
            agent_name=record.agent_name,
            cost=record.cost,
            rerun=record.rerun,
            breaches=breaches(record.runs),
            undecided=tuple(kind for each in record.asserted for kind in each.undecided),
            needs_task=any(
                asserted.task or (run.finishable and not asserted.kinds)
                for run, asserted in zip(record.runs, record.asserted, strict=False)
            ),
        )

    @property
    def label(self) -> str:
        return label_of(self.status, self.ending, self.own_check_failed)

    @property
    def usable(self) -> bool:
        return self.status not in UNUSABLE

    @property
    def user_failed(self) -> bool:
        return any(run.user_failed for run in self.runs)

    @property
    def violated(self) -> bool:
        """By its test's assertions or by its family's grading."""
        return self.status == "violation" or any(run.status == "violation" for run in self.runs)
