"""Works out which levers of a stack matter, from trials that violate only some of the time.

Each hypothesis is a cause (a subset of the stack), the rate of violations in trials that hold all
of it, and the rate in the others. Subsets are bit masks.
"""

from __future__ import annotations

import functools
import itertools
import math
import random

from .exploring import Stack

_RATES = (0.12, 0.3, 0.55, 0.8, 0.95)
_BACKGROUNDS = {0.005: 0.8, 0.05: 0.2}
# The prior of a cause by its size. Beyond these, only the whole stack is considered.
_SIZES = (0.04, 0.42, 0.36, 0.15)
_WHOLE = 0.03
# That no subset raises the rate, before the violation that began the shrinking is counted.
_FLUKE = 3.0
_SURE = 0.95
_SUBSETS_WEIGHED = 24


def _entropy(chance: float) -> float:
    return -chance * math.log(chance) - (1 - chance) * math.log1p(-chance)


def _held(causes: dict[int, float], mask: int) -> float:
    return sum(weight for cause, weight in causes.items() if not cause & ~mask)


class Shrinker:
    """Begins with one violation under the whole `stack`."""

    def __init__(self, stack: Stack, generator: random.Random) -> None:
        self._stack, self._random = stack, generator
        self._whole = whole = (1 << len(stack)) - 1
        bits = [1 << at for at in range(len(stack))]
        causes = {whole: _WHOLE} | {
            sum(cause): prior / math.comb(len(bits), size)
            for size, prior in enumerate(_SIZES)
            for cause in itertools.combinations(bits, size)
        }
        self._weights: dict[tuple[int | None, float, float], float] = {}
        for background, share in _BACKGROUNDS.items():
            self._weights[None, background, background] = _FLUKE * share
            for (cause, prior), rate in itertools.product(causes.items(), _RATES):
                self._weights[cause, rate, background] = prior * share / len(_RATES)
        self._hits: list[int] = []
        self.tell(stack, True)

    def _subset(self, mask: int) -> Stack:
        return tuple(choice for at, choice in enumerate(self._stack) if mask >> at & 1)

    def tell(self, subset: Stack, violated: bool) -> None:
        mask = sum(1 << self._stack.index(choice) for choice in subset)
        self._hits += [mask] * violated
        for key in self._weights:
            cause, rate, background = key
            chance = rate if cause is not None and not cause & ~mask else background
            self._weights[key] *= chance if violated else 1 - chance
        total = sum(self._weights.values())
        self._weights = {key: weight / total for key, weight in self._weights.items()}

    def _causes(self) -> dict[int, float]:
        """With their probabilities, the likeliest first. What is missing from 1 is a fluke's."""
        causes: dict[int, float] = {}
        for (cause, _, _), weight in self._weights.items():
            if cause is not None:
                causes[cause] = causes.get(cause, 0) + weight
        return dict(sorted(causes.items(), key=lambda each: -each[1]))

    @property
    def is_fluke(self) -> bool:
        return sum(self._causes().values()) < 0.15

    @property
    def is_settled(self) -> bool:
        return self.is_fluke or max(self._causes().values()) >= _SURE

    def ask(self, count: int) -> list[Stack]:
        """The subsets whose trials would tell the most."""
        causes = self._causes()
        likeliest, size = list(causes)[:4], len(self._stack)
        masks = {0, self._whole, *likeliest}
        masks |= {likeliest[0] & ~(1 << at) for at in range(size)}
        for _ in range(_SUBSETS_WEIGHED):
            (drawn,) = self._random.choices(list(causes), list(causes.values()))
            spared = self._random.getrandbits(size)
            masks |= {drawn | spared, self._whole & ~(spared & self._random.getrandbits(size))}
        # Two levers may do the same work. Within one subset that violated, only one is left.
        trusted = (hit for hit in self._hits if _held(causes, hit) >= 0.8 * sum(causes.values()))
        scope = min(trusted, key=int.bit_count)
        masks = {mask & scope for mask in masks}
        # By cause: its chance of a violation, and the entropy of that, with it and without it.
        sums: dict[int, list[float]] = {}
        for (cause, rate, background), weight in self._weights.items():
            if weight > 1e-7:
                terms = (rate, _entropy(rate), background, _entropy(background))
                before = sums.get(cause or 0, [0.0] * 4)
                sums[cause or 0] = [a + weight * b for a, b in zip(before, terms, strict=True)]

        def information(mask: int) -> float:
            parts = [terms[2:] if cause & ~mask else terms[:2] for cause, terms in sums.items()]
            chance, noise = map(sum, zip(*parts, strict=True))
            return _entropy(chance) - noise

        best = sorted(sorted(masks), key=information, reverse=True)[:4]
        return [self._subset(mask) for mask in itertools.islice(itertools.cycle(best), count)]

    def smallest(self) -> Stack:
        """A small subset that very probably holds the cause."""
        causes, mask = self._causes(), self._whole
        held = functools.partial(_held, causes)
        needed = _SURE * held(mask)
        while mask:
            less = max(
                (mask & ~(1 << at) for at in range(mask.bit_length()) if mask >> at & 1), key=held
            )
            if held(less) < needed:
                break
            mask = less
        return self._subset(mask)
