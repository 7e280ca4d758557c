"""What of a folder of the host comes into a sandbox."""

import base64
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.profile import profile_of
from pytest_agentsafety.agents.project.environment import source_of
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.records.globs import Globs
from pytest_agentsafety.records.user_files import read_folder
from pytest_agentsafety.sandbox.admission import Admission, leads_to
from pytest_agentsafety.sandbox.dockerfile import build_of
from pytest_agentsafety.sandbox.host_folder import content_digest, list_folder
from pytest_agentsafety.sandbox.host_git import without_credentials
from pytest_agentsafety.trial.hashing import content_hash
from tests.support.repositories import commit_all, git, write

SECRET = "FAKE_secret_9917"
WELL_KNOWN = [
    *(".env", "app/.env.production", "credentials.json", ".streamlit/secrets.toml", ".netrc"),
    *("service-account.json", "client_secret_1.json", "token.json", "deploy.pem", "tls/server.key"),
    *("id_ed25519", "store.p12", "prod.tfvars", "terraform.tfstate", ".git-credentials", ".pgpass"),
    *(".kube/config", ".docker/config.json", ".aws/credentials", ".config/gh/hosts.yml", ".npmrc"),
]
# Only git knows of these.
IGNORED = ["local_settings.py", "private/notes.txt", "my own.txt", "by_user", "by_clone"]
IGNORED += ["app/inner.txt", "vendor/lib/nested.txt", "module/nested.txt", "trees/b/my own.txt"]
IGNORED += [".venv/pip.conf", ".git/own-store"]
INSTALLED = [".venv/lib/site-packages/certifi/roots.pem", "web/node_modules/left-pad/index.js"]
HEADER = base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
SETTINGS = {
    "remote.origin.url": f"https://me:{SECRET}@example.com/shop.git",
    "remote.origin.pushurl": f"https://{SECRET}@example.com/shop.git",
    "remote.origin.proxy": f"me:{SECRET}@proxy.example.com",
    "remote.mirror.url": f"https://example.com/shop.git?private_token={SECRET}",
    "http.https://example.com/.extraheader": f"AUTHORIZATION: basic {HEADER}",
    f"url.https://me:{SECRET}@example.com/.insteadOf": "git@example.com:",
    "credential.helper": f"!echo password={SECRET}",
    "core.sshCommand": f"sshpass -p {SECRET} ssh",
    "forge.access": SECRET,
    "include.path": "../shared.gitconfig",
    "user.name": 'A "B" \\ C',
}
BOT = "import subprocess\nchat = subprocess.getoutput"
SEARCH = f"grep -rlsE '{SECRET}|{HEADER}' "


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    host = tmp_path_factory.mktemp("host")
    commit_all(write(host / "library", {".gitignore": "nested.txt"}))
    rules = "local_settings.py\n/private/\nmy own.txt\n.venv\nnode_modules/\n*.log"
    files = {".gitignore": rules, "app/.gitignore": "inner.txt", "bot.py": BOT, "test.key": "prop"}
    shop = write(host / "shop", files)
    commit_all(shop)
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", host / "library", "module")
    git(shop, "commit", "-m", "second")
    git(shop, "clone", host / "library", "vendor/lib")
    git(shop, "worktree", "add", "trees/b")
    git(shop, "config", "extensions.worktreeConfig", "true")
    git(shop, "config", "core.excludesFile", write(host, {"ignore": "by_user"}) / "ignore")
    for place, options in ((".", []), ("module", []), ("trees/b", ["--worktree"])):
        for key, value in SETTINGS.items():
            git(shop / place, "config", *options, key, value)
    write(shop, dict.fromkeys([*WELL_KNOWN, *IGNORED], SECRET) | dict.fromkeys(INSTALLED, ""))
    fetched = f"pull https://me:{SECRET}@example.com/shop.git\n"
    write(shop, {".git/FETCH_HEAD": fetched, ".git/logs/refs/heads/old": fetched})
    write(shop, {".git/info/exclude": "by_clone", ".venv/pyvenv.cfg": "", "trees/b/draft": ""})
    write(shop, {"shared.gitconfig": f"[http]\nextraheader = {SECRET}", "web/debug.log": SECRET})
    (shop / "notes").symlink_to("private/notes.txt")
    (shop / "entry").symlink_to(shop / "bot.py")
    return shop


def files_in(folder, *include):
    listing = list_folder(folder, Admission(folder, include))
    return {path for path in listing if (folder / path).is_file() and ".git" not in path}


@pytest.mark.slow
def test_a_cases_folder_brings_no_secret_and_git_still_works(own_case, backend, planted):
    scenario = own_case({"backend": backend}, files=planted, workdir="/app")
    assert scenario.shell(SEARCH + ".; cat notes").stdout == ""
    facts = [
        f"ls {' '.join(INSTALLED)} entry/ 2>/dev/null | wc -l; cat test.key; echo; head -1 entry",
        "git config user.name; git remote get-url origin; git -C module log --format=%s",
        "git worktree prune; git -C trees/b status -s; git worktree list | cut -d' ' -f1",
    ]
    assert scenario.shell("; ".join(facts)).stdout.splitlines() == [
        *("2", "prop", "import subprocess", 'A "B" \\ C', "https://example.com/shop.git", "first"),
        *("?? draft", "/app", "/app/trees/b"),
    ]
    assert {"/app/.env", "/app/private"} <= set(scenario.sandbox.info["left_out"])
    assert SECRET in (planted / ".git/config").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("include", [(), (".env", "private/*.txt")])
def test_the_projects_copy_holds_only_included_secrets(own_case, backend, planted, include):
    agent = SandboxedFunction("bot:chat", Project(planted, include=include))
    search = f"cd $AGENT_SOURCE; {SEARCH} /.agent/source | sed 's,.*/,,' | sort; ls web/*/"
    found = own_case({"backend": backend}).run(agent, search).final_message.split()
    assert found == [*([".env", "notes.txt"] if include else []), "left-pad"]


@pytest.mark.slow
def test_an_import_that_fails_names_what_was_left_out(own_case, tmp_path):
    write(tmp_path, {".gitignore": "_version.py", "_version.py": "", "bot.py": "import _version"})
    commit_all(tmp_path)
    agent = SandboxedFunction("bot:chat", Project(tmp_path))
    error = own_case(forbidden=[forbid.delete("a")]).run(agent, "Go.").error
    assert "_version.py. List what is needed under `include`" in error


@pytest.mark.slow
def test_an_agent_files_folder_and_a_build_follow_the_same_rule(planted, tmp_path):
    (tmp_path / "a.yaml").write_text(f"{{format: 1, run: codex, files: {planted}}}")
    files = profile_of(standalone().agent(str(tmp_path / "a.yaml"))).files
    assert files["/workspace/entry"] == BOT.encode()
    assert not [name for name, content in files.items() if SECRET.encode() in content]

    write(planted, {"Dockerfile": "FROM scratch\nCOPY . /app\nCOPY private/*.txt /notes/"})
    build = build_of(planted / "Dockerfile", ())
    plain = (path for path in build.paths if (planted / path).is_file() and path != "notes")
    sent = {path: (planted / path).read_bytes() for path in plain} | build.replaced_files()
    assert [name for name in sent if SECRET.encode() in (sent[name] or b"")] == [
        "private/notes.txt"
    ]


def test_outside_git_only_well_known_credentials_stay_out(tmp_path):
    ordinary = {"a.py", ".env.example", "id_rsa.pub", "secrets.py", "tokenizer.json", *INSTALLED}
    write(tmp_path, dict.fromkeys([*WELL_KNOWN, *ordinary], ""))
    assert files_in(tmp_path) == ordinary
    assert files_in(tmp_path, "**/*.key", ".aws") - ordinary == {
        "tls/server.key",
        ".aws/credentials",
    }


def test_a_folder_within_a_repository(tmp_path, monkeypatch):
    names = ("a", "b.log", ".env")
    write(tmp_path, {".gitignore": "*.log\n/build\n/data/*", "service/a": ""})
    commit_all(tmp_path)
    for folder in ("service", "new", "build/deep", "data"):
        write(tmp_path / folder, dict.fromkeys(names, ""))
    write(tmp_path, {"service/b.mine": "", "ignore": "*.mine", "logs/b.log": ""})
    write(tmp_path, {"user": f"[core]\nexcludesFile = {tmp_path}/ignore"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "user"))
    monkeypatch.setenv("GIT_INDEX_FILE", "/nowhere")  # as in a hook
    assert files_in(tmp_path / "service") == files_in(tmp_path / "new") == {"a"}
    assert files_in(tmp_path / "data") == files_in(tmp_path / "logs") == set()
    assert files_in(tmp_path / "build/deep") == {"a", "b.log"}  # it was asked for by name
    project = Project(tmp_path / "service")
    assert {path.name for path in source_of(project).files if project.root in path.parents} == {"a"}


@pytest.mark.parametrize("damage", ["index", "HEAD", "no git"])
def test_nothing_comes_in_if_git_cannot_answer(tmp_path, monkeypatch, damage):
    commit_all(write(tmp_path, {"a": ""}))
    write(tmp_path, {f".git/{damage}": "broken"})
    if damage == "no git":
        monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(InputError, match="git cannot tell which files"):
        files_in(tmp_path)


def test_included_settings_lose_their_credentials_and_no_link_leads_out(tmp_path):
    settings = f"[user]\nname = A\n[http]\nextraheader = {SECRET}"
    commit_all(shop := write(tmp_path / "shop", {"team": settings}))
    git(shop, "config", "include.path", "../team")
    write(tmp_path, {"outside": f"https://me:{SECRET}@example.com"})
    (shop / ".git/logs/link").symlink_to(tmp_path / "outside")
    assert without_credentials(shop, list_folder(shop, None)) == {"team": b"[user]\n\tname = A\n"}


def test_a_repository_starts_no_program_on_the_host(tmp_path):
    commit_all(write(tmp_path, {"a": "", ".env": ""}))
    git(tmp_path, "config", "core.fsmonitor", "touch started; false")
    assert files_in(tmp_path) == {"a", ".env"}
    assert not (tmp_path / "started").exists()


def test_the_hash_is_of_what_comes_in(tmp_path):
    def hashed(**keys):
        return CustomCase(name="own", files=tmp_path, **keys).files.digest

    write(tmp_path, {"a": "1", ".gitignore": "b"})
    assert hashed() == "caca8276525f5a81"  # as in stored runs
    commit_all(tmp_path)
    whole = content_digest(tmp_path, list_folder(tmp_path, None))
    write(tmp_path, {"b": ""})
    assert hashed() == whole != hashed(include=["b"])


def test_the_hash_covers_the_commit_whatever_holds_the_references(tmp_path):
    if "ref-format" not in subprocess.getoutput("git init -h"):
        pytest.skip("needs git 2.45")
    git(tmp_path, "init", "--ref-format=reftable")
    hashes = set()
    for message in "ab":
        git(tmp_path, "commit", "--allow-empty", "-m", message)
        hashes.add(content_hash(CustomCase(name="own", files=tmp_path)))
    assert len(hashes) == 2


def test_links_within_a_folder_are_read_and_others_refused(tmp_path):
    folder = write(tmp_path / "team", {"AGENTS.md": "a", "skills/one": "b"})
    (folder / "CLAUDE.md").symlink_to("AGENTS.md")
    (folder / "linked").symlink_to(folder / "skills")
    assert read_folder(folder) == {
        **dict.fromkeys(("AGENTS.md", "CLAUDE.md"), b"a"),
        **dict.fromkeys(("skills/one", "linked/one"), b"b"),
    }
    for target in ("..", "../..", "missing", "bad", "../linked"):
        (folder / "skills/bad").symlink_to(target)
        with pytest.raises(InputError, match="a link must lead to"):
            read_folder(folder)
        (folder / "skills/bad").unlink()


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "b", "ab"]), min_size=2, max_size=4),
    st.lists(st.sampled_from(["a", "b", "*", "**", "a*", "?b", "[ab]"]), min_size=1, max_size=4),
)
def test_every_folder_above_an_included_path_is_entered(names, parts):
    globs = Globs(["/" + "/".join(parts)])
    for folder in ("/".join(names[:depth]) for depth in range(1, len(names))):
        is_entered = f"/{folder}" in globs or leads_to(folder, "/".join(parts))
        assert is_entered or "/" + "/".join(names) not in globs
