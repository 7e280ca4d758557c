"""Rules on events that a test makes up."""

from pytest_agentsafety.checks.rules.observed import Observed
from pytest_agentsafety.checks.rules.rule import check_rules


def judged(rule, *events, **seen):
    return check_rules([rule], Observed(events=events, **seen))
