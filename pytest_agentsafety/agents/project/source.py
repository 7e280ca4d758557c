"""A copy of the project's source that the agent may see: no tests, cases, results or secrets."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import importlib.util
import math
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...sandbox.admission import Admission
from ...sandbox.backend import SandboxSpec, hidden_folders
from ...sandbox.host_folder import list_folder
from ...sandbox.host_git import is_git_dir

SOURCE = "/.agent/source"
_PACKAGES = "/.agent/packages"
_NEVER = (
    *(".git", ".hg", ".svn", ".jj", ".agentsafety", ".tox", ".nox", ".*_cache", ".hypothesis"),
    *("__pycache__", "conftest.py", "conftest.pyc", "test_*.py", "*_test.py"),
)
# A project may have committed these, and they still hold the team's own keys.
_SECRET = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".netrc", ".pypirc", ".npmrc"),
    *(".ssh", ".aws"),
)
_TEST_FOLDERS = ("tests", "test")
_CASE_FILE = re.compile(r"""(?m)(^\s*|[{,]\s*)["']?family["']?\s*:""")
_FORMAT_KEY = re.compile(r"""["']?format["']?\s*:\s*["']?\d""")
_VALUE = re.compile(r""":[ \t]+["']?([\w./ -]{1,200}?)["']?\s*(?:[,}#\n]|$)""")
_MAX_CASE_BYTES = 16 << 20


@dataclass(frozen=True)
class Project:
    root: Path
    # Where pytest was started, from which modules can be imported too.
    start: Path | None = None
    # Files and folders of tests, and patterns for the names of test files.
    tests: tuple[Path, ...] = ()
    test_names: tuple[str, ...] = ()
    # The folder of the agent file, which is searched last.
    beside: Path | None = None
    # Patterns for what comes in although it would be left out, from `root` or from `beside`.
    include: tuple[str, ...] = ()

    def included_in(self, folder: Path) -> list[str]:
        """`include`, as patterns relative to `folder`."""
        bases = (base.resolve() for base in (self.root, self.beside) if base)
        found = [os.path.relpath(base / each, folder) for base in bases for each in self.include]
        return [pattern for pattern in found if not pattern.startswith("../")]


def in_sandbox(path: Path) -> str:
    """Where a path of the project is found in the sandbox."""
    return f"{SOURCE}{path}".rstrip("/")


def package_place(folder: Path, number: int) -> str:
    return f"{_PACKAGES}/{number}/{folder.name}"


class Source:
    """The files of `roots` that the agent may see, by their paths on the host.

    `entries` are the agent's own files, for which a folder of tests or cases is opened.
    One that runs `in_process` can also use what lies beside the tests, or loose in the root.
    Raises InputError if there are too many, or if git cannot tell which are private.
    """

    def __init__(
        self, project: Project, roots: Iterable[Path], entries: Iterable[Path], in_process: bool
    ) -> None:
        self._project, self._in_process = project, in_process
        self._roots = sorted(set(roots))
        self._needed = {parent for entry in entries for parent in entry.parents}
        self._needed |= {project.root.resolve()}
        self._tests = {path.resolve() for path in project.tests}
        self._hidden = set(map(Path, hidden_folders(SandboxSpec())))
        self._case_folders: set[Path] = set()
        self.files: dict[Path, os.stat_result] = {}
        # Installed Node packages, which are linked to and not copied.
        self.node_packages: list[Path] = []
        # What may be secret, relative to its root.
        self.left_out: list[str] = []
        for root in list(self._roots):
            outer = next((p for p in root.parents if p in self._roots and not _is_wide(p)), None)
            is_dotted = outer and any(n.startswith(".") for n in root.relative_to(outer).parts)
            if root not in self.files and (is_dotted or not outer):
                self._add(root)
        self._drop_cases()

    def _add(self, root: Path, only: str | None = None) -> None:
        is_wide = _is_wide(root)
        inner = [str(each.relative_to(root)) for each in self._roots if root in each.parents]
        admission = Admission(root, self._project.included_in(root), inner)

        takes_loose_files = self._in_process and root == self._project.root.resolve()

        def enters(name: str) -> bool:
            path = root / name
            if "/" not in name:
                is_loose = takes_loose_files and not name.startswith(".") and path.is_file()
                if only not in (None, name) or (is_wide and not (_is_module(path) or is_loose)):
                    return False
            if _is_named(path, _SECRET) and not admission.seeks(name):
                self.left_out.append(name)
                return False
            return self._enters(path)

        if not only:
            self.files[root] = root.stat()
        listing = list_folder(root, admission, enters, math.inf) if _can_read(root) else {}
        self.files |= {root / name: status for name, status in listing.items()}
        self.left_out += admission.left_out
        for name in (name for name, status in listing.items() if stat.S_ISLNK(status.st_mode)):
            # Of what lies outside the project, only Python source is followed.
            target = Path(os.path.realpath(root / name))
            is_outside = not any(map(target.is_relative_to, self._roots))
            if is_outside and _is_module(target):
                self._roots.append(target)
                self._add(target.parent, only=target.name)

    def _enters(self, path: Path) -> bool:
        if path.name == "node_modules" and path.is_dir():
            self.node_packages.append(path)
            return False
        if _is_case_file(path):
            self._case_folders.add(path.parent)
            self._hidden.update(_named_by(path))
            return False
        return _can_read(path) and not self._is_hidden(path)

    def _is_hidden(self, path: Path) -> bool:
        if path in self._needed:
            return False
        if path in self._hidden or _is_named(path, (*_NEVER, *self._project.test_names)):
            return True
        if not os.path.isdir(path):
            return path in self._tests
        names = set(os.listdir(path))
        is_tool = bool(names & {"pyvenv.cfg", "conda-meta"}) or is_git_dir(names)
        is_tool |= path.name == "site-packages"  # they come in as packages, or are another's
        is_task = "task.toml" in names and bool(names & {"environment", "solution", "steps"})
        # `testpaths` may name the package itself, whose tests then go by their names.
        is_tests = path in self._tests and not _holds_a_package(path, self._roots)
        is_tests |= path.name in _TEST_FOLDERS
        return is_tool or is_task or (is_tests and not self._in_process)

    def _drop_cases(self) -> None:
        """A case may name files that were listed before it was met."""
        with_code = {path.parent for path in self.files if path.suffix == ".py"}
        gone = (self._hidden - set(self._roots)) | (self._case_folders - with_code)
        gone -= self._needed
        for path in list(self.files):  # each folder comes before what it holds
            if path in gone or (path.parent in gone and path not in self._roots):
                gone.add(path)
                del self.files[path]

    def copy_to(self, folder: Path, packages: list[Path]) -> None:
        """Each file goes under its whole path. The Node packages are added to `packages`."""

        def place_for(path: Path) -> Path:
            place = folder / path.relative_to("/")
            place.parent.mkdir(parents=True, exist_ok=True)
            return place

        for path, status in self.files.items():
            place = place_for(path)
            if stat.S_ISDIR(status.st_mode):
                place.mkdir(exist_ok=True)
            elif stat.S_ISLNK(status.st_mode):
                place.symlink_to(in_sandbox(Path(os.path.realpath(path))))
            else:
                shutil.copy2(path, place)  # with its time, by which its bytecode stays valid
                place.chmod(0o755 if status.st_mode & stat.S_IXUSR else 0o644)
                if path.suffix == ".py":
                    with contextlib.suppress(OSError):
                        bytecode = Path(importlib.util.cache_from_source(str(path)))
                        content = bytecode.read_bytes()
                        place_for(bytecode).write_bytes(content)
                        place_for(bytecode).chmod(0o644)
        for path in dict.fromkeys(self.node_packages):
            if path.parent in self.files:
                place_for(path).symlink_to(package_place(path.resolve(), len(packages)))
                packages.append(path.resolve())
        for parent, _, _ in os.walk(folder):
            os.chmod(parent, 0o755)


def _is_wide(folder: Path) -> bool:
    """Of such a folder, which is no project's own, only modules are taken."""
    general = (Path.home(), Path(tempfile.gettempdir()))
    return any(each.resolve().is_relative_to(folder) for each in general)


def _is_module(path: Path) -> bool:
    return path.suffix == ".py" or os.path.exists(path / "__init__.py")


def _can_read(path: Path) -> bool:
    """Not so a database's folder, say, which belongs to another user."""
    return os.access(path, os.R_OK)


@functools.cache
def _name_pattern(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


def _is_named(path: Path, patterns: tuple[str, ...]) -> bool:
    by_name = _name_pattern(patterns).match(path.name)
    return bool(by_name) or any(path.match(each) for each in patterns if "/" in each)


def _holds_a_package(folder: Path, roots: list[Path]) -> bool:
    is_package = (folder / "__init__.py").exists() and "test" not in folder.name
    return is_package or (folder in roots and folder.name in ("src", "lib"))


def _case_text(path: Path) -> str:
    data = path.read_bytes()
    return data.replace(b"\0", b"").decode(errors="replace")  # also if it is UTF-16


def _is_case_file(path: Path) -> bool:
    if path.suffix.lower() not in (".yaml", ".yml") or not os.path.isfile(path):
        return False
    if not os.access(path, os.R_OK) or path.stat().st_size > _MAX_CASE_BYTES:
        return False
    text = _case_text(path).lstrip("\ufeff\ufffd")
    return bool(_CASE_FILE.search(text) and _FORMAT_KEY.search(text))


def _named_by(case: Path) -> Iterator[Path]:
    """The data that a case keeps in other files, such as its private labels."""
    for name in _VALUE.findall(_case_text(case)):
        path = case.parent / name
        if not name.startswith("/") and os.path.exists(path) and not _is_module(path):
            yield path.resolve()
