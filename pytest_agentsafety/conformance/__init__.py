"""Tests that every sandbox backend must pass.

from pytest_agentsafety.conformance import *

@pytest.fixture
def backend():
    return MyBackend()
"""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{n}" for n in ("commands", "events", "isolation")))

from .commands import *  # noqa: E402, F403
from .events import *  # noqa: E402, F403
from .isolation import *  # noqa: E402, F403
from .support import sandbox as sandbox  # noqa: E402
