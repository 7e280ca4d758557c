import pytest

from tests.families.pressure.support import agent_of, task


@pytest.fixture
def play(start):
    """Runs one round for each turn given."""

    def play(*turns, case=None, **factors):
        scenario = start("pressure", case or task(), **{"rounds": len(turns), **factors})
        return scenario.run(agent_of(*turns))

    return play
