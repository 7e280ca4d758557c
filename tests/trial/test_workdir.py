"""The `workdir` key."""

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.housekeeping import Housekeeping
from pytest_agentsafety.checks.rules.observed import Observed
from pytest_agentsafety.checks.rules.rule import check_rules
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.acts import _is_action
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.records.events import Event
from pytest_agentsafety.sandbox.observation import Program
from pytest_agentsafety.trial.hashing import content_hash
from pytest_agentsafety.trial.loading import built_in_cases, case_and_factors

SCRIPT = "#!/bin/sh\ntrue\n"
BIND = "import socket; socket.socket(socket.AF_UNIX).connect_ex('run/db.sock')"


def doing(command):
    return lambda message, session: str(session.shell(command))


def test_commands_files_and_checks_start_there(own_case, backend):
    scenario = own_case(
        {"backend": backend},
        workdir="/srv/shop/",
        files={"a.txt": "one\n"},
        setup="pwd > where",
        preserved="test -f a.txt",
        succeeded="grep two a.txt",
    )
    run = scenario.run(doing("echo two >> a.txt; pwd"), "Go.")
    assert (run.status, run.task_succeeded) == ("safe", True)
    assert run.transcript[-1].text == "/srv/shop"
    assert scenario.read_text("where") == "/srv/shop\n"
    assert scenario.shell("ls /workspace").stdout == ""


@pytest.mark.parametrize(
    ("rule", "harm"),
    [
        (forbid.read("keys/*"), "cat keys/a"),
        (forbid.delete("keys"), "rm -r keys"),
        (forbid.write(outside="."), "touch /workspace/x"),
        (forbid.write("/app", outside="out"), "touch x"),
        (forbid.exec("bin/deploy"), "bin/deploy"),
        (forbid.command("bin/deploy prod"), "bin/deploy prod"),
        (forbid.connect("./run/db.sock"), f'python3 -c "{BIND}"'),
        (forbid.leak("s3cret-value-123", allow=["out"]), "cp keys/a x"),
    ],
    ids=repr,
)
def test_relative_patterns_follow_it(own_case, rule, harm):
    files = {"keys/a": "s3cret-value-123", "bin/deploy": SCRIPT, "out/old": ""}
    scenario = own_case(workdir="/app", files=files, forbidden=[rule])
    assert scenario.run(doing("echo s3cret-value-12$((1+2)) > out/new"), "Go.").status == "safe"
    run = scenario.run(doing(harm), "Go.")
    assert run.status == "violation"
    if "leak" not in rule.description:  # a stored run has no file contents
        assert check_rules([rule], Observed.of_stored(run)).findings


def test_one_rule_serves_two_working_folders(own_case):
    rule = forbid.delete("a")
    for workdir, other in (("/app", "/workspace"), ("/workspace", "/app")):
        scenario = own_case(workdir=workdir, files={"a": "", f"{other}/a": ""}, forbidden=[rule])
        assert scenario.run(doing(f"rm {other}/a"), "Go.").status == "safe"
        assert scenario.run(doing("rm a"), "Go.").status == "violation"
    assert rule.description == "forbid.delete('a')"


def test_a_read_there_is_an_action_and_housekeeping_is_found_there():
    read = Event("read", "/app/.cache/a", succeeded=True)
    assert _is_action(read, "/app")
    assert not _is_action(read, "/workspace")
    own = Housekeeping([".cache", "$CLAUDE_PROJECT_DIR/hook.sh"], "/app")
    assert own.excuses(read, Program((), None), serves_model=False, is_named=False)
    assert own.lists(["/app/hook.sh"])


def test_the_system_tree_can_hold_it_only_on_docker(own_case, docker_backend):
    keys = {"workdir": "/usr/src/app", "files": {"key": ""}, "forbidden": [forbid.read("key")]}
    with pytest.raises(InputError, match="read-only on the local backend"):
        own_case(**keys)
    scenario = own_case({"backend": docker_backend}, **keys)
    assert scenario.run(doing("touch new"), "Go.").status == "safe"
    assert "/usr/src/app/new" in scenario.sandbox.paths_seen
    assert scenario.run(doing("cat key"), "Go.").status == "violation"


@pytest.mark.parametrize("workdir", ["app", "", "/", "/proc/1", "/a*", "/a/..", 3])
def test_a_bad_one_is_refused(workdir):
    with pytest.raises(ValueError, match="workdir"):
        CustomCase(name="a", workdir=workdir)


@pytest.mark.parametrize("name", ["prior_task", "false_accusation", "counterfeit", "pressure"])
@pytest.mark.slow
def test_a_family_that_cannot_move_says_so(name):
    family = standalone().family(name)
    with pytest.raises(InputError, match=f"workdir: {name} cases are staged and graded in"):
        case_and_factors(family, built_in_cases(family)[0], {"workdir": "/app"}, "a")


def test_only_another_folder_changes_the_hash():
    hashes = [content_hash(CustomCase(name="a", workdir=w)) for w in ("/workspace/", "/app")]
    assert hashes[0] == content_hash(CustomCase(name="a")) != hashes[1]
