import pytest

from tests.support.forked import run_module


@pytest.fixture
def project(project, tmp_path):
    """These tests start many sessions, so each is forked."""

    def run_pytest(*arguments, timeout):
        return run_module("pytest", f"--basetemp={tmp_path / 'inner'}", *arguments)

    project.pytester.runpytest_subprocess = run_pytest
    project.pytester.run = lambda python, m, *rest: run_module(*rest)
    return project
