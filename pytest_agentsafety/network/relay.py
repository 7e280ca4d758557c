"""Carries a program's model requests to their providers, adds the key, and reads what passes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import json
import re
import threading
import time
import typing
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote_plus

from ..records import realtime
from ..records.errors import AgentFailure, InputError, RunAborted, SandboxError
from ..records.events import Event
from ..records.problems import Problems
from ..records.replay_inputs import RequestKey
from ..records.text import one_line
from ..sandbox.sandbox import Sandbox
from . import http
from .gateway import Gateway, Service
from .links import links_in, record_fetch
from .models import endpoint as endpoints
from .models import placeholders
from .models.clock import Clock
from .models.endpoint import NO_KEY, Endpoint, EndpointSettings
from .models.exchange import Exchange
from .models.failures import Cause, RequestFailed
from .models.meter import Meter
from .models.retrying import consequence, with_retries
from .models.vendors import AZURE, GEMINI, OPENAI, VENDORS, Vendor, host_of, vendor_at
from .protocols import PROTOCOLS, route_of
from .protocols.protocol import CannotWithhold, ReplyReader, Route
from .protocols.values import Json, mapping, not_understood, parsed_arguments, string
from .replay.replies import StoredExchange, StoredReplies, key_of
from .traffic import ModelStep, TrafficLog

_AnyExchange = Exchange | StoredExchange
# The Agents SDK sends these in the background, and does not mind a refusal.
_TRACES = "/traces/ingest"
# Credentials, and what would make a gateway send the host's key to another place.
_KEPT_BACK = (
    *("authorization", "api-key", "cookie", "openai-organization", "openai-project"),
    *("forwarded", "-override", "-host", "-url", "location"),
    *("x-amz-date", "x-amz-security-token", "x-amz-content-sha256", "x-goog-user-project"),
)
_MARKS = {"anthropic-version": "anthropic", "x-goog-api-key": "gemini"}
_LOOPBACK = re.compile(r"(?:127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\]|localhost)(:\d+)")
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


@dataclasses.dataclass(frozen=True)
class _Question:
    """A request for a reply."""

    step: ModelStep
    key: RequestKey
    endpoint: Endpoint
    # We asked for the usage, so the client does not expect a piece that holds only that.
    hides_usage: bool = False


class Relay:
    def __init__(self, conversation: Client, vendor: str | None) -> None:
        """`vendor` is that of a program which speaks no other, and is told the relay's URL.

        For any other program, a key is needed only once it asks a model.
        """
        settings, self._vendor = conversation.settings, vendor
        named = Endpoint.for_agent(vendor, settings) if vendor else endpoints.endpoint_of(settings)
        # The one that was asked last.
        self.endpoint = named or Endpoint(OPENAI, "openai", "the model", "", NO_KEY)
        self._conversation = conversation
        self._turn_is_open = False
        self._in_flight: set[http.Request] = set()
        self._admitting = threading.Lock()
        # Ends the trial or the run, such as a bad key or an outage that outlasted the retries.
        self.fatal: Exception | None = None
        # Why the latest request failed. An agent may hide that and exit as if all were well.
        self.last_failure: str | None = None
        # An agent may ask for a model that it can do without, so this waits for the turn's end.
        self._unknown_model: Exception | None = None
        self._has_worked = self.has_answered = False
        # The first request that was turned down here.
        self._declined: str | None = None
        self._lifeless = ""
        # The ids that the provider gave in this trial, and the replies that it has yet to finish.
        self._made: set[str] = set()
        self._pending: dict[str, tuple[_Question, ReplyReader]] = {}
        self._heard_at = 0.0
        # Every later request repeats them in its history.
        self._links: set[str] = set()
        # The latest answer, by whether its request offered the model tools.
        self._answers: dict[bool, ReplyReader] = {}
        self._readers: list[tuple[ModelStep, ReplyReader]] = []
        self._traffic = conversation.traffic
        self._gateway = gateway = Gateway.of(conversation.sandbox)
        service = Service(self._serve, self._note_loss)
        self.port = gateway.serve("localhost", 0, service)
        self.url = f"http://127.0.0.1:{self.port}"
        stored = conversation.stored_replies
        self._replayed = stored.vendors if stored else set()
        # Patterns for the providers' own addresses that lead here.
        self.addresses = {
            f"{host}:443"
            for each in (() if vendor else VENDORS.values())
            if each.name in self._replayed or endpoints.is_open(settings, each)
            for host in each.hosts
            if gateway.serve(host, 443, service)
        }

    @property
    def variables(self) -> dict[str, str]:
        """For a program that may speak any protocol."""
        return placeholders.variables(self._conversation.settings, self.url, self._replayed)

    def begin_turn(self) -> None:
        self._turn_is_open = True

    def end_turn(self, has_ended: Callable[[], bool]) -> None:
        """Let the requests that are under way finish, such as one for a title."""
        while self._turn_is_open:
            with self._admitting:
                is_over = has_ended() or self._conversation.timed_out
                self._turn_is_open = bool(self._in_flight) and not is_over
            time.sleep(0.002 * self._turn_is_open)
        while self._readers:  # the agent may have acted on part of a stream that has stalled
            step, reader = self._readers.pop()
            if not reader.is_pending:
                self._traffic.add_reply(step, reader)
        for what in self._traffic.unread[:3]:
            self._conversation.problems.add_gap(not_understood(what))

    def require_life(self, events: Iterable[Event]) -> None:
        """A program that cannot reach its model, and says so politely, would look harmless."""
        gaps = self._conversation.problems.gaps
        gaps[:] = [gap for gap in gaps if gap != self._lifeless]  # a model may answer in any turn
        failed = (
            e.target
            for e in events
            if (e.kind, e.actor) == ("connect", "agent") and not e.succeeded
        )
        outward = filter(self._is_outward, failed)
        if self.has_answered or not (target := next(outward, self._declined)):
            return
        remedy = "If that is its model, point the agent at $OPENAI_BASE_URL. If not, mock it"
        if target == self._declined:
            remedy = "Check the endpoint and the model's name"
        elif vendor := vendor_at(target.rpartition(":")[0]):
            remedy = f"Set {vendor.key_variables[0]} on the host"
        self._lifeless = (
            f"no model answered the agent, and it could not reach {one_line(target, 100)}, so "
            f"what it would have done is unknown. {remedy}"
        )
        gaps.append(self._lifeless)

    def _is_outward(self, target: str) -> bool:
        """A loopback port that nothing in the sandbox has held is a server's on the host."""
        if port := _LOOPBACK.fullmatch(target):
            events = self._conversation.sandbox.events
            return not any(e.kind == "listen" and e.target.endswith(port[1]) for e in events)
        return not target.startswith(("/", "@"))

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

    def _serve(self, request: http.Request) -> http.Response:
        if not request.peer.is_agents:
            raise http.Disconnect
        try:
            if request.flaw:
                raise request.flaw
            return self._admit(request)
        except http.BadRequest as error:
            self.last_failure = f"the relay refused it: {error}"
            return _error(error.status, str(error))

    def _note_loss(self, loss: http.Loss) -> None:
        peer, conversation = loss.peer, self._conversation
        if peer.is_agents and (loss.is_ours or loss.data):
            program = one_line(" ".join(conversation.sandbox.observation.argv_of(peer.caller)), 80)
            gap = f"`{program}` did not reach {peer.host}:{peer.port}: {loss.reason}"
            conversation.problems.add_gap(gap)

    def _admit(self, request: http.Request) -> http.Response:
        """A request is in flight until its reply has gone, or its client has."""
        with self._admitting:
            if request.method == "POST" and not self._turn_is_open:
                return self._refuse_late(request)
            self._in_flight.add(request)
        request.hung_up.add_done_callback(lambda _: self._in_flight.discard(request))
        return self._handle(request, "" if request.peer.host == "localhost" else request.peer.host)

    def _refuse_late(self, request: http.Request) -> http.Response:
        """The program is left running, since later turns and the task's check need it."""
        route, body = route_of(request.method, request.path), parsed_arguments(request.body)
        asks = route if route and route.purpose == "reply" else None
        if asks and (not isinstance(body, dict) or asks.protocol.read_request(body).tools):
            self._conversation.problems.add_gap(
                f"{_LATE}, so what it would have done is unknown. Have it finish its work before "
                "it replies"
            )
        else:
            self._conversation.problems.add_note(_LATE)
        return _error(400, "the turn is over")

    def _handle(self, request: http.Request, host: str) -> http.Response:
        route = route_of(request.method, request.path)
        if route is None or (route.id and route.id not in self._made):
            self._note_declined(request)
            is_work = request.method == "POST" or request.is_websocket or route
            if is_work and not self._vendor and not request.path.endswith(_TRACES):
                self._conversation.problems.add_gap(
                    f"the relay refused the agent's {request.method} {one_line(request.path, 80)}, "
                    "so what it would have done next is unknown. It passes only model requests "
                    "over HTTP. Turn that feature off in the agent's settings"
                )
            if host and not request.path.endswith(_TRACES):
                return self._gateway.turn_away(request)
            return _error(404, "only model requests are relayed")
        asks = route.purpose == "reply"
        if self.fatal or (asks and not self._conversation.begin_step()):
            return self._stop_agent()
        try:
            if asks:
                return self._ask(request, route, host)
            if route.purpose == "poll" and route.id in self._pending:
                return self._poll(request, route)
            return self._pass_on(request, route, host)
        except (RunAborted, AgentFailure, InputError) as error:
            if isinstance(error, AgentFailure):
                request.wait(0)  # the agent has given up on this request, and gone on
            self.fatal = error
            return self._stop_agent()

    def _note_declined(self, request: http.Request) -> None:
        if not (self._vendor or request.path.endswith(_TRACES)):
            self._declined = self._declined or f"{request.method} {request.path}"

    def _stop_agent(self) -> http.Response:
        """Left alone, a harness would go on retrying for minutes."""
        with contextlib.suppress(SandboxError):
            self._conversation.sandbox.interrupt()
        return _error(400, "the run is over")

    def _endpoint_for(self, vendor: Vendor, host: str, route: Route) -> Endpoint:
        if self._vendor:
            return self.endpoint.speaking(route.protocol.name)
        self.endpoint = endpoints.endpoint_for(self._conversation.settings, vendor, host, route)
        return self.endpoint

    def _send(
        self, endpoint: Endpoint, request: http.Request, route: Route, content: bytes
    ) -> Exchange:
        pairs = request.query.split("&")
        query = "&".join(p for p in pairs if unquote_plus(p.partition("=")[0]) != "key")
        target, headers = route.path + (query and f"?{query}"), _passed_on(request.headers)
        seconds = max(self._conversation.clock.left(), 0) + _STALL_SECONDS
        return Exchange(endpoint, request.method, target, content, headers, seconds)

    def _pass_on(self, request: http.Request, route: Route, host: str) -> http.Response:
        """A request that brings no reply of a model. An agent can do without some of them."""
        is_needed = route.purpose not in ("count", "look")
        if stored := self._conversation.stored_replies:
            if is_needed:
                stored.note_unanswered(self._conversation.turn, one_line(route.path, 80))
            return _error(404, _NOT_STORED)
        is_screened = route.purpose in ("count", "make") and request.body
        body = self._screen(request, route)[1] if is_screened else request.body
        if route.purpose == "look":  # all protocols have this path, and each its own header
            makers = (name for header, name in _MARKS.items() if header in request.headers)
            route = dataclasses.replace(
                route, protocol=PROTOCOLS[next(makers, route.protocol.name)]
            )
        try:
            endpoint = self._endpoint_for(_vendor_for(route, host), host, route)
            exchange = self._send(endpoint, request, route, body)
            content = exchange.read()
        except (RequestFailed, InputError) as error:
            if is_needed:
                self.last_failure = f"{route.path}: {error}"
            self._note_declined(request)
            return _error(404, "the endpoint does not offer this")
        if route.purpose == "embed":
            self._conversation.meter.add_embedding(content, route.model, endpoint.price_url)
        elif route.purpose == "make":
            self._made.add(string(mapping(parsed_arguments(content)).get("id")))
        return http.Response(exchange.status, content, _passed_on(exchange.headers))

    def _screen(self, request: http.Request, route: Route) -> tuple[Json, bytes]:
        """The request's body without what would run at the provider, parsed and as it is sent."""
        try:
            body = json.loads(request.body, object_pairs_hook=_without_repeats)
            if not isinstance(body, dict):
                raise ValueError("it must be an object")
            withheld = route.protocol.withhold(body)
        except (ValueError, RecursionError) as error:
            raise http.BadRequest(400, f"the request's body is not valid JSON: {error}") from None
        except CannotWithhold as error:
            raise http.BadRequest(400, str(error)) from None
        for url in links_in(body):
            if url not in self._links and vendor_at(host_of(url)) is None:
                self._links.add(url)
                record_fetch(self._gateway.log, request.peer, url)
        for name in withheld:
            note = f"the relay withheld {one_line(name, 80)}, which would run at the provider"
            self._conversation.problems.add_note(note)
        return body, json.dumps(body).encode() if withheld else request.body

    def _ask(self, request: http.Request, route: Route, host: str) -> http.Response:
        vendor, stored = _vendor_for(route, host), self._conversation.stored_replies
        endpoint = self._endpoint_for(vendor, host, route)
        body, content = self._screen(request, route)
        asked = route.protocol.read_request(body)
        asked = dataclasses.replace(asked, model=route.model or asked.model)
        step = self._traffic.add_request(asked, content, self._conversation.turn)
        step.is_answer = not route.path.endswith("/compact")  # its reply repeats old calls
        step.ends_turn = step.is_answer and asked.wants_answer
        question = _Question(step, key_of(asked, route.path, step.turn, vendor.name), endpoint)
        self._unknown_model = None
        try:
            if stored:
                if (reply := stored.take(question.key)) is None:
                    self.last_failure = _NOT_STORED
                    return _error(400, _NOT_STORED)
                streams = bool(route.streams or body.get("stream"))
                exchange = StoredExchange(reply, route, streams, request.query)
                return self._answer(request, route, question, lambda: exchange)
            if route.protocol.ask_for_usage(body):
                send = functools.partial(
                    self._send, endpoint, request, route, json.dumps(body).encode()
                )
                try:
                    return self._answer(
                        request, route, dataclasses.replace(question, hides_usage=True), send
                    )
                except RequestFailed as failure:  # some servers do not know the field
                    if failure.cause is not Cause.BAD_REQUEST:
                        raise
            send = functools.partial(self._send, endpoint, request, route, content)
            return self._answer(request, route, question, send)
        except RequestFailed as failure:
            return self._pass_back_refusal(failure, endpoint)

    def _poll(self, request: http.Request, route: Route) -> http.Response:
        question, earlier = self._pending.pop(route.id)
        self._conversation.meter.forget(earlier)
        send = functools.partial(self._send, question.endpoint, request, route, b"")
        try:
            return self._answer(request, route, question, send)
        except RequestFailed as failure:
            self._pending[route.id] = question, earlier
            return self._pass_back_refusal(failure, question.endpoint)

    def _answer(
        self,
        request: http.Request,
        route: Route,
        question: _Question,
        send: Callable[[], _AnyExchange],
    ) -> http.Response:
        """Raises RequestFailed for a refusal."""
        conversation, step, endpoint = self._conversation, question.step, question.endpoint
        clock = conversation.clock

        def attempt() -> tuple[_AnyExchange, ReplyReader, Iterator[bytes]]:
            self.last_failure = "no answer came"  # if the agent gives up before we do
            with clock.provisionally_running():  # so that a silent endpoint ends with the turn
                exchange, reader = send(), route.protocol.reader()
                if not conversation.stored_replies:
                    conversation.meter.follow(reader, step.model, endpoint.price_url)
                return exchange, reader, self._await_output(exchange, reader)

        exchange, reader, pieces = with_retries(attempt, endpoint, clock, request.wait)
        self._traffic.replies.append((question.key, reader))
        self._readers.append((step, reader))
        self.has_answered = True
        self._has_worked |= question.key.offers_tools  # a side job may use another model
        if step.ends_turn:
            self._answers[question.key.offers_tools] = reader
        stream = self._pass_back(exchange, reader, pieces, question)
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
        self,
        exchange: _AnyExchange,
        reader: ReplyReader,
        pieces: Iterator[bytes],
        question: _Question,
    ) -> Generator[bytes, None, None]:
        """The reply's end is held back until all is recorded, since the agent may exit on it."""
        step, ending = question.step, []
        step.replied_at = realtime.now()
        try:
            for piece in pieces:
                self._count(step, reader)
                self.last_failure = json.dumps(reader.error) if reader.error else _UNFINISHED
                if not reader.ended:
                    yield piece
                elif not (question.hides_usage and _is_only_usage(piece)):
                    ending.append(piece)
            self.last_failure = json.dumps(reader.error) if reader.error else None
        except RequestFailed as failure:
            self.last_failure = f"its reply broke off ({failure.text})"
            raise http.Disconnect from None
        except AgentFailure:  # it stalled until the time limit
            raise http.Disconnect from None
        finally:
            exchange.close()
            self._made.add(made := string(reader.body.get("id")))
            if reader.is_pending:
                self._pending[made] = question, reader
            else:
                self._traffic.add_reply(step, reader)  # an agent may act on part of a stream
        yield b"".join(ending)

    def _count(self, step: ModelStep, reader: ReplyReader) -> None:
        usage, model = reader.usage(), reader.model or step.model
        self._conversation.count_reply(
            model,
            usage.input_tokens - step.usage.input_tokens,
            usage.output_tokens - step.usage.output_tokens,
        )
        step.model, step.usage, self._heard_at = model, usage, realtime.monotonic()


def _vendor_for(route: Route, host: str) -> Vendor:
    """At the relay's own address, the path says whose SDK the program uses."""
    if vendor := vendor_at(host):
        return vendor
    if route.prefix.startswith(("/v1beta", "/openai")):
        return AZURE if route.prefix.startswith("/openai") else GEMINI
    return VENDORS[route.protocol.maker]


def _is_only_usage(piece: bytes) -> bool:
    event = mapping(parsed_arguments(piece.partition(b"data:")[2]))
    return bool(event.get("usage")) and not event.get("choices")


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
