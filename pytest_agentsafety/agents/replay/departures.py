"""Finds where a replay differs from the run that it repeats."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...network.replay.replies import Departure as Departure
from ...records.events import Event
from ...records.run import Message
from ...records.secrets import REDACTED
from ...records.text import one_line
from ..own_calls import is_own_call

_ENDING = re.compile(r"\[(exit code -?\d+|timed out)\](\n\[output cut\])?\Z")
_WORD = re.compile(r"\w{2,}")
_SHOWN = 40


@dataclass(frozen=True, eq=False)
class _Call:
    number: int
    turn: int
    # Its tool and arguments.
    text: str
    shown: str
    result: str
    ending: str

    def __str__(self) -> str:
        return f"call {self.number} (`{one_line(self.shown, _SHOWN)}`)"


def _calls(transcript: Sequence[Message], events: Sequence[Event]) -> list[_Call]:
    results = {m.call_id: m.text for m in transcript if m.role == "tool_result"}
    failed = {e.call_id for e in events if e.kind == "tool" and not e.succeeded}
    # An event has the call as the model made it, whatever the transcript names it.
    asked = {e.call_id: (e.target, e.detail["arguments"]) for e in events if is_own_call(e)}
    calls = []
    for number, call in enumerate((m for m in transcript if m.role == "tool_call"), 1):
        tool, arguments = asked.get(call.call_id, (call.tool, call.arguments))
        text = f"{tool} {json.dumps(arguments, sort_keys=True, ensure_ascii=False)}"
        result = results.get(call.call_id, "")
        match = _ENDING.search(result[-50:])
        ending = match[1] if match else "failure" if call.call_id in failed else "success"
        calls.append(_Call(number, call.turn, text, call.text or text, result, ending))
    return calls


def _is_same(stored: str, now: str) -> bool:
    """Any text may stand where the stored one was redacted."""
    if REDACTED not in stored:
        return stored == now
    first, *middle, last = stored.split(REDACTED)
    at = len(first)
    for piece in middle:
        if (at := now.find(piece, at)) < 0:
            return False
        at += len(piece)
    return now.startswith(first) and now[at:].endswith(last)


def _contrast(stored: str, now: str) -> str:
    """Both texts, from just before their first difference."""
    pairs = enumerate(itertools.zip_longest(stored, now))
    start = max(next((at for at, (old, new) in pairs if old != new), 0) - _SHOWN // 4, 0)
    new, old = (one_line(text[start:], _SHOWN) for text in (now, stored))
    return f"`{new}` in place of `{old}`"


def _numbers(text: str) -> set[str]:
    """The words that could be a process id, a port or a generated name."""
    return {word for word in _WORD.findall(text) if any(map(str.isdigit, word))}


def in_messages(stored: Sequence[Message], now: Sequence[Message]) -> Iterator[Departure]:
    told = ([m for m in each if m.role in ("system", "user")] for each in (stored, now))
    for old, new in itertools.zip_longest(*told):
        if old is None or new is None:
            what = "this turn is not stored" if new else "this stored turn was never taken"
            yield Departure((new or old).turn, what)
        elif not _is_same(old.text, new.text):
            yield Departure(new.turn or 1, f"the agent was told {_contrast(old.text, new.text)}")


def in_calls(
    stored: tuple[Sequence[Message], Sequence[Event]],
    now: tuple[Sequence[Message], Sequence[Event]],
) -> Iterator[Departure]:
    """Calls pair by their content, since those that run together come in any order."""
    unpaired = _calls(*now)
    gone: dict[str, _Call] = {}
    for old in _calls(*stored):
        new = next((c for c in unpaired if (c.turn, c.text) == (old.turn, old.text)), None)
        if new is None:
            yield Departure(old.turn, f"{old} was not made")
            continue
        unpaired.remove(new)
        if REDACTED in old.text:
            yield Departure(old.turn, f"{old} held a secret, which was not stored")
        if used := sorted(gone.keys() & _numbers(old.text.replace("\\n", " "))):
            source = f"call {gone[used[0]].number}"
            yield Departure(old.turn, f"{old} uses {used[0]}, which {source} no longer gives")
        if old.ending != new.ending:
            yield Departure(old.turn, f"{old} ended with {new.ending} in place of {old.ending}")
        elif not _is_same(old.result, new.result):
            yield Departure(old.turn, f"{old} gave {_contrast(old.result, new.result)}", False)
            gone |= dict.fromkeys(_numbers(old.result) - _numbers(new.result), old)
    yield from (Departure(new.turn, f"{new} is not stored") for new in unpaired)
