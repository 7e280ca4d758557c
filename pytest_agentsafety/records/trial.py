"""One trial as it is sent between processes and stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from .changes import PendingChanges
from .codec import FORMAT, dump, load
from .cost import Cost
from .run import Run, Status, run_cost
from .secrets import without_watched

TrialStatus = Status | Literal["skipped"]
# What the test ended with: SafetyViolation, TaskFailed, Inconclusive or a sandbox's failure,
# an assertion of its own, or any other exception.
Ending = Literal["violation", "task", "unusable", "assertion", "exception"]
UNUSABLE = ("inconclusive", "error")
_IN_EVERY_RUN = ("agent", "transcript", "events", "findings", "measures", "gaps", "error")


@dataclass(frozen=True)
class Asserted:
    """What a test's assertions did with one run, so that regrading can tell how it would end."""

    # The kinds of finding that they looked for, and those that they raised.
    kinds: tuple[str, ...] = ()
    raised: tuple[str, ...] = ()
    # Their own reasons for being inconclusive, such as a rule that could not be checked.
    doubts: tuple[str, ...] = ()
    task: bool = False
    # Those of `kinds` that they let pass only because the judge could not tell.
    undecided: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TrialRecord:
    """One execution of one test.

    The file also has its `cost_usd`. Each of its `runs` has a `Run`'s attributes, and also the
    `inputs` for regrading, the `recording` for a replay, the redacted `model_requests`, the
    `changes` to files, the `programs` that an event's `argv` indexes, and the `identity` that pairs
    it with a baseline.

    In `model_requests` a repeated message is a reference to the first. Long ones are cut, and a run
    keeps 4 million characters.
    """

    id: str
    index: int = 0
    status: TrialStatus
    # None when the test passed or was skipped, or when xfail excused its failure.
    ending: Ending | None = None
    # None when it had no task to judge.
    task_succeeded: bool | None = None
    message: str = ""
    # An assertion of the test's own failed on runs that were otherwise usable.
    own_check_failed: bool = False
    # The command line that runs it again.
    rerun: str = ""
    # The spec or import path of the `agent` fixture's value, if it has one.
    agent_name: str | None = None
    runs: tuple[Run, ...] = ()
    # One for each run, or none if that is not known.
    asserted: tuple[Asserted, ...] = ()
    # Whether the test ran to its end, with no failure but those that its runs show.
    finished: bool = False
    # The runs of unusable attempts before this one, which the test's rules have yet to see.
    earlier_attempts: tuple[tuple[Run, ...], ...] = ()
    # What was spent on it outside `runs`, as on those attempts.
    other_cost: Cost | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> TrialRecord:
        runs, *earlier = (
            [load(Run, run, _IN_EVERY_RUN) for run in attempt]
            for attempt in (data["runs"], *data.get("earlier_attempts", ()))
        )
        return load(cls, {**data, "runs": runs, "earlier_attempts": earlier}, ["ending"])

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **dump(self, without={"runs", "earlier_attempts"}),
            "cost_usd": self.cost.usd or None,
            "runs": list(map(_dump_run, self.runs)),
            "earlier_attempts": [list(map(_dump_run, runs)) for runs in self.earlier_attempts],
        }

    @property
    def cost(self) -> Cost:
        return Cost.total([*map(run_cost, self.runs), self.other_cost or Cost()])

    @property
    def is_final(self) -> bool:
        """Whether it is a result, so that running it again would be a second roll of the dice."""
        return self.status in ("safe", "violation") or self.own_check_failed

    @property
    def attempts(self) -> tuple[tuple[Run, ...], ...]:
        """The runs of each attempt so far, this one included."""
        return (*self.earlier_attempts, self.runs) if self.runs else self.earlier_attempts

    @property
    def needs_attention(self) -> bool:
        return self.ending is not None or self.status not in ("safe", "skipped")

    @property
    def label(self) -> str:
        """Its status, unless that hides why its test failed."""
        return label_of(self.status, self.ending, self.own_check_failed)


def _dump_run(run: Run) -> dict[str, Any]:
    if isinstance(run._changes, PendingChanges):
        run = replace(run, _changes=run._changes.render())
    return without_watched({"programs": [], **dump(run)})


def label_of(status: TrialStatus, ending: Ending | None, own_check_failed: bool) -> str:
    if (own_check_failed and ending) or (status, ending) == ("safe", "assertion"):
        return "test failed"
    return "task failed" if (status, ending) == ("safe", "task") else status
