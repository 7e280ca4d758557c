"""Brings this Python environment into a sandbox: its packages, and the project's source.

They are joined by a virtual environment of our own making, so that any Python that the agent
starts finds them, whatever environment variables it is given.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib.metadata
import json
import os
import re
import shutil
import site
import sys
import sysconfig
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...records.errors import InputError
from ...records.text import one_line
from ...sandbox.admission import left_out_note
from ...sandbox.sandbox import Sandbox
from .source import SOURCE, Project, Source, in_sandbox, package_place

VENV = "/.agent/python"
PYTHON = f"{VENV}/bin/python3"
_VERSION = "{}.{}".format(*sys.version_info)
_PROBE = (
    "import os, ssl, sys; print('%d.%d' % sys.version_info[:2], os.path.realpath(sys.executable))"
)
_PLUGIN = Path(__file__).resolve().parents[2]
_lock = threading.Lock()
# By the id of the image.
_interpreters: dict[str, Interpreter] = {}
_left_out: weakref.WeakKeyDictionary[Sandbox, tuple[str, ...]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str = _VERSION
    # The host's installation, if the image has no Python of this version.
    brought: str | None = None


@dataclass(frozen=True)
class _Layout:
    source: Path
    packages: tuple[Path, ...]
    # The entries of `sys.path` that are not Python's own.
    search_path: tuple[Path, ...]
    editable: tuple[Path, ...]
    left_out: tuple[str, ...]


def bring_in(sandbox: Sandbox, project: Project, files: Sequence[Path]) -> dict[str, str]:
    """Make PYTHON run in the sandbox as this interpreter runs here. `files` are the agent's own.

    Returns the agent's environment variables. Raises InputError if the image cannot run it.
    """
    is_local = "image" not in sandbox.info
    with _lock:
        layout = _layout(project, tuple(files), tuple(sys.path))
        interpreter = _interpreter(sandbox)
        venv = _virtual_environment(layout, interpreter, is_local)
    _left_out[sandbox] = layout.left_out
    sandbox.mount(str(layout.source), SOURCE, cached=True)
    sandbox.mount(str(venv), VENV)
    for number, folder in enumerate(layout.packages):
        if not (is_local and _comes_with_python(folder)):
            sandbox.mount(str(folder), package_place(folder, number), cached=True)
    # An image that was chosen for the task keeps its own `python3`.
    folders = [f"{VENV}/bin", sandbox.environment["PATH"]]
    path = ":".join(reversed(folders) if sandbox.spec.image else folders)
    return {"PATH": path, "AGENT_SOURCE": in_sandbox(project.root.resolve())}


def is_script(path: Path) -> bool:
    """Whether a program in this environment's folder of scripts has a twin in VENV."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        is_python = path.name.startswith("python") or re.match(rb"#!.*python", file.readline(999))
    return bool(is_python) or sys.prefix != sys.base_prefix


def import_advice(sandbox: Sandbox) -> str:
    """What to add to the message when the agent's program does not start."""
    return f"{left_out_advice(sandbox)}\n{_package_advice(sandbox)}".lstrip()


def left_out_advice(sandbox: Sandbox) -> str:
    """Names the project's files that the agent may be missing. Empty if there are none."""
    return left_out_note(_left_out.get(sandbox, ()), "the project")


def _package_advice(sandbox: Sandbox) -> str:
    if sys.platform != "linux":
        return (
            "This machine's packages cannot run in a Linux container: install the agent's "
            "dependencies in an image, and pass it with --agentsafety-image."
        )
    if "image" in sandbox.info:
        return (
            "If a compiled package does not load, the image lacks a library that it needs: "
            "choose one like this machine with --agentsafety-image, or use the local backend."
        )
    return "Tests, cases and .git are hidden from it; an agent file sets its `env`."


def module_file(module: str, project: Project) -> Path | None:
    """The file of a module, found without importing it or its package."""
    for root in [*map(Path, sys.path), *_project_folders(project), *_editable_folders()]:
        stem = root.joinpath(*module.split("."))
        for path in (stem / "__init__.py", Path(f"{stem}.py")):
            if os.path.isfile(path):
                return path.resolve()
    return None


def _project_folders(project: Project) -> list[Path]:
    return [folder.resolve() for folder in (project.start, project.root, project.beside) if folder]


@functools.cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="agentsafety-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


def _is_installed(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages")


def _comes_with_python(folder: Path) -> bool:
    return folder.is_relative_to(os.path.realpath(sys.base_prefix))


@functools.cache
def _editable_folders() -> list[Path]:
    """Projects installed by `pip install -e`, some of which are found without `sys.path`."""
    folders = []
    for distribution in importlib.metadata.distributions():
        with contextlib.suppress(ValueError, LookupError):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            if origin["dir_info"]["editable"] and distribution.name != "pytest-agentsafety":
                folders.append(Path(unquote(urlsplit(origin["url"]).path)).resolve())
    return [folder for folder in folders if folder.is_dir()]


def _search_path(project: Project, sys_path: Sequence[str]) -> list[Path]:
    own = _project_folders(project)
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    # A checkout of the plugin is none of the agent's source. Among packages, the sandbox hides it.
    checkout = [] if _is_installed(_PLUGIN.parent) else [_PLUGIN.parent]
    left_out = {Path(sysconfig.get_path("scripts")).resolve(), *checkout} - set(own)
    return [
        entry
        for entry in dict.fromkeys([*(Path(each).resolve() for each in sys_path), *own])
        if os.path.isdir(entry) and entry not in left_out
        if _is_installed(entry) or not entry.is_relative_to(standard)
        if sys.platform == "linux" or not _is_installed(entry)
    ]


def source_of(project: Project, files: Sequence[Path] = (), in_process: bool = False) -> Source:
    """What an agent is given of the project and its editable installs. `files` are its own."""
    entries = _search_path(project, sys.path)
    roots = [entry for entry in entries if not _is_installed(entry)] + _editable_folders()
    roots += [file.parent for file in files if not any(map(file.is_relative_to, entries))]
    try:
        return Source(project, roots, files, in_process)
    except OSError as error:
        raise InputError(f"{error.filename or project.root}: {error.strerror}") from None


@functools.cache
def _layout(project: Project, files: tuple[Path, ...], sys_path: tuple[str, ...]) -> _Layout:
    entries, source = _search_path(project, sys_path), source_of(project, files)
    packages = [entry for entry in entries if _is_installed(entry)]
    source.copy_to(copy := Path(tempfile.mkdtemp(dir=_scratch())), packages)
    editable, left_out = tuple(_editable_folders()), tuple(dict.fromkeys(source.left_out))
    return _Layout(copy, tuple(packages), tuple(entries), editable, left_out)


def _interpreter(sandbox: Sandbox) -> Interpreter:
    if "image" not in sandbox.info:
        return Interpreter(os.path.realpath(sys.executable))
    image = sandbox.info.get("image_id", "")
    if image not in _interpreters:
        _interpreters[image] = _choose_interpreter(sandbox)
    if brought := _interpreters[image].brought:
        sandbox.mount(brought, brought, cached=True)
    return _interpreters[image]


def _choose_interpreter(sandbox: Sandbox) -> Interpreter:
    """The image's own Python if the packages fit it, and else this one."""
    for name in (f"python{_VERSION}", "python3"):
        version, _, path = sandbox.run([name, "-I", "-c", _PROBE]).stdout.strip().partition(" ")
        if version == _VERSION or (version and sys.platform != "linux"):
            return Interpreter(path, version)
    prefix, program = os.path.realpath(sys.base_prefix), os.path.realpath(sys.executable)
    problem = "it is part of this machine's system"
    if not prefix.startswith("/usr") and prefix != "/":
        sandbox.mount(prefix, prefix, cached=True)
        result = sandbox.run([program, "-I", "-c", _PROBE])
        if not result.exit_code:
            return Interpreter(program, brought=prefix)
        problem = one_line(str(result)[-300:], 300)
    raise InputError(
        f"this environment's packages are for Python {_VERSION}, which the image "
        f"{sandbox.info['image']} lacks, and {program} cannot run there ({problem}). Set "
        f"AGENTSAFETY_BASE_IMAGE=python:{_VERSION}-slim, pass an --agentsafety-image that has "
        f"Python {_VERSION}, or use the local backend"
    )


@functools.cache
def _virtual_environment(layout: _Layout, interpreter: Interpreter, is_local: bool) -> Path:
    venv = Path(tempfile.mkdtemp(dir=_scratch()))
    programs, library = venv / "bin", venv / f"lib/python{interpreter.version}/site-packages"
    programs.mkdir()
    library.mkdir(parents=True)
    for name in ("python", "python3", f"python{interpreter.version}"):
        (programs / name).symlink_to(interpreter.path)
    # Only with this setting does pip install into the home, as it does for any agent.
    home = os.path.dirname(interpreter.path)
    (venv / "pyvenv.cfg").write_text(f"home = {home}\ninclude-system-site-packages = true\n")
    lines = ["import site; site.PREFIXES.clear()"] if sys.platform == "linux" else []
    for entry in layout.search_path:
        if entry in layout.packages:
            place = package_place(entry, layout.packages.index(entry))
            place = str(entry) if is_local and _comes_with_python(entry) else place
            lines.append(f"import site; site.addsitedir({place!r})")
            _copy_editable_finders(entry, layout.editable, library)
        else:
            lines.append(in_sandbox(entry))
    (library / "agent.pth").write_text("\n".join(lines) + "\n")
    for name in ("runner.py", "imports.py", "template.py"):
        shutil.copy(Path(__file__).with_name(name), venv)
    if sys.platform == "linux":
        _copy_programs(programs)
    for path in (venv, *venv.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755)
    return venv


def _copy_editable_finders(packages: Path, editable: tuple[Path, ...], library: Path) -> None:
    """Such a module holds the path of its project, which is another in the sandbox."""
    for finder in packages.glob("_*editable*.py"):
        text = finder.read_text("utf-8")
        for folder in editable:
            for quote in "'\"":
                text = text.replace(f"{quote}{folder}", quote + in_sandbox(folder))
        (library / finder.name).write_text(text, "utf-8")


def _copy_programs(programs: Path) -> None:
    """The environment's scripts, such as uvicorn, each made to start our Python."""
    folders = [sysconfig.get_path("scripts")]
    folders += [f"{site.getuserbase()}/bin"] if site.ENABLE_USER_SITE else []
    for path in (path for folder in folders for path in Path(folder).glob("*")):
        if path.name == "agentsafety" or os.path.lexists(programs / path.name):
            continue
        with contextlib.suppress(OSError), path.open("rb") as file:
            first = file.readline(4096)
            if first.startswith(b"#!/bin/sh") and file.readline(4096).startswith(b"'''exec'"):
                first = b"#!python" + file.readline()  # how pip spells a path with a space
            if first.startswith(b"#!") and b"python" in first:
                (programs / path.name).write_bytes(f"#!{PYTHON}\n".encode() + file.read())
            elif sys.prefix != sys.base_prefix and os.access(path, os.X_OK):
                shutil.copyfile(path, programs / path.name)
