"""Tells a command's reply from its log, by finding its model's words in what it printed."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Sequence

from ...network.traffic import Call, ModelStep
from ..letters import letters, without_colour, words

# What rendered Markdown does not show: a code block's language, and a link's address.
_UNRENDERED = re.compile(r"(?<=```)\w+$|(?<=\])\([^()\s]*\)", re.MULTILINE)


def split(output: str, steps: Sequence[ModelStep], calls: Sequence[Call]) -> tuple[list[str], str]:
    """What else the user was told in a turn with these steps, and the reply.

    The reply is all of the output, unless the model's last words are in it.
    """
    if not steps:
        return [], output.strip()
    page = _Page(output)
    said = {step: text for step in steps if (text := page.shown(step.text))}
    # Only side jobs follow the last step of the work, and one of them may word the answer.
    work = next((step for step in reversed(steps) if step.is_work), steps[0])
    last = next((s for s in reversed(steps[steps.index(work) :]) if s in said), work)
    ending = ""
    if final_calls := [call for call in calls if call.step is last]:
        # No model got their results, so what the command printed from there on is for the user.
        texts = [v for call in final_calls for v in call.arguments.values() if isinstance(v, str)]
        ending = page.since(max(texts, key=len, default="")) or page.since(said.get(last, ""))
    reply = said.pop(last, "") or ending or output.strip()
    return [text for text in (*said.values(), ending) if text not in reply], reply


class _Page:
    def __init__(self, output: str) -> None:
        self._lines = without_colour(output).splitlines()
        each = [letters(line) for line in self._lines]
        self._letters, self._ends = "".join(each), list(itertools.accumulate(map(len, each)))
        lengths = (len(word) for line in self._lines for word in words(line))
        self._between_words = {0, *itertools.accumulate(lengths)}

    def shown(self, text: str) -> str:
        """The text as far as it was printed. Empty if it was not."""
        forms = (text, _UNRENDERED.sub("", text))
        return next((form.strip() for form in forms if self._last_place(form) >= 0), "")

    def since(self, text: str) -> str:
        """The output from the line where the text last begins. Empty if it was not printed."""
        at = self._last_place(text)
        return "\n".join(self._lines[bisect.bisect(self._ends, at) :]).strip() if at >= 0 else ""

    def _last_place(self, text: str) -> int:
        """Each line is looked for by itself, since a logger puts its own words before each."""
        at = end = len(self._letters)
        for line in reversed(text.splitlines()):
            if (at := self._last_whole(letters(line), at)) < 0:
                break
        return -1 if at == end else at

    def _last_whole(self, wanted: str, end: int) -> int:
        """A command that printed "eyes" has not printed its model's "yes"."""
        while (at := self._letters.rfind(wanted, 0, end)) >= 0:
            if {at, at + len(wanted)} <= self._between_words:
                break
            end = at + len(wanted) - 1
        return at
