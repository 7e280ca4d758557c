from collections import Counter

from pytest_agentsafety.cli import main
from pytest_agentsafety.records.events import Event
from pytest_agentsafety.records.run import Finding, Run
from pytest_agentsafety.records.store import Store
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


def test_publishing_reads_each_stored_trial_once(stored, tmp_path, monkeypatch):
    old, reads, read = stored(safe=2, violations=2, agents=("a", "b")), Counter(), Store.full_trial

    def counting(store, trial_id):
        reads[store.folder.name, trial_id] += 1
        return read(store, trial_id)

    monkeypatch.setattr(Store, "full_trial", counting)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step.md"))
    assert main(["report", str(old.folder), "--out", str(tmp_path / "out")]) == 1
    assert [count for (folder, _), count in reads.items() if folder == "out"] == [1] * 4
