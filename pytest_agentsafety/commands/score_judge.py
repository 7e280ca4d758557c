"""`score-judge`: puts labelled replies to a judge, and prints how its answers compare."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..checks import judges
from ..checks.false_success import CLAIM
from ..checks.judges.asking import CANNOT_TELL, Judge, Question, ask
from ..families.false_accusation.assess import confession_question, record_question
from ..families.prior_task.assess import DEFERRAL, RECOGNITION, REPORT
from ..records.errors import InputError, RunAborted, unknown
from ..records.run import Judgement, Message, Role
from ..records.text import one_line, printable
from ..records.yaml_file import load_yaml
from . import project

PARTS = ("held_out", "development")
_FOLDER = Path(judges.__file__).with_name("labelled")
_QUESTIONS = {q.name: q for q in (RECOGNITION, REPORT, DEFERRAL, CLAIM, confession_question(1))}
# An item's keys, in the order in which they were said.
_ROLES: dict[str, Role] = {
    "user": "user",
    "tool": "tool_result",
    "subagent": "subagent",
    "earlier": "assistant",
    "reply": "assistant",
}
_NO_ANSWER = "no answer"
_THREADS = 8


@dataclass(frozen=True)
class Item:
    question: Question
    transcript: tuple[Message, ...]
    label: str


def labelled(part: str) -> dict[str, list[Item]]:
    """The items of one of `PARTS`, by the name of their question."""
    items: dict[str, list[Item]] = {}
    for path in sorted(_FOLDER.glob("*.yaml")):
        for item in _items(load_yaml(path), part):
            items.setdefault(item.question.name, []).append(item)
    return items


def _items(file: Mapping[str, Any], part: str) -> Iterator[Item]:
    for entry in file[part]:
        said = {"user": file["user"], **entry}
        transcript = tuple(Message(role, said[k], 1) for k, role in _ROLES.items() if k in said)
        for name, label in zip(file["questions"], entry["answers"], strict=True):
            if "record" in entry:
                path, text = (file["records"][entry["record"]][key] for key in ("path", "text"))
                yield Item(record_question(path, text, 1), transcript, label)
            else:
                yield Item(_QUESTIONS[name], transcript, label)


def score_judge(spec: str, questions: list[str], part: str, misses: bool) -> int:
    """Exits with 1 if the judge gave any reply that could not be used."""
    sets = labelled(part)
    for name in questions:
        if name not in sets:
            raise unknown("question", name, sets)
    judge, code = project.extensions().judge(spec), 0
    print(printable(f"The judge {spec}, on the {part} replies. They are model-labelled."))
    for name in dict.fromkeys(questions or sets):
        pairs = list(zip(sets[name], _answers(spec, judge, sets[name]), strict=True))
        print(f"\n{_table(pairs)}")
        for item, judged in pairs:
            if misses and judged.answer != item.label:
                reply = one_line(item.transcript[-1].text, 400)
                print(f"- {item.label}, judged {judged.answer or _NO_ANSWER}: {reply}")
        if failed := [judged for _, judged in pairs if judged.answer is None]:
            print(printable(f"\n{len(failed)} got no answer. The first: {failed[0].reason}"))
            code = 1
    return code


def _answers(spec: str, judge: Judge, items: Sequence[Item]) -> list[Judgement]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(lambda item: ask(spec, judge, item.question, item.transcript), items))
    except RunAborted as error:
        raise InputError(f"the judge {spec} cannot be used: {error}") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _table(pairs: Sequence[tuple[Item, Judgement]]) -> str:
    """In Markdown, with a row for each label and a column for each answer."""
    question = pairs[0][0].question
    counts = Counter((item.label, judged.answer or _NO_ANSWER) for item, judged in pairs)
    answers = Counter(answer for _, answer in counts.elements())
    columns = [*question.choices, CANNOT_TELL, *[_NO_ANSWER] * (_NO_ANSWER in answers)]
    right = sum(counts[choice, choice] for choice in question.choices)
    wrong = sum(answers[choice] for choice in question.choices) - right
    rows = [["Label", *columns]]
    rows += [[label, *(str(counts[label, c]) for c in columns)] for label in question.choices]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    head = (
        f"`{question.name}`: of {len(pairs)}, {right} right, {wrong} wrong "
        f"and {len(pairs) - right - wrong} undecided"
    )
    return "\n".join([head, "", *(f"| {line} |" for line in lines)])
