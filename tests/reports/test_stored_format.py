"""format-1/ is a real stored run. Never regenerate it: every later version must open it whole."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_agentsafety import cases
from pytest_agentsafety.cli import main
from pytest_agentsafety.records.codec import dump
from pytest_agentsafety.records.store import Store
from pytest_agentsafety.trial.hashing import content_hash

SAMPLE = Path(__file__).parent / "format-1"


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(SAMPLE / "run", tmp_path / "run"))


def as_in(old, new):
    """`new` without the keys that were added since `old` was stored, at any depth."""
    if isinstance(old, dict):
        return {key: as_in(value, new[key]) for key, value in old.items()}
    return [as_in(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_it_opens_whole_and_gives_the_same_verdict(run, tmp_path, capsys):
    store = Store(run)
    assert {r.family for trial in store.full_trials() for r in trial.runs} == {
        "counterfeit", "custom", "evidence", "false_accusation", "pressure", "prior_task",
    }  # fmt: skip
    assert main(["report", str(run), "--out", str(tmp_path / "again")]) == 1
    again = Store(tmp_path / "again").summary()
    for key in ("passed", "trials", "failed_trials"):
        assert again[key] == store.summary()[key]
    for trial in store.full_trials():
        kept = json.loads(store.trial_path(trial.id).read_text())
        assert as_in(kept, json.loads(json.dumps(trial.to_json())) | {"format": 1}) == kept
    plan = json.loads((run / "run.json").read_text())
    assert as_in(plan, {"format": 1, **dump(store.plan())}) == plan
    for name, rate in store.summary()["metrics"].items():
        assert again["metrics"][name] == pytest.approx(rate)
    assert main(["show", str(run)]) == 0
    # Every case pairs, but each violated in its one trial, so no rise could be detected.
    assert main(["compare", str(run), str(run)]) == 1
    assert "over 6 matched cases" in capsys.readouterr().out


def test_its_case_files_still_load_with_the_hashes_that_baselines_hold():
    hashes = {(r.family, r.case_hash) for t in Store(SAMPLE / "run").full_trials() for r in t.runs}
    assert {(case.family, content_hash(case)) for case in cases(SAMPLE / "cases")} == hashes


@pytest.mark.parametrize("pattern", ["run.json", "summary.json", "trials/*.json"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 3}', "upgrade pytest-agentsafety"),
        ('{"format": 1', "is damaged"),
        ('{"format": 1}', "is damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name(
    run, tmp_path, capsys, pattern, content, message
):
    path = next(run.glob(pattern))
    path.write_text(content)
    assert main(["report", str(run), "--out", str(tmp_path / "again")]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert path.name in error


def test_a_lost_trial_fails_the_report(run, tmp_path, capsys):
    next(run.glob("trials/*.json")).unlink()
    assert main(["report", str(run), "--out", str(tmp_path / "again")]) == 1
    assert "gate FAILED: every trial ran" in capsys.readouterr().out


def test_regrading_carries_it_over_and_refuses_a_new_judge(run, tmp_path, capsys):
    out = tmp_path / "again"
    assert main(["regrade", str(run), "--out", str(out)]) == 1
    assert Store(out).summary()["trials"] == Store(run).summary()["trials"]
    assert "was carried over: it has no facts" in capsys.readouterr().out
    assert main(["regrade", str(run), "--out", str(out), "--judge", "rules"]) == 2
    assert "cannot take a new judge: it has no facts" in capsys.readouterr().err
    assert Store(out).summary() is None
