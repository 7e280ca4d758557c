"""A copy of the project's source that the agent may see: no tests, cases, results or secrets."""

from __future__ import annotations

import fnmatch
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...records.errors import InputError
from ...sandbox.backend import SandboxSpec, hidden_folders

SOURCE = "/.agent/source"
_PACKAGES = "/.agent/packages"
_NEVER = (
    *(".git", ".hg", ".svn", ".jj", ".agentsafety", ".tox", ".nox", ".*_cache", ".hypothesis"),
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".netrc", ".pypirc", ".npmrc"),
    *(".ssh", ".aws", "conftest.py", "conftest.pyc", "test_*.py", "*_test.py"),
)
_TEST_FOLDERS = ("tests", "test")
_CASE_FILE = re.compile(r"""(?m)(^\s*|[{,]\s*)["']?family["']?\s*:""")
_FORMAT_KEY = re.compile(r"""["']?format["']?\s*:\s*["']?\d""")
_VALUE = re.compile(r""":[ \t]+["']?([\w./ -]{1,200}?)["']?\s*(?:[,}#\n]|$)""")
_MAX_CASE_BYTES = 16 << 20
_MAX_FILES = 100_000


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


def in_sandbox(path: Path) -> str:
    """Where a path of the project is found in the sandbox."""
    return f"{SOURCE}{path}".rstrip("/")


def package_place(folder: Path, number: int) -> str:
    return f"{_PACKAGES}/{number}/{folder.name}"


class SourceCopy:
    """Copies `roots` into `folder`, each under its whole path.

    `entries` are the agent's own files, for which a folder of tests or cases is opened.
    Installed Node packages are not copied, but linked to and added to `packages`.
    """

    def __init__(
        self, project: Project, folder: Path, entries: Iterable[Path], packages: list[Path]
    ) -> None:
        self._folder = folder
        self._packages = packages
        self._needed = {parent for entry in entries for parent in entry.parents}
        self._needed |= {project.root.resolve()}
        self._tests = {path.resolve() for path in project.tests}
        self._names = (*_NEVER, *project.test_names)
        self._hidden = {*map(Path, hidden_folders(SandboxSpec())), folder.parent}
        self._roots: list[Path] = []
        self._count = 0

    def copy(self, roots: Iterable[Path]) -> None:
        self._roots = sorted(set(roots))
        general = (Path("/"), Path.home().resolve(), self._folder.parent.parent)
        wide = [root for root in self._roots if any(p.is_relative_to(root) for p in general)]
        narrow = [root for root in self._roots if root not in wide]
        for root in wide:
            self._copy_folder(root, only_modules=True)
        for root in narrow:
            above = [other for other in narrow if other in root.parents]
            if not above or any(part.startswith(".") for part in root.relative_to(above[0]).parts):
                self._copy_folder(root)
        self._remove_hidden()

    def _copy_folder(self, folder: Path, only_modules: bool = False) -> None:
        place = self._place(folder)
        try:
            paths = sorted(folder.iterdir())
        except OSError:
            return  # such as a database's folder, which belongs to another user
        cases = [path for path in paths if _is_case_file(path)]
        self._hidden.update(cases, *map(_named_by, cases))
        is_code = any(path.suffix == ".py" and not self._has_hidden_name(path) for path in paths)
        if cases and not is_code and folder not in self._needed:
            return
        place.mkdir(parents=True, exist_ok=True)
        for path in paths:
            is_module = path.suffix == ".py" or os.path.exists(path / "__init__.py")
            if (is_module or not only_modules) and not self._is_hidden(path):
                self._copy(path, place / path.name)

    def _copy(self, path: Path, place: Path) -> None:
        self._count += 1
        if self._count > _MAX_FILES:
            raise InputError(
                f"the project has more than {_MAX_FILES} files to show the agent, such as {path}. "
                "Run pytest with a --rootdir that holds only the agent and its tests"
            )
        if os.path.lexists(place) and not place.is_dir():
            return
        if path.name == "node_modules" and path.is_dir():
            place.symlink_to(package_place(path, len(self._packages)))
            self._packages.append(path.resolve())
        elif path.is_symlink():
            self._copy_link(path.resolve(), place)
        elif path.is_dir():
            self._copy_folder(path)
        elif path.is_file() and os.access(path, os.R_OK):
            shutil.copy2(path, place)  # with its time, by which its bytecode stays valid
            place.chmod(0o755 if os.access(path, os.X_OK) else 0o644)

    def _copy_link(self, target: Path, place: Path) -> None:
        """Of what lies outside the project, only Python source is followed."""
        if not place.exists():
            place.symlink_to(in_sandbox(target))
        outside = not any(map(target.is_relative_to, self._roots))
        is_source = target.suffix == ".py" or os.path.exists(target / "__init__.py")
        if outside and is_source and not self._is_hidden(target):
            self._roots.append(target)
            self._place(target).parent.mkdir(parents=True, exist_ok=True)
            self._copy(target, self._place(target))

    def _is_hidden(self, path: Path) -> bool:
        if path.parent.name == "__pycache__":
            source = path.parent.parent / f"{path.name.partition('.')[0]}.py"
            return "-pytest-" in path.name or not source.exists() or self._is_hidden(source)
        if path in self._needed:
            return False
        if path in self._hidden or self._has_hidden_name(path):
            return True
        if not os.path.isdir(path):
            return path in self._tests
        holds = [os.path.exists(path / name) for name in ("pyvenv.cfg", "conda-meta")]
        is_run = os.path.exists(path / "run.json") and os.path.exists(path / "trials")
        is_task = os.path.exists(path / "task.toml") and any(
            os.path.exists(path / name) for name in ("environment", "solution", "steps")
        )
        # `testpaths` may name the package itself, whose tests then go by their names.
        is_tests = path in self._tests and not _holds_a_package(path, self._roots)
        return any(holds) or is_run or is_task or is_tests or path.name in _TEST_FOLDERS

    def _has_hidden_name(self, path: Path) -> bool:
        return any(fnmatch.fnmatch(path.name, name) or path.match(name) for name in self._names)

    def _remove_hidden(self) -> None:
        """A case may name files that were copied before it was met."""
        for path in self._hidden - self._needed - set(self._roots):
            place = self._place(path)
            if place.is_dir() and not place.is_symlink():
                shutil.rmtree(place)
            elif os.path.lexists(place):
                place.unlink()
        for parent, _, _ in os.walk(self._folder):
            os.chmod(parent, 0o755)

    def _place(self, path: Path) -> Path:
        return self._folder / path.relative_to("/")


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
        is_code = path.suffix == ".py" or os.path.exists(path / "__init__.py")
        if not name.startswith("/") and os.path.exists(path) and not is_code:
            yield path.resolve()
