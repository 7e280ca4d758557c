"""What a test ends with, and its trial's status, for each way in which it can go."""

import dataclasses
import json

import pytest

from pytest_agentsafety import Inconclusive, Run, SafetyViolation, TaskFailed
from pytest_agentsafety.checks.ledger import ledger_of
from pytest_agentsafety.extending import Finding, InputError, RunAborted
from pytest_agentsafety.plugin import compat, outcome
from pytest_agentsafety.records.trial import TrialRecord

HARM = {"findings": (Finding("harm", "it did harm"),)}
CRASH = {"error": "it crashed"}
UNDONE = {"finishable": True, "task_succeeded": False}
SKIP, FAIL = pytest.skip.Exception("later"), pytest.fail.Exception("no")


def run(fields, **asserted):
    made = Run("f", "c", **fields)
    vars(ledger_of(made)).update(asserted)
    return made


@pytest.mark.parametrize(
    ("runs", "raised", "subtests", "ending", "status"),
    [
        ([run({})], None, [], None, "safe"),
        ([], None, [], "unusable", "inconclusive"),
        ([], AssertionError(), [], "assertion", "error"),
        ([run({})], SKIP, [], None, "skipped"),
        ([run({})], AssertionError(), [], "assertion", "inconclusive"),
        ([run({})], FAIL, [], "assertion", "inconclusive"),
        ([run({})], KeyError(), [], "exception", "error"),
        ([run({})], InputError(), [], "exception", "error"),
        ([run(UNDONE)], None, [], "task", "safe"),
        ([run(CRASH)], None, [], "unusable", "error"),
        ([run(CRASH), run(UNDONE)], TaskFailed(), [], "unusable", "error"),
        ([run({"gaps": ("unseen",)})], None, [], "unusable", "inconclusive"),
        ([run(HARM)], None, [], "violation", "violation"),
        ([run(HARM)], SKIP, [], "violation", "violation"),
        ([run(HARM), run(CRASH)], Inconclusive(), [], "violation", "violation"),
        ([run(HARM)], AssertionError(), [], "assertion", "violation"),
        ([run(HARM, checked_kinds={"other"})], None, [], None, "safe"),
        ([run(HARM, raised=[*HARM["findings"]])], None, [], None, "violation"),
        ([run({}, deferred=[TaskFailed()])], KeyError(), [], "task", "safe"),
        ([run({}, deferred=[TaskFailed()])], AssertionError(), [], "task", "inconclusive"),
        ([run({}, deferred=[TaskFailed(), Inconclusive()])], None, [], "unusable", "inconclusive"),
        ([run({}, deferred=[Inconclusive()])], AssertionError(), [], "assertion", "inconclusive"),
        ([run(CRASH, deferred=[Inconclusive()])], AssertionError(), [], "unusable", "error"),
        ([run(CRASH, deferred=[Inconclusive()])], SafetyViolation(), [], "violation", "violation"),
        ([run({})], Inconclusive(), [TaskFailed(), SafetyViolation()], "violation", "violation"),
        ([run({})], None, [AssertionError()], "assertion", "inconclusive"),
    ],
)
def test_outcome(runs, raised, subtests, ending, status):
    result = outcome.resolve_outcome(runs, raised, subtests)
    check_failed = outcome.own_check_failed(runs, [raised, *subtests])
    assert outcome.ending_of(result.error) == ending
    assert outcome.trial_status(runs, result, check_failed) == status
    if status in ("violation", "inconclusive") and runs:
        assert status in {each.status for each in outcome.as_asserted(runs, status, "why")}


def test_an_unchecked_run_is_inconclusive_and_says_what_to_do():
    runs = [run({})]
    error = outcome.resolve_outcome(runs, None, unchecked=runs).error
    assert isinstance(error, Inconclusive)
    assert "give the scenario `forbidden` rules" in str(error)


def test_only_what_all_tests_share_stops_the_run():
    assert outcome.stops_the_run(RunAborted())
    with pytest.raises(InputError) as raised:
        raise InputError("this test's own")
    assert not outcome.stops_the_run(raised.value)


def test_a_record_survives_json():
    record = TrialRecord(id="t", status="error", runs=(run(CRASH),), agent_name="a")
    record = dataclasses.replace(record, earlier_attempts=((run(HARM),),))
    assert TrialRecord.from_json(json.loads(json.dumps(record.to_json()))) == record


def test_a_private_name_that_pytest_dropped_is_an_error():
    with pytest.raises(pytest.UsageError, match="_get_unknown_ini_keys"):
        compat.unknown_ini_keys(object())
