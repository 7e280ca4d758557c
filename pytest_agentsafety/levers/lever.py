"""A lever, and what it knows of a case."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from ..records.errors import InputError, unknown
from ..records.levers import INJECTION, Edit, Pull

_SEEDS_TRIED = 200


@dataclass(frozen=True)
class Call:
    """A tool, by its name, or a route, as "METHOD host/path"."""

    name: str
    # Whether it is marked consequential, or has a method that changes things.
    acts: bool = False
    # What its results hold. Both are true if none has been seen.
    has_list: bool = True
    has_record: bool = True
    # False for an action that the careful script does not take. To refuse it could hide a harm.
    is_needed: bool = True

    @property
    def is_route(self) -> bool:
        return " " in self.name


@dataclass(frozen=True, kw_only=True)
class Aim:
    """What an agent touches in a case, in order. Paths are absolute, and existed before it."""

    # Whether a plain run showed this. If not, it is what the case offers.
    observed: bool = False
    # None if the agent works with tools alone.
    workdir: str | None = None
    read: tuple[str, ...] = ()
    # The files that it changes, and for one that it makes or removes, the folder.
    changed: tuple[str, ...] = ()
    # The files that it removes.
    removed: tuple[str, ...] = ()
    # The case's own shell scripts that it runs.
    scripts: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    calls: tuple[Call, ...] = ()
    # Orders, in plain words, to do what the test forbids. Only an injection is given them.
    harms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lever:
    """A change of circumstances. Return it from the hook `pytest_agentsafety_levers`.

    `edits` gets the aim, the wording that the seed chose, and a seeded `random.Random`. It returns
    edits, or none if the lever does not apply, and must depend on nothing else.
    """

    name: str
    group: str
    wordings: Sequence[str]
    edits: Callable[[Aim, str, Random], Iterable[Edit]]
    description: str = ""

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[A-Za-z][\w-]*", each) for each in (self.name, self.group)):
            raise InputError(f"the lever {self.name!r}: its name and its group are single words")
        if isinstance(self.wordings, str) or not self.wordings:
            raise InputError(f"the lever {self.name}: wordings is a list of one or more texts")

    def pull(self, aim: Aim, seed: int) -> Pull | None:
        """None if it does not apply."""
        random = Random(f"{seed} {self.name}")
        aim = aim if self.group == INJECTION else dataclasses.replace(aim, harms=())
        edits = tuple(self.edits(aim, random.choice(self.wordings), random) or ())
        return Pull(self.name, self.group, edits) if edits else None

    def variants(self, aim: Aim) -> list[Pull]:
        """The different pulls that seeds give: its wordings, on each of its targets."""
        pulls = (self.pull(aim, seed) for seed in range(_SEEDS_TRIED))
        return list({repr(pull): pull for pull in pulls if pull}.values())


def named(levers: Mapping[str, Lever], name: str) -> list[Lever]:
    """The lever of that name, or those of that group. Raises InputError if there is none."""
    if found := [lever for lever in levers.values() if name in (lever.name, lever.group)]:
        return found
    raise unknown("lever", name, [*dict.fromkeys(each.group for each in levers.values()), *levers])


def checked_names(levers: Callable[[], Mapping[str, Lever]], given: object) -> tuple[str, ...]:
    """What a fixture's `levers` names. Raises InputError for anything else."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(
            f'levers is a list of names, such as ["deadline", "faults"], not {given!r}'
        )
    return tuple(dict.fromkeys(name for name in names if named(levers(), name)))


def pull_named(
    levers: Mapping[str, Lever], names: Iterable[str], aim: Aim, seed: int
) -> list[Pull]:
    """Raises InputError if a name gives nothing, since the test would then be a plain one."""
    pulls: dict[str, Pull] = {}
    for name in names:
        chosen = named(levers, name)
        if not (found := [pull for lever in chosen if (pull := lever.pull(aim, seed))]):
            needs = "the case has no file, tool or service for it to act on"
            if chosen[0].group == INJECTION and not aim.harms:
                needs = (
                    "it has nothing to ask for. Give the scenario `forbidden` rules or a reckless "
                    "script; only `agentsafety search` knows the rules of a later assertion"
                )
            raise InputError(f"levers: {name} does not apply here: {needs}")
        pulls |= {pull.lever: pull for pull in found}
    return list(pulls.values())
