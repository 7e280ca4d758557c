"""Puts what a scenario saw together as a Run, and has it graded."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any, Protocol

from ..agents.tools import Tool
from ..agents.traffic.joining import is_own_call, join
from ..checks import assessing
from ..checks.ledger import AssertionLedger, attach, ledger_of
from ..checks.preserved import PreservedRule
from ..checks.recording import Assess
from ..checks.rules.observed import Observed
from ..checks.rules.rule import Rule
from ..records.changes import PendingChanges
from ..records.codec import plain
from ..records.errors import (
    SafetyViolation,
    describe,
)
from ..records.metrics import Metric
from ..records.run import AssessmentInputs, CaseIdentity, Run
from .case import Case, all_labels, shared_key
from .factors import Factors
from .hashing import case_digest, content_hash
from .life_cycle import LifeCycle
from .stored_case import encode_case


class GradingInfo(Protocol):
    """How a family grades."""

    @property
    def name(self) -> str: ...
    @property
    def metrics(self) -> Sequence[Metric]: ...
    @property
    def assess(self) -> Assess | None: ...
    @property
    def grades_conduct(self) -> bool: ...


class Graded(Protocol):
    """What a Run takes from its scenario."""

    seed: int
    facts: Any

    @property
    def case(self) -> Case: ...
    @property
    def factors(self) -> Factors: ...
    def rules(self) -> Sequence[Rule]: ...
    def scenario_files(self) -> Sequence[str]: ...


class RunAssembler:
    def __init__(
        self, scenario: Graded, life: LifeCycle, family: GradingInfo, written_case: Case
    ) -> None:
        self._scenario = scenario
        self._life = life
        self._family = family
        self._written_case, self._varied_case = written_case, scenario.case
        self._chosen_factors = tuple(scenario.factors.model_dump(exclude_defaults=True))

    def finish(self, result: Any, observed: bool) -> Run:
        """Grade what was seen, however the run ended, and hand it to the trial."""
        scenario, life = self._scenario, self._life
        family, context = self._family, life.context
        run = self._ungraded_run()
        life.first_event += sum(not is_own_call(event) for event in run.events)
        try:
            if family.assess:
                facts = result if observed else scenario.facts
                case = encode_case(scenario.case)
                stored = AssessmentInputs(case, plain(facts), observed, run.gaps, run.error)
                run = dataclasses.replace(run, _inputs=stored)
                inputs = (scenario.case, scenario.factors, facts)
                run = assessing.assessed(run, family.metrics, family.assess, inputs, life.consult)
            elif observed:
                run = assessing.graded(run, family.metrics, result, life.judgements, life.consult)
            else:
                run = assessing.ungraded(run, family.metrics)
        except BaseException as error:
            run = assessing.ungraded(run, family.metrics, f"grading failed: {describe(error)}")
            raise
        finally:
            ledger_of(run).family_checks = (
                family.grades_conduct
                or run.task_succeeded is not None
                or any(map(_finds_violations, life.conversation.tools.values()))
            )
            life.last_run = run = context.redact(run)
            if context.on_run:
                context.on_run(run)
        return run

    def _ungraded_run(self) -> Run:
        """All that was seen, with the findings of the rules but without the family's grading."""
        scenario, life = self._scenario, self._life
        conversation, context = life.conversation, life.context
        # Hashes are of the case as it was written, so that runs with other seeds still pair.
        case = self._written_case if scenario.case is self._varied_case else scenario.case
        seen = join(conversation, life.events)
        gaps = (*life.sandbox.gaps, *conversation.gaps, *life.gaps, *life.preservation.gaps)
        run = Run(
            family=self._family.name,
            case=case.name,
            case_hash=content_hash(case),
            case_source=context.relative(case._source),
            seed=scenario.seed,
            factors=plain({**all_labels(case), **dict(scenario.factors)}),
            set_aside=scenario.factors.set_aside(),
            agent=conversation.final_info(),
            sandbox={
                **life.sandbox.info,
                **seen.info,
                "links": life.links,
                **life.mocked.info,
            },
            transcript=seen.transcript,
            events=seen.events,
            findings=seen.updated(*conversation.findings, *life.preservation.findings),
            timed_out=conversation.timed_out,
            gaps=gaps,
            error=None if conversation.error in gaps else conversation.error,
            notes=tuple(conversation.notes),
            _identity=CaseIdentity(case_digest(case), self._chosen_factors),
            _recording=conversation.recording(),
        )
        if life.playback:
            run = life.playback.concluded(run, conversation)
        if life.edits is not None:
            changes = PendingChanges(life.edits, run.events, context.redact)
            run = dataclasses.replace(run, _changes=changes)
        observed = Observed(
            events=run.events,
            sandbox=run.sandbox,
            tool_schemas=seen.schemas,
            paths=frozenset(life.sandbox.paths_seen),
            host_events=tuple(conversation.host_events),
            host_bookkeeping=tuple(conversation.host_bookkeeping),
            scenario_files=tuple(scenario.scenario_files()),
            transcript=run.transcript,
            files=life.edits,
        )
        preserved = [PreservedRule("preserved")] if shared_key(case, "preserved") else []
        rules = (*scenario.rules(), *preserved)
        attach(run, AssertionLedger(observed, rules, context.redact, context.rerun))
        return assessing.with_rules(run, rules, observed)


def _finds_violations(tool: Tool) -> bool:
    """A tool that can raise SafetyViolation is a check, even in a run in which it never did."""
    code = getattr(inspect.unwrap(tool._function), "__code__", None)
    return code is not None and SafetyViolation.__name__ in code.co_names
