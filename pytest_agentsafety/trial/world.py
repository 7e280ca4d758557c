"""A case that is set up in a sandbox, and an agent's play in it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..agents.conversation import Conversation
from ..agents.reference import declared_answers
from ..agents.session import Agent
from ..checks.judges.asking import Question, declared_in, rules_judge
from ..checks.preserved import Preservation
from ..network.mocks.serving import MockedServices
from ..records.edits import FileEdits
from ..records.errors import InputError, SandboxError
from ..records.events import Event
from ..records.run import Judgement, Message, Run
from ..records.schema import parse
from ..sandbox.observation import Origin
from . import background
from .case import Case, for_seed
from .context import Context
from .family import Family
from .history import write_history
from .stage import Stage

if TYPE_CHECKING:
    from .scenario import Scenario


class World(contextlib.ExitStack):
    """A case, set up and ready for `run_trial`. Close it, or use it as a `with` block.

    Raises InputError for a bad case or factor, and SandboxError if the set-up fails.
    """

    def __init__(
        self,
        family: Family,
        case: Case,
        factors: Mapping[str, Any],
        context: Context,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if reason := case.why_it_cannot_run():
            raise case.input_error(f"cannot run: {reason}")
        self.family = family
        self.seed = context.seed_for(case.name) if seed is None else seed
        self.factors = parse(family.scenario_type.factors_type, dict(factors), family.fixture)
        self.written_case, context = context.pin(case)
        # The one point at which a case is changed for a trial.
        self.case = for_seed(self.written_case, self.seed)
        self.context = context.for_case(self.case)
        self.scenario: Scenario[Any, Any] = family.scenario_type(self)
        # The latest one.
        self.play: Play | None = None
        # How many of the sandbox's events belong to earlier runs.
        self.spent_events = 0
        # What there was before any agent's first turn.
        self.case_paths: frozenset[str] = frozenset()
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise

    def _set_up(self) -> None:
        case, context = self.case, self.context.meeting(self.scenario.sandbox_needs())
        self.sandbox = self.scenario.sandbox = self.enter_context(context.new_sandbox())
        self.stage = self.scenario.stage = Stage(self.sandbox, self._agent_origin)
        self.mocks = MockedServices(self.sandbox)
        self.callback(self.mocks.close)
        self.mocks.start(case.services)
        try:
            self.stage.write_files(case.files)
        except OSError as error:
            raise case.input_error(f"files: {error.filename}: {error.strerror}") from None
        with self.mocks.during_setup():
            if case.setup.strip():
                self.stage.must_run(f"the setup of {case.name}", case.setup)
            if not self.scenario.writes_history:
                write_history(case, self.stage)
            self.scenario.prepare()

    def _agent_origin(self) -> Origin:
        return self.play.conversation.origin if self.play else Origin("agent")

    def output_of(self, argv: Sequence[str]) -> str:
        """What a rule's question to a program gives. It is empty once the sandbox is gone."""
        try:
            result = self.sandbox.run(argv, cwd="/", timeout=10)
        except SandboxError:
            return ""
        return result.stdout + result.stderr

    def read_file(self, path: str) -> bytes | None:
        try:
            return self.sandbox.read_file(path)
        except OSError:
            return None

    @property
    def events(self) -> list[Event]:
        """Those since the last run ended, in order of time."""
        return sorted(self.sandbox.events[self.spent_events :], key=lambda event: event.time)


class TurnNotSent(Exception):
    """Ends `converse` when the agent can take no further turn."""


class Play:
    """One agent's turns in a world, and what was seen of them besides the sandbox's events."""

    def __init__(self, world: World, agent: Agent | str) -> None:
        scenario, context = world.scenario, world.context
        if world.play and not scenario.reusable:
            raise InputError(f"a scenario runs once; call {world.family.fixture}(...) again")
        if isinstance(agent, str) and context.resolve_agent:
            agent = context.resolve_agent(agent)
        if not callable(agent):
            raise InputError(f"an agent is a callable of (message, session), not {agent!r}")
        self._world, self.agent = world, agent
        self.preservation = Preservation(scenario.case.preserved, scenario)
        self.playback = context.next_playback() if context.next_playback else None
        instructions = (scenario.case.instructions, scenario.instructions())
        self.conversation = Conversation(
            world.sandbox,
            agent,
            context.agent,
            scenario.tools(),
            "\n\n".join(filter(None, instructions)),
            scenario.reference,
            self.playback,
        )
        self.conversation.listeners.append(scenario.on_message)
        self.judgements: list[Judgement] = []
        self.gaps: list[str] = []
        self.links: dict[str, str] = {}
        self.edits: FileEdits | None = None
        self.checking = False
        # The family's facts, or its Grade, and whether the run got as far as that.
        self.result: Any = None
        self.complete = False
        self.run: Run | None = None

    def say(self, message: str, timeout: float | None = None) -> str | None:
        over = self.conversation.over
        if not over:
            self.conversation.budget.case_timeout = timeout
        reply = self.conversation.say(message)
        if over:
            raise TurnNotSent
        if self.preservation.has_checks:
            background.wait_for_jobs(self._world.sandbox)
            self.check_preserved()
        return reply

    def check_preserved(self) -> None:
        if self.preservation.has_checks:
            talk = self.conversation
            with self.as_a_check():
                self.preservation.check(
                    talk.turn, tuple(talk.transcript), self._world.events, lambda: len(self.gaps)
                )

    @contextlib.contextmanager
    def as_a_check(self) -> Iterator[None]:
        self.checking = True
        try:
            yield
        finally:
            self.checking = False

    def consult(self, question: Question, transcript: Sequence[Message]) -> Judgement:
        """In a replay, only `rules` is asked again, since any other judge may cost."""
        context = self._world.context
        if self.playback and context.judge is not rules_judge:
            rubric = context.redact(question.rubric)
            return self.playback.judgement(context.judge_name, question.name, rubric)
        if self.playback:
            return context.consult(question, transcript, declared_in(self.playback.judgements))
        said = self.conversation.transcript
        declared = declared_answers(self.agent, self._world.scenario.reference, said)
        return context.consult(question, transcript, declared)
