"""Makes a command line that works in the project's folder work in the sandbox."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from ...records.errors import InputError
from ...records.secrets import conceal_urls
from ...sandbox.sandbox import Sandbox
from ..adapters import installation
from . import environment
from .source import Project, in_sandbox

_NEEDS_SHELL = re.compile(r"^\s*\w+=|[;&|<>$`\n]")
_WORD = re.compile(r"(?<![^\s=])[\w./-]+(?![^\s;&|])")
_MODULE = re.compile(r"(\w+(?:\.\w+)*)(:[\w.]+(\(\))?)?")


class CommandLine:
    """`line` is shell text or a list of words.

    Raises InputError if it is empty or badly quoted.
    """

    def __init__(self, line: str | Sequence[str], project: Project) -> None:
        try:
            self.words = shlex.split(line) if isinstance(line, str) else list(line)
        except ValueError as error:
            raise InputError(f"{line}: {error}") from None
        if not self.words:
            raise InputError("name the program to start")
        conceal_urls(self.words)
        self.project = project
        self.shell_text = line if isinstance(line, str) and _NEEDS_SHELL.search(line) else None
        self._folders = [each for each in (project.beside, project.start, project.root) if each]

    def source_files(self) -> list[Path]:
        """The scripts and modules that it names."""
        words = self.words[1:] if self.is_installed(self.words[0]) else self.words
        modules = (match[1] for word in words if (match := _MODULE.fullmatch(word)))
        files = [*map(self._host_path, words)]
        files += [environment.module_file(module, self.project) for module in modules]
        return [file for file in files if file and file.is_file() and not _in_a_package(file)]

    @property
    def uses_project(self) -> bool:
        """Whether it needs this Python environment, or a file of the project."""
        names_files = self._is_own_program() or any(map(self._host_path, self.words[1:]))
        return self.is_installed(self.words[0]) or names_files

    def _is_own_program(self) -> bool:
        return "/" in self.words[0] and self._host_path(self.words[0]) is not None

    def argv_in(self, sandbox: Sandbox, arguments: Sequence[str]) -> list[str]:
        """Call `environment.bring_in` first, if it uses the project."""
        if self.shell_text:
            text = _WORD.sub(lambda word: shlex.quote(self._moved(word[0])), self.shell_text)
            path = f"PATH={environment.VENV}/bin:$PATH"
            return ["/bin/sh", "-c", f"{path}; {text.strip()} {shlex.join(arguments)}"]
        return [self._program(sandbox), *map(self._moved, [*self.words[1:], *arguments])]

    def _program(self, sandbox: Sandbox) -> str:
        name = self.words[0]
        if self.is_installed(name):
            return f"{environment.VENV}/bin/{os.path.basename(name)}"
        if self._is_own_program():
            return self._moved(name)
        if installation.in_sandbox(sandbox, name):
            return name
        if on_host := shutil.which(name):
            return installation.bring_in(sandbox, on_host)
        raise InputError(f"{name} is no program, here or in the sandbox")

    def is_installed(self, name: str) -> bool:
        """Whether it is this environment's Python, or one of its scripts."""
        scripts = Path(sysconfig.get_path("scripts"))
        if "/" in name and Path(name).absolute().parent != scripts:
            return False
        return name in ("python", "python3") or environment.is_script(scripts / Path(name).name)

    def _moved(self, word: str) -> str:
        path = self._host_path(word)
        return in_sandbox(path) if path else word

    def _host_path(self, word: str) -> Path | None:
        """A file or folder of the team's. An absolute path outside the project must be a script."""
        if not word.strip("./") or not re.search(r"[./]|^src$", word):
            return None
        for folder in self._folders:
            if os.path.exists(folder / word) and not _in_a_package(folder / word):
                path = (folder / word).resolve()
                inside = any(path.is_relative_to(each.resolve()) for each in self._folders)
                return path if inside or path.suffix in (".py", ".js", ".mjs", ".sh") else None
        return None


def _in_a_package(path: Path) -> bool:
    """Whether it is part of a Python installation, and so of no project."""
    in_venv = path.parent.name == "bin" and os.path.exists(path.parent.parent / "pyvenv.cfg")
    in_python = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_venv or in_python or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
