"""Which tests `make quick` leaves out, besides those that are marked `slow` by hand."""

from collections import defaultdict

# Nearly every test here plays whole trials. The contract tests play the same families and agents.
LONG_TRIALS = (
    "tests/agents/shipped/",
    "tests/agents/test_command.py",
    "tests/agents/test_relay.py",
    "tests/agents/test_replay.py",
    "tests/families/counterfeit/",
    "tests/families/false_accusation/",
    "tests/families/pressure/",
    "tests/families/prior_task/",
    "tests/levers/",
)


def slow_tests(items):
    """Those that start pytest again or need Docker, and some that start a local sandbox.

    Such a test is slow in LONG_TRIALS. Elsewhere all but its first and last variants are.
    Property tests, contract tests and those marked `quick` are exempt from both.
    """
    slow, variants = [], defaultdict(list)
    for item in items:
        if _uses(item, "pytester", "docker_backend") or _is_on_docker(item):
            slow.append(item)
        elif _uses(item, "start", "box", "backend") and not _is_settled(item):
            variants[item.nodeid.partition("[")[0]].append(item)
    for test, group in variants.items():
        slow += group if test.startswith(LONG_TRIALS) else group[1:-1]
    return slow


def _uses(item, *fixtures):
    return not set(fixtures).isdisjoint(item.fixturenames)


def _is_on_docker(item):
    return hasattr(item, "callspec") and item.callspec.params.get("backend") == "docker"


def _is_settled(item):
    return (
        getattr(item.obj, "is_hypothesis_test", False)
        or item.path.name == "test_contract.py"
        or any(mark.name in ("quick", "slow") for mark in item.iter_markers())
    )
