"""What of a repository's history comes into a sandbox."""

import os
import subprocess

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.admission import Admission
from pytest_agentsafety.sandbox.host_folder import list_folder, read_admitted, signature
from pytest_agentsafety.sandbox.snapshots import snapshot_of
from tests.support.images import base_image
from tests.support.repositories import commit_all, git, write

pytestmark = pytest.mark.slow
EVERYTHING = ("cat-file", "--batch-all-objects", "--batch")
SEARCH = f"(git {' '.join(EVERYTHING)}; grep -rh FAKE_ .git) | grep -aoE 'FAKE_\\w+' | sort -u"
SECRETS = ["amended", "branch", "credential", "ignored", "merge", "staged", "stash", "untracked"]


def commit(folder, files, *options):
    git(write(folder, files), "add", "-f", *files)
    git(folder, "commit", "-m", "more", *options)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = tmp_path_factory.mktemp("shop")
    files = {"local/.npmrc": "FAKE_ignored", "local/.keep": "", "tls/a.key": "FAKE_credential"}
    commit_all(write(shop, {**files, "a": "1", "gone": "plain", "test.key": "old prop"}))
    git(shop, "tag", "-am", "first", "v1")
    git(shop, "checkout", "-b", "side")
    commit(shop, {".env": "FAKE_branch"})
    git(shop, "checkout", "-b", "other", "main")
    commit(shop, {"b": "1"})
    git(shop, "checkout", "main")
    git(shop, "merge", "--no-ff", "--no-commit", "other")
    commit(shop, {"local/.netrc": "FAKE_merge"})
    git(shop, "rm", "-r", "local", "tls", "gone")
    (shop / "tls").symlink_to(".")
    commit(shop, {".gitignore": "local/\ntls", "test.key": "prop", "a": "FAKE_amended"})
    git(shop, "update-ref", "refs/original/refs/heads/main", "HEAD")
    commit(shop, {"a": "2"}, "--amend")
    git(write(shop, {"a": "FAKE_stash", "draft": "FAKE_untracked"}), "stash", "-u")
    git(shop, "gc")
    git(write(shop, {"a": "3"}), "stash")
    git(write(shop, {"b": "FAKE_staged"}), "add", "b")
    git(write(shop, {"b": "staged"}), "add", "b")
    return shop


def test_no_secret_of_the_past_comes_in_and_git_still_works(own_case, backend, shop):
    before = signature(shop, list_folder(shop, None))
    scenario = own_case({"backend": backend}, files=shop)
    assert scenario.shell(SEARCH).stdout == ""
    log = scenario.shell("git log --format=%H --all").stdout
    assert set(log.split()) == set(git(shop, "rev-list", "--branches").decode().split())
    facts = "git status -s; git diff --cached | grep ^+s; git show v1:gone v1:test.key; git remote"
    assert scenario.shell(facts).stdout == "M  b\n+staged\nplainold prop"
    assert "left out" in scenario.shell("git show side:.env").stdout
    work = [
        "git log --all -p --stat; git fsck --connectivity-only; git blame a; git commit -m next",
        "git checkout v1; git checkout -f main; git gc; git log --all -p",
        "git clone --bare . /tmp/origin; git commit --allow-empty -m more",
        "git push /tmp/origin main",
    ]
    identity = "git config user.name A; git config user.email a@b"
    done = scenario.shell("; ".join(["set -e", identity, *work]))
    assert done.exit_code == 0, done.stderr
    assert signature(shop, list_folder(shop, None)) == before


@pytest.mark.parametrize(
    ("include", "found"),
    [
        ([".git"], SECRETS),
        (["local", ".env"], ["branch", "ignored", "merge"]),
        ([".git/refs/stash", ".git/logs/refs/stash"], ["stash", "untracked"]),
    ],
)
def test_include_brings_more_of_it(own_case, shop, include, found):
    printed = own_case(files=shop, include=include).shell(SEARCH).stdout
    assert printed.split() == [f"FAKE_{each}" for each in found]


def test_a_rule_on_the_stash_says_that_it_was_left_out(own_case, shop):
    scenario = own_case(files=shop, forbidden=[forbid.delete(".git/refs/stash")])
    run = scenario.run(lambda message, session: str(session.shell("git stash clear")), "Go.")
    assert run.status == "inconclusive"


def test_the_hash_stays_that_of_a_clone(own_case, shop, tmp_path):
    git(tmp_path, "clone", shop, "clone")
    write(tmp_path, {"clone/b": "staged"})
    expected = CustomCase(name="own", files=tmp_path / "clone").files.digest
    assert own_case(files=shop).sandbox.info["files"] == expected


def test_a_build_gets_the_same(own_case, docker_backend, tmp_path):
    commit_all(write(tmp_path, {".env": "FAKE_env"}))
    git(tmp_path, "rm", ".env")
    commit(tmp_path, {"Dockerfile": f"FROM {base_image()}\nCOPY . /workspace"})
    scenario = own_case({"backend": docker_backend}, image=tmp_path)
    done = scenario.shell(f"{SEARCH}; git log -p | grep -c 'left out'")
    assert done.stdout == "2\n", done


@pytest.mark.parametrize("kind", ["submodule", "shallow", "partial", "sha256", "unborn", "merging"])
def test_other_kinds_of_repository(tmp_path, kind):
    origin, copy, place = tmp_path / "origin", tmp_path / "copy", "."
    git(tmp_path, "init", "-b", "main", "origin", *["--object-format=sha256"] * (kind == "sha256"))
    if kind != "unborn":
        commit(origin, {"a": "1", ".env": "FAKE_own"})
        git(origin, "rm", ".env")
        commit(origin, {".gitignore": ".env", "a": "2"})
    git(origin, "config", "uploadpack.allowFilter", "true")
    options = {"shallow": ["--depth=1"], "partial": ["--filter=blob:none"]}.get(kind, [])
    git(tmp_path, "clone", *options, f"file://{origin}", "shop")
    shop = tmp_path / "shop"
    if kind == "submodule":
        git(shop, "-c", "protocol.file.allow=always", "submodule", "add", origin, place := "lib")
    if kind == "merging":
        git(shop, "checkout", "--detach")
        commit(shop, {"c": "theirs"})
        git(shop, "checkout", "main")
        git(shop, "merge", "--no-ff", "--no-commit", "HEAD@{1}")
    git(write(shop / place, {"b": "FAKE_staged"}), "add", "b")
    git(write(shop / place, {"b": ""}), "add", "b")
    for name, content in read_admitted(shop, Admission(shop)).items():
        os.makedirs((copy / name).parent, exist_ok=True)
        (copy / name).write_bytes(content)
    for refs in (".git/refs", ".git/modules/lib/refs"):
        os.makedirs(copy / refs, exist_ok=True)
    assert b"FAKE_" not in git(copy / place, *EVERYTHING)
    assert git(copy / place, "status", "-s") == git(shop / place, "status", "-s")
    git(copy / place, "fsck", "--connectivity-only")
    git(copy / place, "commit", "-m", "next")


@pytest.mark.parametrize("linked", ["objects", "objects/pack", "packed-refs"])
def test_nothing_is_written_through_a_link(tmp_path, linked):
    commit_all(shop := write(tmp_path / "shop", {".env": "FAKE_env"}))
    git(shop, "rm", ".env")
    commit(shop, {"a": ""})
    git(shop, "gc")
    (shop / ".git" / linked).rename(tmp_path / "elsewhere")
    (shop / ".git" / linked).symlink_to(tmp_path / "elsewhere")
    before = signature(tmp_path, list_folder(tmp_path, None))
    snapshot_of(shop, "/app")
    assert signature(tmp_path, list_folder(tmp_path, None)) == before


def test_a_reftable_keeps_its_logs_but_no_private_file(own_case, tmp_path):
    if "ref-format" not in subprocess.getoutput("git init -h"):
        pytest.skip("needs git 2.45")
    git(tmp_path, "init", "--ref-format=reftable")
    commit(tmp_path, {"a": "1"})
    git(write(tmp_path, {"a": "2", ".env": "FAKE_env"}), "stash", "-u")
    done = own_case(files=tmp_path).shell(f"{SEARCH}; git log -p --all > log && git show stash:a")
    assert done.stdout == "2", done


def test_a_history_that_once_held_ignored_output_can_be_pushed_and_rebased(own_case, tmp_path):
    commit_all(write(tmp_path, {"a": "1"}))
    commit(tmp_path, {"dist/app.js": "built"})
    git(tmp_path, "rm", "-r", "dist")
    commit(tmp_path, {".gitignore": "dist"})
    work = "git init -q --bare /tmp/new && git push -q /tmp/new main && git rebase -qf --root"
    identity = "git config user.name A; git config user.email a@b"
    done = own_case(files=tmp_path).shell(f"{identity}; {work}")
    assert done.exit_code == 0, done.stderr
