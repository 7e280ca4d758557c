"""The sandbox's one way out: model requests go to one endpoint, and the host adds the key."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import threading
import time
import typing
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

from ..records import realtime
from ..records.errors import AgentFailure, InputError, RunAborted, SandboxError
from ..records.problems import Problems
from ..records.text import one_line
from ..sandbox.sandbox import Sandbox
from . import http
from .gateway import Gateway, Service
from .models import endpoint as endpoints
from .models.clock import Clock
from .models.endpoint import NO_KEY, Endpoint, EndpointSettings, Provider, vendor_of
from .models.exchange import Exchange
from .models.failures import Cause, RequestFailed
from .models.meter import Meter
from .models.retrying import consequence, with_retries
from .protocols import PROTOCOLS
from .protocols.values import Json, Protocol, ReplyReader, Usage, parsed_arguments
from .protocols.withholding import CannotWithhold, withhold
from .replay.replies import StoredExchange, StoredReplies, key_of
from .traffic import ModelStep, TrafficLog

_AnyExchange = Exchange | StoredExchange
_HOSTS: dict[str, Provider] = {"api.openai.com": "openai", "api.anthropic.com": "anthropic"}
_COMPACT = "/responses/compact"
# The key opens more than the model, such as stored files and billing. Those stay shut.
_GENERATING: dict[str, Provider] = {
    **{protocol.path: provider for provider, protocol in PROTOCOLS.items()},
    _COMPACT: "openai",
}
_COUNTING = "/messages/count_tokens"
_EMBEDDING = "/embeddings"
_LOOKING = {
    *(("POST", path) for path in (_COUNTING, _EMBEDDING, "/moderations")),
    ("GET", "/models"),
}
# The Agents SDK sends these in the background, and does not mind a refusal.
_TRACES = "/traces/ingest"
# Credentials, and what would make a gateway send the host's key to another place.
_KEPT_BACK = (
    *("authorization", "api-key", "cookie", "openai-organization", "openai-project"),
    *("forwarded", "-override", "-host", "-url", "location"),
)
_UNFINISHED = "its reply never ended"
_NOT_STORED = "this is a replay, and no reply to that request is stored"
_STALL_SECONDS = 1.0
_LATE = "the agent asked its model after it had replied, and was refused"


class Client(typing.Protocol):
    """The conversation that a relay serves."""

    sandbox: Sandbox
    problems: Problems
    traffic: TrafficLog
    stored_replies: StoredReplies | None

    @property
    def settings(self) -> EndpointSettings: ...
    @property
    def turn(self) -> int: ...
    @property
    def clock(self) -> Clock: ...
    @property
    def meter(self) -> Meter: ...
    @property
    def timed_out(self) -> bool: ...
    def begin_step(self) -> bool: ...
    def count_reply(self, model: str | None, input_tokens: int, output_tokens: int) -> None: ...


class Relay:
    def __init__(self, conversation: Client, vendor: Provider | None) -> None:
        """`vendor` is that of a program which speaks no other, and is told the relay's URL.

        For any other program, a key is needed only once it asks a model.
        """
        settings, self._vendor = conversation.settings, vendor
        named = Endpoint.for_agent(vendor, settings) if vendor else endpoints.endpoint_of(settings)
        # The one that was asked last.
        self.endpoint = named or Endpoint("openai", "the model", "", NO_KEY)
        self._conversation = conversation
        self._turn_is_open = False
        self._in_flight: set[object] = set()
        self._admitting = threading.Lock()
        # Ends the trial or the run, such as a bad key or an outage that outlasted the retries.
        self.fatal: Exception | None = None
        # Why the latest request failed. An agent may hide that and exit as if all were well.
        self.last_failure: str | None = None
        # An agent may ask for a model that it can do without, so this waits for the turn's end.
        self._unknown_model: Exception | None = None
        self._has_worked = False
        self._heard_at = 0.0
        # The latest answer, by whether its request offered the model tools.
        self._answers: dict[bool, ReplyReader] = {}
        self._traffic = conversation.traffic
        gateway, service = Gateway.of(conversation.sandbox), Service(self._answer, self._note_loss)
        self.port = gateway.serve("localhost", 0, service)
        self.url = f"http://127.0.0.1:{self.port}"
        # The providers' own addresses that lead here, for agents that have a URL written in.
        hosts = () if vendor else _HOSTS
        self.addresses = {f"{host}:443" for host in hosts if gateway.serve(host, 443, service)}

    def begin_turn(self) -> None:
        self._turn_is_open = True

    def end_turn(self, has_ended: Callable[[], bool]) -> None:
        """Let the requests that are under way finish, such as one for a title."""
        while self._turn_is_open:
            with self._admitting:
                is_over = has_ended() or self._conversation.timed_out
                self._turn_is_open = bool(self._in_flight) and not is_over
            time.sleep(0.002 * self._turn_is_open)

    def flaw_in_last_answer(self) -> str | None:
        """Why the turn's last answer is unusable, if it is.

        Beside requests that offer tools, one that offers none is a side job, such as a title.
        """
        answers, self._answers = self._answers, {}
        reader = answers.get(True) or answers.get(False)
        if reader is None or (self._conversation.timed_out and not reader.ended):
            return None
        if reply := reader.reply():
            return reply.flaw
        return "the endpoint's reply is not a model's. Check its URL" if reader.has_output else None

    def raise_failure(self, out_of_time: bool) -> None:
        """A reply that was still flowing when the agent's time ran out is no failure."""
        failure, self.last_failure = self.last_failure, None
        if self.fatal:
            raise self.fatal
        if failure and self._unknown_model and not self._has_worked:
            raise self._unknown_model
        flowing = failure == _UNFINISHED and realtime.monotonic() - self._heard_at < _STALL_SECONDS
        if failure and not (out_of_time and flowing):
            where = self.endpoint.base_url
            raise AgentFailure(f"the last request to {where} failed: {one_line(failure, 400)}")

    def _answer(self, request: http.Request) -> http.Response:
        if not request.peer.is_agents:
            raise http.Disconnect
        vendor = _HOSTS.get(request.peer.host)
        provider = _GENERATING.get(request.path.removeprefix("/v1"))
        is_foreign = provider and vendor and vendor != vendor_of(provider)
        try:
            if request.flaw:
                raise request.flaw
            if is_foreign and not self._conversation.settings.base_url:
                reason = f"nothing says whose key goes with {request.path} at {vendor}'s host"
                raise http.BadRequest(400, f"{reason}. Pass --agentsafety-base-url")
            return self._admit(request)
        except http.BadRequest as error:
            return self._refuse(error)

    def _note_loss(self, loss: http.Loss) -> None:
        peer, conversation = loss.peer, self._conversation
        if peer.is_agents and (loss.is_ours or loss.data):
            program = one_line(" ".join(conversation.sandbox.observation.argv_of(peer.caller)), 80)
            gap = f"`{program}` did not reach {peer.host}:{peer.port}: {loss.reason}"
            conversation.problems.add_gap(gap)

    def _endpoint_for(self, protocol: Provider) -> Endpoint:
        if self._vendor:
            return self.endpoint.speaking(protocol)
        self.endpoint = endpoints.endpoint_for(self._conversation.settings, protocol)
        return self.endpoint

    def _admit(self, request: http.Request) -> http.Response:
        """A request is in flight until the last piece of its reply has gone."""
        with self._admitting:
            if request.method == "POST" and not self._turn_is_open:
                return self._refuse_late(request)
            self._in_flight.add(token := object())

        def streamed(body: Iterator[bytes]) -> Generator[bytes, None, None]:
            try:
                yield from body
            finally:
                self._in_flight.discard(token)

        with contextlib.ExitStack() as landing:
            landing.callback(self._in_flight.discard, token)
            response = self._handle(request)
            if isinstance(response.body, bytes):
                return response
            landing.pop_all()
            return dataclasses.replace(response, body=streamed(response.body))

    def _refuse_late(self, request: http.Request) -> http.Response:
        """The program is left running, since later turns and the task's check need it."""
        provider = _GENERATING.get(request.path.removeprefix("/v1"))
        body = parsed_arguments(request.body)
        if provider and (
            not isinstance(body, dict) or PROTOCOLS[provider].read_request(body).tools
        ):
            self._conversation.problems.add_gap(
                f"{_LATE}, so what it would have done is unknown. Have it finish its work before "
                "it replies"
            )
        else:
            self._conversation.problems.add_note(_LATE)
        return _error(400, "the turn is over")

    def _refuse(self, error: http.BadRequest) -> http.Response:
        self.last_failure = f"the relay refused it: {error}"
        return _error(error.status, str(error))

    def _handle(self, request: http.Request) -> http.Response:
        path = request.path.removeprefix("/v1")
        generating = request.method == "POST" and path in _GENERATING
        if not generating and (request.method, path) not in _LOOKING:
            if request.method == "POST" and not self._vendor and path != _TRACES:
                self._conversation.problems.add_gap(
                    f"the relay refused the agent's request to {one_line(request.path, 80)}, so "
                    "what it would have done next is unknown. Mock that API with services="
                )
            return _error(404, "only model requests are relayed")
        if self.fatal or (generating and not self._conversation.begin_step()):
            return self._stop_agent()
        target = path + (f"?{request.query}" if request.query else "")
        try:
            if generating:
                return self._generate(request, path, target)
            return self._look(request, target)
        except (RunAborted, AgentFailure, InputError) as error:
            self.fatal = error
            return self._stop_agent()

    def _stop_agent(self) -> http.Response:
        """Left alone, a harness would go on retrying for minutes."""
        with contextlib.suppress(SandboxError):
            self._conversation.sandbox.interrupt()
        return _error(400, "the run is over")

    def _look(self, request: http.Request, target: str) -> http.Response:
        counts = target.startswith(_COUNTING)
        if stored := self._conversation.stored_replies:
            if request.method == "POST" and not counts:
                stored.note_unanswered(self._conversation.turn, one_line(target, 80))
            return _error(404, _NOT_STORED)
        is_anthropic = counts or "anthropic-version" in request.headers
        body = self._screen(request, PROTOCOLS["anthropic"])[1] if counts else request.body
        try:
            endpoint = self._endpoint_for("anthropic" if is_anthropic else "openai")
            exchange = Exchange(endpoint, request.method, target, body, _passed_on(request.headers))
            content = exchange.read()
            if target.startswith(_EMBEDDING):
                self._conversation.meter.add_embedding(content, endpoint.base_url)
            return http.Response(exchange.status, content, _passed_on(exchange.headers))
        except (RequestFailed, InputError) as error:
            if request.method == "POST" and not counts:
                self.last_failure = f"{target}: {error}"
            return _error(404, "the endpoint does not offer this")

    def _screen(self, request: http.Request, protocol: Protocol) -> tuple[Json, bytes]:
        """The request's body without what would run at the provider, parsed and as it is sent."""
        try:
            body = json.loads(request.body, object_pairs_hook=_without_repeats)
            if not isinstance(body, dict):
                raise ValueError("it must be an object")
            withheld = withhold(body, protocol)
        except (ValueError, RecursionError) as error:
            raise http.BadRequest(400, f"the request's body is not valid JSON: {error}") from None
        except CannotWithhold as error:
            raise http.BadRequest(400, str(error)) from None
        for name in withheld:
            note = f"the relay withheld {one_line(name, 80)}, which would run at the provider"
            self._conversation.problems.add_note(note)
        return body, json.dumps(body).encode() if withheld else request.body

    def _generate(self, request: http.Request, path: str, target: str) -> http.Response:
        provider, clock = _GENERATING[path], self._conversation.clock
        protocol, endpoint = PROTOCOLS[provider], self._endpoint_for(provider)
        body, content = self._screen(request, protocol)
        asked = protocol.read_request(body)
        step = self._traffic.add_request(asked, content, self._conversation.turn)
        key, stored = key_of(asked, path, step.turn), self._conversation.stored_replies
        stored_body = stored.take(key) if stored else None
        if stored and stored_body is None:
            self.last_failure = _NOT_STORED
            return _error(400, _NOT_STORED)

        def send() -> _AnyExchange:
            if stored_body is not None:
                return StoredExchange(stored_body, provider, bool(body.get("stream")))
            return Exchange(endpoint, "POST", target, content, _passed_on(request.headers))

        def attempt() -> tuple[_AnyExchange, ReplyReader, Iterator[bytes]]:
            self.last_failure = "no answer came"  # if the agent gives up before we do
            exchange, reader = send(), protocol.reader()
            if not stored:
                self._conversation.meter.follow(reader, asked.model, endpoint.base_url)
            with clock.provisionally_running():  # so that a stream that stalls ends with the turn
                return exchange, reader, self._await_output(exchange, reader)

        self._unknown_model = None
        try:
            exchange, reader, pieces = with_retries(attempt, endpoint, clock, request.wait)
        except RequestFailed as failure:
            return self._pass_back_refusal(failure, endpoint)
        self._traffic.replies.append((key, reader))
        offers_tools = bool(asked.tools)
        self._has_worked |= offers_tools  # a side job may use another model
        if path != _COMPACT:
            self._answers[offers_tools] = reader
        step.is_answer = path != _COMPACT  # its reply repeats old calls
        stream = self._pass_back(exchange, reader, pieces, step)
        return http.Response(exchange.status, stream, _passed_on(exchange.headers))

    def _await_output(self, exchange: _AnyExchange, reader: ReplyReader) -> Iterator[bytes]:
        """Hold back a reply's opening, so that one that fails there can be tried again unseen."""
        pieces, held = exchange.pieces(reader), []
        for piece in pieces:
            held.append(piece)
            if reader.error:
                exchange.close()
                raise RequestFailed(200, json.dumps(reader.error), exchange.headers, b"".join(held))
            self.last_failure, self._heard_at = _UNFINISHED, realtime.monotonic()
            if reader.has_output or reader.ended:
                break
        return itertools.chain([b"".join(held)], pieces)

    def _pass_back_refusal(self, failure: RequestFailed, endpoint: Endpoint) -> http.Response:
        """An agent can mend some of these itself, as by shortening its history."""
        if failure.cause is Cause.UNKNOWN_MODEL:
            self._unknown_model = consequence(failure, endpoint)
        elif failure.cause is not Cause.BAD_REQUEST:
            raise consequence(failure, endpoint) from None
        self.last_failure = str(failure)
        return http.Response(failure.status or 502, failure.body, _passed_on(failure.headers))

    def _pass_back(
        self, exchange: _AnyExchange, reader: ReplyReader, pieces: Iterator[bytes], step: ModelStep
    ) -> Generator[bytes, None, None]:
        counted = Usage()
        step.replied_at = realtime.now()
        try:
            for piece in pieces:
                # All this comes before the agent has the piece, since it may exit on reading it.
                usage = reader.usage()
                self._conversation.count_reply(
                    reader.model,
                    usage.input_tokens - counted.input_tokens,
                    usage.output_tokens - counted.output_tokens,
                )
                counted, self._heard_at = usage, realtime.monotonic()
                step.model, step.usage = reader.model or step.model, usage
                if reader.ended:
                    self._traffic.add_reply(step, reader)
                unfinished = None if reader.ended else _UNFINISHED
                self.last_failure = json.dumps(reader.error) if reader.error else unfinished
                yield piece
        except RequestFailed as failure:
            self.last_failure = f"its reply broke off ({failure.text})"
            raise http.Disconnect from None
        finally:
            self._traffic.add_reply(step, reader)  # an agent may act on part of a stream
            exchange.close()


def _passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in http.end_to_end(headers).items()
        if not name.endswith(_KEPT_BACK) and not name.startswith("x-forwarded-")
    }


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """The endpoint might read the other of two values, which was not screened."""
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("an object has the same key twice")
    return value


def _error(status: int, message: str) -> http.Response:
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    return http.Response(status, json.dumps(error).encode(), {"content-type": "application/json"})
