from pytest_agentsafety.conformance import *  # noqa: F403
