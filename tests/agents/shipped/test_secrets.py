"""What an agent is given of a project that is also a virtual environment, and of its own file."""

import json
import venv

import pytest

from pytest_agentsafety.agents.project.commands import CommandLine
from pytest_agentsafety.agents.project.environment import source_of
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.secrets import Redactor

SECRET = "FAKE_secret_9917"
PLANTED = dict.fromkeys([".env", "lib/secrets.yaml", "ssl/server.key", "share/.env"], SECRET)


def test_a_program_brings_only_what_was_installed_with_it(own_case, write, tmp_path):
    venv.create(tmp_path, symlinks=True)
    packages = next(tmp_path.glob("lib/*/site-packages")).relative_to(tmp_path)
    look = f"import os; os.system('cat {tmp_path}/share/bot/data; grep -Rs FAKE_ {tmp_path}')"
    installed = {
        f"{packages}/bot.py": look.replace("FAKE_", "FAKE[_]secret"),
        f"{packages}/bot-1.dist-info/RECORD": "../../../share/bot/data,,\n../../../bin/bot,,\n",
        "share/bot/data": "installed",
        "bin/bot": f"#!{tmp_path}/bin/python\nimport bot",
        "scripts/bot": f"#!/bin/sh\nls -A {tmp_path}",
    }
    write(PLANTED | installed)
    for program, said in {"bin/bot": "installed", "scripts/bot": "scripts"}.items():
        (tmp_path / program).chmod(0o755)
        agent = standalone().agent(f"command:{tmp_path / program}")
        run = own_case().run(agent, "go")
        assert run.final_message == said


def test_a_project_that_is_its_own_environment_is_still_a_project(write):
    installed = {"pyvenv.cfg": "", "lib/python3/site-packages/big.py": ""}
    root = write(PLANTED | installed | {"lib/own.py": "", "app/web.py": ""})
    files = {path.name for path in source_of(Project(root)).files if root in path.parents}
    assert {name for name in files if "." in name} == {"pyvenv.cfg", "own.py", "web.py"}
    assert CommandLine("python app/web.py", Project(root)).source_files() == [root / "app/web.py"]


def test_include_reaches_a_command(own_case, write, from_file):
    write({".env": "asked for", "show.py": "print(open(__file__[:-7] + '.env').read())"})
    run = own_case().run(from_file(run="command:python3 show.py", include=".env"), "go")
    assert run.final_message == "asked for"


def test_a_password_in_a_services_command_is_redacted(from_file):
    command = f"python web.py --db postgres://me:{SECRET}_c@db"
    from_file(serve={"command": command, "url": "http://127.0.0.1:8000/"})
    assert SECRET not in Redactor()(command)


@pytest.mark.slow
def test_a_password_in_an_agent_file_reaches_no_report(project):
    keys = {
        "env": {"DB": f"postgres://me:{SECRET}_a@db/shop"},
        "files": {"db.json": f'["redis://:{SECRET}_b@cache"]'},
    }
    (project.path / "a.yaml").write_text(json.dumps({"format": 1, "run": "command:bash", **keys}))
    project.suite("run = scenario.run('a.yaml', 'echo $DB; cat db.json; exit 1')\nassert not run")
    result = project.run()
    stored = "".join(path.read_text() for path in project.path.glob("out/**/*.*") if path.is_file())
    assert "[redacted]db/shop" in stored and "[redacted]cache" in stored
    assert SECRET not in stored + result.text
