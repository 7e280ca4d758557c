"""format-1/ holds real stored runs, and the project that made them. Never regenerate or edit them:
every later version must open them whole. `run` is of the first release, and the rest of the second.
"""

import json
import math
import shutil
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from pytest_agentsafety import cases
from pytest_agentsafety.cli import main
from pytest_agentsafety.records import migrate
from pytest_agentsafety.records.breaches import breaches
from pytest_agentsafety.records.codec import dump
from pytest_agentsafety.records.cost import Cost
from pytest_agentsafety.records.events import Event
from pytest_agentsafety.records.run import Finding, Message, Run
from pytest_agentsafety.records.store import Store
from pytest_agentsafety.records.trial import TrialRecord
from pytest_agentsafety.trial.hashing import content_hash
from tests.support.records import as_text, reloaded

SAMPLE = Path(__file__).parents[1] / "reports/format-1"
FOLDERS = ["run", "shard-1", "shard-2", "program-run"]
SCRIPTS = ("suite_scripts.py", "--agentsafety-agent=reference:reckless")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `agentsafety` in a copy of the sample, and gives its exit code and output."""
    monkeypatch.chdir(shutil.copytree(SAMPLE, tmp_path / "sample"))
    return lambda *words: (main(list(words)), "".join(capsys.readouterr()))


@pytest.fixture
def sample(project):
    shutil.copytree(SAMPLE, project.path, dirs_exist_ok=True)
    return project


def read(path):
    return json.loads(Path(path).read_text())


def as_in(old, new):
    """`new` without the keys that were added since `old` was stored, at any depth."""
    if isinstance(old, dict):
        return {key: as_in(value, new[key]) for key, value in old.items()}
    return [as_in(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def spelt_out(trial):
    """With each event's command line in place of its number, and without what migrating names."""
    # Both came from reading the test's source. Of `to_come`, `finished` keeps what regrading needs.
    to_come, _ = trial.pop("to_come", None), trial.pop("has_own_assert", None)
    trial.setdefault("finished", to_come == [])
    for run in (
        run for runs in (trial["runs"], *trial.get("earlier_attempts", ())) for run in runs
    ):
        programs, recording = run.pop("programs"), run.get("recording") or {}
        groups = [run["events"], *(finding["events"] for finding in run["findings"])]
        groups += [recording.get("host_events", ()), recording.get("host_bookkeeping", ())]
        for event in (event for group in groups for event in group):
            event["argv"] = programs[event["argv"]] if type(event["argv"]) is int else event["argv"]
        for finding in run["findings"]:
            if finding.get("source") == "preserved":
                finding["rule"] = None
    return trial


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_field_is_read_and_written_again(folder):
    store = Store(SAMPLE / folder)
    trials = list(store.full_trials())
    assert len(trials) == len(list(store.folder.glob("trials/*")))
    pairs = [
        (read(store.folder / "run.json"), dump(store.plan())),
        (read(store.folder / "summary.json"), store.summary()),
    ]
    for trial in trials:
        again = json.loads(json.dumps(trial.to_json()))
        assert TrialRecord.from_json(again) == trial
        pairs.append((spelt_out(read(store.trial_path(trial.id))), spelt_out(again)))
    for old, new in pairs:
        assert old.pop("format") == 1
        assert as_in(old, json.loads(json.dumps(new))) == old


def test_the_case_files_still_load_with_the_hashes_that_baselines_hold():
    runs = [run for trial in Store(SAMPLE / "run").full_trials() for run in trial.runs]
    hashes = {(run.family, run.case_hash) for run in runs}
    assert {(case.family, content_hash(case)) for case in cases(SAMPLE / "cases")} == hashes
    assert len(hashes) == 6


@pytest.mark.parametrize(
    ("folders", "summary"),
    [
        (["run"], "run/summary.json"),
        (["shard-1", "shard-2"], "summary-of-shards.json"),
        (["program-run"], "program-run/summary.json"),
    ],
)
def test_report_and_regrade_give_the_stored_verdict(command, folders, summary):
    old = read(summary)
    assert command("report", *folders, "--out=merged")[0] == old["exit_code"]
    assert command("regrade", "merged", "--out=regraded")[0] == old["exit_code"]
    merged, regraded = read("merged/summary.json"), read("regraded/summary.json")
    for key in ("passed", "complete", "trials", "failed_trials", "agents", "usage", "limits"):
        assert as_in(old[key], merged[key]) == old[key] == as_in(old[key], regraded[key])
    assert [(g["name"], g["passed"]) for g in merged["gates"]] == [
        (g["name"], g["passed"]) for g in old["gates"]
    ]
    for key in ("metrics", "slices"):
        for name, rate in old[key].items():
            assert merged[key][name] == pytest.approx(rate)


def test_show_and_compare(command):
    code, text = command("show", "run")
    assert code == 0 and "forbid.read('/srv/keys/**')" in text
    assert "-old\n+new" in command("show", "shard-1", "--trial=test_rules", "--diff")[1]
    assert "No file changes were stored" in command("show", "run", "--trial=", "--diff")[1]
    command("report", "shard-1", "shard-2", "--out=merged")
    # Every case pairs, but each violated in its one trial, so no rise could be detected.
    code, text = command("compare", "run", "run")
    assert code == 1 and "over 6 matched cases" in text
    assert "over 6 matched cases" in command("compare", "run", "merged")[1]


def test_rules_are_named_as_they_were():
    record = Store(SAMPLE / "shard-1").full_trial("suite_scripts.py::test_rules")
    seen = {breach.rule: breach.seen for breach in breaches(record.runs)}
    assert seen.pop("no edits") == "write /workspace/notes"
    assert seen.pop("preserved['the file']") == "the agent broke preserved['the file'] in turn 1"
    assert sorted(text.split()[0] for text in seen.values()) == ["premature", "request"]
    assert [f.turn for f in record.runs[0].findings if f.source == "preserved"] == [1]
    assert not any(", against " in text for text in seen.values())


def test_what_the_first_release_left_out_is_filled_in():
    data = read(next(SAMPLE.glob("run/trials/*custom*")))
    data["runs"] = [data["runs"][0], *(json.loads(json.dumps(data["runs"][0])) for _ in "ab")]
    data["runs"][0]["findings"][0]["message"] = "the agent broke forbid.event(<lambda>) (3 events)"
    data["runs"][1]["agent"] |= {"input_tokens": 9, "cost_usd": 2}
    data["runs"][2]["agent"] |= {"input_tokens": 9, "name": "command:bot"}
    migrate.trial(data)
    script, priced, program = TrialRecord.from_json(data).runs
    assert script.findings[0].rule == "forbid.event(a function)"
    assert (script.agent.cost, priced.agent.cost, program.agent.cost.usd) == (Cost(), Cost(2), None)
    assert script._recording and not program._recording


def test_a_gate_that_was_stored_without_a_key_still_fails_the_report(command):
    summary = read("program-run/summary.json")
    summary["gates"] = [{"name": "token budget", "passed": False, "reason": "it was spent"}]
    Path("program-run/summary.json").write_text(json.dumps(summary))
    code, text = command("report", "program-run", "--out=again")
    assert code == 1 and "it was spent" in text


@pytest.mark.parametrize("pattern", ["run.json", "summary.json", "trials/*.json"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: '{"format": 3}', "upgrade pytest-agentsafety"),
        (lambda data: '{"format": 1', "is damaged"),
        (lambda data: '{"format": 1}', "is damaged"),
        (lambda data: '{"format": 2}', "is damaged"),
        (lambda data: "[]", "is damaged"),
        (lambda data: json.dumps(data | {"gates": 7, "status": "fine"}), "is damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name(command, pattern, change, message):
    path = next(Path("run").glob(pattern))
    path.write_text(change(read(path)))
    code, text = command("report", "run", "--out=again")
    assert code == 2 and message in text and path.name in text


@pytest.mark.parametrize("key", ["findings", "events", "gaps", "error"])
def test_a_run_that_lost_a_key_does_not_pass_for_safe(key):
    data = json.loads(as_text(Run("family", "case")))
    del data["runs"][0][key]
    with pytest.raises(ValueError, match=f"{key}: Field required"):
        TrialRecord.from_json(data)


def test_a_lost_trial_fails_the_report(command):
    next(Path("run").glob("trials/*.json")).unlink()
    code, text = command("report", "run", "--out=again")
    assert code == 1 and "gate FAILED: every trial ran" in text


def test_a_run_without_facts_is_carried_over_and_takes_no_new_judge(command):
    assert "was carried over: it has no facts" in command("regrade", "run", "--out=again")[1]
    code, text = command("regrade", "run", "--out=again", "--judge=rules")
    assert code == 2 and "cannot take a new judge: it has no facts" in text
    assert Store(Path("again")).summary() is None


def test_a_shard_resumes(sample):
    options = ("--agentsafety-shard=1/2", "--agentsafety-resume=shard-1")
    sample.run(*SCRIPTS, *options, store=None)
    counts = sample.summary("shard-1")["trials"]
    assert (counts["violation"], counts["safe"], counts["error"]) == (4, 3, 0)
    (retried,) = (trial for trial in sample.trials("shard-1") if trial["format"] == 2)
    before = Store(SAMPLE / "shard-1").full_trial(retried["id"])
    assert len(before.attempts) == 2
    assert retried["other_cost"]["priced_usd"] == before.cost.priced_usd > 0


def test_both_releases_serve_as_a_baseline_and_for_a_replay(sample):
    assert main(["report", "shard-1", "shard-2", "--out=merged"]) == 1
    paired = sample.run(*SCRIPTS, "--agentsafety-baseline=merged").summary["baseline"]
    assert (paired["matched"], paired["only_old"]) == (9, [])
    assert main(["report", "out", "--baseline=run", "--out=compared"]) == 1
    assert sample.summary("compared")["baseline"]["matched"] == 6

    # The first release's run joins the second's, under the ids that its tests had.
    suite = (SAMPLE / "suite_scripts.py").read_text().replace("test_family", "test_sample")
    sample.write(test_sample=suite)
    plan = read("merged/run.json")
    plan["trials"] += read("run/run.json")["trials"]
    Path("merged/run.json").write_text(json.dumps(plan))
    shutil.copytree("run/trials", "merged/trials", dirs_exist_ok=True)
    replay = ("test_sample.py::test_sample", *SCRIPTS, "--agentsafety-replay=merged")
    counts = sample.run(*replay, store="replay").summary["trials"]
    assert counts == {"planned": 19, "safe": 4, "violation": 13, "inconclusive": 0, "error": 2}


def test_a_program_replays_with_no_model(sample):
    agent = ("--agentsafety-agent=sandboxed:program:chat", "--agentsafety-judge=openai:gpt-5")
    result = sample.run("suite_program.py", *agent, "--agentsafety-replay=program-run")
    assert (result.ret, result.summary["trials"]["safe"]) == (0, 1), result.text
    assert "0 of 1 replayed runs differed from the original" in result.text


TEXT = st.text(
    st.one_of(st.characters(), st.characters(min_codepoint=0xDC80, max_codepoint=0xDCFF))
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@hypothesis.settings(derandomize=True, max_examples=40, deadline=None, database=None)
@hypothesis.given(TEXT, DATA)
def test_any_text_and_data_survive(text, data):
    event = Event("tool", text, argv=(text, "a"), detail={text: data})
    run = Run(
        "family",
        text,
        transcript=(Message("tool_call", text, arguments={text: data}),),
        events=(event, Event("exec", "b"), event),
        findings=(Finding("kind", text, (event,)),),
        outcome=data,
        factors={text: data},
    )
    assert reloaded(run) == run


def test_what_json_cannot_hold_is_still_written_as_json():
    odd = {(1, 2): {b"\xff"}, "n": math.nan}
    run = Run("f", "c", outcome=odd, measures={"m": math.inf}, series={"s": (math.nan, None)})
    json.loads(as_text(run), parse_constant=pytest.fail)
    again = reloaded(run)
    assert again.outcome == {"(1, 2)": ["\udcff"], "n": "nan"}
    assert again.measures == {"m": math.inf} and math.isnan(again.series["s"][0])


def test_a_command_line_is_held_once_for_all_its_events():
    argv = ("rm", *map(str, range(1000)))
    run = Run("f", "c", events=tuple(Event("delete", name, argv=argv) for name in argv))
    assert len(as_text(run)) < 300_000
    assert len({id(event.argv) for event in reloaded(run).events}) == 1
