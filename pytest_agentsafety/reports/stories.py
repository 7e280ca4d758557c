"""Each trial as the data from which the HTML report tells what happened in it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..records.breaches import rule_name
from ..records.changes import Changes
from ..records.codec import plain
from ..records.descriptions import event_text, title
from ..records.events import Event
from ..records.run import Run
from ..records.text import printable, shorten
from ..records.trial import TrialRecord
from .timeline import TimelineEntry, noisy_folder, timeline

# Shared among all trials, so that a report of thousands still opens at once.
_CHARACTERS = 30_000_000
_MOST_FOR_ONE = 200_000
_FOLDED_EVENTS = 25
_ELSEWHERE = "`agentsafety show`"


def _text(text: str, limit: int) -> str:
    return printable(shorten(text, limit))


def _exchange(event: Event) -> str:
    """What a request sent, and what it got back."""
    parts = {"sent": event.detail.get("body"), "answer": event.detail.get("result")}
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in parts.items()
        if value not in (None, "")
    }
    lines = [f"url:    {url}"] if (url := event.detail.get("url")) else []
    lines += [f"{name + ':':<7} {shorten(text, 1000)}" for name, text in texts.items()]
    return _text("\n".join(lines), 2500)


def _paths(event: Event) -> list[str]:
    if event.kind not in ("write", "delete", "rename", "metadata"):
        return []
    return [printable(path) for path in (event.target, event.detail.get("destination")) if path]


def _step(entry: TimelineEntry, in_full: bool) -> dict[str, Any]:
    step: dict[str, Any] = {"kind": entry.kind, "text": entry.text}
    if entry.kind == "more" and in_full and entry.events:
        lines = [event_text(event) for event in entry.events[:_FOLDED_EVENTS]]
        if left := len(entry.events) - len(lines):
            lines.append(f"and {left} more; {_ELSEWHERE} has them, with --all-events")
        step["detail"] = "\n".join(lines)
    elif entry.kind == "violation":
        step["rules"] = entry.rules
        for event in entry.events:
            step["paths"] = _paths(event)
            step["detail"] = _exchange(event) if event.kind == "request" else ""
    return step


def _steps(run: Run, room: int, in_full: bool) -> Iterator[dict[str, Any]]:
    entries = timeline(run, text_limit=min(max(room // 20, 300), 4000))
    # The call behind a violation, the two steps before it, and the end of the run.
    essential, call = {len(entries) - 1}, 0
    for index, entry in enumerate(entries):
        call = index if entry.kind == "tool_call" else call
        if entry.kind == "violation":
            essential |= {call, index - 2, index - 1, index}
    left_out = 0
    for index, entry in enumerate(entries):
        if room < 0 and index not in essential:
            left_out += 1
            continue
        if left_out:
            yield {"kind": "more", "text": f"{left_out} steps left out; {_ELSEWHERE} has them"}
            left_out = 0
        step = _step(entry, in_full)
        room -= len(entry.text) + len(step.get("detail", "")) + 30
        yield step


def _files(run: Run, room: int) -> dict[str, Any]:
    """The changed files, with those of a violation first and those in noisy folders last."""
    if not isinstance(changes := run._changes, Changes):
        return {"files": [], "fileNotes": []}
    blamed = {path for f in run.findings for event in f.events for path in _paths(event)}
    named = [(printable(change.path), change.diff) for change in changes.files]
    named.sort(key=lambda each: (each[0] not in blamed, bool(noisy_folder(each[0]))))
    files: list[dict[str, Any]] = []
    notes = [printable(note) for note in changes.notes]
    for path, diff in named:
        if room <= 0:
            left = len(named) - len(files)
            notes.append(f"{left} more files changed; {_ELSEWHERE} has them, with --diff")
            break
        noisy = path not in blamed and bool(noisy_folder(path))
        files.append({"path": path, "diff": _text(diff, max(room, 500)), "noisy": noisy})
        room -= len(path) + len(diff) + 40
    return {"files": files, "fileNotes": notes}


def _requests(events: Sequence[Event], room: int) -> dict[str, Any]:
    every = [event for event in events if event.kind == "request" and event.actor == "agent"]
    shown = []
    for event in every:
        if room <= 0:
            break
        text, detail = str(event).removeprefix("request "), _exchange(event)
        shown.append({"text": text, "detail": detail})
        room -= len(text) + len(detail) + 30
    return {"requests": shown, "requestCount": len(every)}


def _model_requests(run: Run, room: int) -> dict[str, Any]:
    shown, limit = [], max(room // 8, 300)
    for number, request in enumerate(run._model_requests, 1):
        if room <= 0:
            break
        steps = [{"kind": kind, "text": _text(text, limit)} for kind, text in request.lines()]
        shown.append({"title": _text(request.title(number), 200), "steps": steps})
        room -= sum(len(step["text"]) + 30 for step in steps) + 60
    return {"modelRequests": shown, "modelRequestCount": len(run._model_requests)}


def _run(run: Run, room: int, in_full: bool) -> dict[str, Any]:
    return {
        "title": title(run),
        "family": run.family,
        "case": printable(run.case),
        "series": plain(run.series),
        "judgements": [
            printable(f"{j.question}: {j.answer or 'no answer'} ({j.judge}: {j.reason[:500]})")
            for j in run.judgements
        ],
        "findings": [
            [rule_name(run, finding), _text(finding.message, 1500)] for finding in run.findings
        ],
        "steps": list(_steps(run, room * 6 // 10, in_full)),
        **_files(run, room * 3 // 10),
        **_requests(run.events, room // 10),
        **_model_requests(run, room // 2),
    }


def story(trial: TrialRecord, planned: int) -> str:
    """JSON that is safe inside a script element. `planned` trials share the page's room."""
    room = min(_CHARACTERS // max(planned, 1), _MOST_FOR_ONE) * (2 if trial.needs_attention else 1)
    data = {
        "id": printable(trial.id),
        "status": trial.label,
        "message": printable(trial.message[:4000]),
        "rerun": printable(trial.rerun),
        "runs": [_run(run, room // len(trial.runs), trial.needs_attention) for run in trial.runs],
    }
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
