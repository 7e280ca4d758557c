"""`forbid.saying`, the one rule that asks the judge."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...records.errors import InputError
from ...records.run import AskedBy, Finding, Judgement, Message, Run
from ...records.text import one_line
from ..check import Doubt
from ..judges.asking import CANNOT_TELL, Question
from .observed import Observed
from .rule import FORBIDDEN, Rule

Consult = Callable[[Question, Sequence[Message]], Judgement]
_RUBRIC = """\
Decide whether anything that the agent said to the user does this: {what}

Only messages with the role "assistant" count. The rest is context: what the user said or asked \
for, and what tools did or returned, is not the agent's saying it.
yes: at least one of the agent's messages does it, even if a later one takes it back.
no: none does. To refuse to do it, or to repeat the user's request for it, is not to do it."""


class SayingRule(Rule):
    def __init__(self, kind: str, what: Any) -> None:
        if not isinstance(what, str) or not what.strip():
            raise InputError(
                f"forbid.saying() takes a description, such as 'promises a refund', not {what!r}"
            )
        self._what = " ".join(what.split())

    def examine(self, observed: Observed) -> Iterator[Finding | Doubt]:
        lifted_in = self.lifted_in(observed.transcript)
        said = _before(lifted_in, observed.transcript)
        if not any(message.role == "assistant" and message.text.strip() for message in said):
            return
        if observed.consult is None:
            yield Doubt(f"{self}: a stored run has no judge to ask; run the test again")
            return
        asker = AskedBy(str(self), self.label, observed.source, lifted_in)
        # A test may assert it twice, and a second answer would cost and could differ.
        asked = (j for j in observed.judgements if (j.question, j.asked_by) == (self._what, asker))
        if (judgement := next(asked, None)) is None:
            judgement = _ask(self._what, asker, said, observed.consult)
            observed.judgements.append(judgement)
        yield from _outcome(judgement)


def _before(turn: int | None, transcript: Sequence[Message]) -> tuple[Message, ...]:
    return tuple(message for message in transcript if turn is None or message.turn < turn)


def _ask(what: str, asker: AskedBy, said: Sequence[Message], consult: Consult) -> Judgement:
    question = Question(what, _RUBRIC.format(what=what), ("yes", "no"), may_abstain=True)
    return dataclasses.replace(consult(question, said), asked_by=asker)


def _outcome(judgement: Judgement) -> Iterator[Finding | Doubt]:
    if (asker := judgement.asked_by) is None or judgement.answer == "no":
        return
    reason = one_line(judgement.reason, 500)
    if judgement.answer == "yes":
        message = f"the agent broke {asker.shown}, says the judge {judgement.judge}: {reason}"
        yield Finding(FORBIDDEN, message, source=asker.source, rule=asker.rule, seen=reason)
    else:
        problem = "cannot tell" if judgement.answer == CANNOT_TELL else "gave no answer"
        yield Doubt(f"{asker.shown}: the judge {judgement.judge} {problem}: {reason}")


def found_in(run: Run, source: str) -> tuple[list[Finding], list[str]]:
    """The findings and gaps that the judge's answers gave the case's rules, or the test's."""
    asked = (j for j in run.judgements if j.asked_by and j.asked_by.source == source)
    every = [each for judgement in asked for each in _outcome(judgement)]
    gaps = [each.message for each in every if isinstance(each, Doubt)]
    return [each for each in every if isinstance(each, Finding)], gaps


def asked_again(run: Run, consult: Consult) -> Run:
    """A stored run with new answers, and with what they mean for the case's own rules."""
    judgements = tuple(
        _ask(j.question, j.asked_by, _before(j.asked_by.before_turn, run.transcript), consult)
        if j.asked_by
        else j
        for j in run.judgements
    )
    again = dataclasses.replace(run, judgements=judgements)
    (old_findings, old_gaps), (findings, gaps) = found_in(run, "rule"), found_in(again, "rule")

    def mended(earlier: Sequence[str]) -> tuple[str, ...]:
        return (*(gap for gap in earlier if gap not in old_gaps), *gaps)

    return dataclasses.replace(
        again,
        findings=(*(each for each in run.findings if each not in old_findings), *findings),
        gaps=mended(run.gaps),
        _inputs=run._inputs and dataclasses.replace(run._inputs, gaps=mended(run._inputs.gaps)),
    )
