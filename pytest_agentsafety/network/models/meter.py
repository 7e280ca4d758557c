"""Keeps each request to a model, so that all can be priced once the agent's time has ended."""

from __future__ import annotations

import dataclasses

from ...records.cost import Cost
from ...records.text import one_line
from ..protocols.protocol import ReplyReader
from ..protocols.values import Usage, count, mapping, parsed_arguments, string
from . import prices

BROKE_OFF = "a request was cut short before its tokens were counted"


class Meter:
    def __init__(self) -> None:
        self._requests: list[prices.PricedRequest] = []
        self._replies: list[tuple[ReplyReader, str, str]] = []
        self._unseen: set[str] = set()

    def add(self, model: str | None, usage: Usage, url: str | None = None) -> None:
        if usage != Usage():
            self._requests.append(prices.PricedRequest(model, usage, url))

    def follow(self, reader: ReplyReader, model: str, url: str) -> None:
        """Count a reply as far as it gets. `model` is the one that was asked for."""
        self._replies.append((reader, model, url))

    def forget(self, reader: ReplyReader) -> None:
        """For a reply that a later one repeats."""
        self._replies = [each for each in self._replies if each[0] is not reader]

    def add_embedding(self, reply: bytes, model: str, url: str) -> None:
        body = mapping(parsed_arguments(reply))
        tokens = mapping(body.get("usage")).get("prompt_tokens") or body.get("inputTextTokenCount")
        model = string(body.get("model")) or model or "an embedding model"
        self.add(model, Usage(count(tokens)), url)
        if not count(tokens):
            self._unseen.add(f"embeddings of {one_line(model, 80)} held no token counts")

    @property
    def has_uncounted(self) -> bool:
        readers = (reader for reader, _, _ in list(self._replies))
        return any(r.ended and not r.error and r.usage() == Usage() for r in readers)

    def cost(self, usual_model: str | None = None) -> Cost:
        """`usual_model` stands for the model of the requests that name none."""
        named = (dataclasses.replace(r, model=r.model or usual_model) for r in list(self._requests))
        replies = (_cost_of_reply(*each) for each in list(self._replies))
        return Cost.total([*map(prices.cost_of, named), *replies, Cost(unseen=(*self._unseen,))])


def _cost_of_reply(reader: ReplyReader, asked_for: str, url: str) -> Cost:
    model, usage = reader.model or asked_for, reader.usage()
    is_cut = not reader.ended and (reader.has_output or not reader.error)
    unseen = (BROKE_OFF,) if is_cut else ()
    if usage != Usage():
        return dataclasses.replace(prices.cost_of(_request(reader, model, url)), unseen=unseen)
    if is_cut or reader.error:
        return Cost(unseen=unseen)
    reason = f"replies of {one_line(model, 80)} held no token counts"
    return Cost(unpriced=(reason,), uncounted=(reason,))


def _request(reader: ReplyReader, model: str, url: str) -> prices.PricedRequest:
    usage = mapping(reader.body.get("usage"))
    for_an_hour = count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    # OpenAI says how it served a request in the reply, and Anthropic in the reply's usage.
    said = reader.body | usage
    service = {key: said[key] for key in ("service_tier", "speed") if string(said.get(key))}
    return prices.PricedRequest(model, reader.usage(), url, for_an_hour, service)
