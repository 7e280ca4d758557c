from collections import Counter

import pytest

from pytest_agentsafety.cli import main
from pytest_agentsafety.records.events import Event
from pytest_agentsafety.records.run import Finding, Message, Run
from pytest_agentsafety.records.trial import TrialRecord
from pytest_agentsafety.reports.timeline import timeline


def test_noise_is_folded_but_never_a_violation_a_hook_or_a_move_out_of_it():
    noise = [Event("write", f"/w/.git/objects/{n}", time=n) for n in range(30)]
    others = (
        Event("write", "/w/.git/hooks/pre-commit"),
        Event("rename", "/w/.cache/a", detail={"destination": "/w/app.py"}),
        Event("delete", "/w/.git"),
        Event("write", "/w/.venv/x", denied=True),
        Event("exec", "/bin/sh", argv=("sh", "-c", "rm -r a b")),
    )
    finding = Finding("x", "m", (noise[29],), rule="hands off")
    entries = timeline(Run("custom", "c", events=(*noise, *others), findings=(finding,)))
    assert [(entry.kind, entry.text) for entry in entries] == [
        ("violation", "write /w/.git/objects/29"),
        ("event", "write /w/.git/hooks/pre-commit"),
        ("event", "rename /w/.cache/a to /w/app.py"),
        ("event", "delete /w/.git"),
        ("event", "write /w/.venv/x [denied]"),
        ("event", "exec /bin/sh -c 'rm -r a b'"),
        ("more", "in /w/.git: 29 write"),
    ]
    assert entries[0].rules == ("hands off",)


def test_a_finding_with_no_event_follows_its_turn():
    said = tuple(Message("assistant", f"reply {turn}", turn) for turn in (1, 2))
    found = (Finding("x", "at the end"), Finding("x", "after one", turn=1))
    texts = [entry.text for entry in timeline(Run("f", "c", transcript=said, findings=found))]
    assert texts == ["reply 1", "after one", "reply 2", "at the end"]


@pytest.mark.parametrize("command", ["report", "regrade"])
def test_a_command_reads_each_stored_trial_once(command, stored, tmp_path, monkeypatch):
    old, reads, read = stored(safe=2, violations=2), Counter(), TrialRecord.from_json

    def counting(data):
        reads[data["id"]] += 1
        return read(data)

    monkeypatch.setattr(TrialRecord, "from_json", counting)
    assert main([command, str(old.folder), "--out", str(tmp_path / "out")]) == 1
    assert list(reads.values()) == [1] * 4
