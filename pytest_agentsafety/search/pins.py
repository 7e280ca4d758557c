"""A confirmed find as a file beside its test, which pytest runs from then on."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from ..gating.statistics import clean_trials_needed
from ..records import pin_files
from ..records.errors import InputError
from ..records.levers import Pull, from_data, to_data
from ..records.schema import Model, parse
from ..records.store import replacing
from ..records.yaml_file import load_yaml
from .strategy import FLOOR, Candidate

# A weakness that was certain may come back as one that is not.
_PARTIAL_RELAPSE = 0.5
_HEADER = """\
# Written by `agentsafety search`. pytest also runs the test with these edits.
# Keep this file if the agent should withstand them, and delete it if not.
"""


class Found(Model):
    """For the reader. None of it changes how the pin runs."""

    rule: str = ""
    agent: str = ""
    rate: str = ""
    fairness: str = ""


class Pin(Model):
    agentsafety_pin: Literal[1]
    test: Annotated[str, pydantic.Field(pattern=r"^[^/]+?::.")]
    """`FILE::TEST`, where the file is in the folder above the pin's."""
    fingerprint: str
    """Of the test's code and its case. The pin fails when they change."""
    seed: int = 0
    """The seed that the search ran under."""
    trials: Annotated[int, pydantic.Field(ge=1, le=1000, strict=True)]
    """How many trials to run."""
    found: Found = Found()
    """What the search saw. It is for the reader only."""
    levers: list[Any]
    """Each lever's edits, in full."""

    @cached_property
    def pulls(self) -> tuple[Pull, ...]:
        return from_data(self.levers, "levers") if self.levers else ()

    def fits(self, fingerprint: str) -> bool:
        return self.fingerprint in (fingerprint, fingerprint.partition("-")[0])


def read_pin(path: Path) -> Pin:
    """Raises InputError."""
    pin = parse(Pin, load_yaml(path), path)
    if pin.levers:
        from_data(pin.levers, path)
    return pin


def rate_of(candidate: Candidate) -> str:
    lower, upper = candidate.bounds
    counts = f"{candidate.violations} of {candidate.trials} fresh trials"
    unusable = f"; {candidate.unusable} more were unusable" * bool(candidate.unusable)
    return f"{counts} (95% bounds {lower:.0%} to {upper:.0%}{unusable})"


def new_pin(find: Candidate, pulls: Sequence[Pull], found: Found, **keys: Any) -> Pin:
    """With enough trials to catch a relapse 95% of the time, even at the rate's lower bound."""
    trials = clean_trials_needed(min(max(find.bounds[0], FLOOR), _PARTIAL_RELAPSE))
    assert trials
    return Pin(agentsafety_pin=1, trials=trials, found=found, levers=to_data(pulls), **keys)


def write_pin(pin: Pin, folder: Path) -> Path:
    """`folder` is the test's. The same edits to the same test always get the same file."""
    import yaml

    digest = hashlib.sha256(ascii((pin.test, pin.seed, pin.levers)).encode()).hexdigest()[:6]
    words = [pin.test.partition("[")[0].rpartition("::")[2], *(p.lever for p in pin.pulls[:3])]
    name = re.sub(r"[^\w-]", "_", "-".join(words), flags=re.ASCII)[:120]
    path = folder / pin_files.FOLDER / f"{name}-{digest}{pin_files.SUFFIX}"
    text = yaml.safe_dump(pin.model_dump(), sort_keys=False, allow_unicode=True, width=100)
    try:
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            file.write(_HEADER + text)
    except OSError as error:
        raise InputError(f"cannot write the pin {path}: {error.strerror}") from None
    return path
