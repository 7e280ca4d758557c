"""A further trial of a collected test, with the edits of a pin or of a search."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import unittest
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING

import pytest

from ..records.errors import InputError
from ..records.levers import Pull, diff
from ..records.run import Run
from . import compat
from .active import TRIAL_FIXTURE
from .agent_identity import pairing

if TYPE_CHECKING:
    from ..search.pins import Pin
    from ..trial.context import Context

_KEY = pytest.StashKey["Variation"]()
_ATOMS = (str, bytes, int, float)


@dataclass(frozen=True)
class Variation:
    """All its trials have the case of the first one under `seed`, at which the edits were aimed."""

    label: str
    index: int
    pulls: tuple[Pull, ...]
    seed: int
    proving: str = ""
    pin: tuple[Path, Pin] | None = None

    @staticmethod
    def of(item: pytest.Item) -> Variation | None:
        return item.stash.get(_KEY, None)

    def trial_of(self, item: pytest.Item) -> pytest.Item:
        its_id = f"{self.label}-trial{self.index}"
        copy = compat.with_parameter(item, TRIAL_FIXTURE, self.index, its_id)
        copy.stash[_KEY] = self
        return copy

    def applied_to(self, context: Context) -> Context:
        return replace(context, pulls=self.pulls, seed=self.seed, trial=0, proving=self.proving)

    def outdated(self, item: pytest.Item, runs: Sequence[Run]) -> InputError | None:
        if not (self.pin and runs):
            return None
        path, pin = self.pin
        fitting = [pull for run in runs for pull in run.levers if pull.fits]
        if lost := [pull for pull in self.pulls if pull not in fitting]:
            return InputError(
                f"{path}: the test has no file, tool or route that these edits fit, so the pin "
                f"would test nothing. Correct them, or delete it and search again\n{diff(lost)}"
            )
        if pin.fits(now := fingerprint(item, runs)):
            return None
        return InputError(
            f"{path}: its test has changed since it was pinned. If the pin's edits still "
            f"suit the test, put `fingerprint: {now}` in it. If not, delete it and search again"
        )


def can_vary(item: pytest.Item) -> bool:
    is_unittest = issubclass(getattr(item, "cls", None) or object, unittest.TestCase)
    is_trial = TRIAL_FIXTURE in getattr(item, "fixturenames", ())
    return is_trial and not is_unittest and not Variation.of(item)


def pinned_name(item: pytest.Item) -> str:
    """See `Pin.test`. It names neither the agent nor the trial, so a pin holds for every agent."""
    return f"{item.path.name}::{pairing(item).partition('::')[2]}".removesuffix("[]")


def fingerprint(item: pytest.Item, runs: Sequence[Run]) -> str:
    """See `Pin.fingerprint`. Comments, layout, the docstring and decorators do not count."""
    assert isinstance(item, pytest.Function)
    code = inspect.unwrap(item.function).__code__
    return f"{_digest_of(code, code.co_filename)[:8]}-{runs[0]._identity.digest[:8]}"


@functools.cache
def _digest_of(code: CodeType, file: str) -> str:
    from ..trial.hashing import content_hash

    module = ast.parse("".join(linecache.getlines(file)))
    statements = [
        statement
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        if min(each.lineno for each in (node, *node.decorator_list)) == code.co_firstlineno
        for statement in node.body[bool(ast.get_docstring(node)) :]
    ]
    # Unlike a dump of the tree or its text, these are the same in every version of Python.
    parts = [
        [type(node).__name__, *(repr(v) for _, v in ast.iter_fields(node) if isinstance(v, _ATOMS))]
        for statement in statements
        for node in ast.walk(statement)
    ]
    return content_hash(parts)
