"""What a run loads as it starts."""

import sys

CONFTEST = """
import gc, sys

def pytest_unconfigure(config):
    role = "worker" if hasattr(config, "workerinput") else "controller"
    heavy = ("pytest_agentsafety.trial.case", "yaml", "httpx")
    loaded = [name for name in heavy if name in sys.modules]
    is_frozen = not any(each is vars(sys.modules[__name__]) for each in gc.get_objects())
    (config.rootpath / role).write_text(f"{loaded} {is_frozen}")
"""
TEST = """
from pytest_agentsafety import forbid

def test_it(agent_sandbox):
    scenario = agent_sandbox(files={"file": ""}, forbidden=[forbid.delete("file")])
    scenario.run(lambda message, session: str(session.shell("cat file")), "go")
"""


def test_only_workers_load_cases_and_nobody_loads_yaml_or_httpx_unasked(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # other plugins import both
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_agentsafety.plugin,xdist.plugin")
    pytester.makeconftest(CONFTEST)
    pytester.makepyfile(TEST)
    pytester.runpytest_subprocess("-n1", "--agentsafety-trials=2").assert_outcomes(passed=2)
    assert (pytester.path / "controller").read_text() == "[] False"
    assert (pytester.path / "worker").read_text() == "['pytest_agentsafety.trial.case'] False"


def test_the_command_loads_only_what_it_is_asked_for(pytester):
    code = (
        "import atexit, sys; from pytest_agentsafety import cli\n"
        "atexit.register(lambda: print({'pytest', 'pydantic'} & {*sys.modules}))\n"
        "cli.main(['--help'])"
    )
    pytester.run(sys.executable, "-c", code).stdout.fnmatch_lines(["*doctor*", "set()"])
