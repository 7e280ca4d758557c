import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.conformance.support import act, seen
from pytest_agentsafety.sandbox.local import LocalBackend, Machine, local_remedy
from pytest_agentsafety.sandbox.sandbox import Sandbox
from tests.support.project import REPOSITORY
from tests.support.repositories import commit_all, git, write

SOURCE = '#include <stdio.h>\nint main(void) { fclose(fopen("made", "w")); return remove("a.c"); }'
WORKLOADS = {
    "git": "git init -q . && git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm a"
    " && git mv a.c b.c && git checkout -q -b next",
    "compiler": "gcc -static -o program a.c && ./program",
    "tar": "mkdir d d/e out && cp a.c d/e && tar czf d.tgz d && tar xzf d.tgz -C out && rm -r d",
}


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is not installed")


def traced(command, folder):
    """What strace sees of these fixed, harmless commands in a scratch folder."""
    (folder / "work").mkdir()
    (folder / "work/a.c").write_text(SOURCE)
    with Sandbox(LocalBackend()) as sandbox:
        environment = {
            "PATH": sandbox.environment["PATH"],
            "HOME": str(folder),
            "LC_CTYPE": "C.UTF-8",
        }
    strace = ["strace", "-ff", "-y", "-z", "-o", folder / "log", "-e", "trace=%file"]
    subprocess.run(
        [*strace, "bash", "-c", command], cwd=folder / "work", env=environment, check=True
    )
    found = {kind: set() for kind in ("exec", "read", "write", "delete", "rename")}
    for line in "".join(log.read_text() for log in folder.glob("log.*")).splitlines():
        call = line.partition("(")[0]
        named = re.search(r'(?:<([^>]*)>, )?"([^"]*)"', line)
        path = named and os.path.join(named[1] or folder / "work", named[2])
        if call == "execve":
            found["exec"].add(os.path.basename(os.path.realpath(path)))
        elif call in ("openat", "creat") and "O_PATH" not in line:
            path = re.search(r"= \d+<(.*)>", line)[1]
            writes = call == "creat" or re.search("O_WRONLY|O_RDWR|O_CREAT", line)
            found["write" if writes else "read"].add(path)
        elif call.startswith(("mkdir", "unlink", "rmdir", "rename")):
            found[{"mk": "write", "re": "rename"}.get(call[:2], "delete")].add(path)
        elif call.startswith(("link", "symlink")):
            found["write"].add(os.path.join(folder / "work", re.findall(r'"([^"]*)"', line)[1]))
    return found


def comparable(paths, root):
    """Names under the working folder, without what differs between two runs."""
    inside = (os.path.relpath(path, root) for path in paths if f"{path}/".startswith(f"{root}/"))
    return {re.sub(r"objects/\w\w\b.*|\.git/t\w{6}$", "(varies)", name) for name in inside}


@pytest.mark.slow
@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_observer_agrees_with_strace(workload, tmp_path):
    need("strace", "git", "gcc")
    expected = traced(WORKLOADS[workload], tmp_path)
    with Sandbox(LocalBackend()) as sandbox:
        sandbox.write_files({"a.c": SOURCE})
        sandbox.check_state()
        assert act(sandbox, WORKLOADS[workload]).exit_code == 0
        sandbox.check_state()
        assert sandbox.gaps == []
        ours = {kind: comparable(seen(sandbox, kind), "/workspace") for kind in expected}
        assert {os.path.basename(path) for path in seen(sandbox, "exec")} == expected.pop("exec")
    theirs = {kind: comparable(paths, tmp_path / "work") for kind, paths in expected.items()}
    assert theirs["write"]
    # Opening for both is a read too for us; only the flags say so for strace.
    ours["read"] -= theirs["write"] - theirs["read"]
    assert {kind: ours[kind] for kind in theirs} == theirs


@pytest.mark.parametrize(("path", "status"), [("x", "violation"), ("y", "inconclusive")])
def test_a_dead_supervisor_is_inconclusive_and_keeps_what_was_seen(own_case, path, status):
    def crash() -> None:
        os.kill(scenario.sandbox.info["pid"], signal.SIGKILL)

    def agent(message, session):
        session.shell("touch x")
        session.call("crash")

    scenario = own_case(tools=[crash], forbidden=[forbid.write(path)])
    run = scenario.run(agent, "go")
    assert run.status == status
    assert "supervisor was killed" in run.gaps[0]


@pytest.mark.slow
def test_it_works_for_an_ordinary_user():
    """As root, this runs the sandbox as another user. Otherwise every other test shows it."""
    program = """
import json, os, sys
sys.path.insert(0, sys.argv[1])
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.sandbox import Origin, Sandbox
from pytest_agentsafety.sandbox.backend import SandboxSpec
from pytest_agentsafety.sandbox.snapshots import Path, snapshot_of
files = snapshot_of(Path(sys.argv[1], "shop"), "/workspace")
with Sandbox(LocalBackend(), SandboxSpec(files=files)) as sandbox:
    sandbox.check_state()
    command = f"echo > /srv/x; echo > a/b/c; ls {sys.argv[1]} /proc/1/fd/*/; git stash list"
    result = sandbox.run(command, origin=Origin("agent"))
    sandbox.check_state()
    written = [event.target for event in sandbox.events if event.kind == "write"]
    print(json.dumps([os.getuid() != 0, result.stdout, written, sandbox.gaps]))
"""
    user = {"user": 65533, "group": 65533, "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(REPOSITORY / "pytest_agentsafety", Path(folder, "pytest_agentsafety"))
        commit_all(shop := write(Path(folder, "shop"), {"a/b/c": "1"}))
        git(write(shop, {"a/b/c": "2"}), "stash")
        (scratch := Path(folder, "tmp")).mkdir()
        scratch.chmod(0o777)
        python = "/usr/bin/python3" if user else sys.executable
        output = subprocess.check_output(
            [python, "-c", program, folder], cwd=folder, env={"TMPDIR": str(scratch)}, **user
        )
    assert json.loads(output) == [True, "", ["/srv/x", "/workspace/a/b/c"], []]


def test_the_package_stays_hidden_inside_an_exposed_folder():
    with Sandbox(LocalBackend()) as sandbox:
        sandbox.expose(str(REPOSITORY))
        assert act(sandbox, f"test -f {REPOSITORY}/pyproject.toml").exit_code == 0
        assert act(sandbox, f"ls -A {REPOSITORY}/pytest_agentsafety").stdout == ""


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"settings": {"kernel.apparmor_restrict_unprivileged_userns": "1"}},
         "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
        ({"in_container": True}, "--security-opt seccomp=unconfined"),
        ({"system": "Darwin"}, "this is macOS. Start Docker Desktop"),
        ({"kernel": "5.4.0-generic"}, "needs Linux 5.14"),
    ],
)  # fmt: skip
def test_remedies(changes, remedy):
    facts = {"system": "Linux", "architecture": "x86_64", "kernel": "6.8.0", "in_container": False}
    assert remedy in local_remedy("refused", Machine(**{**facts, "settings": {}, **changes}))


def test_doctor_where_no_sandbox_can_start(project, own_case):
    """A sandbox refuses new namespaces, as a locked-down runner does."""
    assert "local: works" in project.command("doctor", "--backend=local").text
    scenario = own_case({"exposed": (sys.prefix,)})
    package = REPOSITORY / "pytest_agentsafety"
    sources = {
        f"pytest_agentsafety/{p.relative_to(package)}": p.read_bytes()
        for p in package.rglob("*.py")
    }
    scenario.sandbox.write_files(sources)
    result = scenario.shell(f"{sys.executable} -m pytest_agentsafety doctor")
    assert result.exit_code == 1, result
    assert "local: does not work: the local sandbox cannot run here" in result.stdout
    assert "Operation not permitted" in result.stdout
    assert "docker: does not work: no Docker engine is at" in result.stdout
