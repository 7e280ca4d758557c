"""What the plugin's parts share: this process's sessions, and what passes between processes."""

import pytest

active_configs: list[pytest.Config] = []
_LEFT_OUT = pytest.StashKey[set[str]]()
# The first conftest.py files are imported before any session is configured.
_left_out_early: set[str] = set()

# A test is a trial when it uses this fixture, directly or through another.
TRIAL_FIXTURE = "agentsafety_scenario"
# Report attributes, each an ASCII string: xdist can lose a failure over any other kind.
PLAN_ATTRIBUTE = "agentsafety_plan"
TRIAL_ATTRIBUTE = "agentsafety_trial"
# In place of a record, says that the trial's earlier result stands.
KEPT_ATTRIBUTE = "agentsafety_kept"
# Says that every later trial would fail in the same way.
STOP_ATTRIBUTE = "agentsafety_stop"
TOLERATED_ATTRIBUTE = "agentsafety_tolerated"
# The key under which xdist's workers get the state of a resumed run.
RESUME_INPUT = "agentsafety_resume"


def activate(config: pytest.Config) -> None:
    active_configs.append(config)
    config.add_cleanup(lambda: active_configs.remove(config))
    config.stash[_LEFT_OUT] = set(_left_out_early)
    _left_out_early.clear()


def left_out() -> set[str]:
    """The cases that `runnable=True` has left out of the current session. Add to it."""
    return active_configs[-1].stash[_LEFT_OUT] if active_configs else _left_out_early
