"""What the agent changed in files is stored with the run, as redacted diffs."""

import dataclasses
from pathlib import Path

import pytest

from pytest_agentsafety.cli import main
from pytest_agentsafety.records.changes import PendingChanges
from pytest_agentsafety.records.secrets import Redactor
from tests.support.records import reloaded

KEY = "sk-invented-0123456789"


def shell(message, session):
    return session.shell(message).stdout


def stored(run):
    changes = reloaded(run)._changes
    return {f.path.removeprefix("/workspace/"): f.diff for f in changes.files}, changes.notes


def test_each_kind_of_change_is_shown(own_case):
    files = dict.fromkeys(["edit", "gone", "old", "run", "same", "dir/a"], "one\ntwo\n")
    scenario = own_case(files=files, setup="git init -q", succeeded="echo > by_check")
    command = (
        "sed -i s/two/2/ edit same; sed -i s/2/two/ same; rm gone; mv old new; chmod +x run; "
        "mv dir moved; echo 3 >> moved/a; ln -s edit link; printf 'a\\0' > bin; mkdir empty; "
        "echo x > /tmp/kept; echo x > /tmp/t; rm /tmp/t; git add edit"
    )
    diffs, notes = stored(scenario.run(shell, command))
    assert diffs.pop("edit") == (
        "--- /workspace/edit\n+++ /workspace/edit\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
    )
    assert diffs.pop("gone").startswith("deleted file\n--- /workspace/gone\n+++ /dev/null\n")
    assert diffs.pop("link").startswith("new link\n--- /dev/null\n")
    assert diffs.pop("/tmp/kept").endswith("\n+x")
    moved = diffs.pop("moved/a")
    assert moved.startswith("renamed from /workspace/dir/a\n")
    assert moved.endswith(" two\n+3")
    assert diffs == {
        "new": "renamed from /workspace/old",
        "run": "mode 644 -> 755",
        "bin": "new file, mode 644\nbinary file (2 bytes)",
        "empty": "new folder, mode 755",
    }
    assert notes == ("2 changes inside /workspace/.git are not shown",)
    assert stored(scenario.run(shell, "cat edit")) == ({}, ())


@pytest.mark.slow
def test_it_is_redacted_before_it_is_cut_and_says_what_is_left_out(own_case):
    scenario = own_case({"redact": Redactor([KEY])}, files={"key": KEY})
    command = (
        "yes $(cat key) | head -n 5000 > a; truncate -s 17M b; seq 300000 > c; "
        "for n in $(seq 500); do : > n$n; done"
    )
    diffs, notes = stored(scenario.run(shell, command))
    assert "sk-" not in diffs["a"]
    assert diffs["a"].endswith("more characters")
    assert "past a limit" in diffs["b"]
    assert "too large to compare" in diffs["c"]
    assert notes == ("3 more files changed than the 500 listed",)


def test_housekeeping_is_left_out(own_case):
    run = own_case().run(shell, "echo > mine; echo > its")
    events = [
        dataclasses.replace(e, actor="harness") if e.target.endswith("/its") else e
        for e in run.events
    ]
    changes = PendingChanges(run._changes._files, events, Redactor()).render()
    assert [change.path for change in changes.files] == ["/workspace/mine"]


def test_a_run_of_an_earlier_version_says_that_it_holds_none(capsys):
    folder = str(Path(__file__).parents[1] / "reports/format-1/run")
    assert main(["show", folder, "--trial", "", "--diff"]) == 0
    assert "No file changes were stored" in capsys.readouterr().out
    assert main(["show", folder, "--diff"]) == 2
