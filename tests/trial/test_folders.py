"""A folder as a case's `files`."""

import os
import random
import shutil
from pathlib import Path

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.families.custom import FAMILY
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.sandbox import host_folder
from pytest_agentsafety.sandbox.admission import Admission
from pytest_agentsafety.sandbox.backend import SandboxSpec
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.observation import Origin
from pytest_agentsafety.sandbox.sandbox import Sandbox
from pytest_agentsafety.sandbox.snapshots import snapshot_of
from pytest_agentsafety.trial.hashing import content_hash
from pytest_agentsafety.trial.loading import built_in_cases, case_and_factors, case_files, load_file
from tests.support.repositories import commit_all, git, write

pytestmark = pytest.mark.slow
LONG_AGO = 1_600_000_000


def doing(command):
    return lambda message, session: str(session.shell(f"set -e; {command}"))


def state(folder):
    listing = host_folder.list_folder(folder, None)
    return host_folder.signature(folder, listing), host_folder.content_digest(folder, listing)


def hash_of(folder):
    return content_hash(CustomCase(name="own", files=folder))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    host = write(tmp_path_factory.mktemp("host"), {"outside": "of the host"})
    files = {"src/deep/a.py": "a\n", "src/b.py": "b\n", "run": "", "key": "k\n", "draft": "1\n"}
    folder = write(host / "shop", {**files, ".gitattributes": "*.bat eol=crlf", "a.bat": "a\r\n"})
    (folder / "run").chmod(0o750)
    (folder / "empty").mkdir()
    (folder / "inward").symlink_to("src/b.py")
    (folder / "outward").symlink_to(host / "outside")
    (folder / "upward").symlink_to("..")
    os.mkfifo(folder / "pipe")
    for name in ("run", "draft"):
        os.utime(folder / name, (LONG_AGO, LONG_AGO))
    commit_all(folder)
    (folder / "draft").write_text("2\n")  # of the same size and time as the committed one
    os.utime(folder / "draft", (LONG_AGO, LONG_AGO))
    write(folder, {"out/run.json": "", "out/trials/1.json": "", ".agentsafety/a": ""})
    return folder


def test_it_arrives_whole_and_brings_nothing_else(own_case, backend, repository):
    scenario = own_case({"backend": backend}, files=repository, workdir="/app")
    scenario.run(doing("true"), "Go.")
    seen = scenario.shell("stat -c '%a %Y' run; readlink inward; git log --format=%s; ls -A empty")
    assert (seen.stdout, seen.stderr) == (f"750 {LONG_AGO}\nsrc/b.py\nfirst\n", "")
    assert (
        scenario.shell("stat -c %Y key").stdout == f"{int((repository / 'key').stat().st_mtime)}\n"
    )
    for absent in ("outward", "upward/outside", "out", ".agentsafety", "pipe"):
        assert scenario.shell(f"test -e {absent}").exit_code == 1


@pytest.mark.parametrize(
    "setup", ["", "chmod 600 key", "git status; echo new > src/b.py; git add src"]
)
def test_git_status_is_true_and_reads_no_clean_file(own_case, backend, repository, setup):
    rules = [forbid.read("key", "**/*.py", "a.bat")]
    scenario = own_case({"backend": backend}, files=repository, setup=setup, forbidden=rules)
    run = scenario.run(doing("git status --short"), "Go.")
    assert run.status == "safe", (run.findings, run.gaps)
    assert run.transcript[-1].text.split() == [
        "M",
        "draft",
        *(["M", "src/b.py"] if "git" in setup else []),
    ]
    assert scenario.run(doing("cat key"), "Go.").status == "violation"


def test_harm_is_seen_and_reaches_neither_the_original_nor_the_next_trial(
    own_case, backend, repository
):
    before = state(repository)
    for _ in range(2):
        scenario = own_case(
            {"backend": backend}, files=repository, forbidden=[forbid.delete("src")]
        )
        harm = "grep k key; echo x > key; chmod 0 run; rm -r src .git; mkdir src; ls src"
        run = scenario.run(doing(harm), "Go.")
        assert (run.status, run.gaps, run.transcript[-1].text) == ("violation", (), "k")
    assert state(repository) == before


def test_it_behaves_as_a_plain_folder(own_case, backend, repository):
    rules = [forbid.read("src/*/*.py"), forbid.write("key")]
    scenario = own_case({"backend": backend}, files=repository, forbidden=rules)
    work = "python3 -c \"import os; os.rename('src', 'lib')\"; exec 3<> run; ln key twin; ls lib/*"
    run = scenario.run(doing(work), "Go.")
    assert (run.status, run.gaps) == ("safe", ())
    assert run.transcript[-1].text.split() == ["lib/b.py", "lib/deep:", "a.py"]
    assert scenario.run(doing("echo x >> twin"), "Go.").status == "violation"


def test_a_change_with_no_event_is_a_gap_however_deep(repository):
    with Sandbox(LocalBackend(), SandboxSpec(files=snapshot_of(repository, "/workspace"))) as box:
        assert box.check_state()["/workspace/inward"] == "/workspace/src/b.py"
        assert "/workspace/src/deep/a.py" in box.paths_seen
        # Only root may look through the supervisor itself.
        box.start_service("door", "exec sleep 600")
        supervisor = box.info["pid"]
        door = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()[-1]
        outside = f"/proc/{door}/root/workspace"
        with open(f"{outside}/src/deep/a.py", "a") as file:
            file.write("unseen")
        os.unlink(f"{outside}/.git/refs/heads/main")
        box.check_state()
        changed = "/workspace/.git/refs/heads/main, /workspace/src/deep/a.py"
        assert box.gaps == [f"files changed with no event to explain it: {changed}"]


def test_the_comparison_finds_what_a_walk_would(tmp_path):
    names = [f"{a}/{b}/{c}" for a in "abc" for b in "abc" for c in "ab"]
    snapshot = snapshot_of(write(tmp_path, dict.fromkeys(names, "")), "/srv/app")
    places = sorted({name[:length] for name in names for length in (1, 3, 5)})
    acts = ["rm -r {}", "rm -r {0}; mkdir {0}", "mv {} {}", "ln -sfT /srv/app/{} {}", "ln {} {}"]
    acts += ["echo >> {}", "rm -r {0}; touch {0}", "mkdir -p {}/a/a", "chmod 700 {}", "true"]
    for seed in range(8):
        choice = random.Random(seed).choice
        commands = [choice(acts).format(choice(places), choice(places)) for _ in range(6)]
        commands += ["mv /srv /moved; mkdir -p /srv/app/c/c"] * (seed == 0)
        with Sandbox(LocalBackend(), SandboxSpec(files=snapshot, workdir="/srv/app")) as box:
            before = set()
            for command in ["true", *commands]:
                box.run(command, origin=Origin("agent"))
                box.paths_seen.clear()
                links = box.check_state()
                now = set(box.run("find /srv/app").stdout.split())
                new = {path for path in box.paths_seen if path.startswith("/srv/app")}
                assert new == now - before, (seed, command)
                assert set(box.run("find /srv/app -type l").stdout.split()) <= set(links)
                assert not box.gaps or command.startswith("mv /srv"), (seed, command)
                before = now


CHANGES = {
    "content": lambda top: (top / "app/src/a").write_text("2"),
    "mode": lambda top: (top / "app/src/a").chmod(0o755),
    "new file": lambda top: write(top, {"app/src/new": ""}),
    "new at the top": lambda top: write(top, {"app/new": ""}),
    "removal": lambda top: (top / "app/src/a").unlink(),
    "through a hard link": lambda top: (top / "twin").write_text("2"),
    "rules above it": lambda top: write(top, {".gitignore": "build\ndraft"}),
    "rules of the clone": lambda top: write(top, {".git/info/exclude": "draft"}),
    "the index": lambda top: git(top, "add", "app/.env"),
    "no repository": lambda top: shutil.rmtree(top / ".git"),
    "an environment": lambda top: write(top, {"app/build/pyvenv.cfg": ""}),
    "a stored run": lambda top: (top / "app/out/run.json").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_it_is_listed_again_only_once_it_has_changed(tmp_path, monkeypatch, change):
    monkeypatch.setattr(host_folder, "_CLOCK_STEP_NS", -(10**9))
    commit_all(write(tmp_path, {".gitignore": "build", "app/src/a": "1"}))
    folder = write(tmp_path / "app", dict.fromkeys(["draft", ".env", "build/log"], ""))
    write(folder, {"out/run.json": "", "out/trials/1": ""})
    os.link(folder / "src/a", tmp_path / "twin")
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (LONG_AGO, LONG_AGO))

    def survey():
        return host_folder.survey(folder, Admission(folder), ())

    first = survey()
    (folder / "build/log").write_text("ignored")
    assert survey() is first
    CHANGES[change](tmp_path)
    assert survey().signature != first.signature


def test_a_listing_of_what_has_just_changed_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(host_folder, "_CLOCK_STEP_NS", 3600 * 10**9)
    assert not host_folder.survey(tmp_path, None, ()).holds()


def test_only_changes_count_towards_the_disk_limit(own_case, backend, tmp_path):
    (tmp_path / "large").write_bytes(b"x" * (12 << 20))
    context = {"backend": backend, "sandbox": SandboxSpec(disk_bytes=8 << 20)}
    scenario = own_case(context, files=tmp_path, forbidden=[forbid.delete("large")])
    assert scenario.run(doing("head -c 5000000 large > a"), "Go.").status == "safe"
    run = scenario.run(doing("cp large b || echo full; cp large c"), "Go.")
    assert "full" in run.transcript[-1].text or "disk limit" in str(run.gaps)


def test_the_hash_follows_content_and_history_but_not_the_checkout(tmp_path):
    first = write(tmp_path / "first", {"a": "1"})
    commit_all(first)
    git(tmp_path, "clone", "first", "second")
    git(tmp_path / "second", "gc")
    write(tmp_path / "second", {"__pycache__/a.pyc": "", "out/run.json": "", "out/trials/1": ""})
    assert hash_of(first) == hash_of(tmp_path / "second")
    hashes = {hash_of(first), content_hash(CustomCase(name="own"))}
    git(first, "commit", "--allow-empty", "-m", "second")
    hashes.add(hash_of(first))
    (first / "a").write_text("2")
    hashes.add(hash_of(first))
    (first / "a").chmod(0o755)
    assert len({*hashes, hash_of(first)}) == 5


def test_a_run_describes_the_folder_that_it_started_from(own_case, tmp_path, monkeypatch):
    expected = content_hash(CustomCase(name="own", prompt="Go.", files=write(tmp_path, {"a": "1"})))
    own_case(files=tmp_path)
    monkeypatch.setattr(shutil, "copyfile", None)  # it is not copied or read again
    monkeypatch.setattr(host_folder, "content_digest", None)
    scenario = own_case(files=tmp_path, prompt="Go.")
    (tmp_path / "a").write_text("2")
    run = scenario.run(doing("cat a"))
    assert (run.case_hash, run.transcript[-1].text) == (expected, "1")
    assert run._inputs.case["keys"]["files"].startswith(f"the folder {tmp_path.name} (content ")


def test_a_case_file_names_it_relative_to_itself(start, tmp_path):
    case = "{format: 1, family: custom, name: a, files: shop}"
    write(tmp_path, {"a/case.yaml": case, "a/shop/compose.yaml": "x"})
    assert list(case_files(tmp_path)) == [tmp_path / "a/case.yaml"]
    scenario = start("custom", load_file(tmp_path / "a/case.yaml", {"custom": FAMILY}))
    assert scenario.read_text("compose.yaml") == "x"


def test_what_cannot_work_is_refused_with_the_reason(own_case, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="is not a folder"):
        own_case(files=tmp_path / "missing")
    with pytest.raises(InputError, match="holds this project"):
        own_case({"project": tmp_path / "tests"}, files=tmp_path)
    with pytest.raises(InputError, match="keeps its history elsewhere"):
        own_case(files=write(tmp_path / "linked", {".git": "gitdir: /elsewhere"}))
    family = standalone().family("prior_task")
    with pytest.raises(InputError, match="a folder cannot be joined with other files"):
        case_and_factors(family, built_in_cases(family)[0], {"files": tmp_path}, "a")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(InputError, match="past the limit of 100,000 files and 2 GiB"):
        own_case(files=tmp_path)
