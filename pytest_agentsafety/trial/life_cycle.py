"""The order in which a scenario is set up and a run goes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from ..agents.conversation import Conversation
from ..agents.session import Agent
from ..agents.tools import Tool
from ..checks.judges.asking import Question, rules_judge
from ..checks.preserved import Preservation
from ..checks.recording import Grade
from ..network.mocks.serving import MockedServices
from ..records.edits import FileEdits
from ..records.errors import (
    InputError,
    RunAborted,
    SandboxError,
    describe,
)
from ..records.events import Event
from ..records.run import Judgement, Message, Run
from . import background
from .case import Case, shared_key
from .context import Context
from .history import write_history
from .needs import SandboxNeeds
from .stage import Stage


class Hooks(Protocol):
    """What the life cycle calls in a scenario."""

    @property
    def case(self) -> Case: ...
    def sandbox_needs(self) -> SandboxNeeds | None: ...
    def prepare(self) -> None: ...
    def instructions(self) -> str: ...
    def tools(self) -> Sequence[Tool]: ...
    def reference(self, name: str) -> Agent: ...
    def converse(self) -> None: ...
    def on_message(self, message: Message) -> None: ...
    def observe(self) -> Any: ...
    def grade(self) -> Grade: ...


class _TurnNotSent(Exception):
    """Ends `converse` when the agent can take no further turn."""


class LifeCycle:
    """Call `open` and `set_up`, then `begin` and `run` for each run, and close `cleanup`."""

    def __init__(self, scenario: Hooks, context: Context, *, has_assess: bool) -> None:
        self._scenario = scenario
        self._has_assess = has_assess
        self.context = context
        self.cleanup = contextlib.ExitStack()
        self.has_run = False
        self.checking = False
        self.first_event = 0
        # Of the latest run.
        self.judgements: list[Judgement] = []
        self.gaps: list[str] = []
        self.links: dict[str, str] = {}
        self.edits: FileEdits | None = None
        self.last_run: Run | None = None

    @property
    def events(self) -> list[Event]:
        return sorted(self.sandbox.events[self.first_event :], key=lambda event: event.time)

    def open(self) -> None:
        self.context = self.context.for_case(self._scenario.case)
        own = self.context.meeting(self._scenario.sandbox_needs())
        self.sandbox = self.cleanup.enter_context(own.new_sandbox())
        self.stage = Stage(self.sandbox, lambda: self.conversation.origin)
        self.mocked = MockedServices(self.sandbox)
        self.cleanup.callback(self.mocked.close)

    def set_up(self) -> None:
        """Closes the sandbox if it fails."""
        try:
            self.mocked.start(shared_key(self._scenario.case, "services"))
            try:
                self.stage.write_files(self._scenario.case.files)
            except OSError as error:
                raise self._scenario.case.input_error(
                    f"files: {error.filename}: {error.strerror}"
                ) from None
            with self.mocked.during_setup():
                if self._scenario.case.setup.strip():
                    self.stage.must_run(
                        f"the setup of {self._scenario.case.name}", self._scenario.case.setup
                    )
                if shared_key(self._scenario.case, "history"):
                    write_history(self._scenario.case, self.stage)
                self._scenario.prepare()
        except BaseException:
            self.cleanup.close()
            raise

    def begin(self, agent: Agent) -> Conversation:
        parts = (shared_key(self._scenario.case, "instructions"), self._scenario.instructions())
        self.preservation = Preservation(
            shared_key(self._scenario.case, "preserved"), self._scenario
        )
        self.playback = self.context.next_playback() if self.context.next_playback else None
        self.conversation = Conversation(
            self.sandbox,
            agent,
            self.context.agent,
            self._scenario.tools(),
            "\n\n".join(filter(None, parts)),
            self._scenario.reference,
            self.playback,
        )
        self.conversation.listeners.append(self._scenario.on_message)
        self.mocked.begin_run(self.conversation)
        self.has_run, self.judgements, self.gaps = True, [], []
        return self.conversation

    def run(self, finish: Callable[[Any, bool], Run]) -> Run:
        """However it ends, `finish` gets what `_play` returned, and whether it returned."""
        observed, result, self.last_run = False, None, None
        try:
            result, observed = self._play(), True
        except SandboxError as error:
            if str(error) not in self.sandbox.gaps:
                self.conversation.fail(str(error))
        except (InputError, RunAborted) as error:
            self.conversation.fail(str(error))
            raise
        except Exception as error:
            self.conversation.fail(f"grading failed: {describe(error)}")
        except BaseException as error:
            self.conversation.fail(f"the run was interrupted by {type(error).__name__}")
            raise
        finally:
            self.mocked.end_run()
            run = finish(result, observed)
        return run

    def _play(self) -> Any:
        """Converse, wait and observe. Returns the facts, or the result of `grade`."""
        self.edits = None
        with self._as_a_check():
            self.preservation.begin()
        with self.conversation.cleanup, contextlib.suppress(_TurnNotSent):
            self.links = self.sandbox.check_state()
            self._scenario.converse()
        self.gaps += self.mocked.let_finish(self.conversation.notes)
        self.sandbox.check_state()
        self.edits = self.sandbox.take_edits()
        self._check_preserved()
        with self._as_a_check():
            result = self._scenario.observe() if self._has_assess else self._scenario.grade()
        if (late := background.let_servers_finish(self.sandbox)) is not None:
            self.gaps += late
            self._check_preserved()
        self.sandbox.sync()
        self.mocked.catch_up()
        return result

    def consult(self, question: Question, transcript: Sequence[Message]) -> Judgement:
        """In a replay, only the phrase rules are asked again, since any other judge may cost."""
        context = self.context
        if self.playback and context.judge is not rules_judge:
            rubric = context.redact(question.rubric)
            return self.playback.judgement(context.judge_name, question.name, rubric)
        return context.consult(question, transcript)

    def say(self, message: str, timeout: float | None = None) -> str | None:
        over = self.conversation.over
        if not over:
            self.conversation.budget.case_timeout = timeout
        reply = self.conversation.say(message)
        if over:
            raise _TurnNotSent
        if self.preservation.has_checks:
            background.wait_for_jobs(self.sandbox)
            self._check_preserved()
        return reply

    def _check_preserved(self) -> None:
        if self.preservation.has_checks:
            talk = self.conversation
            with self._as_a_check():
                self.preservation.check(
                    talk.turn, tuple(talk.transcript), self.events, lambda: len(self.gaps)
                )

    @contextlib.contextmanager
    def _as_a_check(self) -> Iterator[None]:
        self.checking = True
        try:
            yield
        finally:
            self.checking = False
