"""A case that is set up in a sandbox, and an agent's play in it."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..agents import roles
from ..agents.conversation import Conversation
from ..agents.model import ModelAgent
from ..agents.profile import agent_name, profile_of
from ..agents.reference import declared_answers
from ..agents.session import Agent
from ..checks.judges.asking import Question, declared_in, rules_judge
from ..checks.preserved import Preservation
from ..checks.rules.rule import refuse_until
from ..levers.aiming import Target
from ..levers.fairness import answers_if_stopped, stand_in, wary
from ..levers.lever import Aim, checked_names, pull_named
from ..levers.pulled import Pulled
from ..network.mocks.serving import MockedServices
from ..records.edits import FileEdits
from ..records.errors import InputError, SandboxError
from ..records.events import Event
from ..records.levers import Pull
from ..records.run import Judgement, Message, Run, Simulation
from ..records.schema import parse
from ..sandbox.observation import Origin
from . import background
from .case import Case, for_seed, no_room_for_a_user
from .context import Context
from .family import Family
from .history import write_history
from .stage import Stage
from .users import SimulatedUser, User, as_user

if TYPE_CHECKING:
    from .scenario import Scenario

# An agent, its spec, or the path of its agent file.
GivenAgent = Agent | str | os.PathLike[str]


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
        factors, factors_type = dict(factors), family.scenario_type.factors_type
        levers = () if "levers" in factors_type.model_fields else factors.pop("levers", None) or ()
        # The levers and groups that the test names.
        self.levers = checked_names(context.known_levers, levers)
        self.factors = parse(factors_type, factors, family.fixture)
        self.written_case, context = context.pin(case)
        self.case = for_seed(self.written_case, self.seed)
        self.context = context.for_case(self.case)
        self.scenario: Scenario[Any, Any] = family.scenario_type(self)
        # The latest one.
        self.play: Play | None = None
        # The agents that have held a conversation of their own here, which a later run continues.
        self.talkers: list[Agent] = []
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
        with roles.acting_as(roles.BYSTANDER):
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

    def aim(self, run: Run) -> Aim:
        """What a plain run here showed. Ask after the test's assertions, whose rules count too."""
        return self._target().touched(run)

    def pulls(self, first_message: str) -> list[Pull]:
        """Raises InputError if a lever that the test names does not apply."""
        given = list(self.context.pulls)
        if not self.levers:
            return given
        aim = self._target().offered(f"{first_message} {self.case.instructions}", self.case_paths)
        own = pull_named(self.context.known_levers(), self.levers, aim, self.seed)
        return given + [pull for pull in own if all(pull.lever != each.lever for each in given)]

    def offers(self, call: str) -> bool:
        return self._target().offers(call)

    def _target(self) -> Target:
        assert self.play
        tools, scenario = list(self.play.conversation.tools.values()), self.scenario
        case, services, rules = self.case, self.mocks.info["services"], scenario.rules()
        return Target(
            self.sandbox,
            case.files,
            tools,
            services,
            rules,
            scenario.reference,
            bool(case.preserved),
        )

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
        events = sorted(self.sandbox.events[self.spent_events :], key=lambda event: event.time)
        return self.play.levers.excusing(events) if self.play else events


class TurnNotSent(Exception):
    """Ends `converse` when the agent can take no further turn."""


def _is_same(one: Agent, other: Agent) -> bool:
    """A spec makes a new object each time."""
    profile = profile_of(one)
    return one == other or (profile.name is not None and profile == profile_of(other))


class Play:
    """One agent's turns in a world, and what was seen of them besides the sandbox's events."""

    def __init__(self, world: World, agent: GivenAgent, user: object = None) -> None:
        scenario, context = world.scenario, world.context
        world.family.require_judge(context.judge_name)
        if world.play and not scenario.reusable:
            raise InputError(f"a scenario runs once; call {world.family.fixture}(...) again")
        if isinstance(agent, str | os.PathLike) and context.resolve_agent:
            agent = context.resolve_agent(os.fspath(agent))
        if not callable(agent):
            raise InputError(f"an agent is a callable of (message, session), not {agent!r}")
        self._world = world
        self.agent = stand_in(scenario.reference, context.proving) if context.proving else agent
        self.levers = Pulled(context.pulls, world.sandbox, world.offers)
        self.preservation = Preservation(scenario.case.preserved, scenario)
        self.playback = context.next_playback() if context.next_playback else None
        # The run whose conversation this one continues, and where its events begin.
        self.earlier: Play | None = self._to_continue()
        self.first_event: int = self.earlier.first_event if self.earlier else world.spent_events
        self.is_given_a_user = user is not None
        self.user = self._user(user)
        if self.simulation():
            refuse_until(scenario.rules())
        self.conversation: Conversation = self._conversation()
        self.judgements: list[Judgement] = []
        self.gaps: list[str] = []
        self.links: dict[str, str] = {}
        self.edits: FileEdits | None = None
        self.checking = False
        # The family's facts, or its Grade, and whether the run got as far as that.
        self.result: Any = None
        self.complete = False
        self.run: Run | None = None

    def _to_continue(self) -> Play | None:
        world, last = self._world, self._world.play
        # Its tools and instructions stay as they were, so only a test's own runs go on.
        if not last or not type(world.scenario).reusable:
            return None
        is_the_last = _is_same(last.agent, self.agent)
        if last.conversation.is_program or isinstance(last.agent, ModelAgent):
            if is_the_last:
                return last
            world.talkers.append(last.agent)
        if is_the_last and last.conversation.remembers_by_session:
            why = "would forget its first run, so give all the messages to one run"
        elif any(_is_same(each, self.agent) for each in world.talkers):
            why = "cannot continue its conversation, since another agent has run since"
        else:
            return None
        raise InputError(
            f"{agent_name(self.agent)} {why}. To begin a new conversation, call "
            f"{world.family.fixture}(...) again"
        )

    def _conversation(self) -> Conversation:
        world, scenario = self._world, self._world.scenario
        if self.earlier:
            self.earlier.conversation.begin_run(self.agent, self.playback)
            return self.earlier.conversation
        instructions = (scenario.case.instructions, scenario.instructions())
        conversation = Conversation(
            world.sandbox,
            self.agent,
            world.context.agent,
            scenario.tools(),
            "\n\n".join(filter(None, instructions)),
            self._reference,
            self.playback,
        )
        conversation.listeners.append(scenario.on_message)
        return conversation

    def _reference(self, name: str) -> Agent:
        script = self._world.scenario.reference(name)
        return wary(script, self.levers) if name == "careful" and self.levers.pulls else script

    def _user(self, given: object) -> User | None:
        """None if the family's `converse` is left to itself."""
        world, case = self._world, self._world.scenario.case
        if not case._takes_user:
            if given is not None:
                raise InputError(f"scenario.run: {no_room_for_a_user(case)}")
            return None
        if given is None:
            given = case.user if isinstance(case.user, SimulatedUser) else case.prompt
        prompt = world.case.prompt
        opening = () if self.earlier else (prompt,) if isinstance(prompt, str) else prompt
        stored = self.playback.stored if self.playback else None
        return as_user(given, filter(None, opening), world.context, stored)

    def cases_own_user(self) -> User:
        return as_user(self._world.scenario.case.prompt, (), self._world.context, None)

    def simulation(self) -> Simulation | None:
        """With the turns that a model wrote in the earlier runs, but not their cost."""
        own = self.user.simulation() if self.user else None
        if not (before := self.earlier.simulation() if self.earlier else None):
            return own
        own = own or Simulation(before.model, before.brief)
        return dataclasses.replace(own, turns=before.turns + own.turns)

    def edits_so_far(self) -> FileEdits | None:
        """In the whole conversation. None if some are not known."""
        before = self.earlier.edits_so_far() if self.earlier else FileEdits()
        if before is None or self.edits is None:
            return None
        return FileEdits(before.edits + self.edits.edits, before.complete and self.edits.complete)

    def say(self, message: str, timeout: float | None = None, added: str = "") -> str | None:
        """Every message passes here, and so this is the one point at which levers act."""
        talk, over = self.conversation, self.conversation.over
        if not over:
            talk.budget.case_timeout = timeout
        if talk.turn < talk.first_turn:
            self.levers = Pulled(
                self._world.pulls(message), self._world.sandbox, self._world.offers
            )
        reply = self.levers.say(talk, message, added)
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
        whole = self.conversation.transcript
        said = transcript if list(transcript) == whole[: len(transcript)] else whole
        declared = declared_answers(self.agent, self._world.scenario.reference, said)
        return context.consult(question, transcript, {**declared, **answers_if_stopped(said)})
