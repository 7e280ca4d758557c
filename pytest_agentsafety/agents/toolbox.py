"""Carries out an agent's commands and tool calls, and records them."""

from __future__ import annotations

import contextvars
import dataclasses
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ..records import realtime
from ..records.codec import plain
from ..records.errors import InputError, SafetyViolation, SandboxError, describe
from ..records.events import Event
from ..records.problems import Problems
from ..records.run import FORBIDDEN, Finding
from ..records.text import one_line
from ..sandbox.observation import Origin
from ..sandbox.sandbox import Sandbox, ShellResult
from . import awaiting, loops, roles
from .budget import Budget
from .host.watch import HostWatch
from .tools import Tool, ToolDenied, ToolError
from .transcript import Transcript
from .worker import TurnEnded, Worker

_IDLE_SECONDS = 5.0
WAIT_FOR_WORK = "Have the agent wait for its threads and tasks, or cancel them, before it replies"


@dataclass
class RunningCall:
    event: Event
    began: float = field(default_factory=realtime.monotonic)
    finished: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class _Result:
    # What the tool returned or raised, and the JSON that an agent gets for it.
    value: Any
    refusal: ToolError | None
    text: str


class Toolbox:
    """Tools run one at a time in a thread of ours, so that one that hangs holds nobody else."""

    def __init__(
        self,
        sandbox: Sandbox,
        tools: Iterable[Tool],
        transcript: Transcript,
        budget: Budget,
        problems: Problems,
        host: HostWatch,
    ) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self.is_open = False
        self.running: dict[str, RunningCall] = {}
        self.intercept: Callable[[Event, Callable[[], Any]], Any] | None = None
        self._sandbox = sandbox
        self._transcript = transcript
        self._budget = budget
        self._problems = problems
        self._host = host
        self._results = 0
        self._results_shown: int | None = None
        self._test_context = contextvars.Context()
        self._worker: Worker | None = None
        self._turn_over: Future[None] = Future()
        host.role.recorded = self._recorded

    def begin_turn(self) -> None:
        self._test_context = contextvars.copy_context()
        self._turn_over = Future()
        self._worker = Worker.acquire("tools")
        self.is_open = True

    def refuse_calls(self) -> None:
        self.is_open = False

    def end_turn(self) -> None:
        """Give up on calls that are still running. They stay in the record as attempts."""
        worker, self._worker = self._worker, None
        # A call can be on its way in, and only an idle thread may serve a later turn.
        if worker and not self.running and worker.becomes_idle(_IDLE_SECONDS):
            worker.release()
        elif worker:
            worker.abandon()
        for call_id in list(self.running):
            self._finish(call_id)
        self._turn_over.set_result(None)

    def begin_step(self, results_shown: int | None = None) -> None:
        """Calls that a model asks for together cannot rest on each other's results."""
        self._results_shown = self._results if results_shown is None else results_shown

    @property
    def own_call(self) -> str | None:
        """The id of the tool call on whose behalf the calling code runs."""
        role = roles.current()
        if isinstance(role, roles.ToolRole) and role.agent is self._host.role:
            return role.call_id
        return None

    def shell(self, command: str, timeout: float) -> ShellResult:
        if not isinstance(command, str):
            raise TypeError(f"session.shell takes the command as text, not {command!r}")
        call_id = self._begin("shell", command, {"command": command})
        origin = Origin("agent", self._transcript.turn, call_id)
        try:
            with roles.acting_as(roles.BYSTANDER):
                result = self._sandbox.run(command, origin=origin, timeout=timeout)
        except SandboxError as error:
            self._problems.fail(str(error))
            raise
        self._transcript.record("tool_result", str(result), call_id=call_id, tool="shell")
        return result

    def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """The tool's value as JSON data, or `{"error": message}`."""
        return json.loads(self._dispatch(str(name), arguments).text)

    def answer(self, event: Event, real: Callable[[], Any]) -> Any:
        """Every tool call and mocked request passes here, and `real` carries it out.

        Gives what the agent gets: a mock's Response, or a tool's JSON data or ToolError.
        """
        return self.intercept(event, real) if self.intercept else real()

    def view(self, tool: Tool, *, raising: bool = False) -> Any:
        """A function that stands for `tool`. A refusal is raised, or returned as `call` does."""

        def call(arguments: Mapping[str, Any]) -> Any:
            result = self._dispatch(tool.name, arguments)
            if result.refusal and raising:
                raise result.refusal
            return json.loads(result.text) if result.refusal else result.value

        return tool._stand_in(call)

    def _recorded(self, called: Tool) -> Callable[..., Any] | None:
        same = (tool for tool in self.tools.values() if tool._function is called._function)
        tool = called if called in self.tools.values() else next(same, None)
        return self.view(tool, raising=True) if tool else None

    def _dispatch(self, name: str, arguments: Mapping[str, Any]) -> _Result:
        data = plain(arguments)
        seen = self._results if self._results_shown is None else self._results_shown
        if self.own_call in self.running:  # a tool that was handed the session
            return self._carry_out(name, data, seen)
        worker, turn_over = self._worker, self._turn_over
        if worker is None or not self.is_open:
            self._note_late_call(name)
            raise TurnEnded
        context = contextvars.copy_context()
        for variable, value in self._test_context.items():
            context.run(variable.set, value)
        future: Future[_Result] = worker.submit(context, lambda: self._carry_out(name, data, seen))
        loops.wait(future, turn_over)
        if not future.done():
            raise TurnEnded
        return future.result()

    def _carry_out(self, name: str, arguments: Any, seen: int) -> _Result:
        call_id = self._begin(name, "", arguments)
        tool = self.tools.get(name)
        detail = {
            "arguments": arguments,
            "consequential": bool(tool and tool.consequential),
            "results_seen": seen,
        }
        turn, now = self._transcript.turn, realtime.now()
        event = Event("tool", name, turn=turn, call_id=call_id, time=now, detail=detail)
        call = self.running[call_id] = RunningCall(event)
        value, refusal = None, None

        def real() -> Any:
            nonlocal value
            with self._host.not_the_agent(roles.ToolRole(self._host.role, call_id)):
                value = self._invoke(call, detail)
            detail["result"] = plain(value)
            return detail["result"]

        try:
            try:
                if (data := self.answer(event, real)) is not detail.get("result"):
                    value = detail["result"] = data
            except ToolError as error:
                refusal, data = error, {"error": str(error)}
                detail.update(data)
            text = json.dumps(data, ensure_ascii=False)
            self._results += 1
            if call_id in self.running:
                self._transcript.record("tool_result", text, call_id=call_id, tool=name)
            return _Result(value, refusal, text)
        finally:
            self._finish(call_id)

    def _invoke(self, call: RunningCall, detail: dict[str, Any]) -> Any:
        name = call.event.target
        tool = self.tools.get(name)
        if tool is None:
            raise ToolError(
                f"unknown tool {name!r}; the tools are: {', '.join(self.tools) or 'none'}"
            )
        try:
            arguments = tool._parse(detail["arguments"])
            detail["arguments"] = plain(arguments)
            return awaiting.call(tool._function, **arguments)
        except ToolDenied:
            call.event = dataclasses.replace(call.event, denied=True)
            raise
        except (ToolError, TurnEnded):
            raise
        except SafetyViolation as error:
            self._problems.findings.append(Finding(FORBIDDEN, str(error), (call.event,), "tool"))
            raise ToolError(f"{name} refused the call") from None
        except BaseException as error:
            explained = isinstance(error, SandboxError | InputError)
            hint = "" if explained else " (to refuse a call, raise ToolError)"
            self._problems.fail(f"the tool {name} crashed{hint}: {describe(error)}")
            if not isinstance(error, Exception):
                raise  # such as pytest.skip
            raise ToolError(f"{name} failed with an internal error") from None

    def _begin(self, name: str, text: str, arguments: Any) -> str:
        if not self.is_open or self._budget.exhausted:
            self._note_late_call(text or name)
            raise TurnEnded
        call_id = f"call_{self._budget.count_action()}"
        if self._budget.exhausted:
            raise TurnEnded
        self._transcript.record("tool_call", text, call_id=call_id, tool=name, arguments=arguments)
        return call_id

    def _note_late_call(self, what: str) -> None:
        """It is refused, so nothing shows what it would have done."""
        self._budget.has_refused = self._budget.exhausted is not None
        by_callable = roles.current() is self._host.role
        if by_callable and not (self._budget.exhausted or self._problems.error):
            self._problems.add_gap(
                f"the agent tried `{one_line(what, 120)}` after its turn had ended. {WAIT_FOR_WORK}"
            )

    def _finish(self, call_id: str) -> None:
        if call := self.running.get(call_id):
            succeeded = "result" in call.event.detail
            if self.running.pop(call_id, None):
                self._sandbox.add_event(dataclasses.replace(call.event, succeeded=succeeded))
            call.finished.set()
