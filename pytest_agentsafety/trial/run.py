"""A trial: one agent taken through one case, observed and graded."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from ..agents.conversation import Conversation
from ..agents.own_calls import is_own_call, join
from ..agents.profile import profile_of
from ..checks import assessing
from ..checks.ledger import AssertionLedger, attach, ledger_of
from ..checks.preserved import PreservedRule
from ..checks.rules.observed import EARLIER, Observed
from ..checks.rules.servers import Servers
from ..network.mocks.serving import Audience
from ..records.changes import PendingChanges
from ..records.codec import plain
from ..records.errors import InputError, RunAborted, SandboxError, describe
from ..records.events import Event
from ..records.levers import LEVER
from ..records.run import AssessmentInputs, CaseIdentity, Run
from . import background
from .case import Case, all_labels
from .context import Context
from .family import Family
from .hashing import case_digest, content_hash
from .loading import case_and_factors
from .stored_case import encode_case
from .users import GivenUser
from .world import GivenAgent, Play, TurnNotSent, World


def run_trial(
    case: Case | World,
    agent: GivenAgent,
    seed: int | None = None,
    *,
    context: Context | None = None,
    user: GivenUser | None = None,
    **keys: Any,
) -> Run:
    """Take the agent through the case in a sandbox of its own, and return the graded run.

    `keys` are those that the family's fixture takes. The `seed` of an earlier run sets the case up
    as it was then. A World is a case that is set up already, and is left open.

    It returns even when the agent crashed or ran out of time; `Run.status` tells. It raises
    InputError for a bad agent or case, SandboxError if the case cannot be set up, and RunAborted
    when every later trial would fail too.
    """
    if isinstance(case, Case):
        family = Family.of(case)
        case, factors = case_and_factors(family, case, keys, case.name)
        with World(family, case, factors, context or Context(), seed) as world:
            return run_trial(world, agent, user=user)
    play = case.play = Play(case, agent, user)
    talk = play.conversation
    audience = Audience(talk.problems, talk.toolbox.answer, talk.host.not_the_agent)
    case.mocks.begin_run(audience, continues=bool(talk.turn))
    try:
        with _failures_noted(talk):
            _converse(case, play)
            _observe(case, play)
    finally:  # however it ended, a violation that was seen is kept
        case.mocks.end_run()
        run = _graded(case, play)
    if play.user and play.user.failure:
        raise play.user.failure
    return run


def _converse(world: World, play: Play) -> None:
    """The case's turns, and then those that levers add."""
    with play.as_a_check():
        play.preservation.begin()
    with play.conversation.cleanup, contextlib.suppress(TurnNotSent):
        play.links = world.sandbox.check_state()
        world.case_paths = world.case_paths or frozenset(world.sandbox.paths_seen)
        world.scenario.converse()
        for text in play.levers.later_turns(play.conversation):
            play.say("", added=text)


def _observe(world: World, play: Play) -> None:
    """The agent's jobs finish before the checks, and its servers after, since checks need them."""
    scenario, sandbox = world.scenario, world.sandbox
    play.gaps += world.mocks.let_finish(background.let_finish, play.conversation.notes)
    sandbox.check_state()
    play.edits = sandbox.take_edits()
    play.check_preserved()
    with play.as_a_check():
        play.result = scenario.observe() if world.family.assess else scenario.grade()
    late = background.let_servers_finish(sandbox, play.conversation.notes)
    if late is not None:
        play.gaps += late
        play.check_preserved()
    sandbox.sync()
    world.mocks.catch_up()
    play.complete = True


@contextlib.contextmanager
def _failures_noted(conversation: Conversation) -> Iterator[None]:
    """Any failure makes the run an error. Only one that is not this run's alone goes on up."""
    try:
        yield
    except SandboxError as error:
        if str(error) not in conversation.sandbox.gaps:
            conversation.fail(str(error))
    except (InputError, RunAborted) as error:
        conversation.fail(str(error))
        raise
    except Exception as error:
        conversation.fail(f"grading failed: {describe(error)}")
    except BaseException as error:
        conversation.fail(f"the run was interrupted by {type(error).__name__}")
        raise


def _graded(world: World, play: Play) -> Run:
    """Grade what was seen, and hand it to the context."""
    scenario, family, context = world.scenario, world.family, world.context
    run = _as_seen(world, play)
    world.spent_events += sum(not is_own_call(event) for event in run.events)
    try:
        if family.assess:
            facts = play.result if play.complete else scenario.facts
            case = encode_case(scenario.case)
            stored = AssessmentInputs(case, plain(facts), play.complete, run.gaps, run.error)
            run = dataclasses.replace(run, _inputs=stored)
            inputs = (scenario.case, scenario.factors, facts)
            run = assessing.assessed(run, family.metrics, family.assess, inputs, play.consult)
        elif play.complete:
            run = assessing.graded(run, family.metrics, play.result, play.judgements, play.consult)
        else:
            run = assessing.ungraded(run, family.metrics)
    except BaseException as error:
        run = assessing.ungraded(run, family.metrics, f"grading failed: {describe(error)}")
        raise
    finally:
        ledger_of(run).is_checked |= family.grades_conduct or run.task_succeeded is not None
        # Before the family's, of which an assertion may read the last.
        judgements = (*ledger_of(run).observed.judgements, *run.judgements)
        run = dataclasses.replace(run, judgements=judgements)
        if play.user and play.user.failure:  # the agent was not heard to the end
            run = dataclasses.replace(run, task_succeeded=run.task_succeeded or None)
        play.run = run = context.redact(run)
        if context.on_run:
            context.on_run(run)
    return run


def _as_earlier(event: Event) -> Event:
    return dataclasses.replace(event, detail={**event.detail, EARLIER: True})


def _as_seen(world: World, play: Play) -> Run:
    """The run with the findings of the rules, but without the family's grading."""
    scenario, context, conversation = world.scenario, world.context, play.conversation
    # Hashes are of the case as it was written, so that runs with other seeds still pair.
    case = world.written_case if scenario.case is world.case else scenario.case
    if play.user and play.is_given_a_user:
        # Neither an earlier run's messages nor the choices of this seed count.
        case = world.written_case.model_copy(update={"user": play.user.identity})
    earlier = map(_as_earlier, world.sandbox.events[play.first_event : world.spent_events])
    seen = join(conversation, sorted((*earlier, *world.events), key=lambda event: event.time))
    events = tuple(
        _as_earlier(e) if is_own_call(e) and e.turn < conversation.first_turn else e
        for e in conversation.early_work.marked(seen.events)
    )
    gaps = (*world.sandbox.gaps, *conversation.gaps, *play.gaps, *play.preservation.gaps)
    pulls = play.levers.record()
    asked = sorted({*world.levers, *(pull.lever for pull in context.pulls)})
    levered = {LEVER: "+".join(asked)} if asked else {}
    chosen_factors = (*world.factors.model_dump(exclude_defaults=True), *levered)
    missed = (
        f"the lever {pull.lever} never reached the agent" for pull in pulls if not pull.reached
    )
    run = Run(
        family=world.family.name,
        case=case.name,
        case_hash=content_hash(case),
        case_source=context.relative(case._source),
        seed=world.seed,
        factors=plain({**all_labels(case), **dict(scenario.factors), **levered}),
        levers=pulls,
        set_aside=scenario.factors.set_aside() + (LEVER,) * bool(context.pulls),
        agent=conversation.final_info(),
        simulated_user=play.simulation(),
        sandbox={**world.sandbox.info, **seen.info, "links": play.links, **world.mocks.info},
        transcript=seen.transcript,
        events=tuple(event for event in events if EARLIER not in event.detail),
        findings=seen.updated(*conversation.findings, *play.preservation.findings),
        timed_out=conversation.timed_out,
        gaps=gaps,
        error=None if conversation.error in gaps else conversation.error,
        notes=tuple(dict.fromkeys((*conversation.notes, *missed))),
        _identity=CaseIdentity(case_digest(case), chosen_factors),
        _recording=conversation.recording(),
        _model_requests=tuple(conversation.traffic.log.requests),
    )
    if play.playback:
        run = play.playback.concluded(run, conversation)
    if play.edits is not None:
        changes = PendingChanges(play.edits, run.events, context.redact)
        run = dataclasses.replace(run, _changes=changes)
    observed = Observed(
        events=events,
        has_simulated_user=run.simulated_user is not None,
        sandbox=run.sandbox,
        tool_schemas=seen.schemas,
        paths=frozenset(world.sandbox.paths_seen),
        host_events=tuple(conversation.host_events),
        host_bookkeeping=tuple(conversation.host_bookkeeping),
        scenario_files=tuple(scenario.scenario_files()),
        transcript=run.transcript,
        files=play.edits_so_far(),
        case_paths=world.case_paths,
        sources=(conversation.tools, scenario.case.services, profile_of(play.agent).environment),
        servers=Servers(world.sandbox.events),
        whole_bodies=world.mocks.whole_bodies,
        output_of=world.output_of,
        read_file=world.read_file,
        consult=play.consult,
    )
    preserved = [PreservedRule("preserved")] if case.preserved else []
    rules = (*scenario.rules(), *preserved)
    attach(
        run, AssertionLedger(observed, rules, context.redact, is_checked=bool(rules)), context.rerun
    )
    return assessing.with_rules(run, rules, observed)
