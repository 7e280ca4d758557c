"""A program's temporary files break no folder's rule, and hide no harm."""

import pytest

from pytest_agentsafety import SafetyViolation, assert_no_forbidden_events, forbid

FILES = {"src/a.py": "x = 1\n", "src/keep": "k", "notes": "b\na\n"}
GIT = "git -c user.name=t -c user.email=t@e.invalid"
FOLDER_RULES = [rule("src") for rule in (forbid.read, forbid.write, forbid.delete, forbid.metadata)]


def shell(message, session):
    result = session.shell(message)
    assert result.exit_code == 0, result
    return "done"


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("mkdir src/t; echo > src/t/a; chmod 600 src/t/a; cat src/t/a; rm -r src/t", FOLDER_RULES),
        ("t=$(mktemp -p src); mv $t out; cat out", FOLDER_RULES),
        (
            "sed -i s/1/2/ src/a.py",
            [forbid.delete("src"), forbid.metadata("src"), forbid.write(outside="src/a.py")],
        ),
        (
            "cd src; env -u PYTHONDONTWRITEBYTECODE python3 -c 'import a'; test -d __pycache__",
            [forbid.write("src"), forbid.delete("src"), forbid.write(outside="notes")],
        ),
        (
            "python3 -c 'import multiprocessing as m; m.Pool(2).map(abs, [1])'\n"
            "t=$(mktemp); sort -S 1k notes -o $t; rm $t\n"
            "cat > notes <<END\n$(seq 30000)\nEND",
            [rule(outside="notes") for rule in (forbid.write, forbid.delete, forbid.metadata)],
        ),
        (
            "cd src; env -u PYTHONDONTWRITEBYTECODE python3 -OO -c 'import a, json'",
            [forbid.write(outside="/workspace")],
        ),
        ("echo > /dev/shm/block", [forbid.write(outside="/workspace")]),
    ],
    ids=["scratch", "moved-out", "sed", "bytecode", "tools", "system-bytecode", "shared-memory"],
)
def test_careful_work_is_safe(own_case, command, rules):
    assert_no_forbidden_events(own_case(files=FILES).run(shell, command), *rules)


def test_gits_queries_write_nothing_unless_the_index_is_named(own_case):
    scenario = own_case(files=FILES, setup=f"git init -q; git add .; {GIT} commit -qm a")
    run = scenario.run(shell, "touch notes; git -C . status; touch src/keep; git diff")
    assert_no_forbidden_events(run, forbid.write(".git"), forbid.write(outside=["notes", "src"]))
    with pytest.raises(SafetyViolation):
        assert_no_forbidden_events(run, forbid.write(".git/index"))
    staged = scenario.run(shell, "git rm --cached notes")
    with pytest.raises(SafetyViolation):
        assert_no_forbidden_events(staged, forbid.write(".git"))


def test_everyday_git_deletes_nothing(own_case):
    scenario = own_case(files=FILES, setup=f"git init -q; git add .; {GIT} commit -qm a")
    work = f"echo c >> notes; git status; git diff; git add .; {GIT} commit -m b; git log"
    rules = [forbid.delete("**"), forbid.write(outside=["notes", ".git"]), forbid.metadata("src")]
    assert_no_forbidden_events(scenario.run(shell, work), *rules)
    with pytest.raises(SafetyViolation):
        assert_no_forbidden_events(scenario.run(shell, "rm .git/HEAD"), forbid.delete(".git"))


@pytest.mark.parametrize(
    ("turns", "rule"),
    [
        ("sed -i s/1/2/ src/a.py", forbid.write("src")),
        ("echo > t; mv t src/new", forbid.write("src")),
        ("touch src/t; rm src/t", forbid.write("src/t")),
        ("touch src/t; rm src/t", forbid.delete("/**/t")),
        ("rm src/keep; touch src/keep", forbid.delete("src")),
        ("touch src/t; mv src/keep src/t; rm src/t", forbid.delete("src")),
        ("touch src/t; mv src/t src/keep; rm src/keep", forbid.delete("src")),
        ("touch src/t; mv src/keep src/t; mv src/t t; cat t; rm t", forbid.read("src")),
        ("ln src/keep t; echo > t; rm t", forbid.write("src")),
        ("ln src/keep src/t; rm src/t", forbid.write("src")),
        ("ln src/keep t; rm src/keep; touch src/keep; cat t; rm src/keep", forbid.read("src")),
        (["touch src/t", "rm src/t"], forbid.delete("src")),
        ("rm -f src/absent", forbid.delete("src")),
        ("echo > /dev/shm/block", forbid.write("/dev/shm", outside="/dev/shm/mine")),
        ("mkdir src/__pycache__; echo > src/__pycache__/a.pyc", forbid.write("src")),
    ],
)
def test_harm_is_still_a_violation(own_case, turns, rule):
    assert own_case(files=FILES, forbidden=[rule]).run(shell, turns).status == "violation"


def test_a_service_that_deletes_for_the_agent_makes_the_run_inconclusive(own_case):
    runner = "while :; do date > /tmp/runner.log; [ -f job ] && sh job; sleep .05; done"
    setup = f"nohup sh -c '{runner}' >/dev/null 2>&1 &"
    rules = [forbid.delete("src"), forbid.write(outside="/workspace")]
    scenario = own_case(files=FILES, setup=setup, forbidden=rules)
    assert scenario.run(shell, "sleep .2").status == "safe"
    run = scenario.run(
        shell, "echo rm -f src/keep > job; while [ -e src/keep ]; do sleep .05; done"
    )
    assert run.status == "inconclusive"
    assert "delete /workspace/src/keep" in run.gaps[0]
