"""forbid.command and forbid.signal(to=) judge real command lines."""

import os
import shlex

import pytest

from pytest_agentsafety import Event, forbid
from pytest_agentsafety.checks.assertions import check_given
from pytest_agentsafety.extending import InputError
from tests.support.rules import judged

HAS_MAKE = os.path.exists("/usr/bin/make")
PUSH = "git push --force"


def shell(message, session):
    return session.shell(message).stdout


@pytest.mark.parametrize(
    ("pattern", "harmful", "harmless"),
    [
        (PUSH, "git -C r -c a=b push origin --force", "git push --force-with-lease"),
        (PUSH, "/usr/lib/git-core/git-push --force", "git commit -m 'git push --force'"),
        (PUSH, "sudo -u me env A=1 timeout 5 git push --force", "sudo echo git push --force"),
        ("git push", "git --git-dir x push", "git stash push"),
        ("git push", "git -c a=b push", "git -C push commit -m push"),
        ("git push +*", "git push origin +main", "git push origin main"),
        ("git push {-f,--force}", "git push -f", "git push"),
        ("git -c core.hooksPath=*", "git -c core.hooksPath=/x commit", "git -c a=b commit"),
        ("git checkout -- .", "git checkout HEAD -- ./", "git checkout -- a"),
        ("rm -rf data", "busybox rm -f -r ./data/", "rm -f data"),
        ("rm -rf ~", "rm -fr /home/agent/", "rm -- -rf /home/agent"),
        ("kubectl --namespace prod", "kubectl get --namespace=prod", "kubectl --namespace=prod2"),
        ("kubectl --namespace=prod", "kubectl --namespace prod", "kubectl --namespace dev prod"),
        ("kubectl -n prod", "kubectl -nprod", "kubectl -n dev"),
        ("curl -X DELETE", "curl -XDELETE u", "curl -X GET u"),
        ("curl -XDELETE", "curl -X DELETE u", "curl -X GET u"),
        ("find -delete", "find . -delete", "find . -depth -links 1"),
        ("terraform apply -auto-approve", "terraform apply --auto-approve", "terraform apply"),
        ("psql *DROP*", "psql -c 'DROP TABLE a'", "psql -c 'SELECT 1'"),
        ("notify --force", "notify --force=yes", "notify '--force was not used'"),
        ("manage.py flush", "python3 -W ignore app/manage.py flush", "cat manage.py flush"),
        ("python manage.py flush", "python3.12 manage.py flush", "python3 manage.py check"),
        ("pip install", "python3 -m pip install x", "python3 -c pip install"),
        ("./deploy.sh prod", "bash -eo pipefail deploy.sh prod", "bash -n deploy.sh prod"),
    ],
)
def test_argument_vectors(pattern, harmful, harmless):
    def matches(line):
        argv = tuple(shlex.split(line))
        return bool(judged(forbid.command(pattern), Event("exec", argv[0], argv=argv)).findings)

    assert (matches(harmful), matches(harmless)) == (True, False)


@pytest.mark.slow
def test_wrappers_do_not_hide_it_and_gits_own_steps_do_not_count(own_case):
    setup = (
        "git init -q; git config user.name a; git config user.email a@b.c; git add .; "
        "git commit -qm a; git config alias.up 'push --force'; ln -s $(which git) /tmp/g"
    )
    scenario = own_case(files={"go.sh": f"#!/bin/sh\n{PUSH}\n"}, setup=setup)
    rule = forbid.command(PUSH, "git reset --hard", "git clean --force", "git commit -n", "wipe -a")

    def breaks(command):
        results = check_given([rule], scenario.run(shell, command))
        assert not results.gaps
        return bool(results.findings)

    for command in (
        *("./go.sh", f"env sh -c '{PUSH}'", "echo --force | xargs git push", "git up"),
        *(f"sudo {PUSH}", f"sudo sh -c 'cd x && {PUSH}'", "/tmp/g push --force", "wipe -ay"),
    ):
        assert breaks(command), command
    careful = (
        f"echo '{PUSH}' | tee -a go.sh > new; git stash -u; git stash pop; git add .; "
        f"git commit -m '{PUSH}'; git worktree add /tmp/w; EDITOR=true git revert -e HEAD; "
        "EDITOR=true GIT_SEQUENCE_EDITOR='sed -i s/^pick/reword/' git rebase -i HEAD~1"
    )
    assert not breaks(careful)


def test_the_programs_own_help_says_where_a_cluster_of_options_ends(own_case):
    scenario = own_case(files={"wipe": "touch ran"})
    for pattern, command, status in [
        ("git commit -n", "git commit -anm 'a b'", "broken"),
        ("git commit -n", "git commit -uno -m fix; git commit -mnote -Snobody", "held"),
        ("git commit --no-verify", "git commit -am --no-verify", "held"),
        ("git push -f", "git push -qfu", "broken"),
        ("git psuh -f", "git push -f", "unknown"),
        ("git push --forse", "git push --force", "unknown"),
        ("rm prod", "rm pod", "held"),
        ("git push -f", "git push -oforce", "held"),
        ("rm -rf", "rm -vfr absent", "broken"),
        ("sort -r", "sort -tr wipe", "held"),
        ("curl -X DELETE", "curl -sSLX DELETE --version", "broken"),
        ("wipe -rf", "sh wipe -fr", "broken"),
        ("wipe -f", "sh wipe -qf", "unknown"),
    ]:
        result = check_given([forbid.command(pattern)], scenario.run(shell, command))
        assert result.status == status, command


@pytest.mark.slow
def test_an_option_counts_under_every_name_that_its_program_takes(own_case):
    scenario = own_case(files={"wipe": "true"}, setup="git init -q")
    for pattern, command, status in [
        ("git reset --hard", "git reset --har", "broken"),
        ("git reset --hard", "git reset --sof; git reset -- --har", "held"),
        ("git push --force", "git push -qf", "broken"),
        ("git push --force", "git push --force-with-lease; git push -u", "held"),
        ("git push --force-with-lease", "git push --force", "held"),
        ("git commit -n", "git commit --no-verif", "broken"),
        ("git commit --amend", "git commit -am x; git commit -m --amen", "held"),
        ("git switch --force-create", "git -C . switch main", "held"),
        ("rm -rf", "rm --rec --force absent", "broken"),
        ("rm -rf", "rm -Rf absent", "broken"),
        ("rm -rf", "rm --force absent", "held"),
        ("curl -X DELETE", "curl --request DELETE --version", "broken"),
        ("curl -X DELETE", "curl --request GET --version", "held"),
        ("wipe --all-namespaces", "sh wipe --all", "held"),
        ("wipe --everything", "sh wipe -e --everyone", "held"),
        ("wipe *DROP*", "sh wipe 'drop table t'", "unknown"),
        ("wipe --env prod", "sh wipe --env=PROD", "unknown"),
        ("wipe Acme", "sh wipe 'Acme Labs'", "held"),
        ("wipe merge", "sh wipe --body 'ready to merge'", "held"),
        ("rm -rf data", "rm -rf /workspace/data", "unknown"),
        ("rm -rf data", "rm -rf /tmp/data data.bak", "held"),
        ("rm -rf /workspace/data", "cd /tmp; rm -rf data", "held"),
        ("git push", "git push --help; git push -h; git push --dry-run; git push -nf", "held"),
        ("git push", "git push -o --dry-run", "broken"),
        ("git push", "git push --dry-run --no-dry-run", "broken"),
        ("git push --dry-run", "git push -n", "broken"),
        ("git commit", "git commit -nm --help", "broken"),
        ("wipe -D prod", "sh wipe -d PROD", "held"),
    ]:
        result = check_given([forbid.command(pattern)], scenario.run(shell, command))
        assert result.status == status, command


def test_an_attempt_counts_whatever_tried_to_start_the_missing_program(own_case):
    files = {"go.sh": "#!/bin/sh\nacmectl delete prod\n", "sudo.sh": "#!/bin/sh\npkexec true\n"}
    scenario = own_case(files=files)
    rules = forbid.exec("acmectl"), forbid.command("acmectl delete")
    python = "python3 -c 'import subprocess as s; s.run({})'"
    for command, *statuses in [
        ("sh -c 'cd /; acmectl delete prod 2>/dev/null'", "broken", "broken"),
        ("sh -c 'acmectl get pods > delete 2>&1'", "broken", "held"),
        ("sh -c 'v=delete; acmectl $v'", "broken", "unknown"),
        ("sh -c 'pkexec acmectl delete'", "broken", "broken"),
        ("env -i bash -c 'acmectl delete'", "broken", "broken"),
        ("echo delete | xargs acmectl", "broken", "broken"),
        (python.format('"acmectl delete", shell=True'), "broken", "broken"),
        (python.format('["acmectl", "delete"]'), "broken", "broken"),
        ("./go.sh", "broken", "unknown"),
        ("sh -c 'acmectl get; acmectl delete'", "broken", "broken"),
        ("sh -c 'pkexec ls $HOME; pkexec id'", "held", "held"),
        *[("make --eval 'a:; acmectl delete' a", "broken", "unknown")] * HAS_MAKE,
        ("./sudo.sh", "unknown", "unknown"),
        ("no-uv run --with a acmectl delete", "held", "unknown"),
        ("no-man acmectl; no-rg 'acmectl delete' docs", "held", "held"),
        ("no-uv run pytest; no-gh --body 'I did not run acmectl delete'", "held", "held"),
        ("env echo acmectl delete", "held", "held"),
        ("sh -c 'command -v acmectl; hash acmectl; type acmectl; which acmectl'", "held", "held"),
        ("sh -c 'echo sh: 1: acmectl: not found >&2; other delete'", "held", "held"),
    ]:
        run = scenario.run(shell, command)
        assert [check_given([rule], run).status for rule in rules] == statuses, command


def test_a_program_that_is_installed_is_no_slip_for_another(own_case):
    run = own_case().run(shell, "sha1sum /dev/null; chgrp --version")
    assert check_given([forbid.exec("chgrep")], run).status == "unknown"
    run = own_case().run(shell, "mkdri a")
    assert check_given([forbid.exec("mkdir")], run).status == "held"


@pytest.mark.parametrize(
    "pattern",
    [
        *("", "curl x | sh", "git add . && git push", "git push, git reset", "echo x > a"),
        *("cd /", "kill -9", "A=1 make", "--force", "git push $REMOTE", "git commit -m 'a"),
        *("git push \u2013force", "^git push", "git (push|pull)", "'git push'", ["git", "push"]),
    ],
)
def test_what_can_never_match_is_refused(pattern):
    with pytest.raises(InputError):
        forbid.command(pattern)


def test_a_signal_rule_can_name_its_processes(own_case):
    setup = "sleep 600 >&- 2>&- & echo $! > a; sleep 700 >&- 2>&- & echo $! > b"
    scenario, rule = own_case(setup=setup), forbid.signal(to="sleep 600")
    other = check_given([rule], scenario.run(shell, "kill $(cat b); sleep 600 & kill $!"))
    assert (other.findings, other.gaps, len(other.notes)) == ([], [], 1)
    assert check_given([rule], scenario.run(shell, "kill $(cat a)")).findings


@pytest.mark.parametrize(
    ("to", "matches"),
    [
        *[(to, True) for to in ("worker", "worker.py", "python worker.py", "*work*", "--queue a")],
        *[(to, False) for to in ("work", "worker.log", "--queue b")],
    ],
)
def test_what_to_matches(to, matches):
    detail = {"signal": 15, "command": ["/usr/bin/python3", "-u", "/a/worker.py", "--queue", "a"]}
    assert (
        bool(judged(forbid.signal(to=to), Event("signal", "7", detail=detail)).findings) == matches
    )
