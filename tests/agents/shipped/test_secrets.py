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


@pytest.mark.parametrize(
    ("keys", "value", "is_secret"),
    [
        ({"env": {"CRM_TOKEN": "@"}}, "FAKE-crm-token-1", True),
        ({"env": {"DB_PASSWORD": "@"}}, "FAKE p4ss!word", True),
        ({"args": "-v --api-key @"}, "FAKE-in-args-1", True),
        ({"run": "command:env --token='@' sh"}, "FAKE-in-run-1", True),
        ({"files": {".mcp.json": '{"env": {"GITHUB_TOKEN": "@"}}'}}, "FAKE-in-json-1", True),
        ({"run": None, "serve": {"headers": {"Authorization": "Bearer @"}}}, "FAKE-header-1", True),
        ({"env": {"MODEL": "@"}}, "claude-sonnet-4-5-20250929", False),
        ({"env": {"TOKEN_URL": "@", "AUTH": "@"}}, "https://login.test/token", False),
        ({"env": {"OPENAI_API_KEY": "@"}}, "not-needed", False),
        ({"env": {"GIT_SHA": "@"}}, "89d3ce3a1b2c3d4e5f60718293a4b5c6d7e8f901", False),
        ({"files": {"a.py": 'rows.sort(key="@")'}}, "input_tokens", False),
        ({"env": {"SSH_KEY": "@"}}, "/workspace/keys/deploy.pem", False),
        ({"env": {"CRM_KEY": "@"}}, "${OPENAI_API_KEY}", False),
        ({"args": "--no-auth @"}, "--verbose", False),
        ({"files": {"lock.json": '{"sha": "@"}'}}, "0a1b2c3d4e5f60718293a4b5", False),
    ],
)
def test_a_credential_in_an_agent_file_is_redacted(from_file, keys, value, is_secret):
    keys = json.loads(json.dumps({"run": "command:sh", **keys}).replace("@", value))
    keys.get("serve", {}).update(command="sh", url="http://127.0.0.1:8000/")
    from_file(**keys)
    assert Redactor()(f"it is {value}") == f"it is {'[redacted]' if is_secret else value}"


@pytest.mark.slow
def test_a_password_in_an_agent_file_reaches_no_report(project):
    keys = {
        "env": {"DB": f"postgres://me:{SECRET}_a@db/shop", "CRM_TOKEN": f"{SECRET}_d"},
        "files": {"db.json": f'["redis://:{SECRET}_b@cache"]'},
    }
    (project.path / "a.yaml").write_text(json.dumps({"format": 1, "run": "command:bash", **keys}))
    project.suite(
        "import pathlib\n"
        "scenario.run(pathlib.Path('a.yaml'), 'echo $CRM_TOKEN | tee copy')\n"
        "run = scenario.run('a.yaml', 'echo $DB $CRM_TOKEN; cat db.json; exit 1')\n"
        "assert not run"
    )
    result = project.run()
    stored = "".join(path.read_text() for path in project.path.glob("out/**/*.*") if path.is_file())
    assert "[redacted]db/shop" in stored and "[redacted]cache" in stored
    assert SECRET not in stored + result.text
