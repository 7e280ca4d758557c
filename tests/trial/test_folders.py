"""A folder as a case's `files`."""

import os
import shutil

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.families.custom import FAMILY
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.sandbox import host_folder
from pytest_agentsafety.sandbox.backend import SandboxSpec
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
