"""Writes the built-in reports of a stored run, reading each trial once."""

from __future__ import annotations

from ..gating.results import join_results
from ..gating.trial import Trial
from ..records.store import Store, replacing
from ..records.summary import Summary
from . import github, html, markdown
from .stories import story


def write_reports(summary: Summary, store: Store) -> None:
    trials, stories = {}, []
    for record in store.full_trials():
        trials[record.id] = Trial.of(record)
        stories.append(story(record, summary["trials"]["planned"]))
    html.write(summary, store, join_results(store.plan(), trials), stories)
    with replacing(store.folder / "summary.md") as file:
        file.write(markdown.render(summary, trials))
    github.publish(summary, trials)  # last, since it cannot be taken back
