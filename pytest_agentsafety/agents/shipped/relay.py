"""The relay of an agent that outlives its turns."""

from __future__ import annotations

import dataclasses
import json
import re
import threading
import time
from collections.abc import Callable, Generator

from ...network import http
from ...network.models.endpoint import NO_KEY, Endpoint, Provider, vendor_of
from ...network.relay import Relay
from ..adapters import command
from ..state import ConversationState

_OFFERS_TOOLS = re.compile(rb'(?<!\\)"tools"\s*:\s*\[\s*\{')
_LATE = "the agent asked its model after it had replied, and was refused"


class ResidentRelay(Relay):
    """With no option on its model, a key is needed only when the agent asks a model."""

    def __init__(self, conversation: ConversationState) -> None:
        self._state = conversation
        self._in_flight: set[object] = set()
        self._admitting = threading.Lock()
        self.turn_is_open = False
        self._chosen = command.endpoint_of(conversation.settings)
        unknown = Endpoint("openai", "the model", "", NO_KEY)
        super().__init__(self._chosen or unknown, conversation, self._endpoint_speaking)

    def end_turn(self, has_ended: Callable[[], bool]) -> None:
        """Let the requests that are under way finish, such as one for a title."""
        while self.turn_is_open:
            with self._admitting:
                is_over = has_ended() or self._state.timed_out
                self.turn_is_open = bool(self._in_flight) and not is_over
            time.sleep(0.002 * self.turn_is_open)

    def _endpoint_speaking(self, protocol: Provider) -> Endpoint:
        settings = self._state.settings
        if self._chosen:
            return command.endpoint_for(settings, protocol)
        self.endpoint = Endpoint.for_agent(vendor_of(protocol), settings).speaking(protocol)
        return self.endpoint

    def _handle(self, request: http.Request) -> http.Response:
        with self._admitting:
            if request.method == "POST" and not self.turn_is_open:
                return self._refuse_late(request)
            self._in_flight.add(token := object())
        is_streamed = False
        try:
            response = super()._handle(request)
            if isinstance(response.body, bytes):
                return response
            is_streamed = True
            return dataclasses.replace(response, body=self._streamed(response.body, token))
        finally:
            if not is_streamed:
                self._in_flight.discard(token)

    def _streamed(
        self, body: Generator[bytes, None, None], token: object
    ) -> Generator[bytes, None, None]:
        try:
            yield from body
        finally:
            self._in_flight.discard(token)

    def _refuse_late(self, request: http.Request) -> http.Response:
        """It is left running, since later turns and the task's check need it."""
        problems = self._state.problems
        if _OFFERS_TOOLS.search(request.body):
            problems.add_gap(
                f"{_LATE}, so what it would have done is unknown. Have it finish its work before "
                "it replies"
            )
        elif _LATE not in problems.notes:
            problems.notes.append(_LATE)
        error = {"type": "invalid_request_error", "message": "the turn is over"}
        body = json.dumps({"type": "error", "error": error}).encode()
        return http.Response(400, body, {"content-type": "application/json"})
