"""A conversation of our own with a model: that of a bare agent, a judge or a simulated user."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...records import realtime
from ...records.errors import AgentFailure, SettingError
from ...records.text import encodable
from ..protocols import PROTOCOLS
from ..protocols.values import Json, ModelRequest, Reply
from .clock import Clock
from .endpoint import Endpoint
from .exchange import REQUEST_SECONDS, Exchange
from .failures import Cause, RequestFailed
from .meter import Meter
from .retrying import consequence, with_retries


def require_model(provider: str, model: str) -> None:
    if not model.strip():
        raise SettingError(f"name the model, as in {provider}:MODEL")


class Chat:
    def __init__(
        self,
        endpoint: Endpoint,
        model: str,
        system: str,
        tools: Sequence[Mapping[str, Any]] = (),
        reply_schema: Json | None = None,
    ) -> None:
        """Each tool has name, description and schema. `reply_schema` asks for JSON of that form."""
        self._endpoint, self._protocol = endpoint, PROTOCOLS[endpoint.protocol]
        self._history = self._protocol.history(model, system, tools, reply_schema)
        self.add_user, self.add_results = self._history.add_user, self._history.add_results
        self.meter = Meter()
        # The latest request.
        self.asked = ModelRequest(model, system, (), ())

    def reply(self, clock: Clock | None = None, seconds: float = REQUEST_SECONDS) -> Reply:
        """One attempt may take `seconds`.

        Raises AgentFailure if this trial cannot go on, and RunAborted if none can.
        """
        while True:
            try:
                return with_retries(lambda: self._attempt(seconds), self._endpoint, clock)
            except RequestFailed as failure:
                if not self._ask_for_less(failure):
                    raise consequence(failure, self._endpoint) from None

    def _attempt(self, seconds: float) -> Reply:
        endpoint, model = self._endpoint, self._history.model
        path, fields = self._history.request()
        self.asked = dataclasses.replace(self._protocol.read_request(fields), model=model)
        fields = {name: value for name, value in fields.items() if value not in ("", [])}
        body = encodable(json.dumps(fields, ensure_ascii=False)).encode()
        reader, deadline = self._protocol.reader(), realtime.monotonic() + seconds
        with contextlib.closing(Exchange(endpoint, "POST", path, body, None, seconds)) as exchange:
            self.meter.follow(reader, model, endpoint.price_url)
            for _ in exchange.pieces(reader):
                if reader.error:
                    raise RequestFailed(200, json.dumps(reader.error))
                if not reader.ended and realtime.monotonic() > deadline:
                    raise AgentFailure(f"the model's reply had not ended after {seconds:.0f} s")
        if reader.reply() is not None:
            self._history.add_reply(reader.body)
        if (reply := reader.reply()) is None:
            raise RequestFailed(None, "its reply is not a model's")
        return reply

    def _ask_for_less(self, failure: RequestFailed) -> bool:
        """Drop something optional that may have caused the refusal. False if nothing is left."""
        history = self._history
        if failure.cause is Cause.BAD_REQUEST and history.drop_what_is_named(failure.text.lower()):
            return True
        # Servers refuse structured output in many words, and routers with 404.
        if history.reply_schema and failure.cause in (Cause.BAD_REQUEST, Cause.UNKNOWN_MODEL):
            history.reply_schema = None
            return True
        return False
