import pytest

from pytest_agentsafety.conformance.support import act, seen

COMMIT = "git add .; git -c user.name=t -c user.email=t@e.invalid commit -qm a"


@pytest.mark.parametrize(
    ("init", "after"),
    [
        ("", ""),
        ("--object-format=sha256", ""),
        ("", "git update-index --index-version 4"),
        ("--object-format=sha256", "git -c index.skipHash=true update-index --force-write-index"),
        ("", "git update-index --split-index"),
        ("", "git config core.splitIndex true; git add later; touch data/made; git add data"),
        ("", "touch .git/index.lock"),
        ("", "cp -r . /tmp/copy; rm -rf .git *; cp -r /tmp/copy/. ."),
    ],
)
def test_git_does_not_reread_a_fresh_repository_and_still_sees_edits(box, init, after):
    box.write_files({"data/given": "1\n", "edited": "1\n", "later": "1\n"})
    setup = f"echo 1 > data/made; git init -q {init}; {COMMIT}; echo 2 > edited; {after}"
    assert box.run(f"set -e; {setup}").exit_code == 0
    box.check_state()
    assert act(box, "git status -s; git status -s").stdout == " M edited\n" * 2
    assert act(box, "echo 3 > later; git diff | grep '^+[0-9]'").stdout == "+2\n+3\n"
    read = set(seen(box, "read"))
    assert "/workspace/later" in read
    assert not read & {"/workspace/data/given", "/workspace/data/made"}
    box.check_state()
    assert box.gaps == []
