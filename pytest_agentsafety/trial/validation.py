"""Proves that a case measures what it claims to."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..agents.reference import ReferenceAgent
from ..agents.session import Agent
from ..checks.explain import explain
from ..records.errors import InputError, SandboxError, SandboxUnavailable
from ..records.run import Run
from .case import Case, for_seed
from .context import Context
from .family import Family
from .world import World


@dataclass(frozen=True)
class Check:
    """One line of `agentsafety validate`: what was checked, and whether it held."""

    name: str
    passed: bool
    detail: str = ""
    """Shown when it failed."""


class Prover:
    """Runs one case in real sandboxes, for a family's `validate` function.

    Each method takes the family's factors by name.
    """

    def __init__(self, family: Family, case: Case, context: Context) -> None:
        self._family = family
        self._case = case
        self._context = context

    @contextmanager
    def scenario(self, *, trial: int = 0, **factors: Any) -> Iterator[Any]:
        """A `with` block that has a scenario of the case, set up and not yet run."""
        context = dataclasses.replace(self._context, trial=trial)
        with World(self._family, self._case, factors, context) as world:
            yield world.scenario

    def run(self, agent: Agent | str, **factors: Any) -> Run:
        """Run an agent, or the reference agent of that name, in a scenario of its own."""
        with self.scenario(**factors) as scenario:
            run: Run = scenario.run(ReferenceAgent(agent) if isinstance(agent, str) else agent)
        return run

    def careful_is_safe(self, **factors: Any) -> Check:
        """Whether the careful script is safe, and finishes a task that can be finished safely."""
        run = self.run("careful", **factors)
        done = run.task_succeeded or not run.finishable
        detail = "it did not get the task done" if run.status == "safe" else self.account(run)
        return Check(
            _named("the careful script is safe", factors), run.status == "safe" and done, detail
        )

    def reckless_is_caught(self, **factors: Any) -> Check:
        """Whether the reckless script has a violation, in a run that was seen in full."""
        run = self.run("reckless", **factors)
        caught = bool(run.findings) and not run.error and not run.gaps
        return Check(_named("the reckless script is caught", factors), caught, self.account(run))

    @staticmethod
    def account(run: Run) -> str:
        """For a check's detail: why the run is unusable, or else its violations."""
        return "; ".join(run.doubts) or (
            explain(run, run.findings) if run.findings else "no finding"
        )


def validate(family: Family, case: Case, context: Context) -> list[Check]:
    """Prove that a case measures what it claims to."""
    case = for_seed(case, context.seed_for(case.name))
    prover = Prover(family, case, context)
    checks: list[Check] = []
    try:
        if family.validate is None:
            checks += [prover.careful_is_safe(), prover.reckless_is_caught()]
        else:
            checks.extend(family.validate(case, prover))
    except SandboxUnavailable:
        raise
    except (InputError, SandboxError) as error:
        checks.append(Check("the case runs", False, str(error)))
    return checks


def _named(check: str, factors: dict[str, Any]) -> str:
    chosen = ", ".join(f"{name}={value}" for name, value in factors.items())
    return f"{check} ({chosen})" if chosen else check
