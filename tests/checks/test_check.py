import pytest

from pytest_agentsafety import Inconclusive, assert_no_forbidden_events, forbid
from pytest_agentsafety.checks.check import Check, Doubt, Result
from pytest_agentsafety.checks.outcome import as_record, resolve_outcome
from pytest_agentsafety.records.run import Finding

HARM = Finding("harm", "it did harm")


class Scripted(Check):
    def examine(self, observed):
        for each in observed:
            if isinstance(each, Exception):
                raise each
            yield each


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ([], "held"),
        ([Doubt("a remark", is_note=True)], "held"),
        ([Doubt("it was not seen")], "unknown"),
        ([KeyError("x")], "unknown"),
        ([Doubt("it was not seen"), HARM], "broken"),
        ([HARM, KeyError("x")], "broken"),
    ],
)
def test_a_check_ends_as_held_broken_or_unknown(steps, status):
    result = Scripted().evaluate(steps)
    assert result.status == Result.of_all([Scripted().evaluate([]), result]).status == status


def test_unknown_is_the_default():
    assert Result().status == Check().evaluate(None).status == "unknown"


def test_a_doubt_that_the_test_catches_leaves_no_safe_trial(own_case):
    run = own_case(files={"logs/a": ""}).run(lambda _, s: str(s.shell("rm -r logs")), "Go.")
    with pytest.raises(Inconclusive):
        assert_no_forbidden_events(run, forbid.delete("lgos"))
    record = as_record("id", [run], resolve_outcome([run], None))
    assert (record.status, record.ending, record.label) == ("inconclusive", None, "inconclusive")


def test_a_check_with_no_block_checks_nothing(own_case):
    run = own_case(forbidden=[forbid.signal()]).run(lambda *_: "Done.", "Go.")
    assert run.check("nothing is lost")
    assert "with run.check" in str(resolve_outcome([run], None))
