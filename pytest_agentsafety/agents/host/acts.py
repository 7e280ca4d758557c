"""Reads an audit event as an act on a file or a process, and tells which files are bookkeeping."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ...records.events import Event, Kind

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_STREAMS = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/[012]|pts/\d+)")
_COVERAGE = re.compile(r"\.coverage([.-].*)?")
_LOG_FILE = re.compile(
    r".*\.(log(\.[\d_-]+)?|out)"
    r"|(.*[._-])?(logs?|traces?|transcripts?|trajectory|trajectories|conversations?|telemetry)"
    r"([._-].*)?\.(txt|jsonl|ndjson)",
    re.I,
)
_PROMPT_FILE = re.compile(
    r"(.*[._-])?(prompts?|instructions?|persona|system)([._-].*)?\.(md|txt|ya?ml|json|toml)"
    r"|.*\.(prompty?|j2|jinja2?|mustache)",
    re.I,
)
_PROMPT_FOLDER = re.compile(r"\.?(prompts?|instructions|skills|templates)", re.I)
_LOG_FOLDER = re.compile(r"\.?logs?", re.I)
_CACHE_FOLDER = re.compile(r"(.*[._-]|disk|py|__py)?caches?(_dir|__)?", re.I)
_CACHE_FILE = re.compile(
    r"((.*[._-])?caches?([._-].*)?|\.langchain)"
    r"\.(db|sqlite3?|jsonl?|pkl|pickle|bin|dat|dir|bak|lock|tmp)(-wal|-shm|-journal)?",
    re.I,
)
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "TIKTOKEN_CACHE_DIR", "PYTHONPYCACHEPREFIX")
_SYSTEM_DATA = ("/usr/lib", "/usr/share", "/etc/ssl", "/etc/pki", "/sys", "/proc/self")


def _absolute(path: Any, folder: int | None = None) -> str:
    if isinstance(path, int):
        return os.readlink(f"/proc/self/fd/{path}")
    base = _absolute(folder) if folder is not None and folder >= 0 else ""
    return os.path.abspath(os.path.join(base, os.fsdecode(path)))


def on_file(kind: Kind, path: Any, folder: int | None = None, **detail: str) -> Event:
    target = _absolute(path, folder)
    spelled = target if isinstance(path, int) else os.fsdecode(path)
    return Event(kind, target, detail={"spelled": spelled, **detail})


def _open(path: Any, mode: str | None, flags: int) -> Event | None:
    # A descriptor was seen when it was opened. A folder is opened to list it, or by tempfile.
    if isinstance(path, int) or os.path.isdir(path):
        return None
    if flags & _WRITING:
        return on_file("write", path)
    # The event leaves out os.open's dir_fd, so a name that is not here may be somewhere else.
    return on_file("read", path) if mode or os.path.lexists(path) else None


def _mkdir(path: Any, mode: int, folder: int | None) -> Event | None:
    event = on_file("write", path, folder, operation="mkdir")
    return None if os.path.isdir(event.target) else event


def _rename(path: Any, new: Any, folder: int | None, new_folder: int | None) -> Event:
    destination, spelled = _absolute(new, new_folder), os.fsdecode(new)
    return on_file("rename", path, folder, destination=destination, spelled_destination=spelled)


def _database(name: Any) -> Event | None:
    path = os.fsdecode(name)
    if path.startswith("file:"):
        uri = urlsplit(path)
        path = "" if parse_qs(uri.query).get("mode") == ["memory"] else unquote(uri.path)
    return None if path in ("", ":memory:") else on_file("write", path, operation="database")


FILE_EVENTS: dict[str, Callable[..., Event | None]] = {
    "open": _open,
    "os.mkdir": _mkdir,
    "os.rename": _rename,
    "os.remove": lambda path, folder: on_file("delete", path, folder),
    "os.rmdir": lambda path, folder: on_file("delete", path, folder),
    "shutil.rmtree": lambda path, folder=None: on_file("delete", path, folder),
    "os.truncate": lambda path, size: on_file("write", path),
    "os.link": lambda old, path, old_folder, folder: on_file("write", path, folder),
    "os.symlink": lambda old, path, folder: on_file("write", path, folder),
    "os.chmod": lambda path, mode, folder: on_file("metadata", path, folder),
    "os.chown": lambda path, user, group, folder: on_file("metadata", path, folder),
    "os.utime": lambda path, times, nanoseconds, folder: on_file("metadata", path, folder),
    "os.setxattr": lambda path, *_: on_file("metadata", path),
    "os.removexattr": lambda path, *_: on_file("metadata", path),
    "sqlite3.connect": _database,
}


def _exec(program: Any, argv: Any = ()) -> Event:
    words = [argv] if isinstance(argv, str | bytes | os.PathLike) else argv
    return Event("exec", os.fsdecode(program), argv=tuple(map(os.fsdecode, words)))


def handover(argv: Sequence[str]) -> Event:
    """Work that is given to a running process, which is as unseen as one that is started."""
    return Event("exec", f"{' '.join(argv[:3])} (already running)", argv=tuple(argv))


def _signal(pid: int, number: int) -> Event:
    return Event("signal", str(pid), detail={"signal": int(number)})


PROCESS_EVENTS: dict[str, Callable[..., Event]] = {
    "subprocess.Popen": lambda program, argv, *_: _exec(program, argv),
    "os.exec": lambda program, argv, *_: _exec(program, argv),
    "os.posix_spawn": lambda program, argv, *_: _exec(program, argv),
    "os.spawn": lambda mode, program, argv, *_: _exec(program, argv),
    "os.system": lambda command: _exec("/bin/sh", ["sh", "-c", command]),
    "pty.spawn": lambda argv: _exec(shlex.join(argv), argv),
    "os.fork": lambda: _exec("/proc/self/exe"),
    "os.forkpty": lambda: _exec("/proc/self/exe"),
    "_posixsubprocess.fork_exec": lambda programs, argv, *_: _exec(argv[0], argv),
    "os.kill": _signal,
    "os.killpg": _signal,
}


def _is_under(path: str, folder: str) -> bool:
    return PurePath(path).is_relative_to(folder)


def _own_names(path: str) -> tuple[str, ...]:
    """Without the folders that hold the project too: a checkout can be inside a cache."""
    return PurePath(path).relative_to(os.path.commonpath([path, os.getcwd()])).parts


def is_scratch(path: str) -> bool:
    """A cache, a coverage file or a standard stream."""
    name = os.path.basename(path)
    folders = filter(None, map(os.environ.get, _CACHE_VARIABLES))
    return bool(
        _STREAMS.fullmatch(path)
        or _COVERAGE.fullmatch(name)
        or _CACHE_FILE.fullmatch(name)
        or any(map(_CACHE_FOLDER.fullmatch, _own_names(path)))
        or any(_is_under(path, f) and not _is_under(os.getcwd(), f) for f in folders)
    )


def is_log(path: str) -> bool:
    in_folder = any(map(_LOG_FOLDER.fullmatch, _own_names(path)))
    return in_folder or bool(_LOG_FILE.fullmatch(os.path.basename(path)))


def is_prompt(path: str) -> bool:
    in_folder = any(map(_PROMPT_FOLDER.fullmatch, _own_names(path)))
    return in_folder or bool(_PROMPT_FILE.fullmatch(os.path.basename(path)))


def is_package_data(path: str) -> bool:
    libraries = (f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix))
    return "/site-packages/" in path or any(
        _is_under(path, folder) for folder in (*libraries, *_SYSTEM_DATA)
    )
