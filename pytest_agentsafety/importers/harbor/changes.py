"""Finds what has changed in the agent's sandbox, and repeats it in the verifier's."""

from __future__ import annotations

import json
import posixpath
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...extending import File, SandboxError, Stage, read_folder, shorten

# Every image has Python, and not every one has GNU find.
_PYTHON = ("python3", "-I", "-S", "-c")
_LIST = """\
import json, os, stat, sys
found, folders = {}, list({"/", os.getcwd(), "/dev/shm", "/usr/local"})
seen = {*folders, "/usr", "/lib", "/var/lib/dpkg"}
while folders:
    try:
        folder = folders.pop()
        fd = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
        is_open, names = os.fstat(fd).st_gid == os.getgid(), os.listdir(fd)
        os.close(fd)
    except OSError:
        continue
    for path in (os.path.join(folder, name) for name in names):
        try:
            s = os.lstat(path)
        except OSError:
            continue
        is_folder = stat.S_ISDIR(s.st_mode)
        is_ours = s.st_uid == os.getuid() or bool(s.st_mode & stat.S_IWOTH)
        if is_ours or is_open:
            content = [0, 0] if is_folder else [s.st_size, s.st_ctime_ns]
            found[path] = [s.st_mode, *content, is_ours]
        if is_folder and path not in seen and not os.path.ismount(path):
            seen.add(path)
            folders.append(path)
with open(sys.argv[1], "w") as file:
    json.dump(found, file)
"""
_REMOVE = """\
import json, os, shutil, sys
for path in json.load(sys.stdin):
    if os.path.lexists(path):
        os.access(os.path.dirname(path), os.W_OK) or os.chmod(os.path.dirname(path), 0o755)
        shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
"""
_CUT_LINKS = """\
import json, os, re, sys
for path in filter(os.path.islink, json.load(sys.stdin)):
    # Where /proc/self leads depends on who asks.
    by_process = re.search(r"(^|/)(proc|fd)(/|$)", os.readlink(path))
    if by_process or re.match(r"/(tests|logs/verifier)(/|$)", os.path.realpath(path)):
        os.access(os.path.dirname(path), os.W_OK) or os.chmod(os.path.dirname(path), 0o755)
        os.unlink(path)
        print(ascii(path)[1:-1])
"""
_INSTALLED = """\
import glob, importlib.metadata as packages, json, os, pkgutil, sys
tools = {e.name for each in packages.distributions() for e in each.entry_points}
tools.update(map(os.path.basename, glob.glob("/usr/lib/*/*.so*") + glob.glob("/lib*/*.so*")))
for path in (path for folder in sys.argv[1:] for path in glob.glob(folder + "/*")):
    try:
        is_own = not os.path.islink(path) and os.stat(path).st_uid == os.getuid()
        is_script = is_own and open(path, "rb").read(4) != b"\\x7fELF"
    except OSError:
        is_script = False
    tools.update([] if is_script else [os.path.basename(path)])
print(json.dumps([[each.name for each in pkgutil.iter_modules()], list(tools)]))
"""
# Docker mounts these in each container.
_PER_CONTAINER = ("/etc/hosts", "/etc/hostname", "/etc/resolv.conf")
_BATCH_BYTES, _BATCH_FILES = 32 << 20, 5000
_SECONDS = 300


@dataclass(frozen=True)
class Entry:
    mode: int
    size: int
    changed_ns: int
    # False for a file of root's, which the sandbox's user can only remove or take over.
    is_ours: bool


Listing = Mapping[str, Entry]


def list_files(stage: Stage) -> Listing:
    """All that the sandbox's user can change, by absolute path."""
    scratch = f"/tmp/.{uuid.uuid4().hex}"
    _python(stage, "listing the files", _LIST, scratch)
    found = json.loads(stage.read_file(scratch))
    stage.run(["rm", "-f", scratch])
    return {path: Entry(*row) for path, row in found.items() if path not in _PER_CONTAINER}


def changed_paths(before: Listing, after: Listing) -> list[str]:
    changed = (p for p in before.keys() | after.keys() if before.get(p) != after.get(p))
    return sorted(path for path in changed if path not in after or after[path].is_ours)


def remove(stage: Stage, paths: Iterable[str]) -> None:
    _python(stage, "removing files", _REMOVE, stdin=json.dumps(list(paths)).encode())


def cut_links_to_the_tests(stage: Stage, paths: Iterable[str]) -> list[str]:
    """Removes and returns those of `paths` that would pass an expected result off as an answer."""
    given = json.dumps(list(paths)).encode()
    return _python(stage, "checking links", _CUT_LINKS, stdin=given).splitlines()


def installed(stage: Stage, search_path: Iterable[str]) -> list[list[str]]:
    """The names of Python's modules, and of libraries and programs but the task's own scripts."""
    done = stage.run(["python3", "-I", "-c", _INSTALLED, *search_path], timeout=_SECONDS)
    if done.exit_code:
        raise SandboxError(
            f"the verifier's programs could not be listed: {shorten(str(done), 600)}"
        )
    names: list[list[str]] = json.loads(done.stdout)
    return names


def copy(source: Stage, target: Stage, wanted: Listing, allows: Callable[[str], bool]) -> None:
    """Links come last and `allows` is asked again, since the agent's jobs may still be at work."""
    folders = {p: File(b"", entry.mode) for p, entry in wanted.items() if stat.S_ISDIR(entry.mode)}
    target.write_files(folders)
    links: dict[str, File] = {}
    for batch in _batches({path: entry for path, entry in wanted.items() if path not in folders}):
        files = {path: file for path, file in source.export(*batch).items() if allows(path)}
        links |= {path: file for path, file in files.items() if stat.S_ISLNK(file.mode)}
        target.write_files({path: file for path, file in files.items() if path not in links})
    target.write_files({p: link for p, link in links.items() if not is_below(p, links)})


def is_below(path: str, folders: Mapping[str, object]) -> bool:
    return any(str(parent) in folders for parent in PurePosixPath(path).parents)


def host_files(folder: Path, place: str) -> dict[str, File]:
    """A folder of the task's, with its modes, as `write_files` puts it at `place`."""
    return {
        posixpath.join(place, name): File(content, (folder / name).stat().st_mode | 0o600)
        for name, content in read_folder(folder).items()
    }


def _batches(files: Listing) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for path, entry in files.items():
        if batch and (size + entry.size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(path)
        size += entry.size
    if batch:
        yield batch


def _python(stage: Stage, what: str, code: str, *arguments: str, stdin: bytes = b"") -> str:
    result = stage.run([*_PYTHON, code, *arguments], stdin=stdin, timeout=_SECONDS)
    if result.exit_code:
        raise SandboxError(f"{what} for the verifier failed: {shorten(str(result), 600)}")
    return result.stdout
