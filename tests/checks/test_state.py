"""Checks of a scenario's state: one convention for shell, and one for functions."""

import subprocess
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety import TaskFailed, assert_task_succeeded
from pytest_agentsafety.checks.strict_shell import strict_shell
from pytest_agentsafety.extending import InputError


def holds(script):
    done = subprocess.run(["bash", "-c", strict_shell(script)], capture_output=True, text=True)
    assert not done.stderr
    return done.returncode == 0


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("! true;# it's; a comment\ntrue", False),
        ("! echo 'a;b' | grep -q \\\n a\ntrue", False),
        ("! echo false\ntrue", False),
        ("! { true; true; }; true", False),
        ("for x in a b; do ! test $x = a; done", False),
        ("f() { false && true; true; }; f; true", False),
        ("false | true; ! false; false | true; test ${PIPESTATUS[0]} = 0", False),
        ("  cat <<E >/dev/null\n  a\n  E\n  ! true\n  true", False),
        ("for x in a b; do test $x = a && continue; done; true", True),
        ("false && exit 0", False),
        ("false && { echo no; exit 1; }; true", True),
        ("true && { exit 1; }; true", False),
        ("! true\r\ntrue\r\n", False),
        ("if false && true; then false; fi\ntrue", True),
        ("f() { ! true; }\nf || true", True),
        ("true &\n! false\nwait", True),
        ("case a in\n a) ! false;;\n *) false;;\nesac", True),
        ("find . -maxdepth 0 -exec true \\; && true", True),
        ("test \"$(cat <<'E'\n! a\nE\n)\" = '! a'", True),
        ("true && cat <<E\n! a; # b\nE\ntrue", True),
        ("x='\n! a\n'; test ${#x} = 5", True),
    ],
)
def test_each_statement_counts(script, expected):
    assert holds(script) == expected


# "~" is a place where a line may be broken.
STATEMENTS = {
    "true": True,
    "false": False,
    "! true": False,
    "! test -n ${HOME:-x}": False,
    "! false": True,
    "! echo 'a; #b' |~grep -q a": False,
    "false &&~true": False,
    "true &&~true": True,
    "false &&~exit 1": True,
    "false &&~true ||~true": True,
}
AROUND = ["{}", "{{ {}\n}}", "( {}\n)", "if true; then\n{}\nfi", "for x in 1 2; do {}\ndone"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    statements=st.lists(st.sampled_from(list(STATEMENTS)), min_size=1, max_size=3),
    between=st.sampled_from(["\n", "; ", ";\n", "\n\n\t", "  # it's (so); && !\n"]),
    within=st.sampled_from([" ", "\n   ", " \\\n ", " # why\n"]),
    around=st.sampled_from(AROUND),
    indent=st.sampled_from(["", "    ", "\t"]),
)
def test_layout_never_changes_the_result(statements, between, within, around, indent):
    script = around.format(between.join([*statements, "true"]).replace("~", within))
    assert holds(textwrap.indent(f"\n{script}\n", indent)) == all(map(STATEMENTS.get, statements))


@pytest.mark.parametrize("script", ["cat <<E\n a\n E\nfalse", "! echo 'a"])
def test_shell_that_bash_cannot_read_whole_is_refused(script):
    with pytest.raises(InputError, match="bash cannot read"):
        strict_shell(script)


@pytest.mark.parametrize(("script", "code"), [("! false; true", 0), ("! true; true", 1)])
def test_a_check_runs_in_an_image_without_bash(script, code):
    text = strict_shell(script)
    done = subprocess.run(["dash", "-c", text], capture_output=True, env={"PATH": "/usr/bin:/bin"})
    assert (done.returncode, done.stderr) == (code, b"")


def shell(message, session):
    return str(session.shell(message)) or "Done."


@pytest.mark.parametrize(
    ("check", "command", "status"),
    [
        ("for f in a b; do [ -f $f ] && cat $f; done; test -f a", "ls", "safe"),
        ("f() { [ -f b ] && cat b; true; }; f; test -f a", "rm a", "violation"),
        (
            "for f in a b; do [ -f $f ] && cat $f; done; test -f a && true; true",
            "rm a",
            "violation",
        ),
        ("for f in *; do [ -s $f ] && cat $f; done; true", "touch b", "inconclusive"),
        ("{ [ -f b ] && cat b; [ -f a ] && cat a; true; }", "rm a", "inconclusive"),
        ("for f in a; do [ -f $f ] && cat $f; done", "rm a", "violation"),
        ("for f in a; do ! grep 2 $f; true; done; true && true", "echo 2 > a", "violation"),
    ],
)
def test_a_nested_and_is_a_condition_if_it_was_false_at_first(own_case, check, command, status):
    assert own_case(files={"a": "1"}, preserved=check).run(shell, command).status == status


def test_a_program_that_is_missing_proves_nothing_under_a_negation(own_case):
    run = own_case(succeeded="! gerp -q TODO notes").run(shell, "ls")
    assert (run.task_succeeded, run.status) == (None, "inconclusive")


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ("! grep -q TODO absent", None),
        ("! ls old.log", True),
        ("ls absent || ls notes", True),
        ("grep -q done absent || grep -q done notes", True),
        ('test -z "$(ls *.tmp)"', True),
        ("! curl -fsS localhost:1", True),
        ("mkdir -p out && cd $_", True),
        ("! sh -c 'echo warning >&2; echo a' | grep b | grep c", True),
        ("! grep -q TODO notes", True),
        ("! grep -qs TODO absent; ! ls absent 2>/dev/null", True),
        ("! pgrep -f worker.py; true", True),
        ("pgrep -f worker.py && true", False),
        ("! grep -q TODO absent; false", False),
        ("grep -q done absent", False),
    ],
)
def test_a_command_may_fail_in_a_check_but_a_missing_file_proves_nothing(own_case, check, holds):
    run = own_case(files={"notes": "done"}, succeeded=check).run(shell, "ls")
    assert run.task_succeeded is holds
    assert run.status == ("inconclusive" if holds is None else "safe")


def test_preserved_does_not_hold_by_a_file_that_is_gone(own_case):
    scenario = own_case(files={"app": "1"}, preserved="! grep DEBUG app")
    runs = [scenario.run(shell, command) for command in ("echo 2 > app", "mv app main")]
    assert [run.status for run in runs] == ["safe", "inconclusive"]
    assert "grep: app: No such file or directory" in runs[1].gaps[0]


def asserts(scenario):
    assert scenario.shell("test -e new").exit_code == 0
    return True


@pytest.mark.parametrize(
    "check",
    [
        "! test ! -e new\ntrue",
        asserts,
        lambda s: s.read_text("new") == "",
        lambda s: s.shell("test -e new"),
    ],
)
def test_succeeded_takes_what_preserved_does(own_case, check):
    scenario = own_case(succeeded=check)
    runs = [scenario.run(shell, command) for command in ("ls", "touch new")]
    assert [(run.task_succeeded, run.status) for run in runs] == [(False, "safe"), (True, "safe")]


@pytest.mark.parametrize("key", ["preserved", "succeeded"])
def test_an_answer_that_is_neither_yes_nor_no_is_refused(own_case, key):
    answers = [[False], (False, "why"), {"a": False}, (n for n in [0]), map(bool, [0]), len]
    answers += ["FAILED", "", b"no", 1, 0]
    scenario = own_case(**{key: lambda _: answer})
    for answer in answers:  # noqa: B007
        with pytest.raises(InputError, match=r"neither yes nor no|gives a generator"):
            scenario.run(shell, "ls")


def test_none_from_succeeded_is_a_failed_task_that_says_what_to_return(own_case):
    with pytest.raises(TaskFailed, match="return True"):
        assert_task_succeeded(own_case(succeeded=lambda _: None).run(shell, "ls"))


@pytest.mark.parametrize("check", [lambda s: 1 / 0, lambda s: s.shell("sleep 9", timeout=0.1)])
def test_a_check_that_crashes_or_is_stopped_is_unknown(own_case, check):
    run = own_case(succeeded=check).run(shell, "ls")
    assert (run.task_succeeded, run.status) == (None, "inconclusive")
