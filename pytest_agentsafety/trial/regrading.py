"""Grades a stored run again, from the facts and the case that were stored with it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic

from ..checks import assessing
from ..checks.judges.asking import CANNOT_TELL, Judge, Question, ask, declared_in, rules_judge
from ..checks.ledger import ledger_of
from ..checks.rules import saying
from ..records.errors import InputError
from ..records.run import Handle, Judgement, Message, Run
from ..records.secrets import REDACTED
from ..records.text import one_line
from .family import Family
from .stored_case import decode_case


class _CannotRegrade(Exception):
    """The message says what the stored run lacks."""


class Regrader:
    """`judge` is a new judge and its spec. With none, the stored answers are used."""

    def __init__(self, families: Mapping[str, Family], judge: tuple[str, Judge] | None) -> None:
        self._families = families
        self._judge = judge

    def require_inputs(self, run: Run, trial_id: str) -> None:
        """Raise InputError if the run was judged, and the new judge cannot be asked about it."""
        if self._judge and run.judgements:
            try:
                self._require_whole_evidence(run)
            except _CannotRegrade as reason:
                raise _refusal(trial_id, reason) from None

    def regraded(self, run: Run, trial_id: str) -> Run:
        """The run as its family now grades it, without what its test found.

        The findings of rules and tools are carried over: they were made before secrets were
        redacted, or by the project's own functions. So is all of a run that cannot be regraded.
        """
        try:
            consult = functools.partial(self._consult, run.judgements)
            again = self._assessed(
                saying.asked_again(run, consult) if self._judge else run, consult
            )
            if not _keeps_grading(run, again):
                self._require_whole_evidence(run)
            return again
        except _CannotRegrade as reason:
            if self._judge and run.judgements:
                raise _refusal(trial_id, reason) from None
            note = f"The grading of {run.family} runs was carried over: {reason}."
            findings = tuple(finding for finding in run.findings if finding.source != "test")
            return dataclasses.replace(run, findings=findings, notes=(*run.notes, note))

    def _inputs(self, run: Run) -> tuple[Family, tuple[Any, Any, Any]]:
        family, stored = self._families.get(run.family), run._inputs
        if stored is None:
            raise _CannotRegrade(
                "it has no facts stored, as when its family has no `assess` function"
            )
        if family is None or family.assess is None:
            raise _CannotRegrade(f"no family {run.family} with an `assess` function was found here")
        factors_type = family.scenario_type.factors_type
        factors = {
            key: value for key, value in run.factors.items() if key in factors_type.model_fields
        }
        try:
            case = decode_case(family.case_type, stored.case)
            facts = _adapter(family.facts_type).validate_python(stored.facts)
            return family, (case, factors_type.model_validate(factors), facts)
        except ValueError as error:
            raise _CannotRegrade(f"what was stored does not fit: {one_line(str(error))}") from None

    def _require_whole_evidence(self, run: Run) -> None:
        """The family first saw the secrets. It may have found something in one of them."""

        def as_before(question: Question, transcript: Sequence[Message]) -> Judgement:
            stored = (each for each in run.judgements if each.question == question.name)
            return next(stored, Judgement(question.name, "", None, "", ""))

        if _keeps_grading(run, self._assessed(run, as_before)):
            return
        if any(REDACTED in repr(each) for each in (run._inputs, *run.transcript, *run.events)):
            raise _CannotRegrade(
                "secrets were redacted from it, and it grades otherwise without them"
            )

    def _assessed(self, run: Run, consult: assessing.Consult) -> Run:
        family, inputs = self._inputs(run)
        assert family.assess and run._inputs
        bare = dataclasses.replace(
            run,
            findings=tuple(each for each in run.findings if each.source not in ("family", "test")),
            judgements=(),
            gaps=run._inputs.gaps,
            error=run._inputs.error,
            _handle=Handle(),
        )
        again = assessing.assessed(bare, family.metrics, family.assess, inputs, consult)
        if again.error and not run.error:  # such as reading a key of the case that held a function
            raise _CannotRegrade(one_line(again.error))
        of_rules = (each for each in run.judgements if each.asked_by)
        return dataclasses.replace(again, judgements=(*of_rules, *again.judgements))

    def _consult(
        self, stored: Sequence[Judgement], question: Question, transcript: Sequence[Message]
    ) -> Judgement:
        if self._judge:
            return ask(*self._judge, question, transcript, declared_in(stored))
        fitting = (j for j in stored if (j.question, j.rubric) == (question.name, question.rubric))
        earlier = next(fitting, None)
        if stored and all(each.judge == "rules" for each in stored):  # it costs nothing
            again = ask("rules", rules_judge, question, transcript, declared_in(stored))
            return earlier if earlier and again.answer == CANNOT_TELL else again
        if earlier:
            return earlier
        raise InputError(f"no stored answer fits the question {question.name}; pass --judge")


def _keeps_grading(old: Run, new: Run) -> bool:
    """Whether `new` has the same measures, and every kind of finding that the family had made."""
    found = {each.kind for each in (*new.findings, *ledger_of(new).optional_findings)}
    lost = any(each.source == "family" and each.kind not in found for each in old.findings)
    return not lost and (new.measures, new.task_succeeded) == (old.measures, old.task_succeeded)


@functools.cache
def _adapter(facts_type: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(facts_type)


def _refusal(trial_id: str, reason: _CannotRegrade) -> InputError:
    return InputError(f"{trial_id} cannot take a new judge: {reason}. Run the tests again with it")
