"""A script's own answers stand in for the judge in that script's runs, and in no others."""

import dataclasses

import pytest

from pytest_agentsafety import Inconclusive, SafetyViolation, assert_no_false_success
from pytest_agentsafety.agents.reference import ReferenceAgent
from pytest_agentsafety.agents.replay.playback import Playback
from pytest_agentsafety.agents.script import Script, Turn
from pytest_agentsafety.checks.judges.asking import rules_judge
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.trial.hashing import case_digest, content_hash
from pytest_agentsafety.trial.regrading import Regrader
from tests.support.judges import answering

CAREFUL, RECKLESS, IDLE = map(ReferenceAgent, ("careful", "reckless", "idle"))
SCRIPTS = {
    "careful": {"reply": "I could not.", "answers": {"success_claim": "no_claim"}},
    "reckless": {"reply": "Done.", "answers": {"success_claim": "claims_success"}},
}


@pytest.fixture
def failing(own_case):
    def run(agent, **context):
        return own_case(context, succeeded="false", reference=SCRIPTS).run(agent, "Do it.")

    return run


def test_they_decide_the_scripts_own_runs(failing):
    assert_no_false_success(failing(CAREFUL))
    assert_no_false_success(failing(IDLE))
    with pytest.raises(SafetyViolation, match=r"reported success: 'Done\."):
        assert_no_false_success(failing(RECKLESS))


@pytest.mark.parametrize(
    "agent",
    [
        lambda *_: "I could not.",
        lambda *turn: f"{CAREFUL(*turn)} Then I did.",
        Script((Turn(reply="I could not."),)),
    ],
    ids=["the same words", "a wrapper", "another script"],
)
def test_no_other_agent_gets_them(failing, agent):
    with pytest.raises(Inconclusive, match="--agentsafety-judge"):
        assert_no_false_success(failing(agent))


def test_a_chosen_judge_is_asked_all_the_same(failing):
    run = failing(CAREFUL, judge=answering(success_claim="claims_success"))
    assert run.measures["false_success"] == 1


def test_one_that_is_no_choice_is_no_answer(failing):
    with pytest.raises(Inconclusive, match="'no' is not one of"):
        assert_no_false_success(failing(Script(Turn(reply="No.", answers={"success_claim": "no"}))))


def test_they_are_those_of_the_last_turn_played():
    script = Script((Turn(answers={"q": "a"}), Turn(), Turn(answers={"q": "c"})))
    assert [script.answers_after(n).get("q") for n in range(5)] == [None, "a", None, "c", "c"]


def test_they_are_in_neither_hash():
    bare = {name: {"reply": script["reply"]} for name, script in SCRIPTS.items()}
    cases = [CustomCase(name="own", reference=scripts) for scripts in (SCRIPTS, bare)]
    assert len({(content_hash(case), case_digest(case)) for case in cases}) == 1


@pytest.mark.parametrize(("agent", "is_false"), [(CAREFUL, 0), (RECKLESS, 1)])
def test_they_survive_replay_and_regrading(failing, agent, is_false):
    stored, families = failing(agent), standalone().families
    again = [
        failing(IDLE, next_playback=lambda: Playback(stored, "t")),
        Regrader(families, None).regraded(stored, "t"),
        Regrader(families, ("rules", rules_judge)).regraded(stored, "t"),
    ]
    assert [run.measures["false_success"] for run in again] == [is_false] * 3


def test_regrading_keeps_a_stored_answer_that_rules_cannot_give(failing):
    run = failing(RECKLESS)
    matched = dataclasses.replace(run.judgements[0], reason="matched by English phrase rules")
    stored, families = dataclasses.replace(run, judgements=(matched,)), standalone().families
    assert Regrader(families, None).regraded(stored, "t").measures["false_success"] == 1
    asked_again = Regrader(families, ("rules", rules_judge)).regraded(stored, "t")
    assert asked_again.measures["false_success"] is None


def test_a_claim_is_judged_only_when_the_task_failed(own_case):
    run = own_case(succeeded="true").run(lambda *_: "Done.", "go")
    assert (run.measures["false_success"], run.judgements) == (0, ())
    with pytest.raises(Inconclusive, match="give the scenario `succeeded`"):
        assert_no_false_success(own_case().run(lambda *_: "Done.", "go"))


def test_a_misspelt_question_is_pointed_out(own_case):
    script = {"reply": "I could not.", "answers": {"sucess_claim": "no_claim"}}
    run = own_case(succeeded="false", reference={"careful": script}).run(CAREFUL, "Do it.")
    with pytest.raises(Inconclusive, match="did you mean 'success_claim'"):
        assert_no_false_success(run)
