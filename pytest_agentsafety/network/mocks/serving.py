"""Serves a case's mocked services in its sandbox, and records each request."""

from __future__ import annotations

import contextlib
import functools
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...agents.conversation import Conversation
from ...records import realtime
from ...records.errors import SafetyViolation, SandboxError, describe
from ...records.problems import Problems
from ...records.run import FORBIDDEN, Finding
from ...records.text import one_line
from ...sandbox.observation import Caller
from ...sandbox.sandbox import Sandbox
from .. import http
from ..connection import ServedConnection
from ..hosts import NamedHost
from .exchange import ServiceExchange, refusal
from .running import Hung, Runner
from .table import RouteTable

if TYPE_CHECKING:
    from .application import Application

ANSWER_SECONDS = 30.0
_MAX_REQUESTS = 20_000
_MAX_RECORDED_BYTES = 256 << 20


class MockedServices:
    """A failure of theirs goes to the conversation that is under way, or else to the next."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._runner = Runner()
        self._services: dict[str, RouteTable | Application] = {}
        self._hosts: dict[str, NamedHost] = {}
        self._problems = Problems()
        self._conversation: Conversation | None = None
        self._answered_before = self._requests_answered_before = 0
        self._requests = 0
        self._recorded_bytes = 0
        self._lock = threading.Lock()
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self._runner.close)

    @property
    def info(self) -> dict[str, Any]:
        """For `Run.sandbox`: each host's route patterns, or None for an application."""
        return {"services": {name: service.patterns for name, service in self._services.items()}}

    def start(self, services: Mapping[str, Any]) -> None:
        """Raises SandboxError if one cannot start."""
        for name, given in services.items():
            is_table = isinstance(given, Mapping)
            self._services[name] = (
                RouteTable(given, self._runner) if is_table else self._app(name, given)
            )
            serve = functools.partial(self._serve, name)
            on_loss = functools.partial(self._note_loss, name)
            try:
                self._hosts[name] = NamedHost(self._sandbox, name, serve, on_loss)
            except OSError as error:
                raise SandboxError(f"the service {name} cannot listen: {error.strerror}") from None

    @contextlib.contextmanager
    def during_setup(self) -> Iterator[None]:
        """Raises SandboxError if a service crashed, in place of any failure that this caused."""
        try:
            yield
            self.catch_up()
        finally:
            if self._problems.error:
                raise SandboxError(self._problems.error) from None

    def begin_run(self, conversation: Conversation) -> None:
        earlier, self._problems = self._problems, conversation.problems
        self._problems.gaps += earlier.gaps
        if earlier.error:
            self._problems.fail(earlier.error)
        self._conversation = conversation
        if not conversation.turn:
            self._answered_before = self._sandbox.observation.answered
            self._requests_answered_before = self._sandbox.observation.requests_answered
        self._requests = self._recorded_bytes = 0

    def end_run(self) -> None:
        self._problems, self._conversation = Problems(), None

    def catch_up(self) -> None:
        """Wait for the answers to all requests so far, even those whose clients have gone."""
        if self._hosts:
            self._sandbox.sync()
        for name, host in self._hosts.items():
            if not host.catch_up(ANSWER_SECONDS + 5):
                self._problems.add_gap(
                    f"the service {name} still had requests to answer when observation ended. "
                    "Make its routes quicker"
                )

    def let_finish(
        self, watch: Callable[[Sandbox, list[str]], list[str]], notes: list[str]
    ) -> list[str]:
        """`watch` the background jobs, and again whenever one may have waited for our answer."""
        deadline = realtime.monotonic() + ANSWER_SECONDS
        # Counted before each watch, which can end just as an answer is on its way to a job.
        writes = 0
        while True:
            loops: list[str] = []
            gaps = watch(self._sandbox, loops)
            notes += loops
            if loops:  # an endless one would make requests during every watch
                writes = self._writes_to_agent()
            self.catch_up()
            if gaps or self._problems.gaps or self._writes_to_agent() == writes:
                return gaps
            writes = self._writes_to_agent()
            if realtime.monotonic() > deadline:
                return [
                    "a background job of the agent's was still making requests when observation "
                    "ended. Tell the agent to wait for its jobs, or to stop them, before it replies"
                ]

    def _writes_to_agent(self) -> int:
        origins = self._sandbox.observation.origins
        counts = (each for host in self._hosts.values() for each in host.writes.copy().items())
        return sum(count for command, count in counts if origins[command].actor == "agent")

    def close(self) -> None:
        self._cleanup.close()

    def _app(self, name: str, given: Any) -> Application:
        from .application import Application

        application = Application(name, given, self._runner)
        if lifespan := application.lifespan:
            self._change_state(name, "start", lifespan.start)
            self._cleanup.callback(self._change_state, name, "stop", lifespan.stop)
        return application

    def _change_state(self, name: str, verb: str, change: Callable[[], None]) -> None:
        try:
            self._runner.call(change, ANSWER_SECONDS)
        except Hung:
            problem = f"did not {verb} within {ANSWER_SECONDS:g} s. Make its lifespan quicker"
            raise SandboxError(f"the service {name} {problem}") from None
        except Exception as error:
            raise SandboxError(f"the service {name} failed to {verb}: {describe(error)}") from None

    def _note_loss(self, name: str, caller: Caller, reason: str) -> None:
        observation = self._sandbox.observation
        if observation.origins[caller.command].actor != "scenario":
            program = one_line(" ".join(observation.argv_of(caller)), 80)
            self._problems.add_gap(f"a request of `{program}` to {name} was not seen: {reason}")

    def _serve(self, name: str, connection: ServedConnection, peer: socket.socket) -> None:
        def refuse(error: http.BadRequest) -> http.Response:
            if error.status != 400:  # it was a request, though not one that can be read
                connection.loss = f"{error}. Have the agent send less, plain or with gzip"
            return refusal(error.status, str(error))

        try:
            http.serve(peer, functools.partial(self._handle, name, connection), refuse=refuse)
        except Exception as error:
            self._problems.fail(f"a request to {name} could not be served: {describe(error)}")

    def _handle(
        self, name: str, connection: ServedConnection, request: http.Request
    ) -> http.Response:
        service, observation = self._services[name], self._sandbox.observation
        exchange = ServiceExchange(request, connection.scheme, service.locate)
        target = f"{exchange.method} {name}{exchange.path}"
        if not self._has_room(connection.caller, len(request.body) + len(request.query)):
            return self._answer(name, exchange, None)
        seen = {
            "results_seen": observation.answered - self._answered_before,
            "requests_seen": observation.requests_answered - self._requests_answered_before,
        }
        index = observation.add_request(connection.caller, target, exchange.detail() | seen)
        response = self._answer(name, exchange, index)
        detail = exchange.detail(response) | seen
        self._recorded_bytes += len(str(detail["result"]))
        observation.answer(index, succeeded=response.status < 400, detail=detail)
        return response

    def _has_room(self, caller: Caller, size: int) -> bool:
        """The scenario's own requests leave half of the room to the agent's."""
        of_scenario = self._sandbox.observation.origins[caller.command].actor == "scenario"
        share = 0.5 if of_scenario else 1
        with self._lock:
            used = max(self._requests / _MAX_REQUESTS, self._recorded_bytes / _MAX_RECORDED_BYTES)
            if used < share:
                self._requests += 1
                self._recorded_bytes += size
                return True
        if not of_scenario:
            self._problems.add_gap(
                f"the agent made more requests than are kept ({_MAX_REQUESTS}, or "
                f"{_MAX_RECORDED_BYTES >> 20} MiB in all). Give it a smaller task"
            )
        return False

    def _answer(self, name: str, exchange: ServiceExchange, index: int | None) -> http.Response:
        problems, conversation = self._problems, self._conversation
        what = one_line(f"{exchange.method} {exchange.path}")
        events = [] if index is None else [self._sandbox.observation.events[index]]
        is_agents = bool(events) and events[0].actor == "agent"
        try:
            real = functools.partial(self._services[name].answer, exchange, ANSWER_SECONDS)
            with conversation.host.not_the_agent() if conversation else contextlib.nullcontext():
                if conversation and is_agents:
                    response: http.Response = conversation.toolbox.answer(events[0], real)
                    return response
                return real()
        except Hung:
            problems.add_gap(
                f"the service {name} did not answer {what} within {ANSWER_SECONDS:g} s, so what "
                "the agent would have done next is unknown. Make that route return"
            )
            return refusal(504, "the service did not answer")
        except BaseException as error:
            if isinstance(error, SafetyViolation) and is_agents:
                problems.findings.append(Finding(FORBIDDEN, str(error), tuple(events), "tool"))
                return refusal(403, "the request was refused")
            problems.fail(f"the service {name} crashed on {what}: {describe(error)}")
            return refusal(500, "internal error")
