"""Writes the reports of a stored run: ours, and those of `pytest_agentsafety_report`."""

from __future__ import annotations

from collections.abc import Callable

from ..gating.results import join_results
from ..gating.trial import Trial
from ..records.plan import Plan
from ..records.store import Store, replacing
from ..records.summary import Summary
from ..records.trial import TrialRecord
from . import github, html, markdown
from .stories import story


class Reports:
    """Keeps what reports need of each record, so that none is read twice or held whole."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan = store, plan
        self.trials: dict[str, Trial] = {}
        self._stories: dict[str, str] = {}

    @classmethod
    def of(cls, store: Store) -> Reports:
        reports = cls(store, store.plan())
        for record in store.full_trials():
            reports.add(record)
        return reports

    def add(self, record: TrialRecord) -> Trial:
        self._stories[record.id] = story(record, len(self.plan.trials))
        trial = self.trials[record.id] = Trial.of(record)
        return trial

    def write(self, summary: Summary, hook: Callable[..., object]) -> None:
        trials = dict(sorted(self.trials.items()))
        self.store.write_summary(summary)
        stories = [self._stories[trial_id] for trial_id in trials]
        html.write(summary, self.store, join_results(self.plan, trials), stories)
        with replacing(self.store.folder / "summary.md") as file:
            file.write(markdown.render(summary, trials))
        hook(summary=summary, directory=self.store.folder)
        github.publish(summary, trials)  # last, since it cannot be taken back
