from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.validation import Prover


def failing_checks(family, case):
    """Lazily, so that a test starts no sandbox after the check that it looks for."""
    checks = family.validate(case, Prover(family, case, Context(backend=LocalBackend())))
    return (check for check in checks if not check.passed)
