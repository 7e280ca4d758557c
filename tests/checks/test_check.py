import pytest

from pytest_agentsafety.checks.check import Check, Doubt, Result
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
