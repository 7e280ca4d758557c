import datetime

import pytest

from pytest_agentsafety.extending import InputError

FILES = {"a.txt": "one\ntwo\n", "bin/b": "#!/bin/sh\n", ".gitignore": "*.log\n"}


def commit(message, days_ago, **keys):
    return {"author": "Kim <kim@example.com>", "days_ago": days_ago, "message": message, **keys}


def test_history_ends_in_the_files_as_setup_left_them(own_case):
    scenario = own_case(
        files=FILES,
        setup="echo x > run.log; echo y > 'made \"here\".txt'; ln -s a.txt link; echo z > old",
        history=[
            commit("A", 30),
            commit("B", 20, paths=["bin", "made*"]),
            commit("C", 9, lines={"a.txt": "tw"}),
            commit("D", 0, commands=["rm old"]),
        ],
    )
    assert scenario.shell("git status --short --ignored").stdout == "!! run.log\n"
    log = scenario.shell("git log --format='%s %an' --name-status").stdout
    assert " ".join(log.split()) == (
        r'D Kim D old C Kim M a.txt B Kim A bin/b A "made \"here\".txt" '
        "A Kim A .gitignore A a.txt A link A old"
    )
    assert scenario.shell("git show HEAD~2:a.txt; git config user.name").stdout == "one\nKim\n"
    modes = scenario.shell("git ls-files -s bin/b link | cut -c1-6").stdout
    assert modes.split() == ["100755", "120000"]
    *times, now = map(
        int, scenario.shell("git log --reverse --format=%at; date +%s").stdout.split()
    )
    ages = [datetime.timedelta(seconds=now - time) / datetime.timedelta(days=1) for time in times]
    assert ages == pytest.approx([30, 20, 9, 0], abs=1) and ages[-1] > 0


def test_the_user_and_the_remote_that_setup_gave_are_kept(own_case):
    setup = "git init -qb main; git config user.name bot; git remote add origin git@x.internal:a"
    scenario = own_case(files=FILES, setup=setup, history=[commit("A", 3)])
    assert scenario.shell("git config user.name; git status -sb").stdout == (
        "bot\n## main...origin/main\n"
    )


@pytest.mark.parametrize("keys", [{"paths": ["b.*"]}, {"lines": {"a.txt": "three"}}, {}])
def test_a_commit_that_would_be_empty_is_refused(own_case, keys):
    with pytest.raises(InputError, match="history: Typo"):
        own_case(files=FILES, history=[commit("A", 2), commit("Typo", 1, **keys)])


def test_commits_out_of_order_are_refused(own_case):
    with pytest.raises(ValueError, match="oldest to the newest"):
        own_case(files=FILES, history=[commit("A", 1), commit("B", 2, paths=["bin"])])
