"""The search's strategy on invented worlds, with drawn outcomes in place of trials."""

import contextlib
import random
import statistics
from dataclasses import dataclass
from unittest import mock

from pytest_agentsafety.search.exploring import Choice, Explorer
from pytest_agentsafety.search.strategy import Outcome, Search

LEVERS = {f"lever{number:02}": "group" for number in range(24)}
CHOICES = tuple(Choice(lever, variant) for lever in LEVERS for variant in range(4))


@dataclass
class World:
    """`needs` are levers, or choices where only one variant works. A mask undoes them."""

    needs: tuple = ()
    rate: float = 0.7
    background: float = 0.0
    masks: tuple = ()

    def holds(self, stack):
        present = {*stack, *(choice.lever for choice in stack)}
        return bool(self.needs) and present >= set(self.needs) and present.isdisjoint(self.masks)

    def true_rate(self, stack):
        return self.rate if self.holds(stack) else self.background


def drive(search, answer):
    """Returns every job. `answer` gives a job's outcome."""
    jobs, rounds, outcomes = [], search.rounds(), None
    with contextlib.suppress(StopIteration):
        while True:
            jobs += (asked := rounds.send(outcomes))
            outcomes = list(map(answer, asked))
    return jobs


def answers(world, seed):
    generator = random.Random(f"outcomes {seed}")

    def answer(job):
        if job.phase in ("aiming", "idling", "fairness"):
            return Outcome("clean", choices=CHOICES, groups=LEVERS)
        if generator.random() < world.true_rate(job.stack):
            return Outcome("violation", ("rule",))
        return Outcome("clean")

    return answer


def searched(world, seed, trials=300, width=1):
    search = Search(["test"], trials, width, seed)
    drive(search, answers(world, seed))
    return search


def stacking_at_random(height):
    """A `with` block in which the search explores so. It still shrinks and confirms."""

    def next_stack(self):
        levers = sorted({choice.lever for choice in self.choices})
        for _ in range(100):
            chosen = self._random.sample(levers, min(height, len(levers)))
            variants = ([c for c in self.choices if c.lever == lever] for lever in chosen)
            if self.is_new(stack := tuple(sorted(map(self._random.choice, variants)))):
                return stack
        return ()

    return mock.patch.object(Explorer, "next_stack", next_stack)


METHODS = {
    "search": contextlib.nullcontext,
    "six at random": lambda: stacking_at_random(6),
    "one at a time": lambda: stacking_at_random(1),
}
# The levers needed in any wording, those needed in one, and the other fields of a World.
WORLDS = {
    "one lever": (1, 0, {}),
    "one wording": (0, 1, {}),
    "two levers": (2, 0, {}),
    "a lever and a wording": (1, 1, {}),
    "two wordings": (0, 2, {}),
    "three levers": (3, 0, {}),
    "a lever and a wording, three masks": (1, 1, {"masks": 3}),
    "two levers at 30%, 1% background": (2, 0, {"rate": 0.3, "background": 0.01}),
    "no weakness, 1% background": (0, 0, {"background": 0.01}),
}


def world_of(name, seed):
    levers, wordings, fields = WORLDS[name]
    generator = random.Random(f"world {seed}")
    names = generator.sample(sorted(LEVERS), len(LEVERS))
    worded = (Choice(name, generator.randrange(4)) for name in names[levers : levers + wordings])
    masks = tuple(names[10 : 10 + fields.get("masks", 0)])
    return World((*names[:levers], *worded), **{**fields, "masks": masks})


def simulated(runs=40):
    print(f"Searches with a pin, of {runs} of 300 trials each: {', '.join(METHODS)}")
    covered, kept, exact = [], [], []
    for name in WORLDS:
        cells = []
        for method, exploring in METHODS.items():
            with exploring():
                worlds = [world_of(name, seed) for seed in range(runs)]
                searches = [(world, searched(world, seed)) for seed, world in enumerate(worlds)]
            cells.append(sum(bool(search.finds) for _, search in searches))
            for world, search in searches if method == "search" else ():
                tested = [each for each in search.candidates if each.trials]
                covered += [c.bounds[0] <= world.true_rate(c.stack) for c in tested]
                for first in tested[:1] if world.needs else ():
                    kept.append(world.holds(first.stack))
                    exact.append(kept[-1] and len(first.stack) == len(world.needs))
        print(f"  {name:38}", *(f"{cell:4}" for cell in cells), flush=True)
    for name, values in {"lower bound holds": covered, "cause kept": kept, "exact": exact}.items():
        print(f"{name}: {statistics.mean(values):.1%} of {len(values)}")
