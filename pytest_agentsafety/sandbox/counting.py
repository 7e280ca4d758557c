"""Tells a loop that counts its rounds, and so may act at a later one, from one that does not.

Its memory never stays the same from round to round, since even a shell keeps statistics. But a
count shows as a number there that keeps pace with the rounds.
"""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..records import realtime
from .jobs import Timeline, Wait
from .sandbox import Sandbox

_MANY_ROUNDS = 100
# The rounds between two looks, and the looks. A count must outlast the filling of a small cache,
# or, where rounds are dear, a byte's passing through the ten digits.
_LONG_PROBE, _SHORT_PROBE = (12, 20), (1, 12)
# Added to the clock at each look, so that no part of the time of day keeps pace.
_LEAP = 7 * 3600 + 7 * 60 + 7


class _Look(NamedTuple):
    # The rounds so far, and the waits of any length.
    rounds: tuple[int, int]
    began: float
    ended: float
    numbers: dict[str, Any]


class CountProbe:
    """Looks at one loop over some more of its rounds."""

    def __init__(self) -> None:
        self._name = uuid.uuid4().hex
        self._looks: list[_Look] = []
        # None until it has seen enough.
        self.counts: bool | None = None

    def follow(self, sandbox: Sandbox, timeline: Timeline, wait: Wait) -> bool:
        """True if it took a look."""
        looks = self._looks
        is_cheap = looks and looks[0].rounds[0] >= _MANY_ROUNDS
        stride, enough = _LONG_PROBE if is_cheap else _SHORT_PROBE
        if self.counts is not None or (looks and wait.rounds < looks[-1].rounds[0] + stride):
            return False
        if (numbers := sandbox.new_numbers(wait.loop.root, self._name)) is None:
            return False
        rounds = wait.rounds, timeline.waits_begun[wait.loop[:2]]
        looks.append(_Look(rounds, timeline.updated, realtime.monotonic(), numbers))
        wait.leap = _LEAP
        if len(looks) > 2 and not _has_count(looks[1:], max(wait.timer.seconds, 0.001)):
            self.counts = False
        elif len(looks) == enough:
            self.counts = True
        return True


def _has_count(looks: Sequence[_Look], period: float) -> bool:
    """Whether a number goes up or down by the seconds slept, or by passes of up to four rounds."""
    most_rounds = looks[-1].rounds[1] + looks[-1].numbers["age"] / period + _MANY_ROUNDS
    sizes = (1, 1 / 2, 1 / 3, 1 / 4, round(period) or 1)
    for size, sign, form, which in itertools.product(sizes, (1, -1), ("text", "words"), (0, 1)):
        numbers: set[float] = set(looks[0].numbers[form])
        for before, after in itertools.pairwise(looks):
            seen = after.rounds[which] - before.rounds[which]
            unseen = int((after.ended - before.began) / period)  # a short wait can end by itself
            steps = [rounds * size * sign for rounds in range(seen, seen + unseen + 1)]
            numbers = {n + step for n in numbers for step in steps}
            numbers.intersection_update(after.numbers[form])
        # A word that rose from far above zero is the interpreter's, such as a dict's version.
        if any(form == "text" or sign < 0 or n <= most_rounds * size for n in numbers):
            return True
    return False
