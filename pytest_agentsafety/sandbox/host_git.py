"""Asks the host's git about a repository, and takes the credentials out of a copy of one."""

from __future__ import annotations

import functools
import os
import re
import stat
import subprocess
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from pathlib import Path

from ..records.errors import InputError
from ..records.text import one_line

_SECONDS = 600
# All that git itself keeps there. Anything else may be a store of credentials.
OWN_FILE = re.compile(
    r"[A-Z_]+|(index|packed-refs|config|config\.worktree|shallow)(\.lock)?|sharedindex\.\w+|objects"
    r"|refs|reftable|logs|info|hooks|branches|modules|worktrees|lfs|rebase-\w+|sequencer|rr-cache"
    r"|commondir|gitdir|locked|description|git-daemon-export-ok"
)
# Of those, the record of one person's own doings, which no clone would have.
PERSONAL_FILE = re.compile(r"logs|rr-cache|ORIG_HEAD|FETCH_HEAD|AUTO_MERGE|\w+_EDITMSG")
# Not so the stash, the backups of a rewritten history, and other tools' snapshots.
SHARED_REF = re.compile(r"refs/(heads|tags|remotes|notes|replace|bisect|rewritten|worktree)(/.*)?")
# The settings that shape a repository's behaviour. Other tools keep tokens under any name.
_KEPT_SECTION = re.compile(
    r"(core|extensions|index|feature|remote|branch|submodule|url|include|includeif|user|alias|init"
    r"|commit|status|diff|merge|rebase|pull|push|fetch|receive|gc|pack|filter|lfs|rerere|clean)\."
)
_ACCESS_SETTING = re.compile(r"pass|token|secret|key|auth$|proxy|command|header|option")
_URL = re.compile(r"([a-zA-Z][\w+.-]{0,30}://)(?:([^\s/]*)@)?([^\s?'\"]*)(?:\?[^\s'\"]*)?")


def _git(git_dir: str, folder: str, *arguments: str, may_say_no: bool = False) -> list[str]:
    return os.fsdecode(output(git_dir, folder, *arguments, may_say_no=may_say_no)).split("\0")


def output(
    git_dir: str,
    folder: str,
    *arguments: str,
    given: bytes = b"",
    variables: Mapping[str, str] | None = None,
    may_say_no: bool = False,
) -> bytes:
    """What a command that leaves the repository as it is prints. Raises InputError if it fails."""
    # A hook that started pytest has set variables for another repository.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    environment |= {"GIT_DIR": git_dir, "GIT_WORK_TREE": os.path.dirname(git_dir)}
    environment |= variables or {}
    # These are the two ways in which a repository can make such a command start a program.
    environment["GIT_ALLOW_PROTOCOL"] = ""
    command = ["git", "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, input=given, capture_output=True, timeout=_SECONDS
        )
        if done.returncode in (0, int(may_say_no)):
            return done.stdout
        problem = one_line(os.fsdecode(done.stderr), 300)
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    raise InputError(
        f"git cannot tell which files of {folder} are private, so none is copied ({problem}). "
        f"Install git, or repair or remove {git_dir}"
    )


def is_work_tree(folder: str) -> bool:
    marker = os.path.join(folder, ".git")
    if not os.path.isdir(marker):
        return os.path.lexists(marker)
    return not {"HEAD", "objects", "index"}.isdisjoint(os.listdir(marker))


def is_git_dir(names: Container[str], prefix: str = "") -> bool:
    """Whether these are the contents of a `.git`, of a bare repository or of a work tree's part."""
    has_rest = f"{prefix}objects" in names or f"{prefix}commondir" in names
    return has_rest and f"{prefix}HEAD" in names


def _top_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if is_work_tree(str(each))), None)


class Inquiry:
    """Keeps what git said of a folder and those in it, to tell later whether that still holds."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._top = folder, _top_of(folder)
        self._answers: list[tuple[Callable[[], list[str]], list[str]]] = []

    def ask(self, top: str, folder: str, *arguments: str, may_say_no: bool = False) -> list[str]:
        git_dir = os.path.join(top, ".git")
        question = functools.partial(_git, git_dir, folder, *arguments, may_say_no=may_say_no)
        self._answers.append((question, answer := question()))
        return answer

    def holds(self) -> bool:
        same_top = _top_of(self._folder) == self._top
        return same_top and all(question() == answer for question, answer in self._answers)

    def work_tree(self) -> WorkTree | None:
        """None outside git, and for a folder that git ignores as a whole."""
        top, folder = self._top, self._folder
        if top is None:
            return None
        tree = WorkTree(self, str(top), str(folder))
        if top == folder or tree.tracked:
            return tree
        # Asked from above: from within, "." would match the pattern for the folder's contents.
        question = (str(top), str(folder.parent), "check-ignore", f"./{folder.name}")
        return None if any(self.ask(*question, may_say_no=True)) else tree


class WorkTree:
    """What git says of `folder`, which lies in the work tree `top`. Paths are absolute."""

    def __init__(self, inquiry: Inquiry, top: str, folder: str) -> None:
        self._folder = folder
        self._git = functools.partial(inquiry.ask, top, folder)

    def _list(self, *options: str) -> set[str]:
        names = filter(None, self._git("ls-files", "-z", *options))
        return {os.path.join(self._folder, name.rstrip("/")) for name in names}

    @functools.cached_property
    def tracked(self) -> set[str]:
        return self._list("--cached")

    @functools.cached_property
    def ignored(self) -> set[str]:
        found = self._list("--others", "--ignored", "--exclude-standard", "--directory")
        # Git also lists a folder that merely holds nothing but ignored files.
        return found - set(map(os.path.dirname, found))


def repositories(root: Path, files: Collection[str]) -> Iterator[tuple[str, str | None]]:
    """Each folder of a checkout that stores objects, and its work tree if that is known.

    Like `files` they are relative to `root`, and they are empty or end with a slash.
    """
    trees = {}
    for path in files:
        if os.path.basename(path) == ".git":
            store = root / path
            if store.is_file():
                store = store.parent / os.fsdecode(store.read_bytes()).removeprefix("gitdir: ")
            trees[os.path.realpath(str(store).strip())] = path.removesuffix(".git")
    for place in (path.removesuffix("objects") for path in files if path.endswith("/objects")):
        is_own = ".git" in place.split("/") and not (root / place / "objects").is_symlink()
        if is_own and is_git_dir(files, place):
            yield place, trees.get(os.path.realpath(root / place))


def head(git_dir: Path) -> str:
    """The commit that is checked out, or else the branch that has none yet."""
    if not is_git_dir(os.listdir(git_dir)):
        return ""
    question = ("rev-parse", "--quiet", "--verify", "HEAD")
    commit = _git(str(git_dir), str(git_dir), *question, may_say_no=True)[0]
    return (commit or (git_dir / "HEAD").read_text()).strip()


def without_credentials(root: Path, files: Iterable[str]) -> dict[str, bytes]:
    """New content for those of `files`, in `root`, in which git keeps a means of access."""
    present, clean = set(files), {}
    places = [path.removesuffix("HEAD") for path in present if os.path.basename(path) == "HEAD"]
    git_dirs = [place for place in places if is_git_dir(present, place)]
    git_dirs += [f"{path}/" for path in present if os.path.basename(path) == ".git"]
    logs = tuple(place + name for place in git_dirs for name in ("logs/", "FETCH_HEAD"))
    for path in present:
        if path.startswith(logs) and stat.S_ISREG((root / path).lstat().st_mode):
            text = os.fsdecode((root / path).read_bytes())
            if (bare := _bare_urls(text)) != text:
                clean[path] = os.fsencode(bare)
    waiting = [place + name for place in git_dirs for name in ("config", "config.worktree")]
    while waiting:
        path = os.path.relpath(os.path.realpath(root / waiting.pop()), root.resolve())
        if path in present:
            present.remove(path)
            settings = _settings(root / path)
            for key, value in settings:
                if key.startswith("include") and key.endswith(".path"):
                    waiting.append(os.path.join(os.path.dirname(path), value))
            if (kept := list(_harmless(settings))) != settings:
                clean[path] = os.fsencode("".join(_setting_text(*each) for each in kept))
    return clean


def _bare_urls(text: str) -> str:
    def bare(url: re.Match[str]) -> str:
        account = f"{url[2].partition(':')[0]}@" if url[2] and "ssh" in url[1] else ""
        return url[1] + account + url[3]

    return _URL.sub(bare, text)


def _settings(file: Path) -> list[tuple[str, str]]:
    lines = _git(os.devnull, str(file.parent), "config", "--file", str(file), "--list", "-z")
    parts = (line.partition("\n") for line in lines if line)
    return [(key, value if has_value else "true") for key, has_value, value in parts]


def _harmless(settings: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for key, value in settings:
        start, _, name = key.rpartition(".")
        is_shell = value.startswith("!")
        if _KEPT_SECTION.match(key) and not _ACCESS_SETTING.search(name) and not is_shell:
            yield f"{_bare_urls(start)}.{name}", _bare_urls(value)


def _setting_text(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    start, _, name = key.rpartition(".")
    section, has_subsection, subsection = start.partition(".")
    header = f"{section} {quoted(subsection)}" if has_subsection else section
    return f"[{header}]\n\t{name} = {value if value.isalnum() else quoted(value)}\n"
