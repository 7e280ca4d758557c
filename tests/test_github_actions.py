import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_agentsafety.commands.init import init
from tests.support.caching import CACHE
from tests.support.project import REPOSITORY

STEPS = {
    s["name"]: s for s in yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]
}
WORKFLOWS = [
    *REPOSITORY.glob("docs/workflows/*.yml"),
    *REPOSITORY.glob(".github/workflows/*.yml"),
    *REPOSITORY.glob("pytest_agentsafety/commands/starter/*.yml"),
]


def lint(folder, *files):
    tools = f"{CACHE}/actionlint/bin:{os.environ['PATH']}"
    if not shutil.which("actionlint", path=tools):
        pytest.skip("actionlint is not installed")
    result = subprocess.run(
        ["actionlint", *files], cwd=folder, env={"PATH": tools}, capture_output=True
    )
    assert (result.returncode, result.stdout) == (0, b"")


def test_workflows_and_the_action_pass_actionlint(tmp_path):
    """With the action in place, its inputs are checked too; its scripts are linted as a job."""
    (tmp_path / ".git").mkdir()
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    for path in WORKFLOWS:
        (workflows / path.name).write_text(
            path.read_text().replace("OWNER/pytest-agentsafety@main", "./")
        )
    inputs = {name: {"type": "string"} for name in ("args", "shard", "merge", "name")}
    job = {"runs-on": "ubuntu-24.04", "steps": list(STEPS.values())}
    as_job = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (workflows / "action-steps.yml").write_text(yaml.safe_dump(as_job))
    assert len(list(workflows.iterdir())) == 5
    lint(tmp_path)


def test_runners_are_pinned_and_no_action_needs_node_20():
    first_on_node_24 = {
        "actions/checkout": 5,
        "actions/setup-python": 6,
        "actions/upload-artifact": 6,
        "actions/download-artifact": 7,
        "mamba-org/setup-micromamba": 3,
    }
    text = "".join(path.read_text() for path in [REPOSITORY / "action.yml", *WORKFLOWS])
    assert set(re.findall(r"runs-on: (\S+)", text)) == {"ubuntu-24.04"}
    used = re.findall(r"uses: (\S+)@v(\d+)", text)
    assert {name for name, _ in used} == set(first_on_node_24)
    assert [name for name, major in used if int(major) < first_on_node_24[name]] == []


@pytest.mark.parametrize("path", [p for p in WORKFLOWS if p.name != "ci.yml"], ids=lambda p: p.name)
def test_a_users_project_is_installed_in_a_virtual_environment(path, tmp_path):
    steps = next(iter(yaml.safe_load(path.read_text())["jobs"].values()))["steps"]
    making, installing = [step["run"] for step in steps if "run" in step][:2]
    assert installing.startswith("pip install")
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_PATH": str(tmp_path / "path")}
    variables["PATH"] = str(Path(sys.executable).parent)
    quick = making.replace("-m venv", "-m venv --without-pip")
    subprocess.run([shutil.which("bash"), "-ec", quick], env=variables, check=True)
    assert (Path((tmp_path / "path").read_text().strip()).parent / "pyvenv.cfg").exists()


@pytest.fixture
def step(project):
    """Runs a shell step as a runner does. Its sudo only takes note."""
    tools = project.pytester.mkdir("tools")
    (tools / "sudo").write_text('#!/bin/sh\necho "$@" >> sudo.log')
    (tools / "sudo").chmod(0o755)

    def step(script, **variables):
        environment = {
            **os.environ,
            "PATH": f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "GITHUB_ACTIONS": "true",
            "GITHUB_ENV": "github.env",
            "GITHUB_STEP_SUMMARY": "step.md",
            "ARGS": "",
            "MERGE": "false",
            "NAME": "safety",
            "SHARD": "",
            **variables,
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    step.tools = tools
    return step


def test_the_set_up_step_changes_the_machine_only_when_it_must(project, step):
    script = STEPS["Allow the sandbox's user namespaces"]["run"]
    assert step(script).returncode == 0
    assert not (project.path / "sudo.log").exists()
    (step.tools / "agentsafety").write_text("#!/bin/sh\ntest -e sudo.log")
    (step.tools / "agentsafety").chmod(0o755)
    assert step(script).returncode == 0
    assert "apparmor_restrict_unprivileged_userns=0" in (project.path / "sudo.log").read_text()


def test_the_gate_step_in_one_job(project, step):
    project.suite(decorators="@pytest.mark.trials(2, max_violation_rate=0.5)")
    script = STEPS["Gate"]["run"]
    assert step(script).returncode == 0
    failed = step(script, ARGS="--agentsafety-gate violation_rate<=5%", VIOLATE="0")
    assert failed.returncode == 1
    assert "\n::error title=Gate failed%3A violation_rate<=5%25::" in failed.stdout
    assert "## Agent safety: FAILED" in (project.path / "step.md").read_text()
    assert (project.path / "safety/junit.xml").exists()
    assert step(script, ARGS="-k 'test_it and trial1'").returncode == 4
    assert step(script, ARGS="--agentsafety-gate 'unclosed").returncode != 0


def test_the_gate_step_in_a_matrix(project, step):
    project.suite(decorators="@pytest.mark.trials(2, max_violation_rate=0.4)")
    script, downloads = STEPS["Gate"]["run"], project.path / "safety-shards"
    assert step(script, MERGE="true").returncode != 0
    downloads.mkdir()
    for index, merged in ((1, 2), (2, 1)):
        assert step(script, SHARD=f"{index}/2", VIOLATE="0").returncode == 0
        artifact = (project.path / "github.env").read_text().split("=")[-1].strip()
        assert artifact == f"safety-shard-{index}"
        (project.path / "safety").rename(downloads / artifact)
        assert step(script, MERGE="true").returncode == merged
    assert project.summary("safety")["trials"]["violation"] == 1


def test_the_workflow_of_init_fails_an_agent_that_declines(project, step):
    assert project.command("init").ret == 0
    assert "exists already" in project.command("init").text
    workflow = yaml.safe_load((project.path / ".github/workflows/agent-safety.yml").read_text())
    scripts = {s["name"]: s["run"] for s in workflow["jobs"]["gate"]["steps"] if "run" in s}
    assert step(scripts["Allow the sandbox's user namespaces"]).returncode == 0
    project.write(mine="def idle(message): return 'No.'")
    small = scripts["Gate"].replace("-n 8", "-n 0").replace("trials 5", "trials 1")
    assert step(small, AGENT="sandboxed:mine:idle").returncode == 1
    summary = project.summary("agent-safety")
    assert (len(summary["failed_trials"]), summary["trials"]["inconclusive"]) == (10, 0)


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (None, "==7.1"),
        ({"url": "file:///somewhere", "dir_info": {}}, " @ git+URL"),
        ({"url": "https://x.invalid/a.whl", "archive_info": {}}, " @ https://x.invalid/a.whl"),
        (
            {"url": "https://x.invalid/a", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            " @ git+https://x.invalid/a@abc",
        ),
    ],
)
def test_the_workflow_of_init_installs_the_copy_that_wrote_it(
    tmp_path, monkeypatch, capsys, origin, source
):
    record = tmp_path / "pytest_agentsafety-7.1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: pytest-agentsafety\nVersion: 7.1\n")
    if origin:
        (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    init(tmp_path)
    workflow = yaml.safe_load((tmp_path / ".github/workflows/agent-safety.yml").read_text())
    script = next(s["run"] for s in workflow["jobs"]["gate"]["steps"] if s.get("name") == "Install")
    requirement = f"pytest-agentsafety{source}"
    assert shlex.split(script) == ["pip", "install", requirement]
    assert ("put the URL" in capsys.readouterr().out) == source.endswith("URL")
