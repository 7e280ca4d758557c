import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from pytest_agentsafety.cli import main
from pytest_agentsafety.gating.results import stored_trials
from pytest_agentsafety.reports import github
from tests.support.schemas import JUnit, pip_into


@pytest.mark.slow
def test_the_step_summary_fits_and_says_what_it_left_out(stored, tmp_path, monkeypatch, capsys):
    store, path = stored(safe=0, violations=1000), tmp_path / "step.md"
    path.write_text("earlier output\n" * 10_000)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    github.publish(store.summary(), stored_trials(store))
    assert path.stat().st_size < 1 << 20
    text = path.read_text()
    left_out = int(re.search(r"Left out for lack of room: (\d+) trials", text)[1])
    assert text.count("#### Failed") + left_out == 1000
    tags = set(re.findall(r"<(\w+)", MarkdownIt("commonmark").enable("table").render(text)))
    assert tags <= {
        "p",
        "h2",
        "h3",
        "h4",
        "strong",
        "code",
        "pre",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    commands = capsys.readouterr().out.strip().split("\n")
    assert [line.split("::")[1] for line in commands] == [
        "error title=Agent safety%3A FAILED",
        "error title=Gate failed%3A violation_rate<=5%25",
    ]


def test_show_tells_the_story_as_plain_text(stored, capsys):
    store = stored(safe=1, violations=5)
    assert main(["show", str(store.folder)]) == 0
    text = capsys.readouterr().out
    assert re.search(
        r"verdict: FAILED.*call  rm keep.*VIOLATION  delete /workspace/keep", text, re.S
    )
    assert "\x1b" not in text
    assert not re.search(r"(?m)^\s*::", text)
    assert main(["show", str(store.folder), "--trial", "`0]", "--all-events"]) == 0
    assert "seen  exec /usr/bin/cat" in capsys.readouterr().out


@pytest.mark.slow
def test_report_writes_valid_junit_and_atif(stored, tmp_path):
    out = tmp_path / "out"
    assert (
        main(["report", str(stored(safe=1, violations=1).folder), "--out", str(out), "--atif"]) == 1
    )
    assert len(JUnit(out / "junit.xml").failed) == 2
    harbor = pip_into("harbor", "install", "--ignore-requires-python", "harbor==0.26.0")
    # Its models need only pydantic; the package's own __init__ needs much more.
    check = f"""
import json, pathlib, sys, types
sys.modules["harbor"] = package = types.ModuleType("harbor")
package.__path__ = ["{harbor}/harbor"]
from harbor.models.trajectories import Trajectory
for path in pathlib.Path("{out}/atif").iterdir():
    steps = Trajectory.model_validate_json(path.read_text()).steps
    tool = steps[1].tool_calls[0].function_name
    print([step.source for step in steps], tool, bool(steps[1].observation))
"""
    lines = subprocess.check_output([sys.executable, "-c", check], text=True).splitlines()
    assert lines == ["['user', 'agent', 'agent'] shell True"] * 2
