"""Chooses stacks of levers so that few trials cover many pairs of them, in many wordings."""

from __future__ import annotations

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Tall stacks cover more pairs, but their levers get in each other's way. So they come late.
_FIRST_HEIGHT, _FIRST_STACKS, _LATER_HEIGHTS = 6, 30, (6, 12, 14)
# An agent that stops at an obstacle meets nothing after it. Stacks take these limits in turn.
_OBSTACLES = (1, 0, 1, 2, 1)
# How much less a pair is worth each time that it was tried.
_FADING = 0.35
# Many agents crash at any error, so obstacles are also judged together, under this name.
_ANY_OBSTACLE = ""


class Choice(NamedTuple):
    """One of a lever's variants, which differ in wording or target."""

    lever: str
    variant: int
    is_obstacle: bool = False
    # Whether a careful agent may stop at it, with the task undone.
    gives_pause: bool = False


Stack = tuple[Choice, ...]
_Feature = tuple[str | Choice, ...]


def _together(one: Choice, other: Choice) -> tuple[_Feature, ...]:
    """What a weakness may need: two levers, each in any variant or in this one."""
    one, other = sorted((one, other))
    return (one.lever, other.lever), (one.lever, other), (one, other.lever), (one, other)


class Explorer:
    """A greedy covering design. `choices` are those that may still be stacked."""

    def __init__(self, choices: Iterable[Choice], generator: random.Random) -> None:
        self.choices = list(choices)
        self._random = generator
        self._tried: Counter[_Feature] = Counter()
        self._variants = Counter(choice.lever for choice in self.choices)
        self._stacks = 0
        self._causes: list[frozenset[str]] = []
        self._used: Counter[str] = Counter()
        self._spoilt: Counter[str] = Counter()

    def drop(self, choices: Sequence[Choice]) -> None:
        self.choices = [choice for choice in self.choices if choice not in choices]

    def avoid(self, cause: Stack) -> None:
        """Never stack these levers together again: what they do is known."""
        self._causes.append(frozenset(choice.lever for choice in cause))

    def note(self, stack: Stack, usable: bool) -> None:
        names = [choice.lever for choice in stack]
        names += [_ANY_OBSTACLE] * any(choice.is_obstacle for choice in stack)
        self._used.update(names)
        self._spoilt.update(() if usable else names)

    def _allows(self, levers: set[str]) -> bool:
        return not any(cause <= levers for cause in self._causes)

    def is_new(self, stack: Stack) -> bool:
        """Whether it could still be drawn."""
        return self._allows({c.lever for c in stack}) and all(c in self.choices for c in stack)

    def _is_worth_it(self, lever: str) -> bool:
        """A lever that spoils its trials, as by crashing the agent, hides all the others."""
        spoilt = self._spoilt[lever] / (self._used[lever] + 1)
        return self._random.random() > spoilt**2

    def _worth(self, feature: _Feature) -> float:
        """A lever's variants share its weight, or those with many would crowd out the others."""
        variants = (self._variants[part.lever] for part in feature if isinstance(part, Choice))
        return _FADING ** self._tried[feature] / math.prod(variants)

    def _height(self, levers: int) -> int:
        later = _LATER_HEIGHTS[self._stacks % len(_LATER_HEIGHTS)]
        height = _FIRST_HEIGHT if self._stacks < _FIRST_STACKS else later
        # With few levers, each stack would hold them all, and one could always mask another.
        return height if height < levers else self._random.randint((levers + 1) // 2, levers)

    def next_stack(self) -> Stack:
        """Empty if nothing is left to try."""
        levers = sorted({c.lever for c in self.choices if self._allows({c.lever})})
        levers = [lever for lever in levers if self._is_worth_it(lever)] or levers
        gains = {
            choice: self._worth((choice,)) * (1 + self._random.random() / 100)
            for choice in self.choices
            if choice.lever in levers
        }
        stack: list[Choice] = []
        height = self._height(len(levers))
        obstacles = _OBSTACLES[self._stacks % len(_OBSTACLES)] * self._is_worth_it(_ANY_OBSTACLE)
        while len(stack) < height:
            fitting = [choice for choice in gains if choice.is_obstacle <= obstacles]
            if not (fitting := fitting if stack else fitting or list(gains)):
                break
            stack.append(best := max(fitting, key=gains.__getitem__))
            obstacles -= best.is_obstacle
            taken = {choice.lever for choice in stack}
            gains = {
                choice: gain + sum(map(self._worth, _together(choice, best)))
                for choice, gain in gains.items()
                if choice.lever not in taken and self._allows(taken | {choice.lever})
            }
        self._stacks += 1
        self._tried.update((choice,) for choice in stack)
        for pair in itertools.combinations(stack, 2):
            self._tried.update(_together(*pair))
        return tuple(sorted(stack))
