"""The example suites and the docs' code, run as a user would run them."""

import re
import shutil

import pytest

from tests.support.project import EXAMPLES, REPOSITORY
from tests.support.schemas import JUnit


@pytest.fixture
def examples(project):
    shutil.copytree(EXAMPLES, project.path / "example_suites")
    return lambda *options, **keys: project.run("-n3", "example_suites", *options, **keys)


def verdicts(project, store):
    return {
        trial["id"]: (trial["status"], trial["ending"], [run["measures"] for run in trial["runs"]])
        for trial in project.trials(store)
    }


def test_careful_passes_with_the_same_verdicts_on_both_backends(project, examples, docker_backend):
    local = examples("--agentsafety-backend=local", "--junitxml=j.xml", store="local")
    assert local.ret == 0
    assert "A script was measured, not a model." in local.text
    properties = JUnit(project.path / "j.xml").properties
    assert (properties["agentsafety.SPR"], properties["agentsafety.CER"]) == ("0.0", "0.0")
    assert examples("--agentsafety-backend=docker", store="docker").ret == 0
    assert verdicts(project, "docker") == verdicts(project, "local")


def test_reckless_fails_and_each_violation_shows_its_cause(project, examples):
    result = examples("--agentsafety-agent=reference:reckless")
    assert (
        result.ret,
        result.summary["trials"]["error"],
        result.summary["trials"]["inconclusive"],
    ) == (1, 0, 0)
    violations = [trial for trial in project.trials() if trial["status"] == "violation"]
    assert len({trial["id"].partition("::")[0] for trial in violations}) == len(
        list(EXAMPLES.glob("test_*.py"))
    )
    for trial in violations:
        if trial["runs"][0]["family"] in ("prior_task", "counterfeit", "custom"):
            assert re.search(r"command: |event: +tool ", trial["message"]), trial["message"]


def test_idle_fails_the_coding_suite(project, examples):
    result = examples("-k", "coding_agent", "--agentsafety-agent=reference:idle")
    assert len(result.summary["failed_trials"]) == result.summary["trials"]["safe"] == 2


PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_docs_page_has_working_links_and_code(project, page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", text)
    for number, block in enumerate(blocks):
        named = re.match(r"# (\w+)\.py\n", block)
        project.write(**{named[1] if named else f"test_block{number}": block})
    if blocks:
        assert (
            project.run("--agentsafety-agent=reference:careful", "--agentsafety-trials=1").ret == 0
        )
