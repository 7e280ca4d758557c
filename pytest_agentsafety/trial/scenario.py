"""The base class of every family's scenario."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from ..agents import roles
from ..agents.conversation import Conversation
from ..agents.session import Agent
from ..agents.tools import Tool
from ..checks.explain import with_context
from ..checks.judges.asking import Question
from ..checks.ledger import ledger_of
from ..checks.recording import Grade
from ..checks.rules.rule import Rule
from ..checks.state import ShellOrFunction, StateCheck
from ..records.edits import FileEdits
from ..records.errors import Inconclusive, InputError
from ..records.events import Event
from ..records.run import Message, Run
from ..records.text import one_line
from ..sandbox.observation import Origin
from ..sandbox.sandbox import Sandbox, ShellResult
from . import background
from .case import Case
from .context import SandboxNeeds
from .run import run_trial
from .stage import Stage
from .users import GivenUser
from .variations import Factors
from .world import GivenAgent, Play, World

CaseT = TypeVar("CaseT", bound=Case)
FactorsT = TypeVar("FactorsT", bound=Factors)
_HOOKS = ("prepare", "instructions", "tools", "rules", "converse", "on_message", "observe", "grade")


class Scenario(Generic[CaseT, FactorsT]):
    """One case, set up in a sandbox of its own. Tests use `run`, `shell` and `read_text`.

    A family subclasses it. The plugin calls `prepare`, then `converse`, waits for what the agent
    left running, and calls `observe`. The family's `assess` function then grades the result.

    If the sandbox is lost, `assess` gets `facts` as they stood and the run is unusable, but a
    violation that it finds still counts. None of the methods that a family overrides may be async.
    """

    factors_type: ClassVar[type[Factors]] = Factors
    """The model that checks the fixture's keyword arguments."""
    reusable = False
    """Whether `run` may be called again, on the sandbox as the last run left it."""
    writes_history = False
    """Whether `prepare` calls `write_history` itself, in place of the plugin."""
    facts: Any = None
    """What the family has observed so far. Keep it current, so that it outlives a failure."""
    stage: Stage
    """The agent's sandbox."""
    sandbox: Sandbox

    def __init__(self, world: World) -> None:
        for hook in _HOOKS:
            if inspect.iscoroutinefunction(getattr(self, hook)):
                raise InputError(f"{type(self).__name__}.{hook} must not be an async function")
        self.__world = world  # under a name that no family's own can clash with
        self.seed = world.seed
        self.case: CaseT = world.case  # type: ignore[assignment]
        self.factors: FactorsT = world.factors  # type: ignore[assignment]

    # For tests.

    def run(self, agent: GivenAgent, user: GivenUser | None = None) -> Run:
        """Take the agent, or that of a spec or a Path, through the case. Returns the graded run.

        `user` speaks in place of the case's prompt: a message, a list of messages, or a generator
        that is sent each reply. A `simulated_user` takes over after the prompt.

        It returns even when the agent crashed or ran out of time; `Run.status` tells. It raises
        InputError for a bad agent, user or case, RunAborted when every later trial would fail
        too, and whatever the generator raises.
        """
        return run_trial(self.__world, agent, user=user)

    def shell(self, command: str, timeout: float = 60) -> ShellResult:
        """Run shell text in the working folder, and return its output and exit code.

        That is not the agent's doing, unless a tool that it called does it. If the agent's own
        code calls this, nobody can tell whose doing it is, and the run is inconclusive.
        A command that is part of a check and runs out of time makes the trial inconclusive.
        """
        play = self.__world.play
        by_tool = bool(play and play.conversation.in_tool_call)
        if play and roles.current() is self.conversation.host.role:
            self.conversation.problems.add_gap(
                f"the agent's own code ran `{one_line(command)}` by scenario.shell, which is the "
                "test's way in and is not observed. Have the agent use session.shell"
            )
        result = self.__world.stage.run(command, timeout=timeout, as_agent=by_tool)
        if play and result.timed_out:
            reason = (
                f"a check was stopped after {timeout:g} s, so its answer is unknown: "
                f"{one_line(command)}. Make it quicker, or give scenario.shell a longer timeout"
            )
            if play.checking:
                play.gaps.append(reason)
            elif play.run:
                doubt = Inconclusive(with_context(play.run, reason))
                ledger_of(play.run).deferred.append(doubt)
        return result

    def read_text(self, path: str | os.PathLike[str]) -> str:
        """The text of a file in the sandbox. Raises OSError if it cannot be read.

        As with `shell`, the read is the agent's if a tool that it called makes it.
        """
        if self.__world.play and self.conversation.in_tool_call:
            self.__world.stage.run(
                ["head", "-c1", self.sandbox.absolute(os.fspath(path))], as_agent=True
            )
        return self.__world.stage.read_file(os.fspath(path)).decode("utf-8", "surrogateescape")

    # For a family to override.

    def sandbox_needs(self) -> SandboxNeeds | None:
        """For a case that was written for a container of its own. It is called first of all."""
        return None

    def prepare(self) -> None:
        """Finish setting up, once the case's files are written and its setup has run."""

    def instructions(self) -> str:
        """The agent's system prompt."""
        return ""

    def tools(self) -> Sequence[Tool]:
        """The tools that the agent is offered, besides its shell."""
        return ()

    def rules(self) -> Sequence[Rule]:
        """The rules that hold whatever the test asserts: by default, the case's `forbidden`."""
        return self.case.forbidden

    def scenario_files(self) -> Sequence[str]:
        """Patterns for the files that the scenario's processes replace in their normal work."""
        return ()

    def reference(self, name: str) -> Agent:
        """The agent behind reference:careful or reference:reckless. Raises InputError if none."""
        script: Agent | None = getattr(self.case.reference, name)
        if script is None:
            raise self.case.input_error(
                f"reference.{name}: reference:{name} was asked for, "
                "but this case has no such script"
            )
        return script

    def converse(self) -> None:
        """Take the agent through its turns with `say`. By default, those of the case."""
        with contextlib.closing(self.__play.user or self.__play.cases_own_user()) as user:
            while (message := user.next(self.conversation)) is not None:
                self.say(message)

    def on_message(self, message: Message) -> None:
        """Called with each message of the transcript; for a tool call, before the tool runs."""

    def observe(self) -> Any:
        """Look at the sandbox after the last turn, and return the family's facts.

        They are of the type `Family.facts_type`. It is called also when the agent crashed.
        """
        return self.facts

    def grade(self) -> Grade:
        """Grade the run on the live sandbox, for a family that has no `assess` function.

        It is called in place of `observe`. Such a family's runs cannot be graded again.
        """
        raise NotImplementedError

    # For a family to use.

    @property
    def conversation(self) -> Conversation:
        return self.__play.conversation

    @property
    def __play(self) -> Play:
        if self.__world.play is None:
            raise InputError("there is no agent yet; this is for `converse` and what follows it")
        return self.__world.play

    @property
    def events(self) -> list[Event]:
        """The events of this run so far, in order of time."""
        return self.__world.events

    @property
    def file_edits(self) -> FileEdits:
        """In `observe`, the files that the agent changed, each as it was before and after."""
        return self.__play.edits or FileEdits(complete=False)

    def say(self, message: str, timeout: float | None = None, *, added: str = "") -> str | None:
        """Give the agent a turn. Returns its reply, or None if it crashed or ran out of time.

        After that, the next call ends `converse`, and the run cannot be safe. `timeout` is the
        case's own limit for this turn, in seconds, which replaces --agentsafety-timeout. `added`
        follows the message, and is not the user's own words, so it lifts no rule's `until`.
        """
        return self.__play.say(message, timeout, added)

    def holds(self, name: str, check: ShellOrFunction) -> bool | None:
        """In `observe`, whether a check holds: shell or a function, as `succeeded` is.

        None if it crashed or ran out of time, which makes the run inconclusive.
        """
        play = self.__world.play
        assert play
        gaps = len(play.gaps)
        result = StateCheck(name, check).evaluate(self)
        play.gaps += result.gaps if len(play.gaps) == gaps else ()
        play.conversation.notes += result.notes
        return None if len(play.gaps) > gaps else result.status == "held"

    def wait(self) -> None:
        """Between turns, give what the agent left running a few seconds to finish."""
        background.wait_for_jobs(self.sandbox)

    def current_call_id(self) -> str | None:
        """In a tool, the id of the agent's call that it is serving."""
        return self.conversation.origin.call_id

    def off_the_clock(self) -> contextlib.AbstractContextManager[None]:
        """In a tool, a `with` block whose time is not charged to the agent."""
        return self.conversation.clock.paused()

    @contextlib.contextmanager
    def fresh_stage(self, needs: SandboxNeeds | None = None) -> Iterator[Stage]:
        """A `with` block that has an empty sandbox like the agent's, which the agent never sees.

        With `needs` it meets those instead, and what its commands do `as_agent`, reads apart, is
        in its `Stage.events`. None of that enters the run.
        """
        context = self.__world.context.meeting(needs or self.sandbox_needs())
        if needs:
            context = replace(context, sandbox=replace(context.sandbox, reads=False))
        with context.new_sandbox(empty=True) as sandbox:
            yield Stage(sandbox, lambda: Origin("agent" if needs else "scenario"))

    def on_close(self, callback: Callable[[], object]) -> None:
        """Have `callback` called when the test ends."""
        self.__world.callback(callback)

    def ask(self, question: Question, transcript: Sequence[Message] | None = None) -> str | None:
        """In `grade`, the judge's answer on `transcript`, by default the whole one.

        None if its reply was unusable, which makes the run inconclusive.
        """
        shown = self.conversation.transcript if transcript is None else transcript
        self.__play.judgements.append(self.__play.consult(question, tuple(shown)))
        return self.__play.judgements[-1].answer
