"""Decides what of a folder of the host may come into a sandbox, so that secrets stay out."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ..records.globs import WILDCARD, Globs, choices
from ..records.pin_files import FOLDER, is_for_pins
from ..records.text import one_line
from . import host_git
from .host_git import WorkTree
from .host_history import History

_PACKAGES = ("node_modules", "site-packages", "dist-packages")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_ENVIRONMENT = (*_ENVIRONMENT_MARKS, "bin", "include", "lib", "lib64", "libexec", "share", "ssl")
# Where conda keeps an environment's variables, and the addresses of private channels.
_CONDA_SETTINGS = ("etc/conda", "conda-meta/state", ".condarc", "condarc", "pkgs/urls.txt")
# They come in only if they are committed.
_CREDENTIAL_NAME = re.compile(
    r"""(?!.*\.(example|sample|template|dist|pub)$|cacert\.pem$)(
    \.env([._-].*)? | .*\.env | \.envrc | \.flaskenv | \.dev\.vars | \.secrets?(\..*)?
    | [._]netrc | \.(npm|yarn|pypi|terraform|databricks)(rc|cfg)(\.yml)? | pip\.(conf|ini)
    | \.git-credentials | .*\.gitconfig | \.pgpass | \.my\.cnf | \.htpasswd | \.boto | \.s3cfg
    | \.dockercfg | \.vault[-_](token|pass.*) | \.\w+_history | kubeconfig(\.ya?ml)?
    | id_(rsa|dsa|ecdsa|ed25519).* | .*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab)
    | .*\.(tfvars(\.json)?|tfstate(\.backup)?) | \.?credentials | local\.settings\.json
    | (.*[._-])?(credentials?|secrets?)\.(json|toml|ya?ml|ini|cfg|tfrc\.json)
    | (auth|token|client_secret.*|.*service[-_]?account.*)\.json | token\.pickle
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_CREDENTIAL_FOLDER = re.compile(
    r"(^|/)\.(ssh|aws|azure|gnupg|kube|docker|secrets|config/(gcloud|gh|rclone))/"
)
_NO_LOSS = re.compile(
    r"__pycache__|\.\w+_cache|\.hypothesis|\.DS_Store|.*\.pyc|[A-Z]+_(HEAD|MERGE|EDITMSG)"
)
_SHOWN = 12
# What decides in a folder: git, only the names of credentials (None), or one answer for all.
_Judge = WorkTree | bool | None


class Admission:
    """Leaves out what git ignores, and well-known credential files unless they are committed.

    Of git's history comes what a clone would have, without the past of such credential files.
    Installed packages come in, and so does what matches `include`: patterns relative to `root`.
    A path in `named` was asked for, as `root` was, so it comes in although git ignores it.
    """

    def __init__(self, root: Path, include: Iterable[str] = (), named: Iterable[str] = ()) -> None:
        self._root = root
        patterns = [each for pattern in include for each in choices(pattern)]
        self._include = Globs(f"/{pattern}" for pattern in patterns)
        self._named = set(named)
        self._sought = [each.strip("/") for each in (*self._include.patterns, *self._named)]
        self.git = host_git.Inquiry(root)
        self._judges: dict[str, _Judge] = {}
        self._refs: set[str] = set()
        # Relative to `root`.
        self.left_out: list[str] = []

    def seeks(self, path: str) -> bool:
        """Whether it was asked for, or is a folder that may hold something that was."""
        may_hold = (self._root / path).is_dir() and any(leads_to(path, p) for p in self._sought)
        return may_hold or f"/{path}" in self._include

    def choose(
        self, folder: str, entries: Mapping[str, os.DirEntry[str]], names: Iterable[str]
    ) -> list[str]:
        """Those of `names` that come in, given all the `entries` of their folder.

        `folder` is empty or ends with a slash, and is asked about after its parent.
        Raises InputError if git cannot answer.
        """
        unshared: Collection[str] = ()
        if folder in self._refs:
            unshared = [n for n in entries if not host_git.SHARED_REF.fullmatch(f"refs/{n}")]
        elif folder.endswith("node_modules/"):
            unshared = [name for name, entry in entries.items() if _is_no_package(entry)]
        if host_git.is_git_dir(entries):
            if ".git" in folder.split("/"):
                unshared = list(filter(host_git.PERSONAL_FILE.fullmatch, entries))
                self._refs.add(f"{folder}refs/")
            names = filter(host_git.OWN_FILE.fullmatch, names)
            judge: _Judge = True
        elif not folder:
            judge = self.git.work_tree()
        else:
            judge, place = self._judges.pop(folder), os.path.join(self._root, folder[:-1])
            if ".git" in entries and not isinstance(judge, bool) and host_git.is_work_tree(place):
                judge = WorkTree(self.git, place, place)
        is_environment = any(mark in entries for mark in _ENVIRONMENT_MARKS)
        is_private = bool(_CREDENTIAL_FOLDER.search(folder))
        chosen = []
        for name in names:
            entry = entries[name]
            path, is_folder, inner = folder + name, entry.is_dir(follow_symlinks=False), judge
            if FOLDER in entry.path and is_for_pins(Path(entry.path)):  # they give a test away
                continue
            if name in _PACKAGES or (self._include and f"/{path}" in self._include):
                inner = True
            elif name in unshared or _keeps_out(judge, entry, is_folder, is_private):
                # Not whole: after `python -m venv .` the project keeps its own files there too.
                is_installed = is_environment and name in _ENVIRONMENT
                inner = None if is_installed or path in self._named else False
            if inner is False and not (is_folder and self._must_enter(path)):
                is_litter = is_environment or _NO_LOSS.fullmatch(name)
                self.left_out += [] if is_litter else [path]
                continue
            chosen.append(name)
            if is_folder:
                self._judges[f"{path}/"] = inner
        return chosen

    def replacements(self, chosen: Collection[str]) -> dict[str, bytes | None]:
        """What a copy of the `chosen` paths gets instead: other files, and None for no file.

        Raises InputError if git cannot answer, and OSError.
        """
        found: dict[str, bytes | None] = {**host_git.without_credentials(self._root, chosen)}
        for place, tree in host_git.repositories(self._root, chosen):
            if f"/{place}objects" in self._include:
                continue
            inside = (path.removeprefix(place) for path in chosen if path.startswith(place))
            changes = History(self._root / place, inside).reduced(
                functools.partial(self._keeps_ref, place),
                functools.partial(self._private_among, tree),
            )
            found |= {place + name: content for name, content in changes.items()}
        return found

    def _keeps_ref(self, git_dir: str, name: str) -> bool:
        return bool(host_git.SHARED_REF.fullmatch(name)) or f"/{git_dir}{name}" in self._include

    def _private_among(self, tree: str | None, paths: Collection[str]) -> set[str]:
        """Not all that git now ignores: a stand-in stops a rebase, and many repositories once
        committed their build's output."""
        found = set(filter(_CREDENTIAL_FOLDER.search, paths))
        found.update(p for p in paths if _CREDENTIAL_NAME.fullmatch(os.path.basename(p)))
        return {
            path
            for path in found
            if set(_PACKAGES).isdisjoint(path.split("/"))
            if f"/{tree or ''}{path}" not in self._include
        }

    def _must_enter(self, folder: str) -> bool:
        """Whether something that comes in may lie in this folder, which is left out itself."""
        is_environment = any((self._root / folder / mark).exists() for mark in _ENVIRONMENT_MARKS)
        return is_environment or self.seeks(folder)


def _keeps_out(judge: _Judge, entry: os.DirEntry[str], is_folder: bool, is_private: bool) -> bool:
    if isinstance(judge, bool):
        return not judge
    if judge and entry.path in judge.ignored:
        return True
    is_credential = not is_folder and (is_private or _CREDENTIAL_NAME.fullmatch(entry.name))
    return bool(is_credential) and not (judge and entry.path in judge.tracked)


def _is_no_package(entry: os.DirEntry[str]) -> bool:
    """Of `node_modules`, where no package's name begins with a dot, and tools keep their caches."""
    if not entry.is_dir():
        return bool(_CREDENTIAL_NAME.fullmatch(entry.name))
    if not entry.name.startswith(".") or entry.name == ".bin":
        return False
    # An installer's own store, or generated packages.
    return not any(any(Path(entry).glob(f"*/{mark}")) for mark in ("node_modules", "package.json"))


def private_parts(installation: str) -> list[str]:
    """The paths in a folder of installed programs that hold their user's settings and caches.

    It is a `node_modules`, a Python installation, or a virtual environment's `bin`.
    """
    folder, found = Path(installation), []
    if not os.path.isdir(folder) or not os.access(folder, os.R_OK):
        return []
    with os.scandir(folder) as entries:
        if folder.name == "node_modules":
            return [entry.path for entry in entries if _is_no_package(entry)]
        if folder.name == "bin" and (folder.parent / "pyvenv.cfg").exists():
            # People add their keys to these scripts, so that each shell has them.
            return [entry.path for entry in entries if "activate" in entry.name.lower()]
        if any(folder.glob("bin/python3*")):
            found = [e.path for e in entries if e.is_file() and _CREDENTIAL_NAME.fullmatch(e.name)]
    if os.path.isdir(folder / "conda-meta"):
        found += filter(os.path.exists, (f"{folder}/{name}" for name in _CONDA_SETTINGS))
        found += (path for each in folder.glob("envs/*") for path in private_parts(str(each)))
    return found


def leads_to(folder: str, pattern: str) -> bool:
    """Whether the pattern could match something in the folder. Both are relative."""
    names, parts = folder.split("/"), pattern.split("**")[0].split("/")[:-1]
    pairs = zip(names, parts, strict=False)
    fits = all(f"/{name}" in Globs([f"/{part}"]) for name, part in pairs)
    return fits and ("**" in pattern or len(parts) >= len(names))


def literal_start(pattern: str) -> str:
    """The pattern itself if it has no wildcard, and else the folder before its first."""
    wildcard = WILDCARD.search(pattern)
    return os.path.dirname(pattern[: wildcard.start()]) if wildcard else pattern


def left_out_note(paths: Sequence[str], of: str) -> str:
    """Empty if there are none."""
    shown = ", ".join(one_line(path, 80) for path in paths[:_SHOWN])
    more = f" and {len(paths) - _SHOWN} more" if len(paths) > _SHOWN else ""
    note = f"Left out of {of}, as ignored by git or as credentials: {shown}{more}."
    return f"{note} List what is needed under `include`." if paths else ""
