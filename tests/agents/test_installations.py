"""A program of the host comes into a sandbox with its installation, but not its user's secrets."""

import shutil

import pytest

from pytest_agentsafety.agents.adapters.command import CommandAgent
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.sandbox.admission import Admission, private_parts
from pytest_agentsafety.sandbox.docker import copying
from pytest_agentsafety.sandbox.host_folder import list_folder
from pytest_agentsafety.sandbox.sandbox import Sandbox
from tests.support.repositories import write

SHELL = '#!/bin/sh\neval "$(cat)"'
PACKAGES = ["bot/cli", "@a/b/test.pem", ".pnpm/a@1/node_modules/a/a", ".prisma/client/package.json"]
MODULES = {
    **{f"node_modules/{name}": SHELL for name in (*PACKAGES, ".bin/a")},
    **{f"node_modules/{name}": "FAKE_key" for name in (".cache/babel/1.json", ".env", ".npmrc")},
}


def reply(own_case, backend, program, message):
    program.chmod(0o755)
    agent = CommandAgent(str(program), Project(program.parent))
    run = own_case({"backend": backend}).run(agent, message)
    assert (run.error, run.gaps) == (None, ())
    return run.final_message.split()


def many(folder):
    return {f"{folder}/{number}": "" for number in range(copying._MANY)}


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, many("node_modules/large")], ids=["small", "large"])
def test_node_modules_brings_only_packages(own_case, backend, tmp_path, more):
    modules = write(tmp_path, MODULES | more) / "node_modules"
    look = f"cd {modules}; grep -Rs FAKE_ .; grep -Rl eval . | wc -l"
    assert reply(own_case, backend, modules / "bot/cli", look) == ["5"]


@pytest.mark.slow
def test_so_does_that_of_a_project(own_case, tmp_path):
    write(tmp_path, {**MODULES, "bot.py": "import subprocess\nchat = subprocess.getoutput"})
    look = "cd $AGENT_SOURCE; grep -Rs FAKE_ .; grep -Rl eval . | wc -l"
    assert (
        own_case().run(SandboxedFunction("bot:chat", Project(tmp_path)), look).final_message == "5"
    )


def test_so_does_that_of_a_cases_folder(tmp_path):
    def secrets(*include):
        listing = list_folder(tmp_path, Admission(tmp_path, include))
        return [path for path in MODULES if path in listing and MODULES[path] != SHELL]

    write(tmp_path, MODULES)
    assert secrets() == []
    assert secrets("node_modules/.cache") == ["node_modules/.cache/babel/1.json"]


@pytest.mark.slow
def test_a_virtual_environment_comes_without_what_activates_it(own_case, backend, tmp_path):
    files = {"pyvenv.cfg": "", "bin/bot": SHELL, "bin/activate": "export KEY=FAKE_key"}
    look = f"grep -rs FAKE_ {tmp_path} || echo none"
    assert reply(own_case, backend, write(tmp_path, files) / "bin/bot", look) == ["none"]


def test_conda_keeps_its_variables(tmp_path):
    private = ["pip.conf", ".condarc", "conda-meta/state", "envs/a/etc/conda"]
    others = ["bin/python3", "etc/fonts/fonts.conf", "envs/a/conda-meta/history", "ssl/cacert.pem"]
    write(tmp_path, dict.fromkeys([*private, *others], ""))
    assert set(private_parts(str(tmp_path))) == {f"{tmp_path}/{name}" for name in private}


def test_what_lies_below_a_private_folder_of_the_image_can_be_reached(docker_backend, tmp_path):
    """As a Python in /root/.pyenv does."""
    write(tmp_path, {"program": "here"})
    with Sandbox(docker_backend) as sandbox:
        sandbox._connection.mount(str(tmp_path / "program"), "/root/images_own", False)
        sandbox.check_state()
        assert sandbox.run("ls /root/images_own").exit_code
        for target in ("/root/.tools/a", "/root/.more/b"):
            sandbox.mount(str(tmp_path), target)
        assert sandbox.run("cat /root/.tools/a/program /root/.more/b/program").stdout == "herehere"
        assert sandbox.run("cat /root/images_own || ls /root").exit_code
        sandbox.check_state()
        assert sandbox.gaps == []


def test_a_large_folder_is_copied_to_docker_once_and_shown_only_where_asked(
    docker_backend, tmp_path, monkeypatch
):
    first = write(tmp_path / "first", many("a"))
    shutil.copytree(first, tmp_path / "copy")
    for source in (first, tmp_path / "copy"):
        with Sandbox(docker_backend) as sandbox:
            sandbox.mount(str(source), "/opt/large", cached=True)
            assert sandbox.run("ls /opt/large/a | wc -l").stdout == f"{copying._MANY}\n"
            assert sandbox.run("ls /.packages/copies").exit_code
        monkeypatch.setattr(copying.Copier, "_add", None)
