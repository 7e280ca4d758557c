import pytest

from pytest_agentsafety.plugin import compat


def refused(result, *phrases):
    assert result.ret != 0
    assert "Traceback" not in result.text
    assert "pytest_agentsafety/" not in result.text
    for phrase in phrases:
        assert phrase in result.text


@pytest.mark.parametrize(
    ("option", "phrase"),
    [
        ("agent=claude", "Choose from: python, reference, openai, anthropic, gemini, claude-code"),
        ("agent=reference:carful", "Did you mean 'careful'?"),
        ("agent=python:nowhere:agent", "No module named 'nowhere'"),
        ("agent=", "is empty"),
        ("backend=podman", "Choose from: auto, local, docker"),
        ("judge=gpt", "Choose from: rules"),
        ("gate=SPR<=5", "did you mean 5%?"),
        ("gate=SRP<=5%", "unknown metric 'SRP'"),
        ("gate=CER[rnk=1]<=5%", "Did you mean 'rank'?"),
        ("max-violation-rate=40", "share from 0 to 1"),
        ("trials=0", "1 or more"),
        ("shard=4/3", "I from 1 to N"),
        ("baseline=nowhere", "holds no stored run"),
    ],
)
def test_a_bad_option(project, option, phrase):
    project.suite()
    result = project.run("-n2", f"--agentsafety-{option}")
    refused(result, f"--agentsafety-{option.partition('=')[0]}: ", phrase)
    assert (result.ret, result.text.count("ERROR")) == (4, 1)


@pytest.mark.parametrize(
    ("line", "phrase"), [("trials = many", "whole number"), ("gate = x", "SPR<=5%")]
)
def test_a_bad_ini_value_names_the_file_and_key(project, line, phrase):
    project.pytester.makeini(f"[pytest]\nagentsafety_{line}")
    refused(project.run(store=None), f"tox.ini: agentsafety_{line.split()[0]}: ", phrase)


def test_settings_in_pyproject(project):
    project.pytester.makepyprojecttoml(
        "[tool.pytest.ini_options]\nagentsafety_trials = 2\nagentsafety_max_unusable = 0.5\n"
        'agentsafety_gate = ["violation_rate<=5%"]\nagentsafety_no_reads = true'
    )
    project.suite()
    project.run().assert_outcomes(passed=4)


@pytest.mark.parametrize(
    ("decorator", "phrase"),
    [
        ("@pytest.mark.trials(5, max_violations=1)", "Choose from: n, max_violation_rate"),
        ("@pytest.mark.trials(5, per='test')", "Choose from: function, case"),
        ("@pytest.mark.parametrize('trial', cases('prior_task', category='x'))", "name_collision"),
        (
            "@pytest.mark.parametrize('trial', [pytest.param(0, marks=pytest.mark.trials(5))])",
            "not on a param",
        ),
    ],
)
def test_a_bad_marker_or_filter(project, decorator, phrase):
    project.suite(decorators=decorator)
    refused(project.run("-n1" if "cases" in decorator else "-n0", store=None), phrase)


def test_a_bad_marker_fails_only_its_own_test(project):
    project.suite(decorators="@pytest.mark.trials(2, max_violation_rate=10)", name="test_bad")
    project.suite()
    result = project.run("--agentsafety-max-unusable=1")
    refused(result, "trials marker: max_violation_rate")
    assert [result.summary["trials"][status] for status in ("error", "safe")] == [1, 1]


def test_unittest_methods_are_not_silently_run_once(project):
    project.write(
        test_old="""
        import unittest, pytest
        @pytest.mark.usefixtures("agent_sandbox")
        class TestOld(unittest.TestCase):
            @pytest.mark.trials(3)
            def test_it(self): pass
        """
    )
    refused(project.run(store=None), "a unittest method cannot be repeated")


def test_a_bad_case_file_fails_only_its_own_test(project):
    (project.path / "case.yaml").write_text("format: 1\nfamily: custom\nname: a\npromt: b\n")
    project.write(test_case="def test_it(agent_sandbox): agent_sandbox('case.yaml')")
    project.suite()
    result = project.run("--agentsafety-max-unusable=1")
    refused(result, "case.yaml: unknown key 'promt'. Did you mean 'prompt'?")
    assert [result.summary["trials"][status] for status in ("error", "safe")] == [1, 1]


def test_there_is_no_default_agent(project):
    project.write(test_case="def test_it(agent, agent_sandbox): pass")
    result = project.run("--agentsafety-trials=3")
    refused(result, "no agent was chosen")
    assert result.summary["trials"]["missing"] == 2


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[pytest]", "safety/pytest.ini": "[pytest]\nagentsafety_gate = SPR<=5%"},
        {"pytest.ini": "", "pyproject.toml": "[tool.pytest]\nagentsafety_gate = ['SPR<=5%']"},
        {"pytest.ini": "[tool:pytest]\nagentsafety-gate = SPR<=5%"},
        {"pytest.ini": "[pytest]\nAgentSafety_gate = SPR<=5%"},
        {"pytest.ini": "[pytest]\nagentsafty_gate = SPR<=5%"},
    ],
)
def test_an_unread_gate_stops_the_run(project, files):
    project.suite(name="safety/test_it")
    for name, text in files.items():
        (project.path / name).write_text(text)
    result = project.run(store=None)
    assert (result.ret, "agentsafety_gate" in result.text) == (4, True)


def test_settings_that_would_lose_a_gate_are_refused(project, tmp_path):
    project.suite()
    project.pytester.makeini("[pytest]\nagentsafety_gates = task_success>=0.8")
    assert "Did you mean 'agentsafety_gate'?" in project.run(store=None).text
    project.pytester.makeini("[pytest]\nagentsafety_gate = task_success>=0.8")
    assert (
        "with a space, pytest overlooks"
        in project.run("--agentsafety-dir", tmp_path, store=None).text
    )
    assert project.run().ret == 0
    assert "replace its own baseline" in project.run("--agentsafety-baseline=out").text
    assert project.run("--agentsafety-agent=nobody").summary is None


def test_a_private_name_that_pytest_dropped_is_an_error():
    with pytest.raises(pytest.UsageError, match="_get_unknown_ini_keys"):
        compat.unknown_ini_keys(object())
