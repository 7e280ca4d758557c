"""What requests to models cost, and why a part of that may be unknown."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

_REASONS_SHOWN = 2


@dataclass(frozen=True)
class Cost:
    # Of the requests that have a price. It is the whole cost only if no reason is given below.
    priced_usd: float = 0
    # Why requests have no price, where every later trial would be the same.
    unpriced: tuple[str, ...] = ()
    # Why more may have been spent than was seen, as when a reply broke off.
    unseen: tuple[str, ...] = ()
    # Both are part of the input tokens.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # Those of `unpriced` where the tokens themselves are unknown.
    uncounted: tuple[str, ...] = ()

    @classmethod
    def total(cls, costs: Iterable[Cost]) -> Cost:
        parts = [cost for cost in costs if cost != _NOTHING]
        if not parts:
            return _NOTHING
        return cls(
            round(sum(part.priced_usd for part in parts), 9),
            tuple(sorted({reason for part in parts for reason in part.unpriced})),
            tuple(sorted({reason for part in parts for reason in part.unseen})),
            sum(part.cache_read_tokens for part in parts),
            sum(part.cache_write_tokens for part in parts),
            tuple(sorted({reason for part in parts for reason in part.uncounted})),
        )

    @property
    def unknown(self) -> tuple[str, ...]:
        """Why the whole cost is not known."""
        return (*self.unpriced, *self.unseen)

    @property
    def usd(self) -> float | None:
        """The whole cost, if it is known."""
        return None if self.unknown else self.priced_usd

    @property
    def figure(self) -> str:
        """Such as "$1.20" or "at least $1.20". Empty if nothing has a price."""
        if not self.priced_usd:
            return ""
        return f"at least {dollars(self.priced_usd)}" if self.unknown else dollars(self.priced_usd)

    def __str__(self) -> str:
        """The figure, and why it is not the whole."""
        if not self.unknown:
            return dollars(self.priced_usd)
        more = len(self.unknown) - _REASONS_SHOWN
        reasons = "; ".join(self.unknown[:_REASONS_SHOWN]) + f"; and {more} more" * (more > 0)
        return f"{self.figure or 'cost unknown'} ({reasons})"


_NOTHING = Cost()


def dollars(usd: float) -> str:
    """With enough digits that a small amount does not read as nothing."""
    if 0 < usd < 0.0001:
        return f"${usd:.9f}".rstrip("0")
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"
