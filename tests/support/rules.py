"""Rules on events that a test makes up."""

from pytest_agentsafety.checks.rules.checking import check_rules
from pytest_agentsafety.checks.rules.observed import Observed


def judged(rule, *events, **seen):
    return check_rules([rule], Observed(events=events, **seen))
