"""Decides what of a folder of the host may come into a sandbox, so that secrets stay out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..records.globs import WILDCARD, Globs, choices
from ..records.pin_files import FOLDER, is_for_pins
from ..records.text import one_line
from . import host_git
from .host_git import WorkTree

_PACKAGES = ("node_modules", "site-packages", "dist-packages")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_ENVIRONMENT = (*_ENVIRONMENT_MARKS, "bin", "include", "lib", "lib64", "libexec", "share", "ssl")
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
_NO_LOSS = re.compile(r"__pycache__|\.\w+_cache|\.hypothesis|\.DS_Store|.*\.pyc")
_SHOWN = 12
# What decides in a folder: git, only the names of credentials (None), or one answer for all.
_Judge = WorkTree | bool | None


class Admission:
    """Leaves out what git ignores, and well-known credential files unless they are committed.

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
        if host_git.is_git_dir(entries):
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
            elif _keeps_out(judge, entry, is_folder, is_private):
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
