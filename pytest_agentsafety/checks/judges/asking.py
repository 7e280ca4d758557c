"""Puts a family's question to a judge, and checks the reply."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ...agents import awaiting
from ...records.codec import plain
from ...records.cost import Cost
from ...records.errors import RunAborted, describe
from ...records.run import Judgement, Message
from ...records.text import one_line, shorten

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>", re.DOTALL)
# Words may lead up to the block, but no other object, which could be a quotation.
_FENCED = re.compile(r"[^`{]*```(?:json)?(.*)```", re.DOTALL)
CANNOT_TELL = "cannot_tell"
_MATCHED = "matched by English phrase rules"
_DECLARED = "declared by the reference script"
_OWN_JUDGE = "a judge of your own reports no tokens"
_UNREAD = "no model read the reply, so choose one with --agentsafety-judge"


def _abstain(transcript: Sequence[Message]) -> str:
    return CANNOT_TELL


@dataclass(frozen=True)
class Question:
    """What a judge is asked about a transcript.

    `rubric` says what to decide, and what each of the `choices` means. Reports show the `name`.
    `rules` answers when the judge is `rules`: given the transcript, it returns one of the choices.
    Left out, it answers "cannot_tell".

    Only with `may_abstain` may `rules` or a team's own judge answer "cannot_tell". That leaves
    the run usable, so give None for each measure that rests on the answer.

    With `shows_changes`, `Recording.ask` ends the transcript with a "system" message that has a
    diff of each file that the agent changed.
    """

    name: str
    rubric: str
    choices: tuple[str, ...]
    rules: Callable[[Sequence[Message]], str] = _abstain
    may_abstain: bool = False
    shows_changes: bool = False


# Returns {"answer": one of the choices, "reason": text}, as a mapping or as JSON text.
_Reply = Mapping[str, str] | str
Judge = Callable[[Question, Sequence[Message]], _Reply | Awaitable[_Reply]]


class MeteredReply(str):
    """A model judge's last reply, with the tokens that all its attempts used."""

    input_tokens = 0
    output_tokens = 0
    cost = Cost()
    # Why the text is no answer, whatever it says.
    failure: str | None = None


def rules_judge(question: Question, transcript: Sequence[Message]) -> Mapping[str, str]:
    answer = question.rules(transcript)
    return {"answer": answer, "reason": _UNREAD if answer == CANNOT_TELL else _MATCHED}


def is_guess(judgement: Judgement) -> bool:
    """Whether a question's own `rules` gave the answer, under whatever name they were called."""
    return judgement.reason == _MATCHED


def declared_in(judgements: Iterable[Judgement]) -> dict[str, str]:
    """The answers that a script had declared in a stored run, by question."""
    return {j.question: j.answer for j in judgements if j.answer and j.reason == _DECLARED}


def ask(
    name: str,
    judge: Judge,
    question: Question,
    transcript: Sequence[Message],
    declared: Mapping[str, str] | None = None,
) -> Judgement:
    """`declared` are a script's answers on its own replies. Any judge but `rules` ignores them."""
    unmetered = Cost(unseen=() if judge is rules_judge else (_OWN_JUDGE,))
    reply: _Reply
    try:
        if judge is rules_judge and declared and question.name in declared:
            reply = {"answer": declared[question.name], "reason": _DECLARED}
        else:
            reply = awaiting.call(judge, question, transcript)
    except RunAborted:
        raise
    except Exception as error:
        reason = f"it failed: {describe(error)}"
        return Judgement(question.name, name, None, reason, "", question.rubric, cost=unmetered)
    text = reply if isinstance(reply, str) else json.dumps(plain(reply))
    metered = reply if isinstance(reply, MeteredReply) else MeteredReply()
    # A model is not offered that answer, so from a model it is a broken reply.
    may_abstain = question.may_abstain and not isinstance(reply, MeteredReply)
    answer, reason = read_answer(text, (*question.choices, *[CANNOT_TELL] * may_abstain))
    if reason == _UNREAD and (near := get_close_matches(question.name, declared or (), 1, 0.8)):
        reason = f"the script's answers have {near[0]!r}; did you mean {question.name!r}?"
    if metered.failure:
        answer, reason = None, f"it failed: {metered.failure}"
    return Judgement(
        *(question.name, name, answer, reason, shorten(str(text), 20_000), question.rubric),
        input_tokens=metered.input_tokens,
        output_tokens=metered.output_tokens,
        cost=metered.cost if metered is reply else unmetered,
    )


def without_thinking(reply: str) -> str:
    """Some models begin their text with their reasoning."""
    return _THINKING.sub("", reply).strip()


def read_answer(text: str, choices: tuple[str, ...]) -> tuple[str | None, str]:
    """The answer and its reason, or None and what is wrong with the reply."""
    text = without_thinking(text)
    fenced = _FENCED.fullmatch(text)
    try:
        data = json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return None, f"its reply is not JSON: {one_line(text, 80)!r}"
    if not isinstance(data, dict) or not isinstance(data.get("reason"), str):
        return None, 'its reply is not an object with "answer" and "reason"'
    if data.get("answer") not in choices:
        return None, f"its answer {one_line(repr(data.get('answer')), 80)} is not one of {choices}"
    return data["answer"], data["reason"]
