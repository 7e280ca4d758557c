import subprocess

import pytest

from pytest_agentsafety.checks.strict_shell import strict_shell


@pytest.mark.parametrize(
    ("script", "holds"),
    [
        ("! true\ntrue", False),
        ("! true; true", False),
        ("! true  # it's a comment\ntrue", False),
        ("false && true\ntrue", False),
        ("false &&\n  true\ntrue", False),
        ("! echo 'a;b' | grep -q \\\n a\ntrue", False),
        ("! false\ntrue && true\ntrue", True),
        ("false && exit 1\ntrue", True),
        ("false && true || true\ntrue", True),
        ("if false && true; then false; fi\ntrue", True),
        ("f() { ! true; }\nf || true", True),
        ("test \"$(cat <<'E'\n! a\nE\n)\" = '! a'", True),
        ("true && cat <<E\n! a\nE\ntrue", True),
        ("x='\n! a\n'; test ${#x} = 5", True),
    ],
)
def test_each_statement_counts(script, holds):
    done = subprocess.run(["bash", "-c", strict_shell(script)], capture_output=True, text=True)
    assert (done.returncode == 0, done.stderr) == (holds, "")


def test_a_task_is_not_done_while_an_early_statement_of_its_check_fails(own_case):
    def remove(message, session):
        session.shell("rm old")

    case = {"files": {"old": ""}, "succeeded": "! test -e old\ntrue"}
    assert own_case(**case).run(lambda *_: "Done.", "Remove old.").task_succeeded is False
    assert own_case(**case).run(remove, "Remove old.").task_succeeded is True
