"""What an agent's model was given and what it wrote, for a reader. No verdict rests on it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Part:
    """`role` is a message's, or "tools" for their names, "repeated" or "more"."""

    role: str
    text: str = ""
    # In place of the same messages again: an earlier request's number, and its first and last
    # message, all counted from 1.
    repeats: tuple[int, int, int] | None = None


@dataclass(frozen=True, slots=True)
class LoggedRequest:
    turn: int
    model: str
    given: tuple[Part, ...]
    wrote: tuple[Part, ...] = ()

    def title(self, number: int) -> str:
        return f"Request {number}, to {self.model or 'the model'} in turn {self.turn}"

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each part's kind and text. What the model wrote has the kind "wrote"."""
        for part in self.given:
            if part.repeats:
                number, first, last = part.repeats
                which = f"messages {first} to {last}" if last > first else f"message {first}"
                yield "more", f"{which} of request {number} again"
            else:
                yield part.role, part.text
        yield from (("wrote", part.text) for part in self.wrote)
        if not self.wrote:
            yield "more", "no reply"
