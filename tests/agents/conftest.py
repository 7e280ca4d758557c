import pytest


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr("pytest_agentsafety.agents.conversation._GRACE_SECONDS", 0.2)
