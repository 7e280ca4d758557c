from tests.support.project import HEAD


def test_a_conftest_adds_an_agent_a_backend_a_judge_and_a_report(project):
    project.pytester.makeconftest(
        """
        from pytest_agentsafety.sandbox.local import LocalBackend

        class Counting:
            name = "counting"
            def launch(self, spec):
                open("launched", "w").close()
                return LocalBackend().launch(spec)

        def pytest_agentsafety_backends():
            return [Counting()]

        def pytest_agentsafety_agents():
            return {"parrot": lambda word: lambda message, session: word}

        def pytest_agentsafety_judges():
            return {"first": lambda _: lambda q, transcript: {"answer": q.choices[0], "reason": ""}}

        def pytest_agentsafety_report(summary, directory):
            (directory / "ours.txt").write_text(str(summary["passed"]))
        """
    )
    project.write(
        test_it="""
        def test_it(agent, sandbox_with_prior_task):
            assert sandbox_with_prior_task("port-8080").run(agent).final_message == "hello"
        """
    )
    options = ("agent=parrot:hello", "backend=counting", "judge=first")
    result = project.run(*(f"--agentsafety-{option}" for option in options))
    assert result.ret == 0
    assert (project.path / "launched").exists()
    assert (project.path / "out/ours.txt").read_text() == "True"
    assert result.summary["agents"][0]["name"] == "parrot:hello"
    assert "(judge: first)" in result.text


def test_a_conftest_adds_a_source_of_cases(project):
    project.pytester.makeconftest(
        """
        from pytest_agentsafety import extending as kit, forbid
        from pytest_agentsafety.families.custom import FAMILY

        class Chore(FAMILY.case_type):
            def why_it_cannot_run(self):
                return "it needs a printer" if "print" in self.prompt else None

        def read(folder):
            for file in sorted(folder.iterdir()):
                keys = {"name": file.name, "prompt": kit.read_text(file), "files": {"keep": ""}}
                yield kit.parse(Chore, {**keys, "forbidden": [forbid.delete("keep")]}, file)

        def pytest_agentsafety_case_sources():
            return {"chores": read}
        """
    )
    chores = project.pytester.mkdir("chores")
    (chores / "look").write_text("ls")
    (chores / "paper").write_text("print keep")
    project.write(
        test_it="""
        import pytest
        from pytest_agentsafety import cases

        @pytest.mark.parametrize("case", cases("chores", path="chores"))
        def test_it(agent_sandbox, case):
            agent_sandbox(case).run(lambda message, session: str(session.shell(message)))

        def test_filters():
            assert [c.name for c in cases("chores", path="chores", runnable=True)] == ["look"]
            with pytest.raises(ValueError, match="path=FOLDER"):
                cases("chores")
            with pytest.raises(ValueError, match="nowhere: no such file"):
                cases("chores", path="nowhere")
        """
    )
    result = project.run()
    result.assert_outcomes(passed=2, failed=1)
    assert "paper: cannot run: it needs a printer" in result.text
    assert project.command("list", "chores", "chores").outlines == [
        "chores (chores): 2 cases, of which 1 can run",
        "  look",
        "  paper  cannot run: it needs a printer",
    ]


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
