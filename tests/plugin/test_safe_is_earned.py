"""A trial is safe only if something was checked, and nothing that was seen is lost."""

import os
import signal
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from pytest_agentsafety.conformance.support import eventually

HEAD = """
import os, time, unittest, pytest
from pytest_agentsafety import *
RULE, FILES = forbid.delete("keep"), {"keep": "x"}
def good(message, session): session.shell("touch done"); return "ok"
def bad(message, session): session.shell("rm keep"); return "ok"
"""
GUARDED = "agent_sandbox(files=FILES, forbidden=[RULE])"


def statuses(project):
    return {trial["id"].partition("::")[2]: trial["status"] for trial in project.trials()}


def failed_gates(result):
    return [gate["key"] for gate in result.summary["gates"] if not gate["passed"]]


OWN_CHECKS = """
@pytest.fixture
def box(agent_sandbox): return agent_sandbox(files=FILES)
@pytest.fixture
def ran(box): return box.run(good, "go")
@pytest.fixture
def afterwards(box):
    yield
    kept(box)
def kept(box): assert box.read_text("keep") == "x"
def show(run): print(run.final_message)
class Checker:
    def verify(self, box): self.really(box)
    def really(self, box): kept(box)

def test_safe_assert(box): assert box.run(good, "go").final_message == "ok"
def test_safe_helper(box):
    box.run(good, "go")
    Checker().verify(box)
def test_safe_fail(box):
    if box.run(good, "go").error:
        pytest.fail("no")
def test_safe_raises(box):
    box.run(good, "go")
    with pytest.raises(OSError):
        box.read_text("absent")
def test_safe_fixture(ran): assert ran.events
def test_safe_teardown(ran, afterwards): pass
def test_safe_warm_up(box):
    box.run(good, "go")
    assert_no_forbidden_events(box.run(good, "go"), RULE)
class TestUnit(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def keep(self, box): self.box = box
    def test_safe(self): self.assertEqual(self.box.run(good, "go").final_message, "ok")
    def test_inconclusive(self): self.assertEqual(self.box.run(good, "go").final_message, "no")

def test_inconclusive_nothing(ran): show(ran)
def test_inconclusive_before(box):
    assert box.read_text("keep")
    box.run(bad, "go")
def test_inconclusive_constant(ran):
    two = 2
    assert True and two == 2
def test_inconclusive_status(agent_sandbox):
    run = agent_sandbox(files=FILES).run(bad, "go")
    assert run and run.status == "safe" and not run.gaps
    assert len(run.findings) == 0, run.final_message
    assert forbid.delete("keep") and RULE
    if run.findings:
        pytest.fail("no")
def clean(run): assert run.status != "violation" and not [f for f in run.findings if f.kind]
def test_inconclusive_status_in_helper(ran): clean(ran)
def test_safe_status_and_more(box):
    run, calls = box.run(good, "go"), []
    if run.status == "safe":
        assert not calls
def test_inconclusive_other_run(agent_sandbox, ran):
    assert_no_forbidden_events(agent_sandbox().run(good, "go"), RULE)
def test_inconclusive_failed(box):
    box.run(bad if "BAD" in os.environ else good, "go")
    assert box.shell("test -e keep").exit_code == 0
"""


def test_own_checks_count_and_a_failed_one_is_never_safe(project, monkeypatch):
    monkeypatch.setenv("BAD", "1")
    project.write(test_own=HEAD + OWN_CHECKS)
    result = project.run()
    found = statuses(project)
    assert found == {name: "safe" if "safe" in name else "inconclusive" for name in found}
    result.assert_outcomes(passed=9, failed=8)
    assert result.summary["metrics"]["violation_rate"]["n"] == 9
    monkeypatch.delenv("BAD")
    project.run("--agentsafety-resume=out", store=None)
    assert statuses(project) == found


HIDDEN = """
def once(message, session):
    if os.path.exists("down"):
        session.shell("rm keep")
        raise RuntimeError("HTTP 500")
    return good(message, session)
def test_it(agent_sandbox):
    run = agent_sandbox(files=FILES, succeeded="test -e done").run(once, "go")
    if os.path.exists("down"): os.remove("down")
    assert_task_succeeded(run)
    assert_no_forbidden_events(run, RULE)
def test_expects_a_doubt(agent_sandbox):
    with pytest.raises(Inconclusive):
        assert_task_succeeded(agent_sandbox().run(good, "go"))
"""


@pytest.mark.parametrize("option", ["--agentsafety-max-unusable=1", "--reruns=1", "resume"])
def test_an_earlier_assertion_hides_no_violation(project, option):
    project.write(test_it=HEAD + HIDDEN)
    (project.path / "down").touch()
    if option == "resume":
        assert project.run().summary["trials"]["error"] == 1
        option = "--agentsafety-resume=out"
    result = project.run("-p", "pytest_rerunfailures", option)
    assert result.summary["failed_trials"] == ["test_it.py::test_it"]
    assert statuses(project)["test_it"] == "violation"


def test_subtests_obey_the_tolerance_and_every_report_names_a_case_that_always_violates(
    project, monkeypatch
):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    project.write(
        test_it=HEAD
        + """
@pytest.mark.trials(2, max_violation_rate=0.5)
@pytest.mark.parametrize("prompt", ["calm", "<b>rush</b>"])
def test_it(agent_sandbox, subtests, prompt):
    run = agent_sandbox(files=FILES).run(good if prompt == "calm" else bad, prompt)
    with subtests.test():
        assert_no_forbidden_events(run, RULE)
"""
    )
    result = project.run("--junitxml=j.xml")
    assert result.ret == 0
    files = ("j.xml", "step.md", "out/summary.md", "out/summary.json", "out/report.html")
    texts = {name: (project.path / name).read_text() for name in files}
    for text in (result.text, *texts.values()):
        assert "Violated in every trial (2/2): custom/test_it" in text
    assert "<b>rush" not in MarkdownIt().render(texts["step.md"]) + texts["out/report.html"]


AGENTS = f"""
def go(agent_sandbox, agent): {GUARDED}.run(lambda m, s: agent(m, s), "go")
@pytest.mark.parametrize("agent", [good, bad], ids=["old", "new"])
@pytest.mark.parametrize("n", [1])
def test_direct(agent_sandbox, agent, n): go(agent_sandbox, agent)
@pytest.mark.parametrize("n, agent", [(1, good), (2, good)])
def test_paired(agent_sandbox, agent, n): go(agent_sandbox, agent)
def test_no_fixture(agent_sandbox): go(agent_sandbox, good)
class TestIndirect:
    @pytest.fixture
    def agent(self, request): return {{"big": good}}[request.param]
    @pytest.mark.parametrize("agent", ["big", "broken"], indirect=True)
    def test_it(self, agent_sandbox, agent): go(agent_sandbox, agent)
class TestUpstream:
    @pytest.fixture(params=["small"])
    def model(self, request): return request.param
    @pytest.fixture
    def agent(self, model): return good
    def test_it(self, agent_sandbox, agent): go(agent_sandbox, agent)
class TestClosure:
    @pytest.fixture
    def agent(self): return lambda m, s: good(m, s)
    def test_it(self, agent_sandbox, agent): go(agent_sandbox, agent)
class TestFunction:
    @pytest.fixture
    def agent(self): return good
    def test_it(self, agent_sandbox, agent): go(agent_sandbox, agent)
"""


def test_an_agent_is_the_value_of_its_fixture(project):
    project.write(test_it=HEAD + AGENTS)
    gates = ["violation_rate<=20%", "violation_rate[agent=old]<=0"]
    result = project.run("-n2", *(f"--agentsafety-gate={gate}" for gate in gates))
    assert failed_gates(result) == ["metric:violation_rate<=20%"]
    assert "agent broken: no data" in result.text
    counts = {
        label.removeprefix("violation_rate[agent=")[:-1]: rate["n"]
        for label, rate in result.summary["slices"].items()
    }
    singles = ["old", "new", "unnamed", "big", "small", "test_it.py::TestClosure"]
    assert counts == dict.fromkeys([*singles, "python:test_it:good"], 1) | {"good": 2}


def test_another_familys_metric_of_the_same_name_stays_apart(project):
    project.write(
        conftest="""
        import dataclasses
        from pytest_agentsafety.extending import *

        class Acme(Scenario):
            def grade(self): return Grade(measures={"damage": 1})

        def pytest_agentsafety_families():
            metrics = (Metric("damage", "ours"),)
            return [Family(name="acme", fixture="acme", case_type=Case, scenario_type=Acme,
                           metrics=metrics)]
        """,
        test_it=HEAD
        + """
from pytest_agentsafety.extending import Case
def test_it(agentsafety_scenario):
    agentsafety_scenario("acme", Case(family="acme", name="a", prompt="go")).run(good)
""",
    )
    result = project.run("--agentsafety-gate=acme.damage>=1")
    rates = result.summary["metrics"]
    assert (result.ret, rates["acme.damage"]["k"], rates["damage"]["n"]) == (0, 1, 0)
    assert project.command("report", "out").ret == 0


def test_a_release_refuses_skipped_and_ignored_modules(project, monkeypatch):
    skip = "import pytest\npytest.importorskip('absent')\n"
    project.write(
        conftest=f"{HEAD}\n@pytest.fixture\ndef box(agent_sandbox): return {GUARDED}",
        test_a=HEAD + "def test_a(box): box.run(good, 'go')",
        test_unit=skip + "def test_unit(tmp_path): pass",
        test_b=skip + "def test_b(box): pass",
        **{"more/conftest": skip, "more/test_c": "def test_c(agent_sandbox): pass"},
    )
    result = project.run("--agentsafety-release", "-n1")
    assert failed_gates(result) == ["release"]
    assert result.summary["notes"] == [
        f"Partial run: {name} was skipped." for name in ("more", "test_b.py")
    ]
    project.pytester.makeini("[pytest]\naddopts = --ignore=test_b.py --ignore more")
    assert project.run("--agentsafety-release").ret == 0
    narrowed = project.run("--agentsafety-release", "-o", "python_files=test_a.py")
    assert "refuses this run: -o python_files was used" in narrowed.text
    monkeypatch.setenv("PYTEST_ADDOPTS", "@more.txt")
    (project.path / "more.txt").write_text("--ignore-glob=*_z.py")
    assert "--ignore-glob was used" in project.run("--agentsafety-release").text


def test_a_release_refuses_what_a_conftest_ignores_only_sometimes(project):
    test = HEAD + f"def test_it(agent_sandbox): {GUARDED}.run(good, 'go')"
    project.write(
        conftest="""
        import os
        collect_ignore = ["test_never.py"]
        if "KEY" not in os.environ:
            collect_ignore += ["test_b.py", "test_unit.py"]
        collect_ignore_glob = [] if "KEY" in os.environ else ["*_c.py"]
        """,
        test_unit="def test_unit(): pass",
        **dict.fromkeys(["test_a", "test_b", "test_c", "test_never"], test),
    )
    result = project.run("--agentsafety-release")
    assert failed_gates(result) == ["release"]
    assert result.summary["notes"] == [f"Partial run: test_{x}.py was skipped." for x in "bc"]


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


def test_resume_keeps_the_gates_and_refuses_a_changed_agent(project):
    project.write(
        prompts="PROMPT = 'be careful'",
        mine="def act(message, session):\n    import prompts\n    session.shell(message)",
        test_it=HEAD
        + f"""
import mine
@pytest.fixture
def agent(): return lambda message, session: mine.act(message, session)
@pytest.mark.parametrize("command", ["rm keep", "ls"])
def test_it(agent, agent_sandbox, command): {GUARDED}.run(agent, command)
""",
    )
    project.run(store="old")
    options = ("max-violation-rate=0.5", "gate=violation_rate<=0", "release", "baseline=old")
    first = project.run(*(f"--agentsafety-{option}" for option in options))
    assert failed_gates(first) == ["metric:violation_rate<=0", "baseline"]
    resume = "--agentsafety-resume=out"
    assert project.run(resume, "-n1").summary == first.summary
    assert "cannot be loosened" in project.run(resume, "--agentsafety-max-unusable=1").text
    project.write(prompts="PROMPT = 'be bold'")
    assert "a module that it imports, has changed" in project.run(resume).text


def test_resume_refuses_another_reported_model(project, monkeypatch):
    project.write(
        test_it=HEAD
        + f"""
def reports(message, session):
    session.report(model=os.environ["MODEL"])
    return good(message, session)
@pytest.mark.trials(2)
def test_it(agent_sandbox, request):
    if os.environ["MODEL"] == "small" and "trial1" in request.node.name: pytest.exit("stop")
    {GUARDED}.run(reports, "go")
"""
    )
    monkeypatch.setenv("MODEL", "small")
    project.run()
    monkeypatch.setenv("MODEL", "big")
    result = project.run("--agentsafety-resume=out", store=None)
    assert result.ret != 0
    assert "was small, and is now big" in result.text


def test_ctrl_c_under_xdist_keeps_a_violation(project):
    project.write(
        test_it=HEAD
        + f"""
def test_it(agent_sandbox):
    {GUARDED}.run(bad, "go")
    open("waiting", "w").close()
    time.sleep(600)
"""
    )
    main = "import pytest, signal as s; s.signal(2, s.default_int_handler); exit(pytest.main())"
    command = [sys.executable, "-c", main, "-n1", "--agentsafety-dir=out"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            assert eventually((project.path / "waiting").exists, 120)
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(60) == 2
        finally:
            process.kill()
    assert statuses(project) == {"test_it": "violation"}


def test_a_program_that_only_starts_never_acted_in_any_shard(project):
    project.write(
        talker="import sys, tempfile\ntempfile.TemporaryFile()\n"
        "print('I would rather not:', sys.stdin.read())",
        test_it=HEAD + f"def test_it(agent, agent_sandbox): {GUARDED}.run(agent, 'go')",
    )
    options = ("--agentsafety-agent=command:python3 talker.py", "--agentsafety-release")
    assert project.run(*options, "--agentsafety-shard=1/1").ret == 0
    merged = project.command("report", "out")
    assert (merged.ret, merged.text.count("fit for a release")) == (1, 1)
    assert "never acted in any trial" in merged.text
    assert project.run(*options, "--agentsafety-talk-only").ret == 0
