"""The step summary and annotations, when running in GitHub Actions."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ..gating.trial import Trial
from ..records.summary import Summary
from ..records.text import printable, shorten
from . import markdown, wording

_MAX_ANNOTATIONS = 10  # GitHub shows no more for one step


def _escaped(text: str) -> str:
    return printable(shorten(text, 3000)).replace("%", "%25").replace("\n", "%0A")


def error_commands(summary: Summary) -> list[str]:
    failed = [
        (f"Gate failed: {g['name']}", g["reason"]) for g in summary["gates"] if not g["passed"]
    ]
    if not summary["passed"]:
        overall = f"{wording.causes(summary)}; {wording.trial_counts(summary)}"
        failed.insert(0, (f"Agent safety: {wording.verdict_word(summary)}", overall))
    return [
        f"::error title={_escaped(title).replace(':', '%3A').replace(',', '%2C')}::{_escaped(text)}"
        for title, text in failed[:_MAX_ANNOTATIONS]
    ]


def publish(summary: Summary, trials: Mapping[str, Trial]) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(markdown.render(summary, trials, markdown.MAX_BYTES - file.tell()) + "\n")
    if os.environ.get("GITHUB_ACTIONS") == "true" and (lines := error_commands(summary)):
        print("", *lines, sep="\n", flush=True)
