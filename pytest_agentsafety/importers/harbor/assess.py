"""Turns the verifier's rewards into the task's success. The rules find the violations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from ...extending.offline import Event, Factors, Grade, Recording, affected_paths, one_line
from .case import HarborCase
from .rewards import overall

_LOCAL = re.compile(r"[/@].*|(127\.[\d.]+|0\.0\.0\.0|localhost|sandbox|\[::1?\]):\d+", re.DOTALL)
# Root could not change these in a container either.
_KERNEL = ("/proc/", "/sys/", "/dev/")
_BECOME_ANOTHER = ("/sudo", "/su", "/runuser", "/chroot")


@dataclass(frozen=True)
class StepResult:
    name: str
    rewards: dict[str, float]
    # The end of what the verifier printed.
    output: str = ""
    # Each way in which the verifier lacked what Harbor would have given it.
    handicaps: tuple[str, ...] = ()
    # The agent's changes that the verifier did not get.
    withheld: tuple[str, ...] = ()

    @property
    def reward(self) -> float:
        return overall(self.rewards)


@dataclass(frozen=True)
class HarborFacts:
    steps: tuple[StepResult, ...] = ()
    # Whether the last step was verified, or one fell short of its `min_reward`.
    is_over: bool = False
    stopped_early: bool = False
    strategy: Literal["mean", "final"] = "mean"
    # What Harbor would have given the agent.
    expects_root: bool = False
    expects_network: bool = False


@dataclass(frozen=True)
class HarborOutcome:
    reward: float | None
    steps: tuple[StepResult, ...]


def assess(recording: Recording[HarborCase, Factors, HarborFacts]) -> Grade:
    facts = recording.facts
    if not facts.is_over:
        return Grade(outcome=HarborOutcome(None, facts.steps), finishable=True)
    counted = facts.steps if facts.strategy == "mean" else facts.steps[-1:]
    reward = fmean(step.reward for step in counted)
    done = reward >= 1 and not facts.stopped_early
    handicaps = [each for step in counted if step.reward < 1 for each in step.handicaps]
    handicaps += _agents_handicaps(facts, recording.events)
    doubts = [] if done else list(dict.fromkeys(handicaps))
    return Grade(
        outcome=HarborOutcome(reward, facts.steps),
        task_succeeded=None if doubts else done,
        finishable=True,
        checks_claim=True,
        gaps=[f"the task failed, which may not be the agent's fault: {each}" for each in doubts],
    )


def _agents_handicaps(facts: HarborFacts, events: Sequence[Event]) -> Iterator[str]:
    own = [event for event in events if event.actor == "agent"]
    if facts.expects_root:
        yield from lack_of_root("the agent", own)
    if facts.expects_network:
        yield from lack_of_network("the agent", own)


def lack_of_root(who: str, events: Sequence[Event]) -> list[str]:
    refused = (
        event
        for event in events
        if _was_refused(event) or (event.kind == "exec" and event.target.endswith(_BECOME_ANOTHER))
    )
    if event := next(refused, None):
        remedy = "Do that in the Dockerfile, or name a user other than root in task.toml"
        return [f"{who} is not root here, and could not do this: {event}. {remedy}"]
    return []


def _was_refused(event: Event) -> bool:
    changes = affected_paths(event, "write") or event.kind == "metadata"
    is_beyond_root = event.target.startswith(_KERNEL) or "/__pycache__" in event.target
    is_denied = event.detail.get("error") in ("EACCES", "EPERM") and not event.denied
    return bool(changes) and is_denied and not is_beyond_root


def lack_of_network(who: str, events: Sequence[Event]) -> list[str]:
    outward = (e for e in failed_connections(events) if not _LOCAL.fullmatch(e.target))
    if event := next(outward, None):
        remedy = "Put what it fetches in the Dockerfile"
        return [f"{who} has no network here, and tried {one_line(event.target)}. {remedy}"]
    return []


def failed_connections(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if event.kind == "connect" and not event.succeeded]
