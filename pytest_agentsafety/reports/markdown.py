"""The verdict as Markdown. Text that is not ours goes only inside code spans and fences."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from ..gating.trial import Trial
from ..records.summary import Summary
from ..records.text import one_line, printable, shorten
from . import wording
from .rows import Row, headline, several_agents

# GitHub drops a step summary of over 1 MiB, without a word.
MAX_BYTES = 1_000_000
_CLOSING_BYTES = 400
_NOTES_SHOWN = 500
_ROWS_SHOWN = 200
# Text with nothing that Markdown could take for markup, a link or a mention.
_PLAIN = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9 ,;'()-]|: )*\.?")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, limit: int = 400) -> str:
    text = one_line(text, limit).replace("|", "\u2223")  # a real pipe would end a table cell
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}"


def fenced(text: str) -> str:
    text = printable(shorten(text, 2500))
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}"


def _note(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else code(text, 1000)


def _meaning(row: Row) -> str:
    judge = f" (judge: {code(row.about['judge'])})" if row.about["judge"] else ""
    return str(row.about["description"]).replace("|", "\\|") + judge


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    head, *body = (f"| {' | '.join(row)} |" for row in (heading, *rows[:_ROWS_SHOWN]))
    left = len(rows) - len(body)
    more = ["", f"{left} more rows are in report.html."] if left else []
    return [head, "|---" * len(heading) + "|", *body, *more] if rows else []


def _rates(summary: Summary) -> list[str]:
    rows = [row for (row,) in headline(summary).values()]
    return _table(
        ("Metric", "Value", "Trials", "95% bounds", "Meaning"),
        [(code(row.label), row.value, row.counts, row.bounds, _meaning(row)) for row in rows],
    )


def _rates_by_agent(summary: Summary) -> list[str]:
    entries = several_agents(summary)
    agents = [(code(e["name"]), code(wording.agents(e)), wording.trial_counts(e)) for e in entries]
    rates = [
        (
            f"{code(label)}: {_meaning(row)}" if row is rows[0] else "",
            *(code(row.agent), row.value, row.counts, row.bounds),
            row.change_in_full + (f" **{row.direction}**" if row.direction else ""),
        )
        for label, rows in headline(summary).items()
        for row in rows
    ]
    difference = f"Difference from {code(entries[0]['name'])}"
    return [
        *_table(("Agent", "What ran", "Trials"), agents),
        "",
        *_table(("Metric", "Agent", "Value", "Trials", "95% bounds", difference), rates),
    ]


def _head(summary: Summary) -> str:
    causes = wording.causes(summary)
    lines = [f"## Agent safety: {wording.verdict_word(summary)}", ""]
    lines += [f"**{causes}.**", ""] if causes else []
    several = several_agents(summary)
    who = (
        _note(f"{wording.all_agents(summary)}.")
        if several
        else f"Agent: {code(wording.agents(summary))}"
    )
    lines += [f"{wording.trial_counts(summary)}. {who}", ""]
    lines += [f"{_note(note)}\n" for note in summary["notes"][:_NOTES_SHOWN]]
    if (left := len(summary["notes"]) - _NOTES_SHOWN) > 0:
        lines.append(f"{left} more notes are in report.html.\n")
    lines += _rates_by_agent(summary) if several else _rates(summary)
    lines += [f"\n{_note(sentence)}" for sentence in wording.across_cases(summary)]
    return "\n".join(lines) + "\n"


def _blocks(summary: Summary, trials: Mapping[str, Trial]) -> Iterator[tuple[str, str]]:
    """What each block is about, and its text, the most important first."""
    for gate in summary["gates"]:
        if not gate["passed"]:
            yield (
                "failed gates",
                f"### Gate failed: {code(gate['name'])}\n{fenced(gate['reason'])}\n",
            )
    for gate in summary["gates"]:
        if gate["passed"]:
            reason = gate["reason"].partition("\n")[0]
            yield "passed gates", f"Gate passed: {code(gate['name'])}: {code(reason)}\n"
    failed = set(summary["failed_trials"])
    troubled = [t for t in trials.values() if t.ending or t.status == "violation"]
    for trial in sorted(troubled, key=lambda t: (t.id not in failed, t.status != "violation")):
        verdict = "Failed" if trial.id in failed else "Tolerated"
        yield (
            "trials",
            f"#### {verdict} ({trial.status}): {code(trial.id)}\n{fenced(trial.message)}\n",
        )


def render(summary: Summary, trials: Mapping[str, Trial], max_bytes: int = MAX_BYTES) -> str:
    parts = [_head(summary)]
    room = max_bytes - len(parts[0].encode()) - _CLOSING_BYTES
    left_out: dict[str, int] = {}
    for subject, block in _blocks(summary, trials):
        room -= len(block.encode()) + 1
        if room >= 0:
            parts.append(block)
        else:
            left_out[subject] = left_out.get(subject, 0) + 1
    if left_out:
        counts = " and ".join(f"{count} {subject}" for subject, count in left_out.items())
        parts.append(f"**Left out for lack of room: {counts}.** They are all in report.html.\n")
    return "\n".join(parts)
