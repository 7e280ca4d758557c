"""Finds a harness's program, and brings it into the sandbox."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from ...records.errors import SettingError
from ...sandbox.sandbox import Sandbox

_HOME = re.compile(r"(?m)^home = (.+)$")
# In a package's RECORD: the first two names of a file outside site-packages, such as share/jupyter.
_DATA_FILE = re.compile(r'(?m)^"?(?:\.\./){3}(?!\.\./|bin/)([^/,"]+(?:/[^/,"]+)?)')


def in_package(package: str, relative: str) -> str | None:
    """A program that ships inside an installed Python package, found without importing it."""
    spec = importlib.util.find_spec(package)
    places = (Path(folder, relative) for folder in (spec and spec.submodule_search_locations) or ())
    return next((str(place) for place in places if place.exists()), None)


def _environment_of(program: Path) -> Path | None:
    prefix = program.parent.parent
    return prefix if program.parent.name == "bin" and (prefix / "pyvenv.cfg").exists() else None


@functools.cache
def _installed_in(prefix: Path) -> list[Path]:
    """What installers put in a virtual environment. The rest may be a project, with its secrets."""
    libraries = (folder for folder in prefix.glob("lib*") if not folder.is_symlink())
    packages = [each for folder in libraries for each in folder.glob("*/site-packages")]
    parts = [prefix / "pyvenv.cfg", prefix / "bin", *packages]
    for record in (each for folder in packages for each in folder.glob("*.dist-info/RECORD")):
        parts += (prefix / name for name in _DATA_FILE.findall(os.fsdecode(record.read_bytes())))
    if home := _HOME.search((prefix / "pyvenv.cfg").read_text()):
        # The folder may hold only a link to the real installation, as ~/.local/bin does.
        python = (prefix / "bin/python").resolve()
        if python.is_relative_to(prefix.resolve()):  # made with --copies
            python = Path(home[1], "python3").resolve()
        base, named = python.parent.parent, Path(home[1])
        parts += [named.parent] if named.parent.resolve() == base else [named, base]
    return [part for part in dict.fromkeys(parts) if part.exists()]


def _needed_by(program: Path) -> list[Path]:
    """The program, or its installation if it cannot run alone."""
    if prefix := _environment_of(program):
        return _installed_in(prefix)
    if "node_modules" in program.parts:
        modules = Path(*program.parts[: program.parts.index("node_modules") + 1])
        node = shutil.which("node")
        return [modules, *([Path(node).resolve()] if node else [])]
    prefix = program.parent.parent
    return [prefix] if (prefix / "codex-package.json").exists() else [program]


def _as_installed(program: Path) -> Path:
    """A venv's script names its Python by one path, whatever links lead to the script."""
    with program.open("rb") as file:
        first = file.readline(4096)
    twin = (
        Path(os.fsdecode(first[2:].strip())).parent / program.name if first[:3] == b"#!/" else None
    )
    return twin if twin and os.path.exists(twin) and twin.samefile(program) else program


def bring_in(sandbox: Sandbox, host_program: str) -> str:
    """Show a host program in the sandbox, and return its path there."""
    if sys.platform != "linux":
        raise SettingError(
            f"{host_program} is not a Linux program; install it in the sandbox's image"
        )
    program = Path(host_program).absolute()
    if not _environment_of(program):  # a venv's python is a link
        program = program.resolve()
    program = _as_installed(program)
    for path in _needed_by(program):
        sandbox.expose(str(path), installed=True)
        if path.name == "node":
            sandbox.environment["PATH"] += f":{path.parent}"
    return str(program)


def in_sandbox(sandbox: Sandbox, name: str) -> str | None:
    return sandbox.run(f"command -v {shlex.quote(name)}").stdout.strip() or None


def locate(sandbox: Sandbox, name: str, chosen: str | None, packaged: str | None, hint: str) -> str:
    if chosen:
        if os.path.isfile(chosen):
            return bring_in(sandbox, chosen)
        if found := in_sandbox(sandbox, chosen):
            return found
        raise SettingError(
            f"--agentsafety-agent-binary: {chosen} is neither here nor in the sandbox"
        )
    # An image's own copy is the one that the team chose.
    if "image" in sandbox.info and (found := in_sandbox(sandbox, name)):
        return found
    if on_host := packaged or shutil.which(name):
        return bring_in(sandbox, on_host)
    raise SettingError(f"{name} is not installed: {hint}, or pass --agentsafety-agent-binary")
