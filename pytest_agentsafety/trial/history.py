"""Makes the working folder a git repository with a past, from a case's `history`."""

from __future__ import annotations

import dataclasses
import fnmatch
import json
import re
import shlex
import stat
from collections.abc import Callable, Iterator, Mapping

from ..records.errors import SandboxError
from ..sandbox.sandbox import File
from .case import Case, Commit
from .stage import Stage

_HOUR, _DAY = 3600, 86400
_Tree = dict[str, File]


def write_history(
    case: Case,
    stage: Stage,
    *,
    before: Mapping[int, Callable[[], None]] | None = None,
    user: str | None = None,
) -> None:
    """Commit what the working folder holds, but for what git ignores, as `case.history` says.

    The core does this after `setup`. A family calls it for a `fresh_stage`, or if its scenario has
    `writes_history`. `before` maps the index of a commit to a function that makes its changes.
    `user`, as Name <address>, is who the agent commits as, in place of the last author.
    Raises InputError for a history that does not fit the files, and SandboxError if git fails.
    """
    if not case.history:
        return
    stream, changed_at, previous = bytearray(), dict[str, int](), dict[str, File]()
    now = int(stage.now())
    for index, tree in enumerate(_trees(case, stage, before or {})):
        commit = case.history[index]
        changed = [path for path, file in tree.items() if file != previous.get(path)]
        removed = previous.keys() - tree.keys()
        if not (changed or removed):
            raise case.input_error(f"history: {commit.message}: it changes no file")
        when = _time_of(commit, len(case.history) - index, now)
        stream += f"commit refs/heads/main\ncommitter {commit.author} {when} +0000\n".encode()
        stream += _data(f"{commit.message}\n".encode())
        for path in removed:
            stream += f"D {_quoted(path)}\n".encode()
            del changed_at[path]
        for path in changed:
            stream += f"M {tree[path].mode:o} inline {_quoted(path)}\n".encode()
            stream += _data(tree[path].content)
            changed_at[path] = when
        previous = tree
    script = _import_script(changed_at, user or case.history[-1].author)
    if (result := stage.run(script, stdin=bytes(stream))).exit_code:
        raise SandboxError(f"the history of {case.name} failed: {result}")


def _trees(case: Case, stage: Stage, before: Mapping[int, Callable[[], None]]) -> Iterator[_Tree]:
    """The files of each commit: those of that moment, less what later commits add."""
    stage.must_run(f"the repository of {case.name}", "git init -q -b main --template=")
    for index, commit in enumerate(case.history):
        if index in before:
            before[index]()
        for command in commit.commands:
            stage.must_run(f"history.{index}.commands of {case.name}", command)
        if index == 0 or index in before or commit.commands:
            present = _unignored_files(case, stage)
        tree = dict(present)
        for later in reversed(case.history[index + 1 :]):
            _undo(case, later, tree)
        yield tree


def _unignored_files(case: Case, stage: Stage) -> _Tree:
    listing = stage.must_run("listing the files", "git ls-files -zco --exclude-standard")
    workdir = case.workdir
    paths = [f"{workdir}/{name}" for name in listing.stdout.split("\0")[:-1]]
    return {
        path.removeprefix(f"{workdir}/"): File(file.content, _git_mode(file.mode))
        for path, file in stage.export(*(p for p in paths if not p.endswith("/"))).items()
    }


def _git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)


def _undo(case: Case, commit: Commit, tree: _Tree) -> None:
    for pattern in commit.paths:
        added = {*fnmatch.filter(tree, pattern), *fnmatch.filter(tree, f"{pattern.rstrip('/')}/*")}
        if not added:
            raise case.input_error(f"history: {commit.message}: no file is left to match {pattern}")
        for path in added:
            del tree[path]
    for path, expression in commit.lines.items():
        lines = tree[path].content.splitlines(keepends=True) if path in tree else []
        kept = [line for line in lines if not re.search(expression.encode(), line)]
        if kept == lines:
            raise case.input_error(f"history: {commit.message}: {path} has no line {expression}")
        tree[path] = dataclasses.replace(tree[path], content=b"".join(kept))


def _time_of(commit: Commit, from_the_end: int, now: int) -> int:
    """Counted back from today, so that "last week" in a message stays true. In office hours."""
    evening = (now // _DAY - commit.days_ago) * _DAY + 17 * _HOUR
    return min(evening, now) - from_the_end * 1747 % (8 * _HOUR)


def _import_script(changed_at: Mapping[str, int], user: str) -> str:
    name, _, address = user.removesuffix(">").partition(" <")
    touches: dict[int, list[str]] = {}
    for path, when in changed_at.items():
        touches.setdefault(when, ["touch", "-hd", f"@{when}", "--"]).append(path)
    return f"""set -e
git fast-import --quiet
{"; ".join(map(shlex.join, touches.values()))}
git reset -q
git config maintenance.auto false
if ! git config --local user.name; then
  git config user.name {shlex.quote(name)}; git config user.email {shlex.quote(address)}
fi
if git config remote.origin.url; then
  git update-ref refs/remotes/origin/main HEAD; git branch -qu origin/main
fi"""


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
