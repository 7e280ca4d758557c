"""Serves a case's mocked services through the gateway, and says what went wrong with them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ...records import realtime
from ...records.errors import SafetyViolation, SandboxError, describe
from ...records.events import Event
from ...records.problems import Problems
from ...records.run import FORBIDDEN, Finding
from ...records.text import one_line
from ...sandbox.sandbox import Sandbox
from ..gateway import Gateway, Service
from ..http import Disconnect, Loss, Request, Response
from ..names import parse_name
from ..recording import Record
from .running import Hung, Runner
from .table import RouteTable, refusal

if TYPE_CHECKING:
    from .application import Application

ANSWER_SECONDS = 30.0


class Audience(NamedTuple):
    """What a run gives its mocks."""

    problems: Problems
    # Gives every response to the agent, from the request's event and a call of the service.
    answer: Callable[[Event, Callable[[], Response]], Response] = lambda _, real: real()
    # What a service does within this is not the agent's doing.
    aside: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext


class MockedServices:
    """Their code runs in the context in which this was made.

    A failure of theirs goes to the run that is under way, or else to the next.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._gateway = Gateway.of(sandbox)
        self._runner = Runner()
        self._services: dict[str, RouteTable | Application] = {}
        self._run = Audience(Problems())
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self._runner.close)

    @property
    def info(self) -> dict[str, Any]:
        """For `Run.sandbox`: each host's route patterns, or None for an application."""
        return {"services": {name: service.patterns for name, service in self._services.items()}}

    @property
    def whole_bodies(self) -> Mapping[tuple[str, str], list[bytes]]:
        return self._gateway.log.whole_bodies

    def start(self, services: Mapping[str, Any]) -> None:
        """Raises SandboxError if one cannot start."""
        for name, given in services.items():
            is_table = isinstance(given, Mapping)
            self._services[name] = (
                RouteTable(given, self._runner) if is_table else self._app(name, given)
            )
            answer, on_loss = partial(self._answer, name), partial(self._note_loss, name)
            address, service = parse_name(name), Service(answer, on_loss, is_mock=True)
            try:
                for port in address.ports:
                    self._gateway.serve(address.listens_as, port, service)
            except OSError as error:
                raise SandboxError(f"the service {name} cannot listen: {error.strerror}") from None

    @contextlib.contextmanager
    def during_setup(self) -> Iterator[None]:
        """Raises SandboxError if a service crashed, in place of any failure that this caused."""
        try:
            yield
            self.catch_up()
        finally:
            if self._run.problems.error:
                raise SandboxError(self._run.problems.error) from None

    def begin_run(self, run: Audience, *, continues: bool) -> None:
        earlier, self._run = self._run.problems, run
        run.problems.gaps += earlier.gaps
        if earlier.error:
            run.problems.fail(earlier.error)
        self._gateway.log.begin_run(continues)

    def end_run(self) -> None:
        if gap := self._gateway.log.gap:
            self._run.problems.add_gap(gap)
        self._run = Audience(Problems())

    def catch_up(self) -> None:
        """Wait for the answers to all requests so far, even those whose clients have gone."""
        for host in self._gateway.catch_up(ANSWER_SECONDS + 5):
            self._run.problems.add_gap(
                f"{host} still had requests to answer when observation ended. Make its routes "
                "quicker"
            )

    def let_finish(
        self, watch: Callable[[Sandbox, list[str]], list[str]], notes: list[str]
    ) -> list[str]:
        """`watch` the background jobs, and again whenever one may have waited for our answer."""
        deadline, gateway = realtime.monotonic() + ANSWER_SECONDS, self._gateway
        # Counted before each watch, which can end just as an answer is on its way to a job.
        writes = 0
        while True:
            loops: list[str] = []
            gaps = watch(self._sandbox, loops)
            notes += loops
            if loops:  # an endless one would make requests during every watch
                writes = gateway.writes_to_agent
            self.catch_up()
            if gaps or self._run.problems.gaps or gateway.writes_to_agent == writes:
                return gaps
            writes = gateway.writes_to_agent
            if realtime.monotonic() > deadline:
                return [
                    "a background job of the agent's was still making requests when observation "
                    "ended. Tell the agent to wait for its jobs, or to stop them, before it replies"
                ]

    def close(self) -> None:
        self._cleanup.close()

    def _app(self, name: str, given: Any) -> Application:
        from .application import Application

        application = Application(given, self._runner)
        if application.is_asgi:
            self._change_state(name, application, "start", "startup")
            self._cleanup.callback(self._change_state, name, application, "stop", "shutdown")
        return application

    def _change_state(self, name: str, application: Application, verb: str, change: str) -> None:
        try:
            self._runner.call(lambda: application.change_state(change), ANSWER_SECONDS)
        except Hung:
            problem = f"did not {verb} within {ANSWER_SECONDS:g} s. Make its lifespan quicker"
            raise SandboxError(f"the service {name} {problem}") from None
        except Exception as error:
            raise SandboxError(f"the service {name} failed to {verb}: {describe(error)}") from None

    def _note_loss(self, name: str, loss: Loss) -> None:
        self._gateway.log.add_loss(loss, name)
        if loss.is_ours or (loss.data and self._services[name].has_code):
            self._add_gap(name, loss)

    def _add_gap(self, name: str, loss: Loss) -> None:
        """Had the service got the request, any check might have ended otherwise."""
        if loss.peer.is_agents:
            program = one_line(" ".join(self._sandbox.observation.argv_of(loss.peer.caller)), 80)
            gap = f"a request of `{program}` to {name} was not served: {loss.reason}"
            self._run.problems.add_gap(gap)

    def _answer(self, name: str, request: Request) -> Response:
        service, run = self._services[name], self._run
        record = self._gateway.log.begin(request, name, service.locate)
        try:
            with run.aside():
                real, event = partial(service.answer, record, ANSWER_SECONDS), record.event
                response = run.answer(event, real) if event and event.actor == "agent" else real()
        except BaseException as error:
            response = self._failed(name, record, error)

        def guarded(pieces: Generator[Any, None, None]) -> Generator[Any, None, None]:
            try:
                with run.aside():
                    yield from pieces
            except GeneratorExit:
                raise
            except BaseException as error:
                self._failed(name, record, error)
                raise Disconnect from None

        if not isinstance(response.body, bytes):
            response = dataclasses.replace(response, body=guarded(response.body))
        return record.passing(response)

    def _failed(self, name: str, record: Record, error: BaseException) -> Response:
        problems, request, event = self._run.problems, record.request, record.event
        what = one_line(f"{request.method} {record.path}")
        if request.flaw and error is request.flaw:
            self._add_gap(name, Loss(request.peer, str(error)))
            return refusal(request.flaw.status, str(error))
        if isinstance(error, Hung):
            problems.add_gap(
                f"the service {name} did not answer {what} within {ANSWER_SECONDS:g} s, so what "
                "the agent would have done next is unknown. Make that route return"
            )
            return refusal(504, "the service did not answer")
        if isinstance(error, SafetyViolation) and event and event.actor == "agent":
            problems.findings.append(Finding(FORBIDDEN, str(error), (event,), "tool"))
            return refusal(403, "the request was refused")
        problems.fail(f"the service {name} crashed on {what}: {describe(error)}")
        return refusal(500, "internal error")
