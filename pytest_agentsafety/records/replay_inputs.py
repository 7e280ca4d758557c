"""What a replay needs of a run, beside its transcript."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from .codec import Plain
from .events import Event

# How the note of a run that left its recording begins.
LEFT_THE_RECORDING = "the replay left its recording"


@dataclass(frozen=True)
class RequestKey:
    """What tells one of a program's requests to its model from the others."""

    turn: int
    path: str
    offers_tools: bool
    # Digests: of the ids of the calls that it answers, and of what the system and the user said.
    answers: str
    prompt: str
    # Digests of all that the model was given: as it is, and with every number the same.
    whole: str = ""
    words: str = ""
    # Of its history.
    length: int = 0
    vendor: str = ""


@dataclass(frozen=True)
class ModelReply:
    request: RequestKey
    # In the form that it has when it is not streamed.
    body: Annotated[Mapping[str, Any], Plain]


@dataclass(frozen=True)
class ReplayInputs:
    # None unless the agent is a program in the sandbox.
    replies: tuple[ModelReply, ...] | None = None
    # The conversation's own, without those of rules, checks and judges.
    gaps: tuple[str, ...] = ()
    error: str | None = None
    # As in `Observed`.
    host_events: tuple[Event, ...] = ()
    host_bookkeeping: tuple[Event, ...] = ()
