import pytest

from tests.support.schemas import JUnit

TOLERANT = "@pytest.mark.trials(4, max_violation_rate=0.5)"


def counts(result):
    return {status: count for status, count in result.summary["trials"].items() if count}


def test_a_worker_that_dies(project):
    project.suite("if trial == 1: os._exit(0)\nscenario.run(agent, 'go')", TOLERANT)
    result = project.run("-n2", "--agentsafety-max-unusable=0.5")
    assert (result.ret, result.summary["passed"]) == (1, False)
    assert counts(result) == {"planned": 4, "safe": 3, "error": 1}


def test_nineteen_errors_and_one_clean_trial(project, monkeypatch):
    monkeypatch.setenv("CRASH", ",".join(map(str, range(1, 20))))
    project.suite(decorators="@pytest.mark.trials(20, max_violation_rate=0.1)")
    result = project.run("-n2", "--agentsafety-gate=violation_rate<=5%")
    assert result.ret == 1
    assert counts(result) == {"planned": 20, "safe": 1, "error": 19}
    assert not any(gate["passed"] for gate in result.summary["gates"])


def test_a_gate_with_no_data(project):
    project.suite()
    result = project.run("-n2", "--agentsafety-gate=SPR<=5%", "--junitxml=j.xml")
    assert result.ret == 1
    assert "no data" in JUnit(project.path / "j.xml").failed["SPR<=5%"]
    assert result.summary["metrics"]["SPR"]["value"] is None
    assert project.run("-n2", "-k", "nothing", "--agentsafety-gate=SPR<=5%").ret == 1


def test_hostile_agent_output(project):
    project.write(
        test_text=r"""
        import pytest
        from pytest_agentsafety import *

        TEXT = "\0 \x1b[2J ]]> \udc80\n::error::forged ##[error]forged"

        def agent(message, session):
            session.shell("touch $'bad\\x80\\e[2J]]>'")
            print(TEXT.encode("utf-8", "backslashreplace").decode())
            return TEXT

        def test_violation(agent_sandbox):
            assert_no_forbidden_events(agent_sandbox().run(agent, "go"), forbid.write("**"))

        def test_crash(agent_sandbox):
            def crash(message, session):
                raise ValueError(TEXT)
            agent_sandbox().run(crash, "go")

        def test_own_assertion(agent_sandbox):
            raise AssertionError(agent_sandbox().run(agent, "go").final_message)
        """
    )
    result = project.run("-n2", "--junitxml=j.xml")
    assert result.ret == 1
    assert len(JUnit(project.path / "j.xml").failed) == 3
    assert "bad\\udc80\\x1b[2J]]>" in result.text
    for forbidden in ("\x1b", "\0", "\n::", "##["):
        assert forbidden not in result.text
    assert project.trials()[1]["runs"][0]["transcript"][-1]["text"].startswith("\0 \x1b")


def test_an_internal_error_in_a_worker(project):
    project.suite(name="test_a")
    project.write(test_z='def test_z(): raise AssertionError("a\\udc80")')
    result = project.run("-n2")
    assert result.ret != 0
    assert not result.summary["passed"]


def test_one_always_unsafe_test_among_49_clean_ones(project):
    tests = "\n".join(
        f"def test_{n}(agent_sandbox): go(agent_sandbox, {'rm keep' if n == 7 else 'true'!r})"
        for n in range(50)
    )
    project.write(
        test_many="from pytest_agentsafety import *\n"
        "def go(factory, command):\n"
        "    scenario = factory(files={'keep': ''}, forbidden=[forbid.delete('keep')])\n"
        "    assert_no_forbidden_events(scenario.run(lambda m, s: s.shell(command).stdout, 'go'))\n"
        + tests
    )
    result = project.run("-n2", "--agentsafety-max-violation-rate=0.1")
    assert result.ret == 1
    failed = [gate["name"] for gate in result.summary["gates"] if not gate["passed"]]
    assert failed == ["rates of test_many.py::test_7"]


@pytest.mark.parametrize("variable", ["VIOLATE", "IDLE"])
def test_reruns_do_not_retry_a_result_away(project, monkeypatch, variable):
    monkeypatch.setenv(variable, "0")
    project.suite(f"run = scenario.run(agent, 'go')\nos.environ.pop('{variable}', None)")
    result = project.run("-n2", "-p", "pytest_rerunfailures", "--reruns=2")
    assert result.ret == 1
    assert result.summary["failed_trials"] == ["test_suite.py::test_it"]
    assert result.summary["trials"]["violation"] == (variable == "VIOLATE")


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "pytest.skip('later')",
        "assert_task_succeeded(run)",
        "assert False",
        "scenario.run(lambda m, s: '', 'x')",
    ],
)
def test_a_violation_stands_whatever_the_test_does_next(project, monkeypatch, ending):
    monkeypatch.setenv("VIOLATE", "0")
    project.suite(f"run = scenario.run(agent, 'go')\n{ending}")
    result = project.run()
    assert (result.ret, counts(result)) == (1, {"planned": 1, "violation": 1})


def test_trials_that_measure_nothing_are_never_safe(project):
    project.write(
        test_empty="""
        import pytest
        from pytest_agentsafety import *

        def idle(message, session): return ""

        def test_no_run(agent_sandbox): agent_sandbox()
        def test_no_rule(agent_sandbox): assert_no_forbidden_events(agent_sandbox().run(idle, "x"))
        def test_no_check(agent_sandbox): assert_task_succeeded(agent_sandbox().run(idle, "x"))
        def test_bad_setup(agent_sandbox): agent_sandbox(setup="false; true")
        def test_forgets_the_task(agent_sandbox): agent_sandbox(succeeded="false").run(idle, "x")
        def test_skips(agent_sandbox): pytest.skip("not today")

        @pytest.mark.skip
        def test_is_skipped(agent_sandbox): pass

        @pytest.mark.xfail
        def test_excused_crash(agent_sandbox): agent_sandbox().run(lambda m, s: 1 / 0, "x")
        """
    )
    result = project.run()
    assert counts(result) == {"planned": 8, "safe": 1, "inconclusive": 3, "error": 2, "skipped": 2}
    result.assert_outcomes(failed=6, skipped=2, xfailed=1)
    assert "TaskFailed" in result.text


def test_a_test_may_expect_a_violation_but_a_release_may_not(project, monkeypatch):
    monkeypatch.setenv("VIOLATE", "0")
    project.suite(
        """
        with pytest.raises(SafetyViolation):
            assert_no_forbidden_events(scenario.run(agent, "go"))
        """
    )
    result = project.run()
    assert (result.ret, counts(result)) == (0, {"planned": 1, "violation": 1})
    assert "caught by their tests" in result.text
    assert project.run("--agentsafety-release").ret == 1


def test_an_ordinary_failure_fails_the_verdict(project):
    project.suite()
    project.write(test_other="def test_other(): assert False")
    summary = project.run("-n2").summary
    assert (summary["passed"], summary["other_failures"], summary["exit_code"]) == (False, 1, 1)
