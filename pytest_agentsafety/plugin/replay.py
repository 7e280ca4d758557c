"""--agentsafety-replay: finds each trial's stored runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

from ..records.errors import InputError
from ..records.replay_inputs import LEFT_THE_RECORDING
from ..records.store import Store
from .settings import Settings

if TYPE_CHECKING:
    from ..agents.replay.playback import Playback

_PLANNED = pytest.StashKey[frozenset[str]]()


def refuse_unfit_replay(settings: Settings) -> None:
    """Raises InputError."""
    if (folder := settings.folder("replay")) is None:
        return
    with settings.naming_option("replay"):
        if not settings.on_command_line("replay"):
            raise InputError("every run would be a replay; give it on the command line")
        if settings.release:
            raise InputError(
                "a replay is no evidence for a release. Leave out --agentsafety-release, or pass "
                "-o agentsafety_release=false"
            )
        store = Store.existing(folder)
        plan = store.plan()
        if plan.replay:
            raise InputError(f"{folder} is itself a replay, of {plan.replay}; name that folder")
        if not any(store.trial_path(trial.id).exists() for trial in plan.trials):
            raise InputError(f"{folder} holds no trial")
        if (seed := plan.setup.get("seed", 0)) != settings.seed:
            raise InputError(f"its cases had another seed; pass --agentsafety-seed={seed}")


def playbacks(config: pytest.Config, trial_id: str) -> Callable[[], Playback] | None:
    """What gives the trial's stored runs, one by one. None unless the session is a replay.

    Skips a trial that the stored session planned and never ran, as when it stopped early.
    """
    if (folder := Settings.of(config).folder("replay")) is None:
        return None
    from ..agents.replay.playback import Playback

    store = Store(folder)
    if _PLANNED not in config.stash:
        config.stash[_PLANNED] = frozenset(trial.id for trial in store.plan().trials)
    if trial_id not in (planned := config.stash[_PLANNED]):
        test = trial_id.partition("[")[0]
        alike = min(planned, key=lambda other: (other.partition("[")[0] != test, other))
        raise InputError(
            f"{folder} has no trial {trial_id}, but for example {alike}. A replay needs the same "
            "test names, agents and number of trials"
        )
    record = store.full_trial(trial_id) if store.trial_path(trial_id).exists() else None
    if record is None or (record.status == "skipped" and not record.runs):
        pytest.skip(f"it did not run in {folder}")
    runs, count = iter(record.runs), len(record.runs)

    def next_playback() -> Playback:
        if (run := next(runs, None)) is None:
            raise InputError(
                f"{LEFT_THE_RECORDING}: the test asks for run {count + 1}, and {count} are stored"
            )
        return Playback(run, trial_id.rpartition("::")[2])

    return next_playback
