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
