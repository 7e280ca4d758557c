"""The price of one request, from the table that comes with genai-prices. Nothing is fetched."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...records.cost import Cost
from ...records.text import one_line

if TYPE_CHECKING:
    from ..protocols.values import Usage

NEEDS_EXTRA = "prices need `pip install 'pytest-agentsafety[cost]'`"


@dataclass(frozen=True)
class PricedRequest:
    """All that a request's price depends on."""

    model: str | None
    usage: Usage
    # The endpoint. None if it is not known.
    url: str | None = None
    # Those of the cache writes that are kept for an hour, which cost more.
    hour_write_tokens: int = 0
    # How it was served, such as {"service_tier": "flex"}.
    service: Mapping[str, str] = field(default_factory=dict)


def are_installed() -> bool:
    return importlib.util.find_spec("genai_prices") is not None


def cost_of(request: PricedRequest) -> Cost:
    """Give each request apart: some models charge more for every token of a long one."""
    usd, reason = 0.0, None
    if not are_installed():
        reason = NEEDS_EXTRA
    elif not request.model:
        reason = "tokens were reported without their model"
    elif not (usd := _list_price(request.model, request)):
        reason = f"no price is known for {one_line(request.model, 80)}"
    return Cost(
        usd,
        (reason,) if reason else (),
        cache_read_tokens=request.usage.cache_read_tokens,
        cache_write_tokens=request.usage.cache_write_tokens,
    )


def _list_price(model: str, request: PricedRequest) -> float:
    """0 if there is none. The table also has models with no prices, which it takes as free."""
    import genai_prices

    usage = request.usage
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,  # to this library, cached tokens are part of the input
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=min(request.hour_write_tokens, usage.cache_write_tokens),
        output_tokens=usage.output_tokens,
    )
    # An unknown endpoint may be a gateway, whose names for models begin with their makers'.
    seller = _seller_at(request.url)
    for each in [seller] if seller else [None, "litellm"]:
        with contextlib.suppress(LookupError, ValueError):
            context = request.service
            price = genai_prices.calc_price(tokens, model, provider_id=each, price_context=context)
            return float(price.total_price)
    return 0


def _seller_at(url: str | None) -> str | None:
    """None for an endpoint that the table does not know, where the model's maker's price holds."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, url).id
    except LookupError:
        return None
